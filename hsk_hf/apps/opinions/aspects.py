"""Which aspect an opinion belongs to: by the user's words, by a model, or as the file suggests."""

import itertools
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hsk_hf.apps.opinions.clauses import LIGHT_VERBS, stem_of
from hsk_hf.apps.opinions.reviews import NEUTRAL, Opinion, Review
from hsk_hf.embedding import embed
from hsk_hf.errors import InputError
from hsk_hf.io.files import read_lines
from hsk_hf.io.labels import read_names
from hsk_hf.text.document import Span

REST = "*"  # Among an aspect's words: it takes the opinions that no other takes.
COMMON_SYNONYMS = Path(__file__).with_name("synonyms.txt")
# The cosine to an aspect's nearest word from which a word belongs to it.
NEAR = 0.4
# Aspects are proposed from so many of the commonest targets. These join one from this cosine.
PROPOSED, CANDIDATES, JOINING = 8, 150, 0.55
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
    """Read lines such as `앱: 어플, 어플리케이션`. Commas or tabs part the words, or else spaces."""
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
    """Gives an opinion the aspect whose word it has, or else the one that is nearest in meaning."""

    def __init__(self, aspects: Sequence[Aspect], synonyms: Synonyms) -> None:
        self._rest = next((aspect.name for aspect in aspects if REST in aspect.words), None)
        pairs = [(word, x.name) for x in aspects for word in x.words if word != REST]
        self._synonyms, self._owners = synonyms, [name for _, name in pairs]
        self._stems: dict[str, str] = {}
        for word, name in [*pairs, *((synonyms(word), name) for word, name in pairs)]:
            self._stems.setdefault(_key(stem_of(word)), name)
        self._vectors = embed([word for word, _ in pairs])
        self._matches: dict[str | None, str | None] = {None: None}
        self._nearest: dict[str | None, str | None] = {None: None}

    def assign(self, reviews: Sequence[Review]) -> None:
        opinions = [opinion for review in reviews for opinion in review.opinions]
        for opinion in opinions:
            words = (opinion.target, opinion.predicate, *(term.text for term in opinion.terms))
            opinion.aspect = next(filter(None, map(self._match, words)), None)
        self._learn(x for y in opinions if not y.aspect for x in (y.target, y.predicate))
        for review in reviews:
            earlier = None
            for opinion in review.opinions:
                inherited = earlier if opinion.continues and not opinion.target else None
                nearest = self._nearest.get(opinion.target) or self._nearest.get(opinion.predicate)
                earlier = opinion.aspect = opinion.aspect or nearest or inherited
                if opinion.polarity != NEUTRAL:
                    opinion.aspect = opinion.aspect or self._rest

    def _match(self, word: str | None) -> str | None:
        """Return the aspect that has this word, or a part of this compound. The last part decides."""
        if word is not None and word not in self._matches:
            key = _key(stem_of(self._synonyms(word)))
            places = [
                (key.rfind(stem) + len(stem), len(stem), name)
                for stem, name in self._stems.items()
                if (stem in key if len(stem) > 1 else stem == key or stem in word.split())
            ]
            self._matches[word] = max(places)[2] if places else None
        return self._matches[word]

    def _learn(self, words: Iterable[str | None]) -> None:
        new = sorted({word for word in words if word and word not in self._nearest})
        for word, cosines in zip(new, embed(new) @ self._vectors.T, strict=True):
            is_near = cosines.max(initial=0) >= NEAR
            self._nearest[word] = self._owners[cosines.argmax()] if is_near else None


def propose_aspects(reviews: Sequence[Review]) -> list[Aspect]:
    """Group the commonest targets. Each group is named after its commonest."""
    pairs = [
        [(x.target.split()[-1], x.predicate) for x in row.opinions if x.target and x.takes_side]
        for row in reviews
    ]
    counts = Counter(target for row in pairs for target in dict(row))
    least = min(max(MIN_ROWS, MIN_SHARE * len(reviews)), max(counts.values(), default=0))
    targets = [target for target, _ in counts.most_common(CANDIDATES)]
    vectors, groups = embed(targets), defaultdict(list)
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
        if predicate and predicate.split()[-1] not in LIGHT_VERBS:
            said_of[predicate][group_of.get(target)] += 1
    for predicate, owners in said_of.items():
        ((owner, count),) = owners.most_common(1)
        if owner is not None and count >= max(TYPICAL_COUNT, TYPICAL_SHARE * owners.total()):
            kept[owner].append(predicate)
    return [Aspect(group[0], tuple(group)) for group in kept]


def assign_by_evidence(review: Review, evidence: Sequence[Span]) -> None:
    """Give each opinion the label whose evidence it holds most of.

    Every label gets an opinion: a second one of the same clause, or a neutral one of its own.
    """
    labels = list(dict.fromkeys(span.label for span in evidence))
    overlaps = np.zeros((len(review.opinions), len(labels)))
    for (row, opinion), span in itertools.product(enumerate(review.opinions), evidence):
        shared = min(opinion.end, span.end) - max(opinion.start, span.start)
        overlaps[row, labels.index(span.label)] += max(shared, 0)
    for opinion, row in zip(review.opinions, overlaps, strict=True):
        opinion.aspect = labels[row.argmax()] if row.any() else None
    taken = {opinion.aspect for opinion in review.opinions}
    for label, column in zip(labels, overlaps.T, strict=True):
        if label in taken:
            continue
        span = next(span for span in evidence if span.label == label)
        alone = Opinion(span.text, span.start, span.end, None, None, NEUTRAL, 0)
        opinion = review.opinions[column.argmax()] if column.any() else alone
        review.opinions.append(replace(opinion, aspect=label))
    review.opinions.sort(key=lambda opinion: opinion.start)
