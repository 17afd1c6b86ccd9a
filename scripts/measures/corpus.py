"""Morphemes against KLUE's, and our CoNLL-U by Universal Dependencies' own tools."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from hsk_hf.inference import parse
from hsk_hf.io.writers.conllu import write_conllu
from hsk_hf.parsing.treebanks import read_phrases
from hsk_hf.saving.loading import PARSER
from hsk_hf.text.tags import standard_tag
from scripts.runs import Figures, Place

KINDS = {"nouns": ("NNG", "NNP"), "names": ("NNP",), "stems": ("VV", "VA")}
TOOLS = Path(sys.executable).parent


def morphemes(name: str, seed: int, place: Place) -> Figures:
    """F1 of each kind's forms in a sentence, as bags."""
    gold, figures = read_phrases(place.data / "treebanks" / "klue-test.conllu"), {}
    right = [[pair for own in sentence.morphemes for pair in own or ()] for sentence in gold]
    for analyzer in ("kiwi", "kkma"):
        parsed = parse(PARSER.load(), [one.text for one in gold], None, True, analyzer=analyzer)
        words = ((document.sentences or [])[0].words for document in parsed)
        found = [[pair for word in own for pair in word.morphemes] for own in words]
        for kind, tags in KINDS.items():
            ours, theirs = (
                Counter(
                    (at, x)
                    for at, own in enumerate(side)
                    for x, tag in own
                    if standard_tag(tag) in tags
                )
                for side in (found, right)
            )
            figures[f"{analyzer}_{kind}"] = 2 * (ours & theirs).total() / (ours + theirs).total()
    return figures


def universal(name: str, seed: int, place: Place) -> Figures:
    """Against the gold files as they are, with their sentences given."""
    figures: Figures = {}
    for treebank in ("kaist", "ksl"):
        gold = place.data / "treebanks" / f"{treebank}-test.conllu"
        texts = re.findall(r"(?m)^# text = (.*)", gold.read_text("utf-8"))
        with (ours := place.out / gold.name).open("w", encoding="utf-8") as stream:
            write_conllu(parse(PARSER.load(), texts, presegmented=True), stream)
        scores = subprocess.check_output([TOOLS / "udeval", "-v", gold, ours], text=True)
        for key, f1 in re.findall(r"(?m)^(Tokens|UPOS|UAS|LAS) *\|.*?\|.*?\| *([\d.]+)", scores):
            figures[f"{treebank}_{key}"] = float(f1) / 100
        figures |= {f"{treebank}_errors": _errors(ours), f"{treebank}_gold_errors": _errors(gold)}
    return figures


def _errors(file: Path) -> int:
    command = [TOOLS / "udvalidate", "--lang", "ko", "--level", "3", file]
    said = subprocess.run(command, capture_output=True, text=True).stderr  # type: ignore[arg-type]
    return 0 if "*** PASSED" in said else int(re.findall(r"with (\d+) errors", said)[-1])
