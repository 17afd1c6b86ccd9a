"""What is new or rising in the last period, beyond chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from hsk_hf.apps.report.key_phrases import PhraseIndex

# The chance of calling anything rising when nothing is, over all the phrases together.
FALSE_ALARMS = 0.05
MIN_RATIO = 2.0  # Of the phrase's share of the rows, to its earlier one.
SHARED = 0.5  # A phrase is the same complaint as a stronger one that has this share of its rows.
SHOWN = 10


class Rising(NamedTuple):
    phrase: int
    rows: list[int]  # In the last period.
    before: int  # How many earlier rows hold it.
    related: list[int]  # Phrases that rose with it, in the same rows.


def rising(index: PhraseIndex, last: Sequence[int], earlier: Sequence[int]) -> list[Rising]:
    """By Fisher's exact test, with Tarone's correction for many phrases. Strongest first."""
    now, before = index.counts(last), index.counts(earlier)
    if not now or not earlier:
        return []
    counts = np.array([now[number] for number in range(len(index.texts))])
    totals = counts + [before[number] for number in range(len(index.texts))]

    def chances(found: np.ndarray) -> np.ndarray:
        pairs, places = np.unique(np.stack([found, totals]), axis=1, return_inverse=True)
        return hypergeom.sf(pairs[0] - 1, len(last) + len(earlier), pairs[1], len(last))[places]

    # A phrase that is too rare ever to pass raises no false alarm, and so is not counted.
    least = np.sort(chances(np.minimum(totals, len(last))))
    tested = np.arange(1, len(least) + 1)
    count = tested[np.searchsorted(least, FALSE_ALARMS / tested, "right") <= tested][0]
    found = chances(counts)
    has_grown = counts * len(earlier) >= MIN_RATIO * (totals - counts) * len(last)
    passed = np.flatnonzero((found <= FALSE_ALARMS / count) & has_grown)
    listed: list[Rising] = []
    for number, rows in index.holders(passed[found[passed].argsort()].tolist(), last).items():
        same = (one for one in listed if len({*rows} & {*one.rows}) >= SHARED * len(rows))
        if stronger := next(same, None):
            stronger.related.append(number)
        elif len(listed) < SHOWN:
            listed.append(Rising(number, rows, before[number], []))
    return listed
