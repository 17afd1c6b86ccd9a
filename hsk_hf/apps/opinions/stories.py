"""What many rows say alike: the opinions of a file, grouped into stories and ranked."""

import itertools
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hsk_hf.apps.opinions.meanings import word_vectors
from hsk_hf.apps.opinions.reviews import (
    DASH,
    NEGATIVE,
    POSITIVE,
    REQUEST,
    Opinion,
    Polarities,
    Review,
    shipped_sentiment,
)
from hsk_hf.apps.opinions.words import is_empty, is_vague, stem_of
from hsk_hf.text.words import copy_groups

SHOWN_WORDINGS = 3
# How much a wording counts towards naming a story: if it is vague, if by itself it does not take
# the story's side, and if it has no target.
VAGUE_WEIGHT, UNCLEAR_WEIGHT, UNATTACHED_WEIGHT = 0.3, 0.15, 0.01
UNCLEAR_SHARE = 0.4  # Of a thing's opinions, which must agree in such a wording.
CLEAR_LOG_ODDS = 1.0
JUDGED_WORDINGS = 3000  # The commonest ones, which may name the largest stories.
# Opinions without a target join a thing that has so many of their predicate's targets, and this
# share. Each of those may bring along so many.
MIN_TOLD, OWNER_SHARE, MAX_JOINING = 2, 0.35, 10
SCATTERED = 6  # So many opinions of a thing are no story if no two of them agree in their words.
DISSENTING_SHARE = 0.2  # Of the opinions against most rows, which must agree so.
COMPARED_STORIES, ALIKE = 100, 0.6  # The largest may join from this cosine of their things.
_OPPOSITES = {POSITIVE: NEGATIVE, NEGATIVE: POSITIVE}
QUOTATION_LENGTH = 25  # In characters: long enough to say something, and short enough for a line.


class Mention(NamedTuple):
    row: int  # The review's place, from 0.
    opinion: Opinion


Wording = tuple[str | None, str]  # A target, and a predicate's stem.
Groups = dict[tuple[str, str], list[Mention]]  # By polarity and by name.


@dataclass(frozen=True, slots=True)
class Story:
    """One thing, and what is said for it, against it or asked of it."""

    name: str  # Its commonest wording, such as 배송–늦다.
    target: str | None
    predicate: str
    polarity: str
    aspect: str | None
    wordings: list[str]  # Its next commonest.
    mentions: list[Mention]  # One for each row, and the best to quote first.
    count: int  # Of its rows, where the copies of a text count once.

    @property
    def rows(self) -> list[int]:
        return sorted(mention.row for mention in self.mentions)


def find_stories(
    reviews: Sequence[Review], copies: Sequence[int] | None = None
) -> dict[str, list[Story]]:
    """Return the stories of each polarity but the neutral one, the largest first.

    `copies` is what `copy_groups` gives for the texts, if the caller has that already.
    """
    copies = copies or copy_groups(review.text for review in reviews)
    groups, unattached = _grouped(reviews)
    _attach(unattached, groups)
    stories: dict[str, list[Story]] = {NEGATIVE: [], POSITIVE: [], REQUEST: []}
    unclear = _unclear_wordings(groups)
    for (polarity, thing), members in groups.items():
        ranked = _by_wording(members, copies, unclear[polarity, thing])
        rivals = len(groups.get((_OPPOSITES.get(polarity, ""), thing), ()))
        # Where most rows take one side, scattered opinions on the other are mostly misread ones.
        share = DISSENTING_SHARE if rivals > 2 * len(members) else 0
        agree = len(members) < SCATTERED or max(map(len, ranked)) > max(1, share * len(members))
        is_clear = _wording(ranked[0][0].opinion)[1] not in unclear[polarity, thing]
        if agree and (is_clear or len(ranked[0]) > UNCLEAR_SHARE * len(members)):
            stories[polarity].append(_story(ranked, thing, copies))
    return {x: _largest_first(_merged(_largest_first(stories[x]), copies)) for x in stories}


