"""Which aspect an opinion belongs to: by the user's words, by a model, or as the file suggests."""

import functools
import itertools
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hsk_hf.apps.opinions.meanings import aspect_logits, aspect_vectors, word_vectors
from hsk_hf.apps.opinions.reviews import NEUTRAL, Opinion, Review
from hsk_hf.apps.opinions.stories import things_of
from hsk_hf.apps.opinions.words import is_vague, stem_of
from hsk_hf.errors import InputError
from hsk_hf.io.files import read_lines
from hsk_hf.io.labels import read_names
from hsk_hf.text.document import Span

REST = "*"  # Among an aspect's words: it takes the opinions that no other takes.
COMMON_SYNONYMS = Path(__file__).with_name("synonyms.txt")
# Added to the scorer's logit of no aspect: as a rule, and if one takes the rest.
NO_ASPECT, THE_REST = 0.5, 2.5
# Aspects are proposed from so many of the commonest targets. These join one from this cosine.
PROPOSED, CANDIDATES, JOINING = 8, 150, 0.55
NAMED_SHARE = 0.25  # Of the first target's rows, from which the second is in the name too.
MIN_ROWS, MIN_SHARE = 2, 0.005
# A predicate stands for an aspect, as 비싸다 does for 가격, if this share of its targets are in it.
TYPICAL_SHARE, TYPICAL_COUNT = 0.7, 3


class Synonyms:
    """The name of each thing that has several: the common ones, and those in the user's file."""

    def __init__(self, source: str | os.PathLike | None = None) -> None:
        common, users = _read_synonyms(COMMON_SYNONYMS), _read_synonyms(source) if source else {}
        # The user's name for a thing replaces ours, for all of its wordings.
        renamed = {common[word]: name for word, name in users.items() if word in common}
        self._names = {word: renamed.get(name, name) for word, name in common.items()} | users

    def __call__(self, wording: str) -> str:
        """Return the name for a noun, for a compound with spaces, or for a predicate."""
        if name := self._names.get(_key(wording)):
            return name
        return " ".join([self._names.get(word.lower(), word) for word in wording.split()])


def _key(wording: str) -> str:
    return wording.replace(" ", "").lower()


def _read_synonyms(source: str | os.PathLike) -> dict[str, str]:
    """Read lines such as `앱: 어플, 어플리케이션`. Commas or tabs part words, or else spaces."""
    names: dict[str, str] = {}
    for number, line in enumerate(read_lines(source), start=1):
        line = unicodedata.normalize("NFKC", line).strip()
        if line.startswith("#") or not (words := split_words(line)):
            continue
        if len(words) < 2:
            raise InputError(f"{source}, line {number}: write a name and its synonyms, as 앱, 어플")
        for word in words:
            if (name := names.setdefault(_key(word), words[0])) != words[0]:
                raise InputError(f"{source}, line {number}: {word} is already a word for {name}")
    if not names:
        raise InputError(f"{source} holds no synonyms")
    return names


def split_words(line: str) -> list[str]:
    cells = [cell.strip(' "') for cell in re.split("[,;:=|\t、，]", line)]
    cells = list(filter(None, cells))
    return cells[0].split() if len(cells) == 1 else cells


class Aspect(NamedTuple):
    name: str
    words: tuple[str, ...]  # The name is the first.


def read_aspects(written: Sequence[str]) -> list[Aspect]:
    """Read the values of `--aspect`: `NAME`, or `NAME: WORDS`."""
    aspects = [Aspect(x.label, (x.label, *split_words(x.description))) for x in read_names(written)]
    if len(takers := [aspect.name for aspect in aspects if REST in aspect.words]) > 1:
        raise InputError(f"only one aspect can take the rest, but {' and '.join(takers)} have *")
    return aspects


