"""How much commoner something is in one group than in the rest (Monroe et al. 2008)."""

import math

# The prior is the whole corpus's rate, and counts for at most this share of its size.
PRIOR_SHARE, MIN_PRIOR = 0.1, 0.5


def log_odds_z(count: float, size: float, total: float, whole: float) -> float:
    """The z-score of the log-odds ratio, for `count` in `size` beside `total` in the `whole`."""
    prior = max(PRIOR_SHARE * total, MIN_PRIOR)
    against = prior * (whole - total + 1) / (total + 1)
    own, rest = count + prior, total - count + prior
    own_against, rest_against = size - count + against, whole - size - total + count + against
    ratio = math.log(own / own_against) - math.log(rest / rest_against)
    return ratio / math.sqrt(1 / own + 1 / rest + 1 / own_against + 1 / rest_against)
