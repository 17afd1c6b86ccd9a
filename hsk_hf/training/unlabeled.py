"""A file's texts as vectors, and self-training on them from class names or a few labels."""

from collections.abc import Sequence

import numpy as np
import torch
from propcache import cached_property
from scipy import sparse, special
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
# These make a row's logits. They were fitted on draws of headlines, petitions and reviews.
CENTRE_WEIGHT, NAME_PULL = 3.5, 0.25
SHARE_WEIGHT, LOG_SHARE_WEIGHT = 3.2, 0.25
# Shares whose KL divergence from equal ones is about this small are taken for noise.
EVEN_DIVERGENCE = 0.04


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
        embeddings: The texts' `view_vectors`, which a caller that has them may pass in.
        vectors: [texts, size], centred on the file, partly whitened and of length one.
        directions: The same without centring, which would scatter a class that fills the file.
    """

    def __init__(self, texts: Sequence[str], embeddings: np.ndarray | None = None) -> None:
        self.texts = list(map(plain_text, texts))
        self.embeddings = view_vectors(texts) if embeddings is None else embeddings
        self._mean, weights = self.embeddings.mean(0), view_weights(VIEW_WEIGHTS)
        centred = (self.embeddings - self._mean) * weights
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        floor = variances[-50:].mean() / 2 + 1e-9
        self._projection = weights[:, None] * axes * (variances + floor) ** -WHITENING
        self.vectors = self._project(self.embeddings)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: np.ndarray) -> "Pool":
        """Return a pool of these rows alone, centred anew."""
        return Pool([self.texts[row] for row in rows], self.embeddings[rows])

    @cached_property
    def directions(self) -> np.ndarray:
        return normalize(self.embeddings @ self._projection)

    def directions_of(self, texts: Sequence[str]) -> np.ndarray:
        """Embed other texts in the space of `directions`."""
        return normalize(view_vectors(texts) @ self._projection)

    def name_directions(self, names: Sequence[Name]) -> np.ndarray:
        """Embed names in the space of `directions`. One without a Korean word gets zeros."""
        return self.directions_of([name.words if name.is_korean else "" for name in names])

    def smoothed(self, values: np.ndarray, share: float) -> np.ndarray:
        """Mix each row's values with its neighbours', which get this share of the weight."""
        mixed = values
        for _ in range(4):
            mixed = share * (self._neighbours @ mixed) + (1 - share) * values
        return mixed

    def centre_cosines(self, weights: np.ndarray) -> np.ndarray:
        """Return each row's cosine to each class's weighted mean of the other rows.

        The mean's length is estimated from pairs of distinct rows, since noise makes that of
        a small class too long, and the class would lose its rows.
        """
        weights = weights.astype(np.float32)
        sums, mass, squares = weights.T @ self.directions, weights.sum(0), (weights**2).sum(0)
        cohesion = ((sums**2).sum(1) - squares) / (mass**2 - squares + 1e-6)
        products = (self.directions @ sums.T - weights) / (mass - weights + 1e-3)
        return products / np.sqrt(cohesion.clip(0.01, 1))

    def name_vectors(self, names: Sequence[Name]) -> np.ndarray:
        """Embed what tells each name from the others. One without a Korean word gets zeros."""
        embeddings = view_vectors(name.words for name in names)
        is_known = np.array([name.is_korean for name in names])
        shared = embeddings[is_known].mean(0) if is_known.sum() > 1 else self._mean
        return self._project(embeddings - shared + self._mean) * is_known[:, None]

    def nearness(self, names: Sequence[Name]) -> np.ndarray:
        """Return each name's cosine to its nearest texts, whatever the other names are."""
        width = int(view_weights((1, 0, 0, 0, 0)).sum())  # floret's embedding is that of topics.
        cosines = self.embeddings[:, :width] @ view_vectors(x.words for x in names)[:, :width].T
        return np.sort(cosines, 0)[-3:].mean(0)

    def from_names(self, names: Sequence[Name]) -> np.ndarray:
        """Score the texts by expectation maximisation of the classes' centres and shares."""
        cosines = self.smoothed(self.directions @ self.name_directions(names).T, 0.7)
        # A name's mean cosine is partly the name's own bias, and partly its class's size.
        logits = 0.65 * scaled(cosines - 0.5 * cosines.mean(0))
        for step in range(12):
            guesses = softmax(logits)
            shares = (guesses.sum(0) + 1) / (len(self) + len(names))
            divergence = shares @ np.log(shares * len(names))
            evenness = np.exp(-divergence / EVEN_DIVERGENCE) if step > 1 else 0
            named = scaled(_balanced(cosines, guesses @ (1 / shares)))
            # Rows that are near the name make the centre, or it would drift to a part of a
            # larger class. A large class, or one of equals, can afford to take more of its rows.
            slack = 0.7 * evenness + 1.5 * (1 - evenness) * (shares - 1 / len(names)) - 0.2
            ranks = standardized(named)
            usual = (guesses * ranks).sum(0) / (guesses.sum(0) + 1e-6)
            cores = guesses * special.expit(4 * (ranks - usual + slack))
            central = scaled(self.smoothed(self.centre_cosines(cores), 0.5))
            central += evenness * (scaled(standardized(central)) - central)
            prior = SHARE_WEIGHT * shares + LOG_SHARE_WEIGHT * np.log(shares)
            logits = CENTRE_WEIGHT * central + NAME_PULL * named + (1 - evenness) * prior
        return logits / SHARPNESS

    def from_labels(
        self, rows: np.ndarray, targets: np.ndarray, names: Sequence[Name]
    ) -> np.ndarray:
        """Score the texts by self-training from labelled rows, whose `targets` are one-hot."""
        weights = fit_ridge(self.vectors[rows], targets - targets.mean(0))
        named = standardized(self.vectors @ self.name_vectors(names).T)
        # The names stand for a few rows of each class, and so count less as the rows grow.
        share = NAME_WEIGHT * min(16 * targets.shape[1] / len(rows), 1)
        start = standardized(self.vectors @ weights) + share * named
        return self.self_trained(standardized(start), rounds=6, anchor=0.3)

    def self_trained(self, start: np.ndarray, rounds: int, anchor: float) -> np.ndarray:
        """Score each row anew by a leave-one-out ridge regression on the pseudo-labels.

        `anchor` is the weight that the start keeps.
        """
        features, solver, leverage = self._regression
        start = scores = start.astype(np.float32)
        for _ in range(rounds):
            guesses = softmax(SHARPNESS * scores)
            mean = guesses.mean(0)
            residuals = guesses - mean - features @ (solver @ (guesses - mean))
            scores = scaled(guesses - residuals / (1 - leverage)) + anchor * start
            scores /= scores.std() + 1e-6
        return scores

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
        """Each row's weights on its nearest rows. A small file has small classes, so fewer."""
        vectors = torch.from_numpy(self.vectors)
        count = min(NEIGHBOURS + 1, int(len(self) ** 0.5 / 2) + 2, len(self))
        nearest = torch.cat(
            [(x @ vectors.T).topk(count).indices[:, 1:] for x in vectors.split(1000)]
        )
        starts = np.arange(0, nearest.numel() + 1, count - 1)
        cells = np.ones(nearest.numel(), np.float32), nearest.flatten().numpy(), starts
        links = sparse.csr_array(cells, shape=(len(self),) * 2)
        return normalize(links + links.T, "l1")


def _balanced(scores: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """Standardise each class's scores over rows that are weighted to even out the classes."""
    centred = scores - np.average(scores, 0, row_weights)
    return centred / (np.sqrt(np.average(centred**2, 0, row_weights)) + 1e-6)


def fit_ridge(vectors: np.ndarray, targets: np.ndarray, penalty: float = 1.0) -> np.ndarray:
    """Return [size, classes], without an intercept."""
    return np.linalg.solve(_gram(vectors, penalty), vectors.T @ targets.astype(vectors.dtype))


def _gram(vectors: np.ndarray, penalty: float = 1.0) -> np.ndarray:
    return vectors.T @ vectors + penalty * np.eye(vectors.shape[1], dtype=vectors.dtype)
