"""How much commoner something is in one group than in the rest (Monroe et al. 2008)."""

import math

# The prior is the whole corpus's rate, and counts for at most this share of its size.
PRIOR_SHARE, MIN_PRIOR = 0.1, 0.5


def log_odds_z(count: float, size: float, total: float, whole: float) -> float:
    """Return the log-odds ratio's z-score, for `count` in `size` against `total` in `whole`."""
    prior = max(PRIOR_SHARE * total, MIN_PRIOR)
    against = prior * (whole - total + 1) / (total + 1)
    group, rest = count + prior, total - count + prior
    group_against, rest_against = size - count + against, whole - size - total + count + against
    ratio = math.log(group / group_against) - math.log(rest / rest_against)
    return ratio / math.sqrt(1 / group + 1 / rest + 1 / group_against + 1 / rest_against)
