"""Groups in a file without labels, or classes from their names alone: what `hsk discover` does."""

import bisect
import itertools
import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.opinions.clauses import content_words
from hsk_hf.errors import InputError
from hsk_hf.io.guesses import CHECKED, GUESS
from hsk_hf.io.labels import Name
from hsk_hf.io.writers.tables import out_of_the_way
from hsk_hf.text.analysis import analyze
from hsk_hf.text.analyzers import KiwiAnalyzer
from hsk_hf.text.answers import softmax
from hsk_hf.text.document import Document
from hsk_hf.text.markup import plain_text
from hsk_hf.text.words import copy_groups
from hsk_hf.training.unlabeled import MAX_ROWS, SHARPNESS, Pool

logger = logging.getLogger(__name__)

REST = "기타"
MIN_ROWS, ROWS_PER_GROUP = 20, 5
MAX_TOPICS, USUAL_TOPICS = 100, 10
# A row goes to the rest if its cosine to its group's centre is below this share of the median.
REST_SHARE = 0.2
# Below these cosines to the nearest texts, a name that no text holds is refused, or warned of.
UNKNOWN, UNLIKE = 0.1, 0.3
NAME_WORDS, TYPICAL_WORDS, EXAMPLES = 3, 10, 3
NAMING_ROWS, NAMING_CHARACTERS = 400, 120_000  # How much of a group is read to name it.
# So many words in a row are boilerplate if this share of the texts has them. A short passage
# must be commoner, since it may be the usual wording of one real group.
BOILERPLATE, BOILERPLATE_ROWS = ((20, 0.2), (5, 0.6)), 500
CHUNK_ROWS = 5000
TRAINING_ROWS = 10_000  # More of the model's own guesses teach it nothing.


class Group(TypedDict):
    name: str
    rows: int
    words: list[str]
    examples: list[str]


class Discovery(NamedTuple):
    labels: list[str | None]  # For each row. One without a text has none.
    fits: list[float]  # How clearly it belongs there, from 0 to 1. This is no probability.
    groups: list[Group]

    def records(self, documents: Sequence[Document]) -> Iterator[dict[str, object]]:
        """Yield each row with its label, and a copy by which a corrected label can be told."""
        for document, label, fit in zip(documents, self.labels, self.fits, strict=True):
            ours = {"text": document.text, "label": label, "fit": round(fit, 2)}
            ours |= {CHECKED: None, GUESS: label}
            yield out_of_the_way(document.other_cells, ours) | ours

    def train(self, texts: Sequence[str], folder: str, overwrite: bool, seed: int) -> None:
        """Train and save a model that gives these labels."""
        import pandas

        from hsk_hf.training.recipe import train

        rows = [(text, label) for text, label in zip(texts, self.labels, strict=True) if label]
        drawn = random.Random(seed).sample(rows, min(len(rows), TRAINING_ROWS))
        table = pandas.DataFrame(drawn, columns=["text", "label"])
        train(table, folder, overwrite=overwrite, seed=seed, model_labelled=True)
        logger.info("saved the model to %s; label some rows to learn how good it is", folder)


def discover(
    texts: Sequence[str], names: Sequence[Name] = (), topics: int | None = None, seed: int = 42
) -> Discovery:
    """Group the texts, or give each one of `names`. Copies count once, and share their label."""
    copies = copy_groups(texts)
    distinct = {n: text for n, text in zip(copies, texts, strict=True) if plain_text(text).strip()}
    order = random.Random(seed).sample(list(distinct), len(distinct))
    shuffled = [plain_text(distinct[number]) for number in order]
    for length, share in BOILERPLATE:
        shuffled = _without_boilerplate(shuffled, length, share)
    count = _count_groups(len(shuffled), names, topics)
    pool = Pool(shuffled[:MAX_ROWS])
    if names:
        check_names(pool, names)
        scores = pool.from_names(names)
    else:
        centres = KMeans(count, n_init=3, random_state=seed).fit(pool.vectors).cluster_centers_
        scores = pool.from_centres(centres)
    centres = normalize(softmax(SHARPNESS * scores).T @ pool.vectors)
    weights, nearness = pool.weights_for(scores), pool.vectors @ centres.T
    for first in range(MAX_ROWS, len(shuffled), CHUNK_ROWS):
        vectors = pool.vectors_of(shuffled[first : first + CHUNK_ROWS])
        scores, nearness = np.r_[scores, vectors @ weights], np.r_[nearness, vectors @ centres.T]
    chosen, fits = scores.argmax(1), softmax(SHARPNESS * scores).max(1)
    cosines = nearness[np.arange(len(shuffled)), chosen]
    if not names:
        chosen[cosines < REST_SHARE * np.median(cosines)] = count
    members = {int(group): np.flatnonzero(chosen == group) for group in np.unique(chosen)}
    words = _typical_words(
        {k: [shuffled[x] for x in rows[:NAMING_ROWS]] for k, rows in members.items()}
    )
    titles = [name.label for name in names] or _titles(words, count)
    of_copies = {
        n: (titles[k], fit) for n, k, fit in zip(order, chosen, fits.tolist(), strict=True)
    }
    labels, row_fits = zip(*(of_copies.get(number, (None, 0.0)) for number in copies), strict=True)
    sizes = Counter(labels)
    groups = [
        Group(
            name=titles[group],
            rows=sizes[titles[group]],
            words=words[group],
            examples=[shuffled[row] for row in rows[np.argsort(-cosines[rows])[:EXAMPLES]]],
        )
        for group, rows in sorted(members.items(), key=lambda x: (x[0] == count, -len(x[1])))
    ]
    if unused := [name.label for name in names if not sizes[name.label]]:
        logger.warning("no row matches these names: %s", ", ".join(unused))
    return Discovery(list(labels), list(row_fits), groups)


