"""Each label's share of a file, with an interval where a person has checked a random sample."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from hsk_hf.errors import InputError
from hsk_hf.io.headings import listed
from hsk_hf.io.labels import read_corpus
from hsk_hf.io.readers import EVALUATION_SPLITS, Data, open_table
from hsk_hf.model.hsk import Classifier
from hsk_hf.options import ReadOptions
from hsk_hf.text.markup import plain_text
from hsk_hf.text.words import checksums

logger = logging.getLogger(__name__)

# What a page in Korean calls the shipped models' labels.
KOREAN_LABELS = {"positive": "긍정", "negative": "부정", "neutral": "중립"}
KOREAN_LABELS |= {"IT과학": "IT·과학", "생활문화": "생활·문화"}
Z_95 = 1.96
# Added to the sample's squared errors, since a sample without errors does not prove a model right.
PSEUDO_ERRORS = 2
MAX_WEIGHT = 1.5  # Of the model's probabilities. A timid model deserves more than 1.
# A model may find a label too likely or too unlikely in this file. Its odds are tried times these.
ODDS_FACTORS = np.array([1, 1 / 8, 8, 1 / 64, 64])
MIN_CHECKED = 10
MAX_SKIPPED_SHARE = 0.1
MAX_LEARNED_SHARE = 0.3  # Fewer checked rows may be in a model's training by chance.


class Total(TypedDict):
    count: int
    given: int
    estimate: int
    share: float
    interval: list[float] | None


class Estimates(NamedTuple):
    """For each label, a share and the ends of its 95% interval."""

    shares: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


def recalibrated(chances: np.ndarray) -> np.ndarray:
    """Return probabilities under each of `ODDS_FACTORS`, along a new first axis."""
    scaled = np.multiply.outer(ODDS_FACTORS, chances)
    return scaled / (scaled + 1 - chances)


def prediction_powered(
    truths: np.ndarray, chances: np.ndarray, means: np.ndarray, population: int
) -> Estimates:
    """Estimate shares from a random sample's labels and a model's probabilities, [rows, labels].

    `means` is the population's mean of the `recalibrated` probabilities.

    This is PPI++ (Angelopoulos et al. 2023): the sample's shares, moved by how far the model
    finds it from the whole population. The model's weight is fitted, so a useless one gets none.
    The interval is Wilson's, for the size of a plain sample that would be as precise.
    """
    rows, candidates = len(truths), recalibrated(chances)
    deviations, predicted = truths - truths.mean(0), candidates - candidates.mean(1, keepdims=True)
    weights = (deviations * predicted).sum(1) / ((predicted**2).sum(1) + 1e-9)
    weights = weights.clip(0, MAX_WEIGHT)
    errors = ((deviations - weights[:, None] * predicted) ** 2).sum(1) + PSEUDO_ERRORS
    corrections = errors.argmin(0).choose(weights * (means - candidates.mean(1)))
    shares = (truths.mean(0) + corrections).clip(0, 1)
    if (truths.sum(1) == 1).all():
        shares /= shares.sum()
    gain = np.maximum(shares * (1 - shares) * (rows - 2) / errors.min(0), 1)
    spread = Z_95**2 * (1 - rows / population) / (rows * gain)
    middles = (shares + spread / 2) / (1 + spread)
    margins = np.sqrt(spread * shares * (1 - shares) + spread**2 / 4) / (1 + spread)
    return Estimates(shares, (middles - margins).clip(0, 1), (middles + margins).clip(0, 1))


class CheckedSample:
    """The rows of the input that were drawn at random and labelled in the table `source`.

    Attributes:
        labels: A person's labels, by row of the input.
        is_learned: The model was trained on these rows, so its answers on them show nothing.
    """

    def __init__(
        self,
        source: Data,
        options: ReadOptions,
        model: Classifier,
        texts: Sequence[str],
        shown_texts: Sequence[str],
        given: Sequence[list[str]],
    ) -> None:
        self.labels = _read_checked(source, options, model, texts, shown_texts)
        self._open = {row for row, text in enumerate(texts) if text.strip() and not given[row]}
        # Rows that the input labels count exactly, and the sample stands for the others. If the
        # input labels the whole sample too, as `hsk label` does, that stands for all rows.
        self._drawn = [row for row in self.labels if row in self._open] or list(self.labels)
        is_of_all = self._open.isdisjoint(self._drawn)
        self._pool = {row for row, x in enumerate(texts) if x.strip()} if is_of_all else self._open
        if len(self._drawn) < min(MIN_CHECKED, len(self._pool)):
            raise InputError(
                f"an interval needs {MIN_CHECKED} checked rows, "
                f"and --checked adds only {len(self._drawn)} to the input's labels"
            )
        known = () if model.training_checksums is None else model.training_checksums.cpu().numpy()
        is_known = np.isin(checksums(texts[row] for row in self._drawn), known)
        self.is_learned = bool(is_known.mean() > MAX_LEARNED_SHARE)
        checked_names = (name for names in self.labels.values() for name in names)
        self._names = list(dict.fromkeys([*model.config.labels, *checked_names]))
        self._chances = dict.fromkeys(self._drawn, np.zeros(len(self._names)))
        self._sums = np.zeros((len(ODDS_FACTORS), len(self._names)))

    def add_answer(self, row: int, scores: Mapping[str, float]) -> None:
        """Note the model's probabilities for a row of the input."""
        if row in self._pool and not self.is_learned:
            chances = np.array([scores.get(name, 0.0) for name in self._names])
            self._sums += recalibrated(chances)
            if row in self._chances:
                self._chances[row] = chances

    def correct(self, totals: dict[str, Total], labels: Sequence[list[str]]) -> None:
        """Give `totals`, which count each row's `labels`, their estimates and intervals."""
        pool = len(self._pool)
        truths = np.array([[x in self.labels[row] for x in self._names] for row in self._drawn])
        chances = np.array(list(self._chances.values()))
        estimates = prediction_powered(truths.astype(float), chances, self._sums / pool, pool)
        in_pool = Counter(name for row in self._pool for name in labels[row])
        guessed = len(self._open - self.labels.keys())
        for name, *shares in zip(self._names, *estimates, strict=True):
            total = totals[name]
            counts = total["count"] - in_pool[name] + np.array(shares) * pool
            counts = counts.clip(total["given"], total["given"] + guessed)
            total["share"], *total["interval"] = (counts / len(labels)).tolist()
            total["estimate"] = round(float(counts[0]))


