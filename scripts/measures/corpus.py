"""Morphemes against KLUE's, trees of text with Hanja, and our CoNLL-U by UD's own tools."""

import lzma
import operator
import re
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

from hsk_hf.inference import parse
from hsk_hf.io.writers.conllu import write_conllu
from hsk_hf.parsing.treebanks import read_phrases
from hsk_hf.saving.loading import PARSER
from hsk_hf.text.lemmas import Morphemes
from hsk_hf.text.tags import standard_tag
from scripts.runs import Figures, Place

KINDS = {"nouns": ("NNG", "NNP"), "names": ("NNP",), "stems": ("VV", "VA")}
TOOLS = Path(sys.executable).parent


def morphemes(name: str, seed: int, place: Place) -> Figures:
    """F1 of each kind's forms in a sentence, as bags."""
    gold, figures = read_phrases(place.data / "treebanks" / "klue-test.conllu"), {}
    right = [[pair for word in sentence.morphemes for pair in word or ()] for sentence in gold]
    for analyzer in ("kiwi", "kkma"):
        parsed = parse(PARSER.load(), [x.text for x in gold], None, True, analyzer=analyzer)
        words = ((document.sentences or [])[0].words for document in parsed)
        guessed = [[pair for word in row for pair in word.morphemes] for row in words]
        for kind, tags in KINDS.items():
            ours, theirs = (
                Counter(
                    (at, x)
                    for at, pairs in enumerate(side)
                    for x, tag in pairs
                    if standard_tag(tag) in tags
                )
                for side in (guessed, right)
            )
            figures[f"{analyzer}_{kind}"] = 2 * (ours & theirs).total() / (ours + theirs).total()
    return figures


def hanja(name: str, seed: int, place: Place) -> Figures:
    """The share of arcs that stay when nouns are written in Hanja, read and unread.

    A noun's Hanja are its commonest gloss in Wikipedia. Our table took no sounds from those.
    """
    files = sorted((place.data / "text").glob("kowiki-*.txt.xz"))
    text = "".join(lzma.decompress(file.read_bytes()).decode() for file in files)
    glosses = Counter(re.findall(r"(?<!\S)([가-힣]+)\(([\u4e00-\u9fff]+)\)", text))
    spellings = {x: y for (x, y), _ in glosses.most_common()[::-1] if len(x) == len(y)}

    def in_hanja(word: str, morphemes: Morphemes | None) -> str:
        for form, tag in morphemes or ():
            if tag in KINDS["nouns"]:
                word = word.replace(form, spellings.get(form, form), 1)
        return word

    gold = read_phrases(place.data / "treebanks" / "klue-test.conllu")
    plain = [sentence.text for sentence in gold]
    mixed = [" ".join(map(in_hanja, sentence.words, sentence.morphemes)) for sentence in gold]
    words = list(zip(" ".join(plain).split(), " ".join(mixed).split(), strict=True))
    figures: Figures = {"rewritten": statistics.mean(x != y for x, y in words)}
    parser = PARSER.load()

    def arcs(texts: list[str]) -> list[tuple[int, str]]:
        parsed = parse(parser, texts, presegmented=True, morphemes=False)
        return [(x.head, x.relation) for y in parsed for x in (y.sentences or [])[0].words]

    expected = arcs(plain)
    for key, reads_hanja in (("read", True), ("unread", False)):
        parser.shape["reads_hanja"] = reads_hanja
        figures[key] = statistics.mean(map(operator.eq, expected, arcs(mixed)))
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
