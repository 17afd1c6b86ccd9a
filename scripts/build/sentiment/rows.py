"""The training and the validation rows, with a third label for texts without an opinion."""

import itertools
import random
from collections import Counter, defaultdict
from pathlib import Path

from scripts.build.base.meaning import rated_reviews
from scripts.build.base.texts import sentences_of
from scripts.build.sentiment.generated import NEGATIVE, NO_OPINION, POSITIVE, Opinions
from scripts.build.sentiment.mined import Mined, Teacher, mine
from scripts.runs import Place, read_cells

Rows = list[tuple[str, str]]

# Each source's rows for training, and for validation.
SIZES = {
    "shopping": (70_000, 1500),
    "films": (29_000, 1000),
    "rated films": (16_000, 0),  # The base has learned their stars, so they cannot validate.
    "comments": (3000, 100),
    "clauses": (42_000, 600),
    "silent clauses": (17_000, 250),
    "facts": (7000, 100),
    "generated": (48_000, 600),
}
# The teacher's probability from which a clause gets its label.
SURE = {NEGATIVE: 0.75, POSITIVE: 0.75, NO_OPINION: 0.62}
FACT_SOURCES, FACT_LENGTH, FACT_ODDS = ("kowiki-0", "chat"), 60, 0.8
PRAISE = {"감동/감탄", "기쁨", "고마움", "행복", "환영/호의", "안심/신뢰", "존경"}
BLAME = {"불평/불만", "짜증", "화남/분노", "안타까움/실망", "한심함", "어이없음", "지긋지긋"}


def write_rows(place: Place) -> tuple[Path, Path]:
    """Write the two files, unless they exist. Each row names its source."""
    files = place.out / "sentiment.tsv", place.out / "sentiment.eval.tsv"
    if not files[1].exists():
        sources, draws = _sources(place), random.Random(0)
        held: dict[str, str] = {}
        learned: dict[str, str] = {}
        for name, (size, held_size) in SIZES.items():
            rows = draws.sample(sources[name], min(size + held_size, len(sources[name])))
            lines = [(text, f"{' '.join(text.split())}\t{label}\t{name}\n") for text, label in rows]
            held, learned = held | dict(lines[:held_size]), learned | dict(lines[held_size:])
        kept = [line for text, line in learned.items() if text not in held]
        for file, lines_of_file in zip(files, (kept, held.values()), strict=True):
            file.write_text("".join(["text\tlabel\tsource\n", *lines_of_file]), encoding="utf-8")
    return files


def _sources(place: Place) -> dict[str, Rows]:
    texts, stars = read_cells(place.data / "shopping" / "train.tsv")
    labels = [POSITIVE if int(count) > 3 else NEGATIVE for count in stars]
    clauses = mine(texts)
    teacher, sizes = Teacher(clauses, labels), Counter(x.row for x in clauses)
    # Half of the reviews give enough clauses. Any review of one clause may have no opinion.
    places = [at for at, x in enumerate(clauses) if x.row % 2 or sizes[x.row] == 1]
    guesses = zip(places, teacher.label(places), strict=True)
    sure = {at: label for at, (label, chance) in guesses if chance >= SURE[label]} | teacher.given
    by_review, votes = defaultdict(list), defaultdict(list)
    for at, label in sure.items():
        by_review[clauses[at].row].append(label)
        if sizes[clauses[at].row] > 1 and not clauses[at].clause.is_request:
            votes[clauses[at].text].append(label)
    for row, of_clauses in by_review.items():
        if of_clauses.count(NO_OPINION) == sizes[row]:
            labels[row] = NO_OPINION
    voted = [(text, Counter(given).most_common(1)[0][0]) for text, given in votes.items()]

    rated = zip(*rated_reviews(place.data, place.out / "rated-reviews.txt"), strict=True)
    extremes = ((text, int(count) + 1) for text, count in rated if not 4 <= count < 8)
    half, films = SIZES["rated films"][0] // 2, defaultdict(list)
    for text, count in itertools.islice(extremes, 10 * half):
        films[POSITIVE if count > 5 else NEGATIVE].append(text)
    return {
        "shopping": list(zip(texts, labels, strict=True)),
        "films": list(zip(*read_cells(place.data / "nsmc" / "train.tsv"), strict=True)),
        "rated films": [(text, label) for label in films for text in films[label][:half]],
        "comments": _comments(place.data),
        "clauses": [row for row in voted if row[1] != NO_OPINION],
        "silent clauses": [row for row in voted if row[1] == NO_OPINION],
        "facts": _facts(place.data, teacher),
        "generated": list(itertools.islice(Opinions().labelled(), sum(SIZES["generated"]))),
    }


def _comments(data: Path) -> Rows:
    """Return the comments whose emotions are all on one side. They are about anything."""
    rows = []
    for text, cell in zip(*read_cells(data / "kote" / "train.tsv"), strict=True):
        praise, blame = (len(side & set(cell.split("|"))) for side in (PRAISE, BLAME))
        if praise + blame > 1 and not (praise and blame):
            rows.append((text, POSITIVE if praise else NEGATIVE))
    return rows


def _facts(data: Path, teacher: Teacher) -> Rows:
    """Return statements, questions and headlines in which no clause leans either way."""
    count = SIZES["facts"][0]
    sources = [sentences_of(data, name) for name in FACT_SOURCES]
    sources.append(read_cells(data / "ynat" / "train.tsv")[0][: count // 2])
    texts = [x for source in sources for x in [y for y in source if len(y) <= FACT_LENGTH][:count]]
    clauses = mine(texts)

    def leans(mined: Mined, log_odds: float) -> bool:
        predicate = mined.clause.predicate or ""
        is_adjective = mined.clause.is_adjectival and predicate.endswith("다")
        return abs(log_odds) > FACT_ODDS or is_adjective or " " in predicate

    pairs = zip(clauses, teacher.log_odds(clauses).tolist(), strict=True)
    leaning = {mined.row for mined, log_odds in pairs if leans(mined, log_odds)}
    return [(text, NO_OPINION) for row, text in enumerate(texts) if row not in leaning]