def count_labels(
    labels: Sequence[list[str]],
    given_labels: Iterable[list[str]],
    names: Sequence[str],
    is_exact: bool,
) -> dict[str, Total]:
    """Count each row's labels, the commonest first. `names` are listed even without a row."""
    counts = Counter(dict.fromkeys(names, 0))
    counts.update(name for row in labels for name in row)
    given = Counter(name for row in given_labels for name in row)
    totals: dict[str, Total] = {}
    for name, count in counts.most_common():
        share = count / len(labels)
        # A model's errors on other rows do not bound its errors on these.
        interval = [share, share] if is_exact else None
        totals[name] = Total(
            count=count, given=given[name], estimate=count, share=share, interval=interval
        )
    return totals


def _read_checked(
    source: Data,
    options: ReadOptions,
    model: Classifier,
    texts: Sequence[str],
    shown_texts: Sequence[str],
) -> dict[int, list[str]]:
    """Return the labels in `source` by row of the input, which is found by its text."""
    if model.config.task_type == "regression":
        raise InputError("a regression model has no labels to check; leave out --checked")
    table = open_table(source, ReadOptions(), EVALUATION_SPLITS)

    def columns(role: str) -> list[str] | None:
        named = options.wanted(role)
        return named if named and {*named} <= {*table.columns} else None

    is_multi_label = model.task.blank_is_answer
    options = ReadOptions(
        text_column=columns("text"),
        label_column=columns("label"),
        label_separator=options.label_separator if is_multi_label else None,
    )
    corpus = read_corpus(source, options, EVALUATION_SPLITS, model.task)
    # A person may stop early, so blanks at the end do not mean that no label applies.
    while len(corpus.rows) > 1 and not corpus.labels[-1]:
        del corpus.rows[-1], corpus.texts[-1], corpus.labels[-1]
    # Whoever labels only the model's mistakes leaves no random sample.
    if (skipped := corpus.rows[-1] - len(corpus.rows)) > MAX_SKIPPED_SHARE * corpus.rows[-1]:
        raise InputError(
            f"{table.name}: {skipped} of the first {corpus.rows[-1]} rows have no person's label, "
            "so the others are no random sample; label or confirm every row"
        )
    places: dict[str, list[int]] = defaultdict(list)
    for row in reversed(range(len(texts))):
        for key in {_key(plain_text(texts[row])), _key(shown_texts[row])}:
            places[key].append(row)
    known = {KOREAN_LABELS.get(name, name): name for name in model.config.labels}
    known |= {name: name for name in model.config.labels}
    labels: dict[int, list[str]] = {}
    for number, text, label in zip(corpus.rows, corpus.texts, corpus.labels, strict=True):
        if not (rows := places[_key(plain_text(text))]):
            raise InputError(
                f"{table.name}: the text of row {number}, {text!r:.40}, is not in the input; "
                "draw the rows from that file, and leave their texts as they are"
            )
        names = [known.get(name, name) for name in (label if is_multi_label else [label])]
        labels[rows.pop() if len(rows) > 1 else rows[0]] = names
    used = {name for names in labels.values() for name in names}
    if used.isdisjoint(known):
        ours = listed(model.config.labels)
        raise InputError(
            f"{table.name} has none of the model's labels, {ours}; "
            "fill in or confirm the label of each row, or name another --model"
        )
    if unknown := sorted(used - {*known}):
        logger.warning("%s: the model has no label %s", table.name, listed(unknown))
    return labels


def _key(text: str) -> str:
    """Return what a text keeps on its way through a spreadsheet."""
    return "".join(unicodedata.normalize("NFC", text).split()).lstrip("'")