def _largest_first(stories: list[Story]) -> list[Story]:
    return sorted(stories, key=lambda story: (-story.count, story.name))


def _merged(stories: list[Story], copies: Sequence[int]) -> list[Story]:
    """Join the large stories that say the same of like things, as 배달–빠르다 and 배송–빠르다."""
    large = stories[:COMPARED_STORIES]
    vectors, kept = word_vectors([story.target or "" for story in large]), dict(enumerate(stories))
    for first, second in itertools.combinations(range(len(large)), 2):
        shares_letter = not set(large[first].target or "").isdisjoint(large[second].target or "")
        is_same = shares_letter and large[first].predicate == large[second].predicate
        if is_same and {first, second} <= kept.keys() and vectors[first] @ vectors[second] >= ALIKE:
            story, other, rows = kept[first], kept.pop(second), set(kept[first].rows)
            mentions = story.mentions + [x for x in other.mentions if x.row not in rows]
            count = len({copies[mention.row] for mention in mentions})
            wordings = [other.name, *story.wordings][:SHOWN_WORDINGS]
            kept[first] = replace(story, wordings=wordings, mentions=mentions, count=count)
    return list(kept.values())


def _grouped(reviews: Sequence[Review]) -> tuple[Groups, Groups]:
    """Group the opinions that say something by their thing, and those without one by predicate."""
    mentions = [
        Mention(row, opinion)
        for row, review in enumerate(reviews)
        for opinion in review.opinions
        if opinion.takes_side and opinion.predicate and not is_empty(opinion.predicate)
    ]
    things = things_of(Counter(x.opinion.target for x in mentions if x.opinion.target))
    sides = Counter((*_wording(x.opinion), x.opinion.polarity) for x in mentions)
    groups: Groups = defaultdict(list)
    unattached: Groups = defaultdict(list)
    for mention in mentions:
        opinion, (target, stem) = mention.opinion, _wording(mention.opinion)
        polarity, opposite = opinion.polarity, _OPPOSITES.get(opinion.polarity, "")
        if sides[target, stem, opposite] >= sides[target, stem, polarity]:
            continue  # Most rows mean these words the other way, so they cannot stand for this one.
        if target:
            # Which 기능 is asked for is the whole of a request.
            groups[polarity, target if polarity == REQUEST else things[target]].append(mention)
        elif not is_vague(opinion.predicate or ""):
            unattached[polarity, stem].append(mention)
    return groups, unattached


def _attach(unattached: Groups, groups: Groups) -> None:
    """Add 비싸요 to the thing that the file's other rows call expensive, or else as a group."""
    owners: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for (polarity, thing), members in groups.items():
        for mention in members:
            owners[polarity, _wording(mention.opinion)[1]][thing] += 1
    for (polarity, stem), members in unattached.items():
        counts, first = owners[polarity, stem], members[0].opinion
        owner, count = max(counts.items(), key=lambda pair: pair[1], default=("", 0))
        if count >= max(MIN_TOLD, OWNER_SHARE * counts.total(), len(members) / MAX_JOINING):
            groups[polarity, owner] += members
        # 무겁다, 환불하다 and 자꾸 꺼지다 tell something by themselves, but 넣다 does not.
        elif first.clause.is_adjectival or stem != first.predicate or " " in stem:
            groups[polarity, DASH + stem] = members


def _unclear_wordings(groups: Groups) -> dict[tuple[str, str], set[str]]:
    """Return each group's predicates that do not take its side without the rest of their clause.

    이걸 앱이라고 만들었나요 is a complaint, but 앱–만들다 would not tell anyone so.
    """
    counts = Counter(
        (polarity, thing, opinion.predicate or "", _wording(opinion)[1])
        for (polarity, thing), members in groups.items()
        for _, opinion in members
        if polarity != REQUEST and opinion.target
    )
    # 도 suits a subject and an object, and 고 follows any stem.
    clauses = {
        key: f"{key[1]}도 {re.sub('다$', '고', key[2])}"
        for key, _ in counts.most_common(JUDGED_WORDINGS)
    }
    leans = Polarities(*shipped_sentiment())(clauses.values())
    unclear: dict[tuple[str, str], set[str]] = defaultdict(set)
    for (polarity, thing, _, stem), clause in clauses.items():
        if leans[clause].log_odds * (1 if polarity == POSITIVE else -1) < CLEAR_LOG_ODDS:
            unclear[polarity, thing].add(stem)
    return unclear


