"""Fit the linear heads by ridge regression, with a weight for each kind of feature.

The kinds are a region's character n-grams, and each of the base's embeddings there. Their weights
minimise the leave-one-out error, which has a closed form for ridge regression.
"""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import minimize
from torch import Tensor

from hsk_hf.model.heads import TEXT, Lexicon, LinearHeads, Probe
from hsk_hf.model.tasks.base import Task
from hsk_hf.training.features import Counts, Features

logger = logging.getLogger(__name__)

PENALTY = 0.65
# Where each kind's weight starts: the whole text's n-grams and embeddings, and a region's.
TEXT_NGRAMS, TEXT_EMBEDDING, REGION_NGRAMS, REGION_EMBEDDING = 0.4, 0.1, 0.03, 0.01
WEIGHING_ROWS, WEIGHING_STEPS = 1000, 8
WEIGHING_PRIOR = 0.5  # The penalty on the square of a weight's logarithmic change.
EARLIER_ROWS = 20  # Earlier heads are kept whole, with the weight of this many rows.
MIN_TEXTS = 2  # That hold an n-gram, for it to enter the lexicon.
CONTRAST, MIN_DIVERGENCE = 0.3, 0.01  # The power of an n-gram's divergence from an even spread.
MAX_WEIGHTS = 4_000_000
TOLERANCE, MAX_ITERATIONS = 5e-3, 100

Earlier = dict[str, tuple[Lexicon, Probe | None]]


class Fit(NamedTuple):
    weights: np.ndarray  # [columns, outputs]
    bias: np.ndarray


