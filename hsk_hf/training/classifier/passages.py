"""Cut long training texts into passages, each with its text's label.

Given a whole document, the network memorises it by a few rare words. Passages make it
learn from every part, in more steps that cost the same in all.
"""

import numpy as np

from hsk_hf.tokens.batches import Example
from hsk_hf.tokens.morphology import ENDING, Ending
from hsk_hf.training.examples import Examples

PASSAGE_TOKENS = 160


def passages(examples: Examples) -> Examples:
    counts = (examples.lengths / PASSAGE_TOKENS).round().astype(int)
    edges = {row: _edges(examples[row], counts[row]) for row in np.flatnonzero(counts > 1)}
    sizes = np.ones(len(examples), int)
    sizes[list(edges)] = [len(found) - 1 for found in edges.values()]
    cut, firsts = examples.take(np.arange(len(examples)).repeat(sizes)), sizes.cumsum() - sizes
    for row, found in edges.items():
        own = slice(firsts[row], firsts[row] + sizes[row])
        cut.starts[own] += found[:-1]
        cut.lengths[own] = np.diff(found)
    return cut


def _edges(example: Example, count: int) -> list[int]:
    length, gaps = len(example["input_ids"]), example["eojeol_ends"].nonzero()[0]
    # The end of a sentence is worth a detour of a quarter of a passage.
    detour = (example["morphology"][gaps, ENDING] != Ending.SENTENCE) * PASSAGE_TOKENS / 4
    evenly = np.arange(1, count) * length / count
    return sorted(
        {0, *(int(gaps[(abs(gaps - at) + detour).argmin()]) + 1 for at in evenly), length}
    )