class AspectMatcher:
    """Gives an opinion the aspect whose word it has, or with `guesses` the nearest in meaning."""

    def __init__(self, aspects: Sequence[Aspect], synonyms: Synonyms, guesses: bool = True) -> None:
        self._names, self._synonyms = [aspect.name for aspect in aspects], synonyms
        self._rest = next((aspect.name for aspect in aspects if REST in aspect.words), None)
        words = [[word for word in aspect.words if word != REST] or [REST] for aspect in aspects]
        self._vectors = [aspect_vectors([*map(stem_of, x)]) for x in words] if guesses else []
        pairs = [(word, name) for name, row in zip(self._names, words, strict=True) for word in row]
        self._stems: dict[str, str] = {}
        for word, name in [*pairs, *((synonyms(word), name) for word, name in pairs)]:
            self._stems.setdefault(_key(stem_of(word)), name)
        self._match = functools.lru_cache(maxsize=100_000)(self._matching)

    def assign(self, reviews: Sequence[Review]) -> None:
        """Set the aspect of each opinion."""
        opinions = [opinion for review in reviews for opinion in review.opinions]
        for opinion in opinions:
            words = [opinion.target, opinion.predicate, *(x.text for x in opinion.clause.terms)]
            if (
                opinion.target and not self._vectors
            ):  # 빠르다 may stand for 배송, but not of a 답변.
                words = [word for word in words if word != opinion.predicate]
            opinion.aspect = next(filter(None, map(self._match, filter(None, words))), None)
        nearest = self._nearest(sorted({x.text for x in opinions if not x.aspect}))
        for review in reviews:
            for at, opinion in enumerate(review.opinions):
                if not opinion.aspect and at and _goes_on(review.opinions[at - 1], opinion):
                    opinion.aspect = review.opinions[at - 1].aspect
                opinion.aspect = opinion.aspect or nearest.get(opinion.text)
                opinion.aspect = opinion.aspect or (self._rest if opinion.takes_side else None)

    def _nearest(self, clauses: list[str]) -> dict[str, str | None]:
        """Return the aspect that each clause is about, if any."""
        if not self._vectors:
            return {}
        logits, names = aspect_logits(clauses, self._vectors), [*self._names, None]
        logits[:, -1] += THE_REST if self._rest else NO_ASPECT
        return {clause: names[best] for clause, best in zip(clauses, logits.argmax(1), strict=True)}

    def _matching(self, word: str) -> str | None:
        """Return the aspect that has this word, or the last part of it that any has."""
        name = stem_of(self._synonyms(word))
        key, places = _key(name), []
        for stem, aspect in self._stems.items():
            # One letter may be chance: 맛 is in 맛있다, but 방 is not in 방법.
            is_whole = stem in name.split() or key in (f"{stem}있다", f"{stem}없다")
            if is_whole or (stem in key if len(stem) > 1 else key.endswith(stem) and len(key) > 2):
                places.append((key.rfind(stem) + len(stem), len(stem), aspect))
        return max(places)[2] if places else None


def _goes_on(before: Opinion, opinion: Opinion) -> bool:
    """Return whether an opinion is a bare verdict on the one before, as in 배송이 빠르고 좋아요."""
    is_verdict = not opinion.target and is_vague(opinion.predicate or "")
    is_alike = bool(before.target) and before.polarity == opinion.polarity
    return is_verdict and is_alike and opinion.continues


def propose_aspects(reviews: Sequence[Review]) -> list[Aspect]:
    """Group the commonest targets. Each group is named after its commonest one or two."""
    about = [[x for x in row.opinions if x.target and x.takes_side] for row in reviews]
    things = things_of(Counter(x.target or "" for row in about for x in row))
    pairs = [[(things[x.target or ""], x.predicate) for x in row] for row in about]
    counts = Counter(target for row in pairs for target in dict(row))
    least = min(max(MIN_ROWS, MIN_SHARE * len(reviews)), max(counts.values(), default=0))
    targets = [target for target, _ in counts.most_common(CANDIDATES)]
    vectors = word_vectors(targets)
    groups: dict[int, list[str]] = defaultdict(list)
    for at, target in enumerate(targets):
        cosines = {seed: vectors[seed] @ vectors[at] for seed in groups}
        seed = max(cosines, key=cosines.__getitem__, default=at)
        groups[seed if cosines.get(seed, 0) >= JOINING else at].append(target)
    sizes = {seed: sum(counts[target] for target in group) for seed, group in groups.items()}
    kept = [groups[x] for x in sorted(sizes, key=lambda x: -sizes[x]) if sizes[x] >= least]
    kept = kept[:PROPOSED]

    group_of = {target: at for at, group in enumerate(kept) for target in group}
    said_of: dict[str, Counter[int | None]] = defaultdict(Counter)
    for target, predicate in itertools.chain.from_iterable(pairs):
        if predicate and not is_vague(predicate):
            said_of[predicate][group_of.get(target)] += 1
    for predicate, owners in said_of.items():
        ((owner, count),) = owners.most_common(1)
        if owner is not None and count >= max(TYPICAL_COUNT, TYPICAL_SHARE * owners.total()):
            kept[owner].append(predicate)
    aspects = []
    for first, *others in kept:
        named = [
            x for x in others[:1] if counts[x] >= NAMED_SHARE * counts[first] and first not in x
        ]
        aspects.append(Aspect("·".join([first, *named]), (first, *others)))
    return aspects


def assign_by_evidence(review: Review, evidence: Sequence[Span]) -> None:
    """Give each opinion the label whose evidence it holds most of.

    Every label gets an opinion: a second one of the same clause, or a neutral one of its own.
    """
    labels = list(dict.fromkeys(span.label for span in evidence))
    overlaps = np.zeros((len(review.opinions), len(labels)))
    for (row, opinion), span in itertools.product(enumerate(review.opinions), evidence):
        shared = min(opinion.end, span.end) - max(opinion.start, span.start)
        overlaps[row, labels.index(span.label)] += max(shared, 0)
    for opinion, by_label in zip(review.opinions, overlaps, strict=True):
        opinion.aspect = labels[by_label.argmax()] if by_label.any() else None
    taken = {opinion.aspect for opinion in review.opinions}
    for label, column in zip(labels, overlaps.T, strict=True):
        if label in taken:
            continue
        span = next(span for span in evidence if span.label == label)
        alone = Opinion(span.text, span.start, span.end, None, None, NEUTRAL, 0)
        opinion = review.opinions[column.argmax()] if column.any() else alone
        review.opinions.append(replace(opinion, aspect=label))
    review.opinions.sort(key=lambda opinion: opinion.start)