class Regression:
    """Ridge regression on the features of some texts, to which its methods' `rows` refer.

    Args:
        targets: [texts, outputs].
        copies: [texts], a number that only copies of a text share.
        vocabulary_rows: The texts whose n-grams make the lexicon.
        view_sizes: The size of each of the base's embeddings.
        earlier: Heads that a model already had. A share of them is kept, and the rest is fitted.
        view_weights: How many times the usual weight each embedding starts with, if not once.
    """

    def __init__(
        self,
        task: Task,
        features: Features,
        targets: Tensor,
        copies: np.ndarray,
        vocabulary_rows: np.ndarray,
        view_sizes: Sequence[int],
        earlier: Earlier | None = None,
        view_weights: Sequence[float] = (),
    ) -> None:
        self.task, self.targets, self._copies = task, targets, copies
        earlier, outputs = earlier or {}, targets.shape[1]
        self._lexicons = {
            region: _new_lexicon(counts, vocabulary_rows, outputs, earlier.get(region))
            for region, counts in features.counts.items()
        }
        self._features, self._ngrams = features, [len(x.keys) for x in self._lexicons.values()]
        self._sparse, self._dense = self._columns(features)

        # The columns are the regions' n-grams, and then the regions' embeddings.
        kinds = [
            (len(lexicon.keys), TEXT_NGRAMS if region == TEXT else REGION_NGRAMS)
            for region, lexicon in self._lexicons.items()
        ]
        self._region_of_kind = list(self._lexicons)
        for region in self._lexicons if view_sizes else ():
            self._region_of_kind += [region] * (len(view_sizes) if region == TEXT else 1)
            starts = TEXT_EMBEDDING * np.array(view_weights or [1] * len(view_sizes))
            whole = list(zip(view_sizes, starts, strict=True))
            kinds += whole if region == TEXT else [(sum(view_sizes), REGION_EMBEDDING)]
        self._sizes, self.kind_weights = (np.array(column) for column in zip(*kinds, strict=True))

        self._size, self.earlier_share = sum(view_sizes), float(bool(earlier))
        probes = (earlier.get(region, (None, None))[1] for region in self._lexicons)
        self._earlier = torch.cat(
            [
                *(lexicon.weight for lexicon in self._lexicons.values()),
                *(
                    torch.zeros(self._size, outputs) if x is None else x.weight.cpu()
                    for x in probes
                ),
            ]
        ).numpy()
        self._earlier_logits = self._predict(self._earlier) if earlier else np.zeros(targets.shape)

    def weigh_kinds(self, rows: np.ndarray) -> None:
        """Fit the kinds' weights, and the earlier heads' share, on a sample of these rows."""
        most = self.kind_weights.sum() if len(rows) > WEIGHING_ROWS else np.inf
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:WEIGHING_ROWS])
        firsts, _, targets, weights = self._merge_copies(rows)
        if len(firsts) < 3:
            return
        kernels = torch.stack([self._kernel(firsts, kind) for kind in range(len(self._sizes))])
        # In units of a class's indicator, and counting rows as Kish's effective sample does.
        targets = targets / targets.std(0).norm().clamp(min=1e-9)
        importance = (weights * weights.mean() / weights.square().mean())[:, None]

        def loss(changes: np.ndarray) -> tuple[float, np.ndarray]:
            scales = torch.from_numpy(self.kind_weights * np.exp(changes)).float()
            inverse = _centred_inverse(torch.tensordot(scales, kernels, 1), weights)
            duals, diagonal = inverse @ targets, inverse.diag()[:, None]
            errors = duals / diagonal
            by_duals = 2 * importance * errors / diagonal
            by_diagonal = -(by_duals * errors).sum(1)
            by_kernel = -(inverse @ by_duals) @ duals.T - (inverse * by_diagonal) @ inverse
            gradient = (scales * (kernels.flatten(1) @ by_kernel.flatten())).double().numpy()
            total = (importance * errors.square()).sum().item()
            return (
                total + WEIGHING_PRIOR * changes @ changes,
                gradient + 2 * WEIGHING_PRIOR * changes,
            )

        start, limits = np.zeros(len(kernels)), [(-4, 4)] * len(kernels)
        best = minimize(loss, start, jac=True, bounds=limits, options={"maxfun": WEIGHING_STEPS})
        shares, regions = np.exp(best.x), np.array(self._region_of_kind)
        # A region costs time. On a full sample it must gain weight, and on few rows it stays.
        is_kept = np.isin(regions, [TEXT, *regions[shares >= len(firsts) / WEIGHING_ROWS]])
        self.kind_weights = self.kind_weights * shares * is_kept
        # In a sample, most n-grams occur once and only add to the penalty, which the weights then
        # undo. In the whole file they recur, and such weights would fit its noise.
        self.kind_weights *= min(1, most / self.kind_weights.sum())
        if self._earlier.any():
            alone, helped = (self.leave_one_out(rows, share) for share in (0.0, 1.0))
            errors, change = self.task.linear_targets(self.targets[rows]) - alone, helped - alone
            prior = EARLIER_ROWS * change.square().sum(1).mean() + 1e-9
            share = ((errors * change).sum() + prior) / (change.square().sum() + prior)
            self.earlier_share = share.clamp(0, 2).item()

    def sharpen(self, rows: np.ndarray) -> None:
        """Weigh each n-gram also by how unevenly it is spread over these rows' classes.

        Its weights then hold their labels, so the rows can no longer be scored by leaving them out.
        """
        by_class = self._sparse[rows].sign().T @ self.targets[rows].numpy()
        sizes = by_class.sum(0).clip(min=1)
        shares = by_class / sizes + MIN_TEXTS / sizes.sum()
        shares /= shares.sum(1, keepdims=True)
        divergence = (shares * np.log(shares * len(sizes))).sum(1)
        factors = torch.from_numpy((divergence + MIN_DIVERGENCE) ** CONTRAST).float()
        for lexicon, part in zip(self._lexicons.values(), factors.split(self._ngrams), strict=True):
            lexicon.salience *= part
        self._sparse = self._columns(self._features)[0]

    def leave_one_out(self, rows: np.ndarray, earlier_share: float) -> Tensor:
        """Return each row's logits from a fit on the other rows, without its copies."""
        firsts, groups, targets, weights = self._merge_copies(rows)
        kernel = torch.zeros(len(firsts), len(firsts))
        for kind, weight in enumerate(self.kind_weights):
            kernel.add_(self._kernel(firsts, kind), alpha=weight)
        inverse = _centred_inverse(kernel, weights)
        residuals = targets - earlier_share * torch.from_numpy(self._earlier_logits[firsts]).float()
        return (targets - inverse @ residuals / inverse.diag()[:, None].clamp(min=1e-9))[groups]

    def fit(self, rows: np.ndarray, targets: Tensor, earlier_share: float) -> Fit:
        """Learn `targets` for these rows."""
        weights = np.zeros(len(self.targets), np.float32)
        weights[rows] = self.task.row_weights(targets).numpy()
        residuals = (-earlier_share * self._earlier_logits).astype(np.float32)
        residuals[rows] += self.task.linear_targets(targets).numpy()
        scales = np.sqrt(self.kind_weights).repeat(self._sizes)[:, None].astype(np.float32)
        solution, bias = ridge(self._sparse, self._dense, scales, residuals, weights, PENALTY)
        return Fit(solution + np.float32(earlier_share) * self._earlier, bias)

    def logits(self, fit: Fit, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self._predict(fit.weights)[rows] + fit.bias)

    def logits_of(self, fit: Fit, features: Features) -> Tensor:
        """Return the logits of any texts, which the regression need not know."""
        return torch.from_numpy(_product(*self._columns(features), fit.weights) + fit.bias)

    def heads(self, fit: Fit, scale: float) -> dict[str, LinearHeads]:
        """Return the modules that give `scale` times the fit's logits, without its bias."""
        sizes = self._ngrams
        weights = torch.from_numpy(scale * fit.weights).split([*sizes, *[self._size] * len(sizes)])
        heads = {}
        for at, (region, lexicon) in enumerate(self._lexicons.items()):
            if region != TEXT and not any(x.any() for x in weights[at :: len(sizes)]):
                continue
            heads[region] = head = LinearHeads.empty(sizes[at], self._size, len(fit.bias))
            head.lexicon.load_state_dict(lexicon.state_dict() | {"weight": weights[at]})
            if head.probe is not None:
                head.probe.weight.copy_(weights[len(sizes) + at])
        return heads

    def _columns(self, features: Features) -> tuple[sparse.csr_array, np.ndarray]:
        blocks = [_tf_idf(features.counts[name], x) for name, x in self._lexicons.items()]
        dense = features.vectors.reshape(len(features.vectors), -1)
        return sparse.hstack(blocks, format="csr"), dense

    def _predict(self, weights: np.ndarray) -> np.ndarray:
        return _product(self._sparse, self._dense, weights)

    def _merge_copies(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, Tensor, Tensor]:
        """Return a row for each text, each row's text, and the texts' mean targets and weights."""
        _, firsts, groups = np.unique(self._copies[rows], return_index=True, return_inverse=True)
        index, targets = torch.from_numpy(groups), self.targets[rows]
        weights = self.task.row_weights(targets)
        weighted = self.task.linear_targets(targets) * weights[:, None]
        totals = weights.new_zeros(len(firsts)).index_add(0, index, weights)
        sums = weighted.new_zeros(len(firsts), targets.shape[1]).index_add(0, index, weighted)
        return rows[firsts], groups, sums / totals[:, None], totals

    def _kernel(self, rows: np.ndarray, kind: int) -> Tensor:
        """Return the dot products of the rows, over one kind's columns."""
        start, split = self._sizes[:kind].sum(), self._sparse.shape[1]
        if kind >= len(self._lexicons):
            block = torch.from_numpy(self._dense[rows, start - split :][:, : self._sizes[kind]])
            return block @ block.T
        block = self._sparse[rows][:, start : start + self._sizes[kind]].tocsc()
        is_common = np.diff(block.indptr) > len(rows) / 30  # A dense product is quicker for these.
        common, rare = torch.from_numpy(block[:, is_common].toarray()), block[:, ~is_common].tocsr()
        return common @ common.T + torch.from_numpy((rare @ rare.T).toarray())


