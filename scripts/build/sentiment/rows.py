"""The training and the validation rows, with a third label for texts without an opinion."""

import itertools
import random
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from scripts.build.base.meaning import rated_reviews
from scripts.build.base.texts import sentences_of
from scripts.build.sentiment.generated import NEGATIVE, NO_OPINION, POSITIVE, Opinions
from scripts.build.sentiment.mined import SIGNS, Mined, Teacher, mine
from scripts.runs import Place, read_cells, remember

Rows = list[tuple[str, str]]  # Texts with their labels.
Sources = dict[str, Rows]

WRITTEN = Path(__file__).with_name("written")
# The first rows of each source validate. The base has learned the rated films, so those cannot.
HELD_OUT = {"shopping": 4000, "films": 4000, "comments": 100, "clauses": 600}
HELD_OUT |= {"silent clauses": 250, "facts": 100, "generated": 300}
HELD_OUT_REVIEWS = 10  # One in so many of the written ones.
GENERATED, FACTS = 100_000, 7000
# The teacher's probability from which a clause gets its label.
SURE = {NEGATIVE: 0.75, POSITIVE: 0.75, NO_OPINION: 0.62}
FACT_SOURCES, FACT_LENGTH, FACT_ODDS = ("kowiki-0", "chat"), 60, 0.8
PRAISE = {"감동/감탄", "기쁨", "고마움", "행복", "환영/호의", "안심/신뢰", "존경"}
BLAME = {"불평/불만", "짜증", "화남/분노", "안타까움/실망", "한심함", "어이없음", "지긋지긋"}


class Split(NamedTuple):
    learned: Sources
    held: Sources


def split_rows(place: Place) -> Split:
    """Return each source's rows, without the copies of a held-out text among the learned ones."""
    sources = remember(place.out / "sentiment-rows.json", _sources, place)
    held = {name: sources[name][:count] for name, count in HELD_OUT.items()}
    reviews = [x for file in sorted(WRITTEN.glob("*.txt")) for x in written_reviews(file)]
    sources["written"] = [row for review in reviews for row in review]
    held["written"] = [row for review in reviews[::HELD_OUT_REVIEWS] for row in review]
    known = {text for rows in held.values() for text, _ in rows}
    return Split({name: [x for x in sources[name] if x[0] not in known] for name in sources}, held)


def written_reviews(file: Path) -> list[Rows]:
    """Return each review's clauses, and then the whole review if it takes just one side."""
    reviews = []
    for line in file.read_text("utf-8").splitlines()[1:]:
        rows = [(part[2:], SIGNS[part[0]]) for part in line.split(" | ")]
        sides = {label for _, label in rows} - {NO_OPINION}
        if len(rows) > 1 and len(sides) == 1:
            rows.append((" ".join(text for text, _ in rows), sides.pop()))
        reviews.append(rows)
    return reviews


def _sources(place: Place) -> Sources:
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
        is_learned = clauses[at].row >= HELD_OUT["shopping"]
        if is_learned and sizes[clauses[at].row] > 1 and not clauses[at].clause.is_request:
            votes[clauses[at].text].append(label)
    for row, of_clauses in by_review.items():
        if of_clauses.count(NO_OPINION) == sizes[row]:
            labels[row] = NO_OPINION
    voted = [(text, Counter(given).most_common(1)[0][0]) for text, given in votes.items()]

    reviews, counts = rated_reviews(place.data, place.out / "rated-reviews.txt")
    films = defaultdict(list)
    for text, count in zip(reviews, counts.tolist(), strict=True):  # Stars, from 0.
        if not 4 <= count < 8:
            films[POSITIVE if count > 5 else NEGATIVE].append(" ".join(text.split()))
    half = min(map(len, films.values()))
    others = {
        "films": list(zip(*read_cells(place.data / "nsmc" / "train.tsv"), strict=True)),
        "rated films": [(text, label) for label in films for text in films[label][:half]],
        "comments": _comments(place.data),
        "clauses": [row for row in voted if row[1] != NO_OPINION],
        "silent clauses": [row for row in voted if row[1] == NO_OPINION],
        "facts": _facts(place.data, teacher),
        "generated": list(itertools.islice(Opinions().labelled(), GENERATED)),
    }
    shuffled = {name: random.Random(0).sample(rows, len(rows)) for name, rows in others.items()}
    return {"shopping": list(zip(texts, labels, strict=True))} | shuffled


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
    sources = [sentences_of(data, name) for name in FACT_SOURCES]
    sources.append(read_cells(data / "ynat" / "train.tsv")[0][: FACTS // 2])
    texts = [x for source in sources for x in [y for y in source if len(y) <= FACT_LENGTH][:FACTS]]
    clauses = mine(texts)

    def leans(mined: Mined, log_odds: float) -> bool:
        predicate = mined.clause.predicate or ""
        is_adjective = mined.clause.is_adjectival and predicate.endswith("다")
        return abs(log_odds) > FACT_ODDS or is_adjective or " " in predicate

    pairs = zip(clauses, teacher.log_odds(clauses).tolist(), strict=True)
    leaning = {mined.row for mined, log_odds in pairs if leans(mined, log_odds)}
    return [(text, NO_OPINION) for row, text in enumerate(texts) if row not in leaning]
