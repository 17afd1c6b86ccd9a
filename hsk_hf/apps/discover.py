"""Groups in a file without labels, or classes from their names alone: what `hsk discover` does."""

import logging
import random
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.report.opinions import content_words
from hsk_hf.errors import InputError
from hsk_hf.text.analysis import analyze
from hsk_hf.text.analyzers.kiwi import KiwiAnalyzer
from hsk_hf.text.answers import softmax
from hsk_hf.text.copies import copy_groups
from hsk_hf.text.names import Name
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
NAMING_ROWS, NAMING_CHARACTERS = 400, 300  # Of each group, and of each of those rows.
CHUNK_ROWS = 5000


class Discovery(NamedTuple):
    labels: list[str | None]  # For each row. One without a text has none.
    fits: list[float]  # How clearly it belongs there, from 0 to 1. This is no probability.
    groups: list[dict[str, Any]]


def discover(
    texts: Sequence[str], names: Sequence[Name] = (), topics: int | None = None, seed: int = 42
) -> Discovery:
    """Copies of a text count once, and get the same label."""
    copies = copy_groups(texts)
    distinct = {number: text for number, text in zip(copies, texts, strict=True) if text.strip()}
    order = random.Random(seed).sample(list(distinct), len(distinct))
    mixed = [distinct[number] for number in order]
    count = _count_groups(len(mixed), names, topics)
    pool = Pool(mixed[:MAX_ROWS])
    if names:
        check_names(pool, names)
        scores = pool.from_names(names)
    else:
        centres = KMeans(count, n_init=3, random_state=seed).fit(pool.vectors).cluster_centers_
        scores = pool.from_centres(centres)
    centres = normalize(softmax(SHARPNESS * scores).T @ pool.vectors)
    weights, nearness = pool.weights_for(scores), pool.vectors @ centres.T
    for first in range(MAX_ROWS, len(mixed), CHUNK_ROWS):
        vectors = pool.vectors_of(mixed[first : first + CHUNK_ROWS])
        scores, nearness = np.r_[scores, vectors @ weights], np.r_[nearness, vectors @ centres.T]
    chosen, fits = scores.argmax(1), softmax(SHARPNESS * scores).max(1)
    own = nearness[np.arange(len(mixed)), chosen]
    if not names:
        chosen[own < REST_SHARE * np.median(own)] = count
    members = {int(group): np.flatnonzero(chosen == group) for group in np.unique(chosen)}
    words = _typical_words(
        {k: [mixed[x] for x in rows[:NAMING_ROWS]] for k, rows in members.items()}
    )
    titles = [name.label for name in names] or _titles(words, count)
    of_copies = {
        n: (titles[k], fit) for n, k, fit in zip(order, chosen, fits.tolist(), strict=True)
    }
    labels, row_fits = zip(*(of_copies.get(number, (None, 0.0)) for number in copies), strict=True)
    sizes = Counter(labels)
    groups = [
        {"name": titles[group], "rows": sizes[titles[group]], "words": words[group]}
        | {"examples": [mixed[row] for row in rows[np.argsort(-own[rows])[:EXAMPLES]]]}
        for group, rows in sorted(members.items(), key=lambda x: (x[0] == count, -len(x[1])))
    ]
    if unused := [name.label for name in names if not sizes[name.label]]:
        logger.warning("no row matches these names: %s", ", ".join(unused))
    return Discovery(list(labels), list(row_fits), groups)


def _count_groups(rows: int, names: Sequence[Name], topics: int | None) -> int:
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
    for name, nearness in zip(names, pool.nearness(names), strict=True):
        is_held = any(word in text for word in name.words.split() for text in pool.texts)
        advice = f"add Korean words that its texts would use, as in '{name.label}: WORD, WORD'"
        if not name.is_korean or (nearness < UNKNOWN and not is_held):
            raise InputError(f"the name {name.label} matches nothing; {advice}")
        if nearness < UNLIKE and not is_held:
            logger.warning("the name %s matches nothing closely; %s", name.label, advice)


def _typical_words(groups: dict[int, list[str]]) -> dict[int, list[str]]:
    counts: dict[int, Counter[str]] = {}
    for group, texts in groups.items():
        analyses = analyze([text[:NAMING_CHARACTERS] for text in texts], KiwiAnalyzer(True))
        counts[group] = Counter(word for one in analyses for word in content_words(one))
    whole = sum(counts.values(), Counter())
    found = {}
    for group, own in counts.items():
        size, total = own.total(), whole.total()
        scores = {word: log_odds_z(n, size, whole[word], total) for word, n in sorted(own.items())}
        found[group] = sorted(scores, key=scores.__getitem__, reverse=True)[:TYPICAL_WORDS]
    return found


def _titles(words: dict[int, list[str]], count: int) -> list[str]:
    titles: list[str] = []
    for group in range(count):
        title = "·".join(words.get(group, [])[:NAME_WORDS])
        titles.append(title if title not in ("", REST, *titles) else f"{title} {group + 1}".strip())
    return [*titles, REST]