def things_of(counts: Counter[str]) -> dict[str, str]:
    """Return the thing that each target counts as: itself, or a part of it that is common too.

    So 배송 속도 counts as 배송, 은행앱 as 앱 and 보온력 as 보온, but 고객 센터 stays whole.
    """

    def thing(target: str) -> str:
        parts = (
            target.split()[::-1] if " " in target else [re.sub("(?<=..)[력성감도]$", "", target)]
        )
        parts += [target[at:] for at in range(2, len(target)) if target[:at] in counts]
        part = max(parts, key=counts.__getitem__)
        return part if 2 * counts[part] >= counts[target] else target

    return {target: thing(target) for target in counts}


def _wording(opinion: Opinion) -> Wording:
    """Return the target and the predicate, which is the same for 인상 and for 인상하다."""
    negator, _, verb = (opinion.predicate or "").rpartition(" ")
    return opinion.target, f"{negator} {stem_of(verb)}".strip()


def _by_wording(
    mentions: list[Mention], copies: Sequence[int], unclear: set[str]
) -> list[list[Mention]]:
    """Group a thing's opinions by their predicate. The one that best names them all is first."""
    by_stem: dict[str, list[Mention]] = defaultdict(list)
    for mention in mentions:
        by_stem[_wording(mention.opinion)[1]].append(mention)

    def weight(stem: str) -> float:
        """A wording should name the thing, and say more of it than that it is good or bad."""
        members = by_stem[stem]
        has_target = any(x.opinion.target for x in members)
        total = sum({copies[x.row]: x.opinion.strength for x in members}.values())
        predicate = statistics.mode(x.opinion.predicate or "" for x in members)
        total *= VAGUE_WEIGHT if is_vague(predicate, has_target) or predicate[-1] != "다" else 1
        total *= UNCLEAR_WEIGHT if stem in unclear else 1
        return total if has_target else UNATTACHED_WEIGHT * total

    return [by_stem[stem] for stem in sorted(by_stem, key=weight, reverse=True)]


def _story(ranked: list[list[Mention]], thing: str, copies: Sequence[int]) -> Story:
    mentions = [mention for members in ranked for mention in members]
    # 결제 수단 names the story of 결제 only if most of its rows are about that.
    targets = Counter(x.opinion.target for x in mentions if x.opinion.target)
    target = next((x for x, count in targets.items() if 2 * count > targets.total()), thing)
    wordings = [
        (target if targets else None, statistics.mode(x.opinion.predicate or "" for x in members))
        for members in ranked[: 1 + SHOWN_WORDINGS]
    ]
    names = [DASH.join(filter(None, wording)) for wording in wordings]

    def merit(mention: Mention) -> float:
        """A quotation should stand alone: a sentence's end, with its own subject."""
        opinion, clause = mention.opinion, mention.opinion.clause
        fit = opinion.strength - abs(len(opinion.text) / QUOTATION_LENGTH - 1)
        return fit + clause.closes_sentence + bool(clause.targets)

    best: dict[int, Mention] = {}
    for members in ranked:
        for mention in sorted(members, key=merit, reverse=True):
            best.setdefault(mention.row, mention)
    aspect = statistics.mode(mention.opinion.aspect for mention in ranked[0])
    count, polarity = len({copies[row] for row in best}), mentions[0].opinion.polarity
    return Story(names[0], *wordings[0], polarity, aspect, names[1:], list(best.values()), count)
