"""Which group each text belongs to, how clearly, and which texts belong to none."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from hsk_hf.io.labels import Name
from hsk_hf.text.answers import softmax
from hsk_hf.training.unlabeled import (
    CENTRE_WEIGHT,
    SHARPNESS,
    Pool,
    fit_ridge,
    scaled,
    standardized,
)

CHUNK_ROWS, ROWS_PER_GROUP = 2000, 5
NEAR_COPY = 0.7  # The cosine of centred vectors above which two texts count as one.
DIMENSIONS, SMALL_CLUSTERS = 48, 30  # Of the k-means clusters that are merged into groups.
# Ward's linkage has a power of 1, and evens out sizes. With 0, stray rows would be the groups.
SIZE_POWER = 0.3
# By default, groups stay apart if merging them costs this share of the costliest merge.
APART, MAX_GROUPS = 0.68, 12
# k-means wins if its groups are at least this distinct, beside the merged clusters.
DISTINCT = 0.8
# A row's typicality is its cosine to a group's centre, over the median of that group's rows.
# It goes to the rest below the first, and a possible non-answer below the second.
STRAY, DOUBTFUL = 0.35, 0.5
COMMON = 0.02  # A word in this share of the texts is one that the file speaks of.
NAMED = 0.5  # A non-answer with this cosine to a name is of that class.
ABSENT = 0.3  # A name has no rows unless some are this near to it, beside their nearest other name.
UNNAMED = 0.17  # A row fits no name below this affinity.
FIT_TEMPERATURE, MAX_FIT = 2.5, 0.99


class Assignment(NamedTuple):
    """Each field has a value for each text."""

    groups: np.ndarray  # The nearest, also for the rest.
    fits: np.ndarray
    typicality: np.ndarray
    is_rest: np.ndarray


def assign(
    pool: Pool,
    rows: Sequence[int],
    texts: list[str],
    subjects: dict[int, str],
    names: Sequence[Name],
    count: int | None,
    seed: int,
) -> Assignment:
    """Find the groups in the pool, which holds these `rows` of `texts`, and assign every text.

    `subjects` has the possible non-answers, as `subjects_of_doubtful` returns them.
    """
    if names:
        is_present = _are_present(pool, names)
        logits, affinities = np.full((2, len(pool), len(names)), -50.0)
        present = list(itertools.compress(names, is_present))
        logits[:, is_present], affinities[:, is_present] = _from_names(pool, present)
    else:
        originals, places = np.unique(_originals(pool), return_inverse=True)
        if ROWS_PER_GROUP * (count or 2) <= len(originals) < 0.9 * len(pool):
            logits = _clustered(pool.take(originals), count, seed)[places]
        else:
            logits = _clustered(pool, count, seed)
        affinities = np.ones_like(logits)
    members = np.eye(logits.shape[1], dtype=bool)[logits.argmax(1)]
    members[affinities.max(1) < UNNAMED] = False
    centres = _centres(pool, members)
    values = _extended(
        pool, rows, texts, np.hstack([logits, affinities, pool.directions @ centres])
    )
    logits, affinities, typicality = np.hsplit(values, 3)
    is_rest = (typicality.max(1) < STRAY) | (affinities.max(1) < UNNAMED)

    # A word of the whole file, as 재미 is of film reviews, is near to no one group's centre.
    stems = Counter(stem for text in pool.texts for stem in {word[:2] for word in text.split()})
    least = max(COMMON * len(pool), 3)
    for chunk in _chunks(np.array(list(subjects), int)):
        nearest = (pool.directions_of([subjects[row] for row in chunk]) @ centres).max(1)
        is_rare = np.array([stems[subjects[row][:2]] < least for row in chunk])
        is_rest[chunk] |= (nearest < DOUBTFUL) & is_rare
        if names:  # The user may have a name for non-answers, such as 의견 없음.
            directions = pool.directions_of([texts[row] for row in chunk])
            cosines = directions @ pool.name_directions(names).T
            is_named = cosines.max(1) > NAMED
            is_rest[chunk[is_named]] = False
            logits[chunk[is_named]] = CENTRE_WEIGHT * scaled(cosines)[is_named]

    chosen = np.arange(len(texts)), logits.argmax(1)
    # The logits only compare the groups. A row must also be like its group, and near its name.
    fits = softmax(logits / FIT_TEMPERATURE) * typicality.clip(0, 1)
    fits *= (0.7 + 0.3 * affinities).clip(0, MAX_FIT)
    return Assignment(chosen[1], fits[chosen], typicality[chosen], is_rest)


def _centres(pool: Pool, members: np.ndarray) -> np.ndarray:
    """Return [size, groups], whose product with a direction is its typicality of each group."""
    centres = normalize(members.T @ pool.directions)
    for centre, is_member in zip(centres, members.T, strict=True):
        if is_member.any():
            centre /= max(np.median(pool.directions[is_member] @ centre), 0.01)
    return centres.T


def _extended(pool: Pool, rows: Sequence[int], texts: list[str], known: np.ndarray) -> np.ndarray:
    """Return values for all texts: the `known` ones for the pool's `rows`, else a regression's."""
    mean, intercept = pool.directions.mean(0), known.mean(0)
    slopes = fit_ridge(pool.directions - mean, known - intercept, penalty=0.1)
    values = np.empty((len(texts), known.shape[1]), np.float32)
    values[rows] = known
    for chunk in _chunks(np.setdiff1d(np.arange(len(texts)), rows)):
        directions = pool.directions_of([texts[row] for row in chunk])
        values[chunk] = (directions - mean) @ slopes + intercept
    return values


def _chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[first : first + CHUNK_ROWS] for first in range(0, len(rows), CHUNK_ROWS))


def _are_present(pool: Pool, names: Sequence[Name]) -> np.ndarray:
    """Return which names have rows in the file. Self-training would find some for any name."""
    cosines = pool.smoothed(pool.directions @ pool.name_directions(names).T, 0.7)
    second, first = np.sort(cosines, 1)[:, -2:].T[..., None]
    rivals = np.maximum(np.where(cosines == first, second, first), 0.05)
    ratios = np.sort(cosines / rivals, 0)[-3:].mean(0)
    return ratios >= min(ABSENT, ratios.max())


def _from_names(pool: Pool, names: Sequence[Name]) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's logits, and its affinity to each name.

    An affinity is 1 for the name's nearest rows, and near 0 for the rows of unrelated classes.
    A vague name is near to no row, so its class may reach far.
    """
    logits = SHARPNESS * pool.from_names(names)
    to_names = pool.smoothed(pool.directions @ pool.name_directions(names).T, 0.7)
    count, cores = max(len(pool) // 20, 3), np.zeros_like(to_names)
    np.put_along_axis(cores, np.argsort(-scaled(standardized(to_names)), 0)[:count], 1, 0)
    affinities = np.zeros_like(to_names)
    for cosines in (to_names, pool.smoothed(pool.centre_cosines(cores), 0.7)):
        for name, column in enumerate(cosines.T):
            others = column[logits.argmax(1) != name]
            low = 0.75 * np.median(others) if len(others) else 0
            high = np.sort(column)[-count:].mean()
            affinities[:, name] += (column - low) / max(high - low, 0.01) / 2
    affinities = pool.smoothed(affinities, 0.8)
    kept = np.flatnonzero(affinities.max(1) >= UNNAMED)
    # Many rows that fit no name will have pulled the centres away, so fit again without them.
    if ROWS_PER_GROUP * len(names) < len(kept) < 0.95 * len(pool):
        logits[kept] = SHARPNESS * pool.take(kept).from_names(names)
    return logits, affinities


def _originals(pool: Pool) -> np.ndarray:
    """Return each row's first near copy, which may be the row itself.

    A few rewordings of one text are tighter than any topic, and would pass for a group.
    Many of them are a group, and each stands for itself.
    """
    originals = np.arange(len(pool))
    for rows in _chunks(np.arange(len(pool))):
        is_near = pool.vectors[rows] @ pool.vectors.T > NEAR_COPY
        is_near[np.arange(len(rows)), rows] = True
        originals[rows] = np.where(is_near.sum(1) > len(pool) ** 0.5, rows, is_near.argmax(1))
    return originals[originals]


def _clustered(pool: Pool, count: int | None, seed: int) -> np.ndarray:
    """Return each row's logits for `count` groups, or for as many as the texts show.

    k-means is the better on groups of about one size, but cuts a large group into parts that
    say the same. Merging small clusters keeps the sizes, and is used where that happens.
    """
    left, sizes, _ = randomized_svd(
        normalize(pool.smoothed(pool.vectors, 0.7)), DIMENSIONS, random_state=seed
    )
    points = left * sizes
    most = len(np.unique(points.round(4), axis=0))

    def k_means(clusters: int, starts: int) -> np.ndarray:
        return KMeans(min(clusters, most), n_init=starts, random_state=seed).fit_predict(points)

    small = max(min(int(len(pool) ** 0.5), SMALL_CLUSTERS), 2 * (count or 1))
    merged = _refined(pool, _merged(pool, k_means(small, 1), count), prior_weight=1)
    even = _refined(pool, k_means(merged.shape[1], 3), prior_weight=0)
    distinctness = [
        _distances(*_sums(pool, logits.argmax(1))).min(1).mean() for logits in (merged, even)
    ]
    return even if distinctness[1] > DISTINCT * distinctness[0] else merged


def _merged(pool: Pool, clusters: np.ndarray, count: int | None) -> np.ndarray:
    """Merge the nearest clusters until `count` are left, or until those left are distinct."""
    clusters = np.unique(clusters, return_inverse=True)[1]
    sums, sizes = _sums(pool, clusters)
    levels, costs = [clusters], []
    while len(sizes) > (count or 1):
        pairs = np.outer(sizes, sizes) / (sizes + sizes[:, None])
        cost = _distances(sums, sizes) * pairs**SIZE_POWER
        kept, gone = sorted(np.unravel_index(cost.argmin(), cost.shape))
        sums[kept], sizes[kept] = sums[kept] + sums[gone], sizes[kept] + sizes[gone]
        sums, sizes = np.delete(sums, gone, 0), np.delete(sizes, gone)
        clusters = np.where(clusters == gone, kept, clusters - (clusters > gone))
        levels.append(clusters)
        costs.append(cost.min())
    if count or not costs:
        return clusters
    first = int(np.argmax(np.array(costs) >= APART * max(costs)))
    return levels[max(first, len(levels) - MAX_GROUPS)]


def _sums(pool: Pool, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    members = np.eye(groups.max() + 1, dtype=np.float32)[groups]
    return members.T @ pool.directions, members.sum(0)


def _distances(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the cosine distances between groups' centres, without the noise of small groups."""
    means = sums / sizes[:, None]
    products = means @ means.T
    cohesion = ((products.diagonal() * sizes - 1) / (sizes - 1).clip(0.5)).clip(0.02)
    distances = (1 - products / np.sqrt(np.outer(cohesion, cohesion))).clip(1e-3)
    np.fill_diagonal(distances, np.inf)
    return distances


def _refined(pool: Pool, groups: np.ndarray, prior_weight: float) -> np.ndarray:
    """Return logits after a few rounds of expectation maximisation, none of which ends a group."""
    guesses = np.eye(groups.max() + 1)[groups]
    logits = CENTRE_WEIGHT * guesses
    for _ in range(5):
        shares = (guesses.sum(0) + 1) / (len(pool) + guesses.shape[1])
        new = CENTRE_WEIGHT * scaled(pool.smoothed(pool.centre_cosines(guesses), 0.5))
        new += prior_weight * (1.5 * shares + 0.2 * np.log(shares))
        if len(np.unique(new.argmax(1))) < guesses.shape[1]:
            break
        logits, guesses = new, softmax(new)
    return logits
