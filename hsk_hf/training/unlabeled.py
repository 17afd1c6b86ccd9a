"""Texts as vectors that are centred on their own file, among which labels can spread."""

from collections.abc import Sequence

import numpy as np
import torch
from propcache import cached_property
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from hsk_hf.embedding import view_vectors, view_weights
from hsk_hf.io.labels import Name
from hsk_hf.text.answers import softmax
from hsk_hf.text.markup import plain_text

MAX_ROWS = 20_000  # Finding neighbours costs the square of this. Callers take a sample.
VIEW_WEIGHTS = (1.3, 1.0, 0.5, 0.7, 0.4)
WHITENING = 0.15  # The power by which the file's largest directions are shrunk.
NGRAM_DIMENSIONS, NEIGHBOURS, PENALTY = 256, 15, 3.0
SHARPNESS = 3.0  # From standardised scores to logits.
NAME_WEIGHT = 0.3  # Beside labelled rows.
CORE_SHARE = 0.3  # The rows that widen a name, as a share of a class of the mean size.


def standardized(scores: np.ndarray) -> np.ndarray:
    """Give each class's scores mean zero and deviation one, which evens out the classes' sizes."""
    return (scores - scores.mean(0)) / (scores.std(0) + 1e-6)


def scaled(scores: np.ndarray) -> np.ndarray:
    """Put scores on the scale of `standardized`, but let the classes keep their sizes."""
    centred = scores - scores.mean(1, keepdims=True)
    return centred / (centred.std() + 1e-6)