def _centred_inverse(kernel: Tensor, weights: Tensor) -> Tensor:
    """Return the matrix from targets to dual coefficients, for ridge with a free intercept."""
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel + torch.diag(PENALTY / weights)))
    sums = inverse.sum(1)
    return inverse.addr_(sums, sums / sums.sum(), alpha=-1)


def _new_lexicon(
    counts: Counts, rows: np.ndarray, outputs: int, earlier: tuple[Lexicon, Probe | None] | None
) -> Lexicon:
    """Return the recurring n-grams with their inverse document frequencies, and `earlier`'s."""
    frequency = np.bincount(counts.values[rows].indices, minlength=len(counts.keys))
    recurring, room = int((frequency >= MIN_TEXTS).sum()), MAX_WEIGHTS // outputs
    if recurring > 2 * room:
        message = "with %d labels the lexicon has room for %d of the %d recurring n-grams"
        logger.warning(message, outputs, room, recurring)
    chosen = np.argsort(-frequency, kind="stable")[: min(recurring, room)]
    old = Lexicon(0, outputs) if earlier is None else earlier[0].cpu()
    keys = np.union1d(counts.keys[chosen], old.keys.numpy())
    lexicon = Lexicon(len(keys), outputs)
    lexicon.keys[:] = torch.from_numpy(keys)
    lexicon.scale.fill_(1)
    rarity = 1 + np.log((1 + len(rows)) / (1 + frequency[chosen]))
    lexicon.salience[np.searchsorted(keys, counts.keys[chosen])] = torch.from_numpy(rarity).float()
    inherited = torch.searchsorted(lexicon.keys, old.keys)
    lexicon.salience[inherited] = old.salience.float()
    lexicon.weight[inherited] = (old.scale * old.weight).float()
    return lexicon


