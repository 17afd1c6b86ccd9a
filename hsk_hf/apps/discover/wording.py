"""What the words of texts show: boilerplate, non-answers, and the typical words of a group."""

import bisect
import itertools
import re
from collections import Counter

import numpy as np

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.opinions.clauses import clauses_of, content_words, is_thing
from hsk_hf.embedding import embed
from hsk_hf.text.analysis import analyze
from hsk_hf.text.analyzers import KiwiAnalyzer

TYPICAL_WORDS = 10
NAMING_ROWS, NAMING_CHARACTERS = 400, 120_000  # How much of a group is read to name it.
# So many words in a row are boilerplate if this share of the texts has them. A short passage
# must be commoner, since it may be the usual wording of one real group.
BOILERPLATE, BOILERPLATE_ROWS = ((20, 0.2), (5, 0.6)), 500
SHORT_WORDS, SHORT_CHARACTERS = 6, 30  # A longer text is an answer.
# Predicates that deny having or knowing something. 안 나다 is that of 생각이 안 나요.
_DENIAL = re.compile("(없다|모르다|^안 .*나다)$")


def subjects_of_doubtful(texts: list[str]) -> dict[int, str]:
    """Return the rows that may be non-answers, each with the words that could tie it to a group.

    These are the short texts that are one word, have no content word, or deny something.
    Only the file can tell 주차장 없음 from 해당 없음, by whether it speaks of 주차장 or 해당.
    """
    rows = [
        row
        for row, text in enumerate(texts)
        if len(text) <= SHORT_CHARACTERS and len(text.split()) <= SHORT_WORDS
    ]
    analyses, subjects = analyze([texts[row] for row in rows], KiwiAnalyzer(True)), {}
    for row, analysis in zip(rows, analyses, strict=True):
        clauses = clauses_of(analysis)
        terms = [term.text for clause in clauses for term in clause.terms]
        predicate = (clauses and clauses[-1].predicate) or ""
        if _DENIAL.search(predicate) or "없" in texts[row].split()[-1]:
            denied = [_DENIAL.sub("", term) for term in terms if term[0] != "없"]
            things = [term for term in denied if term and is_thing(term)]
            if sum(not term.endswith("다") for term in things) < 2:  # Two nouns make an answer.
                subjects[row] = " ".join(things)
        elif len(analysis) < 2 or not terms:
            subjects[row] = texts[row] if re.search(r"[가-힣]|[^\W\dㄱ-ㅣ]{2}", texts[row]) else ""
    return subjects


def without_boilerplate(texts: list[str]) -> list[str]:
    """Remove passages that many texts share, which would sort the texts by how much they add."""
    for length, share in BOILERPLATE:
        texts = _without_passages(texts, length, share)
    return texts


def _without_passages(texts: list[str], length: int, share: float) -> list[str]:
    """Remove the passages of `length` words or more that this share of the texts has."""

    def shingles(words: list[str]) -> list[int]:
        return list(map(hash, zip(*(words[at:] for at in range(length)), strict=False)))

    def shortened(text: str) -> str:
        words = text.split()
        starts = [at for at, shingle in enumerate(shingles(words)) if shingle in shared]
        dropped = {start + at for start in starts for at in range(length)}
        kept = [word for at, word in enumerate(words) if at not in dropped]
        return " ".join(kept) if dropped and kept else text

    sample = texts[:BOILERPLATE_ROWS]
    counts = Counter(shingle for text in sample for shingle in set(shingles(text.split())))
    least = max(share * len(sample), 10)
    shared = {shingle for shingle, count in counts.items() if count >= least}
    return list(map(shortened, texts)) if shared else texts


def typical_words(groups: dict[int, list[str]]) -> dict[int, list[str]]:
    """Return the words that most tell each group from the others, in a sample of whole texts."""
    counts: dict[int, Counter[str]] = {}
    for group, texts in groups.items():
        fitting = bisect.bisect(list(itertools.accumulate(map(len, texts))), NAMING_CHARACTERS)
        analyses = analyze(texts[: min(max(fitting, 20), NAMING_ROWS)], KiwiAnalyzer(True))
        counts[group] = Counter(word for analysis in analyses for word in content_words(analysis))
    whole = sum(counts.values(), Counter())
    typical = {}
    for group, words in counts.items():
        size, total = words.total(), whole.total()
        scores = {x: log_odds_z(n, size, whole[x], total) for x, n in sorted(words.items())}
        best = sorted(scores, key=scores.__getitem__, reverse=True)[: 2 * TYPICAL_WORDS]
        # A filler, such as 솔직히, may be as typical as the topic's words, but is unlike them.
        vectors = embed(best)
        kinship = (vectors @ vectors.sum(0) - 1).clip(0.01)
        order = np.argsort(-kinship * [scores[word] for word in best], kind="stable")
        typical[group] = [best[at] for at in order[:TYPICAL_WORDS]]
    return typical