class Pool:
    """Embeddings of a file's texts, and self-training on them. Scores are [texts, classes].

    Attributes:
        texts: Without markup.
        vectors: [texts, size], each of length one.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = list(map(plain_text, texts))
        self._embeddings = view_vectors(texts)
        self._mean, weights = self._embeddings.mean(0), view_weights(VIEW_WEIGHTS)
        centred = (self._embeddings - self._mean) * weights
        variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
        floor = variances[-50:].mean() / 2 + 1e-9
        self._projection = weights[:, None] * directions * (variances + floor) ** -WHITENING
        self.vectors = self._project(self._embeddings)

    def __len__(self) -> int:
        return len(self.texts)

    def vectors_of(self, texts: Sequence[str]) -> np.ndarray:
        """Embed other texts in the space of `vectors`."""
        return self._project(view_vectors(texts))

    def name_vectors(self, names: Sequence[Name]) -> np.ndarray:
        """Embed what tells each name from the others. One without a Korean word gets zeros."""
        embeddings = view_vectors(name.words for name in names)
        is_known = np.array([name.is_korean for name in names])
        shared = embeddings[is_known].mean(0) if is_known.sum() > 1 else self._mean
        return self._project(embeddings - shared + self._mean) * is_known[:, None]

    def nearness(self, names: Sequence[Name]) -> np.ndarray:
        """Return each name's cosine to its nearest texts, whatever the other names are."""
        width = int(view_weights((1, 0, 0, 0, 0)).sum())  # floret's embedding is that of topics.
        cosines = self._embeddings[:, :width] @ view_vectors(x.words for x in names)[:, :width].T
        return np.sort(cosines, 0)[-3:].mean(0)

    def from_names(self, names: Sequence[Name]) -> np.ndarray:
        """Score the texts by self-training from names, each widened by its most typical rows."""
        centres = named = self.name_vectors(names)
        count = max(int(CORE_SHARE * len(self) / len(names)), 1)
        for _ in range(2):
            scores = scaled(standardized(self.vectors @ centres.T))
            cores = self.vectors[np.argsort(-scores, axis=0)[:count]].mean(0)
            centres = normalize(normalize(cores) + named)
        start = scaled(self.vectors @ centres.T)
        return self.self_trained(start, rounds=4, anchor=0.4, evenness=0.4)

    def from_centres(self, centres: np.ndarray) -> np.ndarray:
        """Score the texts by self-training from the centres of clusters."""
        start = standardized(self.vectors @ normalize(centres).T)
        return self.self_trained(start, rounds=4, anchor=0.2, evenness=1)

    def from_labels(
        self, rows: np.ndarray, targets: np.ndarray, names: Sequence[Name]
    ) -> np.ndarray:
        """Score the texts by self-training from labelled rows, whose `targets` are one-hot."""
        weights = fit_ridge(self.vectors[rows], targets - targets.mean(0))
        named = standardized(self.vectors @ self.name_vectors(names).T)
        # The names stand for a few rows of each class, and so count less as the rows grow.
        share = NAME_WEIGHT * min(16 * targets.shape[1] / len(rows), 1)
        start = standardized(self.vectors @ weights) + share * named
        return self.self_trained(standardized(start), rounds=6, anchor=0.3, evenness=0)

    def self_trained(
        self, start: np.ndarray, rounds: int, anchor: float, evenness: float
    ) -> np.ndarray:
        """Score each row anew by a leave-one-out ridge regression on the pseudo-labels.

        `anchor` is the weight that the start keeps. `evenness`, from 0 to 1, draws the classes
        towards one size. Unless it is 0, a row's neighbours have their say too.
        """
        features, solver, leverage = self._regression
        start = scores = start.astype(np.float32)
        for _ in range(rounds):
            guesses = softmax(SHARPNESS * scores)
            mean = guesses.mean(0)
            residuals = guesses - mean - features @ (solver @ (guesses - mean))
            judged = smoothed = guesses - residuals / (1 - leverage)
            for _ in range(4 if evenness else 0):
                smoothed = (self._neighbours @ smoothed + judged) / 2
            scores = evenness * standardized(smoothed) + (1 - evenness) * scaled(smoothed)
            scores += anchor * start
            scores /= scores.std() + 1e-6
        return scores

    def weights_for(self, scores: np.ndarray) -> np.ndarray:
        """Return [size, classes], by which any vector is scored as the pool's own were."""
        return self._inverse_gram @ (self.vectors.T @ scores.astype(self.vectors.dtype))

    @cached_property
    def _inverse_gram(self) -> np.ndarray:
        return np.linalg.inv(_gram(self.vectors))

    def _project(self, embeddings: np.ndarray) -> np.ndarray:
        return normalize((embeddings - self._mean) @ self._projection)

    @cached_property
    def _features(self) -> np.ndarray:
        """The vectors, and beside them a truncated SVD of the character n-grams' TF-IDF."""
        counter = TfidfVectorizer(
            analyzer="char_wb", ngram_range=(2, 3), sublinear_tf=True, dtype=np.float32
        )
        counts = counter.fit_transform(self.texts)
        counts = normalize(counts[:, np.bincount(counts.indices) >= min(2, len(self) // 20)])
        left, sizes, _ = randomized_svd(counts, NGRAM_DIMENSIONS, n_iter=2, random_state=0)
        ngrams = left * sizes
        return np.hstack([self.vectors, 0.7 * normalize(ngrams - ngrams.mean(0))])

    @cached_property
    def _regression(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        features = self._features
        solver = np.linalg.inv(_gram(features, PENALTY)) @ features.T
        return features, solver, (features * solver.T).sum(1, keepdims=True)

    @cached_property
    def _neighbours(self) -> sparse.csr_array:
        features, count = torch.from_numpy(self._features), min(NEIGHBOURS + 1, len(self))
        nearest = torch.cat(
            [(x @ features.T).topk(count).indices[:, 1:] for x in features.split(1000)]
        )
        starts = np.arange(0, nearest.numel() + 1, count - 1)
        cells = np.ones(nearest.numel(), np.float32), nearest.flatten().numpy(), starts
        links = sparse.csr_array(cells, shape=(len(self),) * 2)
        return normalize(links + links.T, "l1")


def fit_ridge(vectors: np.ndarray, targets: np.ndarray, penalty: float = 1.0) -> np.ndarray:
    """Return [size, classes], without an intercept."""
    return np.linalg.solve(_gram(vectors, penalty), vectors.T @ targets.astype(vectors.dtype))


def _gram(vectors: np.ndarray, penalty: float = 1.0) -> np.ndarray:
    return vectors.T @ vectors + penalty * np.eye(vectors.shape[1], dtype=vectors.dtype)