def _count_groups(rows: int, names: Sequence[Name], topics: int | None) -> int:
    """Return how many groups to find in this many distinct texts."""
    if names and topics not in (None, len(names)):
        raise InputError("with --name the groups are those names; leave out --topics")
    if len(names) == 1:
        raise InputError("every row gets one of the names, so give at least two")
    if topics is not None and not 2 <= topics <= MAX_TOPICS:
        raise InputError(f"--topics must lie between 2 and {MAX_TOPICS}, not {topics}")
    count = len(names) or topics or int(np.clip(round((rows / 6) ** 0.5), 2, USUAL_TOPICS))
    if rows < (needed := max(MIN_ROWS, ROWS_PER_GROUP * count)):
        raise InputError(f"too few rows: {count} groups need {needed} different texts, not {rows}")
    return count


def check_names(pool: Pool, names: Sequence[Name]) -> None:
    """Refuse a name that matches no text, and warn of one that matches none closely."""
    for name, nearness in zip(names, pool.nearness(names), strict=True):
        is_held = any(word in text for word in name.words.split() for text in pool.texts)
        advice = f"add Korean words that its texts would use, as in '{name.label}: WORD, WORD'"
        if not name.is_korean or (nearness < UNKNOWN and not is_held):
            raise InputError(f"the name {name.label} matches nothing; {advice}")
        if nearness < UNLIKE and not is_held:
            logger.warning("the name %s matches nothing closely; %s", name.label, advice)


def _without_boilerplate(texts: list[str], length: int, share: float) -> list[str]:
    """Remove the passages of `length` words or more that this share of the texts has.

    Such a passage tells no group from another, but would sort the texts by how much they add to it.
    """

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
    least = max(share * len(sample), MIN_ROWS / 2)
    shared = {shingle for shingle, count in counts.items() if count >= least}
    return list(map(shortened, texts)) if shared else texts


def _typical_words(groups: dict[int, list[str]]) -> dict[int, list[str]]:
    """Return the words that most tell each group from the others, in a sample of whole texts."""
    counts: dict[int, Counter[str]] = {}
    for group, texts in groups.items():
        fitting = bisect.bisect(list(itertools.accumulate(map(len, texts))), NAMING_CHARACTERS)
        analyses = analyze(texts[: max(fitting, MIN_ROWS)], KiwiAnalyzer(True))
        counts[group] = Counter(word for analysis in analyses for word in content_words(analysis))
    whole = sum(counts.values(), Counter())
    typical = {}
    for group, words in counts.items():
        size, total = words.total(), whole.total()
        scores = {x: log_odds_z(n, size, whole[x], total) for x, n in sorted(words.items())}
        typical[group] = sorted(scores, key=scores.__getitem__, reverse=True)[:TYPICAL_WORDS]
    return typical


def _titles(words: dict[int, list[str]], count: int) -> list[str]:
    """Return a distinct name for each group, and last that of the rest."""
    titles: list[str] = []
    for group in range(count):
        title = "·".join(words.get(group, [])[:NAME_WORDS])
        titles.append(title if title not in ("", REST, *titles) else f"{title} {group + 1}".strip())
    return [*titles, REST]
