"""What a report's texts say: their opinions, their key phrases, and the phrases that are rising."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from hsk_hf.apps.opinions.clauses import Term
from hsk_hf.apps.opinions.finder import OpinionFinder
from hsk_hf.apps.opinions.reviews import DASH, NEGATIVE, POSITIVE, REQUEST, Review
from hsk_hf.apps.opinions.stories import Story, find_stories
from hsk_hf.apps.report.key_phrases import FALSE_ALARMS, MAX_TYPICAL, PhraseIndex, phrases_in
from hsk_hf.apps.report.periods import Comparison, Grouping
from hsk_hf.text.display import progress
from hsk_hf.text.words import copy_groups

# Finding opinions costs several times what classifying does, so a larger file is sampled.
MAX_ANALYSED = 20_000

Json = dict[str, object]


class TextAnalysis:
    """The opinions and phrases of all `texts`, or of a random sample if they are many.

    Inside, rows count within the sample. What is returned has the file's row numbers.

    Attributes:
        rows: The analysed rows of the file, in order.
    """

    def __init__(self, texts: Sequence[str], finder: OpinionFinder, time: Grouping | None) -> None:
        self.rows = sorted(
            random.Random(0).sample(range(len(texts)), min(len(texts), MAX_ANALYSED))
        )
        texts = [texts[row] for row in self.rows]
        self._reviews = list(progress("Finding opinions", finder.read(texts), total=len(texts)))
        self.aspects = [aspect.name for aspect in finder.aspects]
        copies = copy_groups(texts)
        self._originals = _first_rows(copies)
        self._stories = find_stories(self._reviews, copies)
        self._named = named_stories(self._stories)
        self._index = index_phrases(self._reviews, self._named)
        self._time = time
        self._periods = [time.of_rows[row] if time else "" for row in self.rows]
        self._firsts_in_period = _first_rows(zip(self._periods, copies, strict=True))
        self._compared, self._level, self._rising = self._trends()

    def page_data(self, with_opinions: bool) -> tuple[Json, dict[int, Json]]:
        """Return what selection.js needs to know of the whole, and of each analysed row."""
        stories = _largest_first(self._stories) if with_opinions else []
        quoted = {
            id(opinion): (story.name, rank)
            for story in stories
            for rank, (_, opinion) in enumerate(story.mentions)
        }
        statements: dict[tuple[str | None, str, str | None], int] = {}
        rows: dict[int, Json] = {}
        for at, review in enumerate(self._reviews):
            opinions = []
            for opinion in (x for x in review.opinions if with_opinions and x.takes_side):
                story, rank = quoted.get(id(opinion), (None, 0))
                statement = story, opinion.polarity, opinion.aspect
                number = statements.setdefault(statement, len(statements))
                opinions.append([number, opinion.start, opinion.end, rank])
            phrases = [[number, *span] for number, span in self._index.rows[at].items()]
            row = rows[self.rows[at]] = {"analysis": {"phrases": phrases, "opinions": opinions}}
            if self._originals[at] != at:
                row["original"] = self.rows[self._originals[at]]
                row["repeated"] = self._firsts_in_period[at] != at
        fields = ("story", "polarity", "aspect")
        return {
            "phrases": self._index.texts,
            "statements": [dict(zip(fields, statement, strict=True)) for statement in statements],
            "stories": [{"name": story.name, "polarity": story.polarity} for story in stories],
            "aspects": self.aspects if with_opinions else [],
            "compared": self._compared and self._compared._asdict() | {"level": self._level},
        }, rows

    def summary(self, labels: Mapping[str, Iterable[int]]) -> Json:
        """Return the figures of `--json`, given the file's rows of each label."""
        places = {row: at for at, row in enumerate(self.rows)}
        members = {x: [places[row] for row in rows if row in places] for x, rows in labels.items()}
        return {
            "analysed": len(self.rows),
            "aspects": self._aspect_counts(self._reviews),
            "stories": {
                polarity: list(map(self._story, stories[:MAX_TYPICAL]))
                for polarity, stories in self._stories.items()
            },
            "key_phrases": self._typical(members, opinions=False),
            "opinions": self._typical(members, opinions=True),
        }

    def aspects_by_group(self, grouping: Grouping) -> dict[str, dict[str, dict[str, int]]]:
        members = defaultdict(list)
        for row, review in zip(self.rows, self._reviews, strict=True):
            members[grouping.of_rows[row]].append(review)
        return {name: self._aspect_counts(members[name]) for name in grouping.groups}

    def trends(self) -> Json:
        """Return `compared` and `rising` for `--json`."""
        if not (self._time and self._compared):
            return {"compared": None, "rising": []}
        compared = {"column": self._time.column, **self._compared._asdict()}
        return {"compared": compared, "rising": self._rising}

    def _aspect_counts(self, reviews: Iterable[Review]) -> dict[str, dict[str, int]]:
        """Count the rows that praise, blame or ask for each aspect, and those that do any."""
        counts = {x: dict.fromkeys(("rows", POSITIVE, NEGATIVE, REQUEST), 0) for x in self.aspects}
        for review in reviews:
            said = {(x.aspect, x.polarity) for x in review.opinions if x.aspect and x.takes_side}
            for aspect, key in said | {(aspect, "rows") for aspect, _ in said}:
                counts[aspect][key] += 1
        return counts

    def _story(self, story: Story) -> Json:
        about = {"aspect": story.aspect, "quotation": story.mentions[0].opinion.text}
        return self._counted(story.name, story.rows) | about

    def _counted(self, text: str, rows: list[int]) -> Json:
        return {"text": text, "count": len(rows), "rows": [self.rows[at] + 1 for at in rows]}

    def _typical(self, members: dict[str, list[int]], opinions: bool) -> dict[str, list[Json]]:
        """List each label's phrases. Copies count once in the ranking, and each in `count`."""
        index, whole = self._index, self._index.counts(set(self._originals))
        total = whole.total()
        typical: dict[str, list[Json]] = {label: [] for label in members}
        for label, rows in members.items():
            originals = [row for row in rows if self._originals[row] == row]
            numbers = index.typical(originals, whole, total, opinions)
            for number, holders in index.holders(numbers, rows).items():
                phrase = self._counted(index.texts[number], holders)
                if story := self._named.get(index.texts[number]):
                    is_negated = story.predicate.startswith(("안 ", "못 "))
                    phrase |= {"negated": is_negated, "polarity": story.polarity}
                typical[label].append(phrase)
        return typical

    def _trends(self) -> tuple[Comparison | None, float, list[Json]]:
        """Return the periods that were compared, the test's level, and the phrases that rose."""
        # The copies of a text count once in each period.
        index, every, distinct = (
            self._index,
            range(len(self.rows)),
            sorted({*self._firsts_in_period}),
        )
        sizes = Counter(self._periods[row] for row in distinct)
        if not (comparisons := self._time and self._time.comparisons(sizes)):
            return None, FALSE_ALARMS, []

        def within(periods: list[str], rows: Iterable[int]) -> list[int]:
            wanted = set(periods)
            return [row for row in rows if self._periods[row] in wanted]

        level = FALSE_ALARMS / len(comparisons)
        results = [
            (x, index.rising(within(x.recent, distinct), within(x.earlier, distinct), level))
            for x in comparisons
        ]
        compared, rising = next((result for result in results if result[1]), results[0])
        holders = index.holders([x.phrase for x in rising], within(compared.recent, every))
        before = index.counts(within(compared.earlier, every))
        listed = [
            self._counted(index.texts[phrase], holders[phrase])
            | {"before": before[phrase], "is_new": not before[phrase]}
            | {"related": [index.texts[number] for number in related]}
            for phrase, _, related in rising
        ]
        return compared, level, listed


def _largest_first(stories: Mapping[str, list[Story]]) -> list[Story]:
    return sorted(itertools.chain(*stories.values()), key=lambda story: -story.count)


def named_stories(stories: Mapping[str, list[Story]]) -> dict[str, Story]:
    """Return the stories that have a target, by name. Of two with one name, the larger stays."""
    return {story.name: story for story in _largest_first(stories)[::-1] if DASH in story.name}


def index_phrases(reviews: Sequence[Review], stories: Mapping[str, Story]) -> PhraseIndex:
    """Index the reviews' phrases. A story is one too, so it can be typical of a label, or rise."""
    phrases = [list(phrases_in(review)) for review in reviews]
    for name, story in stories.items():
        for row, opinion in story.mentions:
            phrases[row].append(Term(name, opinion.start, opinion.end))
    return PhraseIndex(phrases, [review.text for review in reviews])


def _first_rows(keys: Iterable[object]) -> list[int]:
    """Return, for each row, the first row with the same key."""
    firsts: dict[object, int] = {}
    return [firsts.setdefault(key, row) for row, key in enumerate(keys)]
