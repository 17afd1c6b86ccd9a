"""The same tuning for every baseline: a few learning rates, judged on the validation rows."""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hsk_hf import HSKError
from scripts.runs import Figures


class Fitted(NamedTuple):
    validation_macro_f1: float
    test: Callable[[], Figures]


def tune(fit: Callable[[float], Fitted], rates: Sequence[float]) -> Figures:
    """Only the best rate's system meets the test rows. A rate that diverges is passed over."""
    tried = {}
    for rate in rates:
        began = time.process_time()
        with contextlib.suppress(FloatingPointError):
            tried[rate] = fit(rate), time.process_time() - began
    if not tried:
        raise HSKError(f"training diverged at every rate of {list(rates)}")
    scores = {rate: fitted.validation_macro_f1 for rate, (fitted, _) in tried.items()}
    best = max(scores, key=scores.__getitem__)
    fitted, seconds = tried[best]
    return fitted.test() | {"learning_rate": best, "validation": scores, "cpu_seconds": seconds}
