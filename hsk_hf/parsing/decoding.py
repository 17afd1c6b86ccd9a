"""The best tree with one root: by Eisner's algorithm if no arcs may cross, else by Edmonds'."""

import numpy as np

# Taken off every arc from the root, so that a second one never pays.
ROOT_PENALTY = 1e7


def best_trees(arcs: np.ndarray, projective: bool) -> np.ndarray:
    """Return each word's head in the best tree, [sentences, words], with 0 for the root.

    `arcs` are the scores of sentences of one length, [sentences, dependent, 1 + head]. Only the
    sentences whose greedy heads are no tree are searched.
    """
    heads = arcs.argmax(-1)
    if arcs.shape[1] == 1:
        return np.zeros_like(heads)
    if (faulty := ~are_trees(heads, projective)).any():
        heads[faulty] = _eisner(arcs[faulty]) if projective else list(map(_spanning, arcs[faulty]))
    return heads


def are_trees(heads: np.ndarray, projective: bool) -> np.ndarray:
    """Return which rows of heads have one root, no cycle and, if `projective`, no crossing arcs."""
    length = heads.shape[1]
    above = np.pad(heads, ((0, 0), (1, 0)))
    for _ in range(length.bit_length()):
        above = np.take_along_axis(above, above, 1)
    valid = ((heads == 0).sum(1) == 1) & ~above.any(1)
    if not projective:
        return valid
    words = np.arange(1, length + 1)
    low, high = np.minimum(heads, words)[..., None], np.maximum(heads, words)[..., None]
    other_low, other_high = low.swapaxes(1, 2), high.swapaxes(1, 2)
    return valid & ~((low < other_low) & (other_low < high) & (high < other_high)).any((1, 2))


def _spanning(arcs: np.ndarray) -> np.ndarray:
    scores = np.pad(arcs.astype(float), ((1, 0), (0, 0)), constant_values=-np.inf)
    np.fill_diagonal(scores, -np.inf)
    # Any penalty that leaves one root gives the best such tree, and a small one makes few cycles.
    second_lead = np.sort(scores[1:, 0] - scores[1:, 1:].max(1))[-2]
    for penalty in (max(second_lead, 0) + 1e-6, ROOT_PENALTY):
        heads = _edmonds(scores - penalty * (np.arange(len(scores)) == 0))[1:]
        if (heads == 0).sum() == 1:
            break
    return heads


def _edmonds(scores: np.ndarray) -> np.ndarray:
    """Return the maximum spanning tree of scores [dependent, head], by contracting each cycle."""
    heads = above = scores.argmax(1)
    for _ in range(len(heads).bit_length()):
        above = above[above]
    if not above.any():
        return heads
    cycle = [above.max()]
    while heads[cycle[-1]] != cycle[0]:
        cycle.append(heads[cycle[-1]])
    inner = np.array(cycle)
    outer = np.delete(np.arange(len(heads)), inner)
    entering = scores[np.ix_(inner, outer)] - scores[inner, heads[inner]][:, None]
    leaving = scores[np.ix_(outer, inner)]
    smaller = np.full((len(outer) + 1,) * 2, -np.inf)
    smaller[:-1, :-1] = scores[np.ix_(outer, outer)]
    smaller[-1, :-1], smaller[:-1, -1] = entering.max(0), leaving.max(1)
    contracted = _edmonds(smaller)
    from_cycle = contracted[:-1] == len(outer)
    outer_heads = outer[contracted[:-1] % len(outer)]
    heads[outer] = np.where(from_cycle, inner[leaving.argmax(1)], outer_heads)
    heads[inner[entering[:, contracted[-1]].argmax()]] = outer[contracted[-1]]
    return heads


def _eisner(arcs: np.ndarray) -> np.ndarray:
    """Return the heads of the best projective trees.

    `complete[n, h, e]` scores h with all its descendants up to e, on either side of it.
    `incomplete[n, h, d]` scores the arc from h to d with all that lies between them.
    """
    count, length, _ = arcs.shape
    scores = arcs[..., 1:].swapaxes(1, 2)  # [sentences, head, dependent]
    complete, incomplete = np.zeros((2, count, length, length))
    complete_cut, incomplete_cut = np.zeros((2, count, length, length), int)
    for width in range(1, length):
        left = np.arange(length - width)
        right, inner = left + width, left[:, None] + np.arange(width)
        lefts, rights = left[:, None], right[:, None]
        halves = complete[:, lefts, inner] + complete[:, rights, inner + 1]
        incomplete_cut[:, left, right] = left + halves.argmax(-1)
        incomplete[:, left, right] = halves.max(-1) + scores[:, left, right]
        incomplete[:, right, left] = halves.max(-1) + scores[:, right, left]
        for head, edge, last in ((left, right, inner + 1), (right, left, inner)):
            joined = incomplete[:, head[:, None], last] + complete[:, last, edge[:, None]]
            complete[:, head, edge] = joined.max(-1)
            complete_cut[:, head, edge] = last[:, 0] + joined.argmax(-1)
    roots = (arcs[..., 0] + complete[:, :, 0] + complete[:, :, -1]).argmax(-1)
    heads = np.zeros((count, length), int)
    for row, root in enumerate(roots):
        spans = [(root, 0), (root, length - 1)]
        while spans:
            parent, end = spans.pop()
            if parent != end:
                child = complete_cut[row, parent, end]
                heads[row, child] = parent + 1
                low, high = sorted((parent, child))
                cut = incomplete_cut[row, low, high]
                spans += [(child, end), (low, cut), (high, cut + 1)]
    return heads
