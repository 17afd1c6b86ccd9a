"""Cut long training texts into passages, each with its text's label.

Given a whole document, the network memorises it by a few rare words. Passages make it
learn from every part, in more steps that cost the same in all.
"""

import numpy as np

from hsk_hf.tokens.batches import Example
from hsk_hf.tokens.morphology import ENDING, Ending
from hsk_hf.training.examples import Examples

PASSAGE_TOKENS = 160


def passages(examples: Examples, most: int | None = None) -> Examples:
    """A text gives at most `most` passages: its first, and others from all over it."""
    counts = _counts(examples)
    edges = {row: _edges(examples[row], counts[row]) for row in np.flatnonzero(counts > 1)}
    spans = {row: _spread(np.c_[found[:-1], np.diff(found)], most) for row, found in edges.items()}
    sizes = np.ones(len(examples), int)
    sizes[list(spans)] = list(map(len, spans.values()))
    cut, firsts = examples.take(np.arange(len(examples)).repeat(sizes)), sizes.cumsum() - sizes
    for row, found in spans.items():
        own = slice(firsts[row], firsts[row] + sizes[row])
        cut.starts[own] += found[:, 0]
        cut.lengths[own] = found[:, 1]
    return cut


def most_passages(examples: Examples, tokens: float) -> int | None:
    """How many each text may give within this many tokens, or None if none need be left out."""
    counts = _counts(examples)
    for most in range(1, counts.max()):
        if (examples.lengths * np.minimum((most + 1) / counts, 1)).sum() > tokens:
            return most
    return None


def _counts(examples: Examples) -> np.ndarray:
    return (examples.lengths / PASSAGE_TOKENS).round().astype(int).clip(min=1)


def _spread(rows: np.ndarray, most: int | None) -> np.ndarray:
    count = min(len(rows), most or len(rows))
    return rows[np.arange(count) * len(rows) // count]


def _edges(example: Example, count: int) -> list[int]:
    length, gaps = len(example["input_ids"]), example["eojeol_ends"].nonzero()[0]
    # The end of a sentence is worth a detour of a quarter of a passage.
    detour = (example["morphology"][gaps, ENDING] != Ending.SENTENCE) * PASSAGE_TOKENS / 4
    evenly = np.arange(1, count) * length / count
    return sorted(
        {0, *(int(gaps[(abs(gaps - at) + detour).argmin()]) + 1 for at in evenly), length}
    )
