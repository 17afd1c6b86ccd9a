"""Keep Python's cycle collector from searching all of torch again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Analyses make millions of small objects, and hardly a cycle.
YOUNG_OBJECTS = 200_000


@contextmanager
def raised_gc_threshold() -> Iterator[None]:
    """Collect less often. Of calls that overlap, the first sets the threshold and restores it."""
    usual = gc.get_threshold()[0]
    if not 0 < usual < YOUNG_OBJECTS:
        yield
        return
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(usual)


@contextmanager
def frozen_gc() -> Iterator[None]:
    """Hide the objects that exist now from collections, such as each `Trainer.train` forces."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
