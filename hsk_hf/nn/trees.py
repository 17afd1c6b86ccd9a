"""The best projective tree with one root, by Eisner's algorithm."""

import numpy as np


def best_trees(arcs: np.ndarray) -> np.ndarray:
    """[sentences, dependent, 1 + head] of one length to each word's head. 0 is the root.

    Where every word's best head already gives such a tree, nothing need be searched.
    """
    heads = arcs.argmax(-1)
    if (faulty := ~are_trees(heads)).any():
        heads[faulty] = _eisner(arcs[faulty])
    return heads


def are_trees(heads: np.ndarray) -> np.ndarray:
    """For [sentences, words]: one root, no cycle, and no arcs that cross."""
    length = heads.shape[1]
    words = np.arange(1, length + 1)
    low, high = np.minimum(heads, words)[..., None], np.maximum(heads, words)[..., None]
    other_low, other_high = low.swapaxes(1, 2), high.swapaxes(1, 2)
    crosses = ((low < other_low) & (other_low < high) & (high < other_high)).any((1, 2))
    above = np.pad(heads, ((0, 0), (1, 0)))
    for _ in range(length.bit_length()):
        above = np.take_along_axis(above, above, 1)
    return ((heads == 0).sum(1) == 1) & ~crosses & ~above.any(1)


def _eisner(arcs: np.ndarray) -> np.ndarray:
    """`whole[n, h, e]` scores h with all its descendants up to e, on either side of it.

    `linked[n, h, d]` scores the arc from h to d with all that lies between them.
    """
    count, length, _ = arcs.shape
    scores = arcs[..., 1:].swapaxes(1, 2)  # [sentences, head, dependent]
    whole, linked = np.zeros((2, count, length, length))
    whole_cut, linked_cut = np.zeros((2, count, length, length), int)
    for width in range(1, length):
        left = np.arange(length - width)
        right, inner = left + width, left[:, None] + np.arange(width)
        lefts, rights = left[:, None], right[:, None]
        halves = whole[:, lefts, inner] + whole[:, rights, inner + 1]
        linked_cut[:, left, right] = left + halves.argmax(-1)
        linked[:, left, right] = halves.max(-1) + scores[:, left, right]
        linked[:, right, left] = halves.max(-1) + scores[:, right, left]
        for head, edge, last in ((left, right, inner + 1), (right, left, inner)):
            joined = linked[:, head[:, None], last] + whole[:, last, edge[:, None]]
            whole[:, head, edge] = joined.max(-1)
            whole_cut[:, head, edge] = last[:, 0] + joined.argmax(-1)
    roots = (arcs[..., 0] + whole[:, :, 0] + whole[:, :, -1]).argmax(-1)
    heads = np.zeros((count, length), int)
    for row, root in enumerate(roots):
        spans = [(root, 0), (root, length - 1)]
        while spans:
            head, edge = spans.pop()
            if head != edge:
                child = whole_cut[row, head, edge]
                heads[row, child] = head + 1
                first, last = sorted((head, child))
                cut = linked_cut[row, first, last]
                spans += [(child, edge), (first, cut), (last, cut + 1)]
    return heads
