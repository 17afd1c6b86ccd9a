"""Read sentences with known phrases, in any of the forms that hold them."""

import itertools
import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hsk_hf.data import label_studio
from hsk_hf.data.files import read_lines
from hsk_hf.data.json_text import parse_json
from hsk_hf.data.treebanks import GoldSentence, parse_conllu
from hsk_hf.errors import InputError
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.words import split_words

_CONLLU_TOKEN = re.compile(r"^\d+(\t[^\t\n]*){7,9}$", re.MULTILINE)
_BIO_LINE = re.compile(r"^(\S+)[\t ]([BIO])(?:-\S+)?\s*$", re.MULTILINE)
_BAR = re.compile(r"(?:^|(?<=\s))\|(?=\s|$)")
_ESCAPED_BAR = re.compile(r"(?<!\S)\\(\\*\|)(?!\S)")


def read_phrases(source: str | os.PathLike, encoding: str | None = None) -> list[GoldSentence]:
    """Read CoNLL-U, text with ` | ` between phrases, or corrected output of `hsk predict`."""
    content = "".join(read_lines(source, encoding)).rstrip()
    try:
        sentences = [
            sentence for sentence in _parse(content, Path(source).suffix) if sentence.words
        ]
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{source} is neither our JSON Lines nor Label Studio's JSON") from error
    if not sentences:
        raise InputError(f"{source} holds no sentence with phrases")
    return sentences


def _parse(content: str, suffix: str) -> list[GoldSentence]:
    if suffix.lower() == ".conllu" or _CONLLU_TOKEN.search(content):
        return parse_conllu(content)
    if re.match(r'\s*\[\s*\{\s*"', content):
        return [sentence for row in parse_json(content) for sentence in _from_json(row)]
    if re.match(r'\s*\{\s*"', content):
        numbered = enumerate(content.split("\n"), start=1)
        rows = (parse_json(line, number) for number, line in numbered if line.strip())
        return [sentence for row in rows for sentence in _from_json(row)]
    lines = [line for line in content.split("\n") if line.strip()]
    if len(_BIO_LINE.findall(content)) * 2 > sum(not line.startswith("# ") for line in lines):
        blocks = itertools.groupby(enumerate(content.split("\n"), 1), lambda x: bool(x[1].strip()))
        return [_bio(block) for is_filled, block in blocks if is_filled]
    if content and not _BAR.search(content):
        raise InputError("found neither CoNLL-U nor ' | ' between phrases")
    phrases = ([_ESCAPED_BAR.sub(r"\1", phrase) for phrase in _BAR.split(line)] for line in lines)
    return [GoldSentence.from_phrases(found) for found in phrases]


def _bio(block: Iterable[tuple[int, str]]) -> GoldSentence:
    rows, line_ends = [], set()
    for number, line in block:
        if match := _BIO_LINE.fullmatch(line):
            rows.append(match.groups())
        elif line.startswith("# line_ends = "):
            line_ends = set(line.split())
        elif not line.startswith("# "):
            raise InputError(f"line {number}, {line!r:.60}, is not a word and a B, I or O tag")
    ends = [*(tag != "I" for _, tag in rows[1:]), True]
    closing = frozenset(at for at in range(len(rows)) if str(at + 1) in line_ends)
    gold = GoldSentence([word for word, _ in rows], ends, line_ends=closing)
    return gold._replace(is_sentence=sum(sentence_ends(split_words(gold.text))) < 2)


def _from_json(row: dict[str, Any]) -> list[GoldSentence]:
    """An answer of `hsk predict` or of `hsk parse`, or a task of Label Studio."""
    if "phrases" not in row and "sentences" not in row and "data" in row:
        return _label_studio(row)
    parts = row.get("sentences", [row])
    spans = [span for part in parts for span in part["phrases"]]
    return [_from_spans(row["text"], spans, None if parts == [row] else len(parts))]


def _label_studio(task: Any) -> list[GoldSentence]:
    """A task that nobody corrected stands as it was predicted."""
    results = label_studio.annotated(task)
    if results is None:
        results = label_studio.predicted(task) or []
    regions = [one for one in results if one.get("type") == "labels"]
    if not regions:
        return []
    key = label_studio.text_key(task, regions)
    if key is None:
        raise InputError(f"none of a task's fields, {list(task['data'])!r:.200}, is its text")
    sentences = (task.get("meta") or {}).get("sentences")
    return [_from_spans(task["data"][key], [one["value"] for one in regions], sentences)]


def _from_spans(text: str, spans: list[Any], sentences: int | None) -> GoldSentence:
    """Both edges of a span are boundaries. One drawn inside a word moves to that word's edge.

    A gap that no span touches is undecided. `sentences` is their number, if the file gives it.
    """
    words = split_words(text)
    ends = [at == len(words) for at in range(1, len(words) + 1)]
    undecided = set(range(len(words) - 1))
    starts, stops = [word.starts[0] for word in words], [word.ends[-1] for word in words]
    for span in spans:
        first, stop = bisect_right(stops, span["start"]), bisect_left(starts, span["end"])
        if first < stop:
            ends[first - 1] = ends[stop - 1] = True
            undecided -= set(range(first - 1, stop))
    return GoldSentence(
        [text[start:stop] for start, stop in zip(starts, stops, strict=True)],
        ends,
        undecided=frozenset(undecided),
        line_ends=frozenset(at for at, word in enumerate(words) if word.closes_line),
        is_sentence=(sentences or sum(sentence_ends(words))) == 1,
    )