def _tf_idf(counts: Counts, lexicon: Lexicon) -> sparse.csr_array:
    """Return what `LexiconOutput` computes, as a matrix whose rows have length one."""
    values = counts.of_keys(lexicon.keys.numpy())
    values.data = values.data * lexicon.salience.numpy()[values.indices]
    values.data /= np.sqrt(values.power(2).sum(1)).repeat(np.diff(values.indptr))
    return values


def _product(ngrams: sparse.csr_array, dense: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ngrams @ weights[: ngrams.shape[1]] + dense @ weights[ngrams.shape[1] :]


def ridge(
    ngrams: sparse.csr_array,
    dense: np.ndarray,
    scales: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    penalty: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and the intercept of weighted ridge, by conjugate gradients.

    Each column is penalised as if it had been multiplied by its entry in `scales`. Unlike
    scikit-learn's, this solves all outputs at once and leaves the dense block dense.
    """
    shares = weights / weights.sum()

    def predict(solution: np.ndarray) -> np.ndarray:
        return _product(ngrams, dense, scales * solution)

    def correlate(values: np.ndarray) -> np.ndarray:
        centred = weights[:, None] * (values - shares @ values)
        return scales * np.vstack([ngrams.T @ centred, (centred.T @ dense).T])

    unit = np.abs(targets).max() or 1  # The squares of large values would overflow.
    residual = correlate(targets / unit)
    solution, direction, size = np.zeros_like(residual), residual.copy(), (residual**2).sum(0)
    enough = TOLERANCE**2 * size
    for _ in range(MAX_ITERATIONS):
        if (size <= enough).all():
            break
        product = correlate(predict(direction)) + penalty * direction
        step = size / np.maximum((direction * product).sum(0), 1e-30)
        solution += step * direction
        residual -= step * product
        before, size = size, (residual**2).sum(0)
        direction = residual + size / np.maximum(before, 1e-30) * direction
    solution *= unit
    return scales * solution, shares @ (targets - predict(solution))
