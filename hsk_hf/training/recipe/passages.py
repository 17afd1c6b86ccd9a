"""Cut long training texts into passages, each with its text's label.

Given a whole document, the network learns it by heart from a few rare words. Passages make it
learn from every part, in more steps that cost the same in all.
"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from hsk_hf.tokens.batches import Example
from hsk_hf.tokens.morphology import Ending
from hsk_hf.tokens.wordpiece import COLUMNS

PASSAGE_TOKENS = 160


def passages(examples: Iterable[Example]) -> list[Example]:
    return [passage for example in examples for passage in _split(example)]


def _split(example: Example) -> Iterator[Example]:
    length = len(example["input_ids"])
    count = round(length / PASSAGE_TOKENS)
    if count < 2:
        yield example
        return
    gaps = example["eojeol_ends"].nonzero()[0]
    # The end of a sentence is worth a detour of a quarter of a passage.
    detour = (example["morphology"][gaps, 0] != Ending.SENTENCE) * PASSAGE_TOKENS / 4
    evenly = np.arange(1, count) * length / count
    cuts = {int(gaps[(abs(gaps - at) + detour).argmin()]) + 1 for at in evenly}
    for start, stop in itertools.pairwise(sorted({0, *cuts, length})):
        yield {**example, **{name: example[name][start:stop] for name in COLUMNS}}
