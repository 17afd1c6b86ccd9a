"""What many rows say alike: the opinions of a file, grouped into stories and ranked."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hsk_hf.apps.opinions.clauses import LIGHT_VERBS
from hsk_hf.apps.opinions.reviews import DASH, NEGATIVE, POSITIVE, REQUEST, Opinion, Review
from hsk_hf.text.words import copy_groups

SHOWN_WORDINGS = 3
QUOTATION_LENGTH = 25  # In characters: long enough to say something, and short enough for a line.


class Mention(NamedTuple):
    row: int  # The review's place, from 0.
    opinion: Opinion


class Story(NamedTuple):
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
    groups: dict[tuple[str, str], list[Mention]] = defaultdict(list)
    for row, review in enumerate(reviews):
        for opinion in review.opinions:
            if opinion.takes_side and opinion.target and opinion.predicate:
                groups[opinion.polarity, opinion.target.split()[-1]].append(Mention(row, opinion))
    stories = [_story(mentions, copies) for mentions in groups.values()]
    stories.sort(key=lambda story: (-story.count, story.name))
    return {
        polarity: [story for story in stories if story.polarity == polarity]
        for polarity in (NEGATIVE, POSITIVE, REQUEST)
    }


def _story(mentions: list[Mention], copies: Sequence[int]) -> Story:
    opinions = [mention.opinion for mention in mentions]
    wordings = Counter((opinion.target, opinion.predicate or "") for opinion in opinions)
    ranked = sorted(wordings, key=lambda x: -wordings[x] / (1 + (x[1] in LIGHT_VERBS)))
    names = [DASH.join(filter(None, wording)) for wording in ranked[: 1 + SHOWN_WORDINGS]]

    def merit(mention: Mention) -> tuple[bool, float]:
        opinion = mention.opinion
        is_typical = (opinion.target, opinion.predicate) == ranked[0]
        return is_typical, opinion.strength - abs(len(opinion.text) / QUOTATION_LENGTH - 1)

    best: dict[int, Mention] = {}
    for mention in sorted(mentions, key=merit, reverse=True):
        best.setdefault(mention.row, mention)
    aspect = Counter(opinion.aspect for opinion in opinions).most_common(1)[0][0]
    count, polarity = len({copies[row] for row in best}), opinions[0].polarity
    return Story(names[0], *ranked[0], polarity, aspect, names[1:], list(best.values()), count)
