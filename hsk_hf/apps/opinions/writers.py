"""Reviews as JSON, as a table with a line for each opinion, or for a person at a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from hsk_hf.apps.opinions.reviews import DASH, MIXED, NEGATIVE, POSITIVE, REQUEST, Review
from hsk_hf.apps.opinions.stories import find_stories
from hsk_hf.io.table import Cells
from hsk_hf.io.writers.tables import out_of_the_way, with_cells, write_records, xlsx_records
from hsk_hf.io.writers.terminal import styles, words_of
from hsk_hf.text.document import Document
from hsk_hf.text.markup import plain_text

Row = tuple[Document, Review]

SHOWN_STORIES, LISTED_STORIES = 10, 200  # Of each polarity: at a terminal, and in a workbook.
COUNTED = (POSITIVE, NEGATIVE, MIXED, REQUEST)
_COLUMNS = ("opinion", "target", "predicate", "aspect", "polarity")


def write_reviews(name: str, rows: Iterable[Row], stream: TextIO) -> None:
    """Write each row of the user's file with its review, in the format `name`."""
    if name == "text":
        _write_text((review for _, review in rows), stream)
    elif name in ("jsonl", "json"):
        write_records(name, (with_cells(x.to_dict(), row.other_cells) for row, x in rows), stream)
    elif name == "xlsx":
        rows = list(rows)
        reviews = [review for _, review in rows]
        sums = {"aspects": _aspects(reviews), "stories": _stories(reviews, LISTED_STORIES)}
        xlsx_records(_opinions(rows), stream, None, **sums)
    else:
        write_records(name, _opinions(rows), stream)


def _opinions(rows: Iterable[Row]) -> Iterator[Cells]:
    """Yield a line for each opinion. A row without any gets one too, so that none is lost."""
    for number, (document, review) in enumerate(rows, start=1):
        lines: list[tuple[str | None, ...]] = [
            (plain_text(x.text), x.target, x.predicate, x.aspect, x.polarity)
            for x in review.opinions
        ]
        for line in lines or [(None,) * len(_COLUMNS)]:
            ours = {"row": number, "text": review.text, **dict(zip(_COLUMNS, line, strict=True))}
            yield out_of_the_way(document.other_cells, ours) | ours


def _aspects(reviews: Sequence[Review]) -> list[Cells]:
    """Count the rows that take each side on each aspect, the commonest aspect first."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for review in reviews:
        for aspect, polarity in review.aspects.items():
            counts[aspect][polarity] += 1
    ranked = sorted(counts, key=lambda aspect: -sum(counts[aspect][x] for x in COUNTED))
    return [{"aspect": name} | {x: counts[name][x] for x in COUNTED} for name in ranked]


def _stories(reviews: Sequence[Review], most: int) -> list[Cells]:
    return [
        {"polarity": polarity, "story": story.name, "rows": story.count, "aspect": story.aspect}
        | {"quotation": words_of(story.mentions[0].opinion.text)}
        for polarity, stories in find_stories(reviews).items()
        for story in stories[:most]
    ]


def _write_text(reviews: Iterable[Review], stream: TextIO) -> None:
    """Write each text with its opinions and then, if there are several texts, the totals."""
    bold, dim, plain = styles(stream)
    written = []
    for review in reviews:
        written.append(review)
        stream.write(f"{bold}{words_of(review.text)}{plain}\n")
        shown = [opinion for opinion in review.opinions if opinion.takes_side]
        for opinion in shown:
            said = DASH.join(filter(None, (opinion.target, opinion.predicate))) or opinion.text
            aspect = f"  {dim}[{words_of(opinion.aspect)}]{plain}" if opinion.aspect else ""
            stream.write(f"    {opinion.polarity:<8}  {words_of(said)}{aspect}\n")
        if not shown:
            stream.write(f"    {dim}no opinion{plain}\n")
    if len(written) > 1 and (aspects := _aspects(written)):
        stream.write(f"\n{bold}{'  '.join(f'{x:>8}' for x in COUNTED)}  aspect{plain}\n")
        for line in aspects:
            counts = "  ".join(f"{line[x]:>8,}" for x in COUNTED)
            stream.write(f"{counts}  {words_of(line['aspect'])}\n")
    if stories := [x for x in _stories(written, SHOWN_STORIES) if x["rows"] > 1]:
        stream.write(f"\n{bold}polarity      rows  story{plain}\n")
        for line in stories:
            story = f"{words_of(line['story'])}  {dim}“{line['quotation']}”{plain}"
            stream.write(f"{line['polarity']:<8}  {line['rows']:>8,}  {story}\n")
