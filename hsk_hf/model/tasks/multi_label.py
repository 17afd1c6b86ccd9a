"""Any number of labels for each text, none included."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.model.tasks import base
from hsk_hf.model.tasks.base import NO_LABEL, Cells, Predictions, Scorer, Scores, TargetStats, Task
from hsk_hf.text.display import label_name

logger = logging.getLogger(__name__)

# The first of these that any cell holds is the separator, so a label may hold a later one.
SEPARATORS = "|;#,"
_WRITTEN_LIST = re.compile(r"\[(.*)\]", re.DOTALL)  # As pandas writes a list into a CSV file.
_HASH_IN_NAME = re.compile(r"(?<![^\s|;,])#|#(?![^\s|;,])")
THRESHOLDS = torch.linspace(0.02, 0.8, 40)
# A rare label has too few validation rows to set its threshold, so the model's own probabilities
# stand in for the truth, as if they were this many rows with the label.
THRESHOLD_PRIOR = 30

Names = tuple[str, ...]


class MultiLabel(Task[Names]):
    name = "multi-label"
    problem_type = "multi_label_classification"
    metric = "micro_f1"
    max_outputs = 500
    blank_is_answer = True
    evidence_per_label = True
    reward_scale = 10.0

    def read(self, cells: Cells, separator: str | None = None) -> list[Names]:
        mark = separator or next(iter(_marks(cells)), SEPARATORS[0])
        return [_names(cell, mark) for cell in cells]

    def separator(self, cells: Cells, known: str | None = None) -> str | None:
        marks = _marks(cells)
        chosen = known or next(iter(marks), None)
        if others := [mark for mark in marks if mark != chosen]:
            message = "labels are split at %r alone, but some hold %r; --label-separator chooses"
            logger.warning(message, chosen, others[0])
        return chosen

    def resembles(self, cells: Cells, column: str) -> bool:
        """Return whether some cell joins names that all recur in other combinations."""
        sets = set(self.read(cells))
        company = Counter(itertools.chain.from_iterable(sets))
        return any(len(names) > 1 and all(company[name] > 1 for name in names) for names in sets)

    def outputs(self, labels: Sequence[Names]) -> list[str]:
        return base.in_order(itertools.chain.from_iterable(labels))

    def strata(self, labels: Sequence[Names]) -> list[str]:
        """Return each row's rarest label."""
        counts = Counter(itertools.chain.from_iterable(labels))
        return [min(names, key=counts.__getitem__, default="") for names in labels]

    def encode(self, labels: Sequence[Names | None], outputs: Sequence[str]) -> np.ndarray:
        ids = {name: index for index, name in enumerate(outputs)}
        flags = np.zeros((len(labels), len(outputs)), np.float32)
        for row, names in zip(flags, labels, strict=True):
            if names is None:
                row[:] = NO_LABEL
            else:
                row[[ids[name] for name in names]] = 1
        return flags

    def cell_encoder(self, cells: Cells, config: ModelConfig) -> Callable[[Cells], np.ndarray]:
        """Return an encoder of cells that hold names, or a 0 or 1 for each label."""
        outputs, separator = config.labels, self.separator(cells, config.label_separator)
        are_flags = all(_are_flags(cell, len(outputs)) for cell in cells if cell is not None)

        def encode(cells: Cells) -> np.ndarray:
            if are_flags:
                blank = [NO_LABEL] * len(outputs)
                return np.array([blank if cell is None else cell for cell in cells], np.float32)
            labels = self.read(cells, separator)
            if unknown := set(self.outputs(labels)) - set(outputs):
                raise InputError(f"the label {min(unknown)!r} is not one of the model's: {outputs}")
            kept = [None if cell is None else one for cell, one in zip(cells, labels, strict=True)]
            return self.encode(kept, outputs)

        return encode

    def check(self, labels: Sequence[Names]) -> None:
        super().check(labels)
        if len(self.outputs(labels)) < 2:
            raise InputError("multi-label training needs two labels; for one, train two classes")

    def log_likelihood(self, logits: Tensor, targets: Tensor, stats: TargetStats | None) -> Tensor:
        """Return the mean over the labels, as in transformers."""
        return (targets * logits - functional.softplus(logits)).mean(-1)

    def expectations(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def start(self, stats: TargetStats) -> tuple[float, Tensor]:
        return 1.0, stats.mean.logit()

    def linear_targets(self, targets: Tensor) -> Tensor:
        """Return one step of Newton's method from each label's base rate."""
        mean, deviation = self.target_stats(targets)
        return mean.logit() + (targets - mean) / deviation.square().clamp(min=0.05)

    def calibrate(self, logits: Tensor, targets: Tensor) -> tuple[float, list[float]]:
        """Give each label the threshold that adds most to the sum of macro-F1 and micro-F1."""
        chances, counts = logits.sigmoid(), targets.sum(0)
        truth = chances.lerp(targets, counts / (counts + THRESHOLD_PRIOR))
        hits = torch.stack([(truth * (chances >= cut)).sum(0) for cut in THRESHOLDS])
        sizes = torch.stack([(chances >= cut).sum(0) for cut in THRESHOLDS]) + truth.sum(0)
        micro, common = (2 * hits.sum(1) / sizes.sum(1)).max(0)
        # What each label adds to micro-F1, to first order around the best common threshold.
        to_micro = (2 * hits - micro * sizes) / sizes[common].sum()
        best = THRESHOLDS[(2 * hits / sizes / len(counts) + to_micro).argmax(0)]
        return 1.0, [round(cut, 2) for cut in best.tolist()]

    def margin(self, logits: Tensor, favoured: Tensor) -> Tensor:
        return logits.gather(1, favoured[:, None])[:, 0]

    def uncertainty(self, logits: Tensor, config: ModelConfig) -> Tensor:
        return 4 * (logits.sigmoid() * (-logits).sigmoid()).mean(-1)

    def score(self, predictions: Predictions) -> Scores:
        """Return the scores. Accuracy counts the rows whose labels are all right."""
        from sklearn.metrics import accuracy_score, f1_score

        answers, guesses = _indicators(predictions)
        chances = predictions.logits.sigmoid().double().numpy()
        # With NaN, the mean leaves out a label that is neither in the answers nor in the guesses.
        macro_f1 = f1_score(answers, guesses, average="macro", zero_division=np.nan)
        return {
            "accuracy": float(accuracy_score(answers, guesses)),
            "micro_f1": float(f1_score(answers, guesses, average="micro", zero_division=0)),
            "macro_f1": float(np.nan_to_num(macro_f1)),
            "ece": base.calibration_error(chances.ravel(), answers[:, : chances.shape[1]].ravel()),
        }

    def details(self, predictions: Predictions, names: list[str]) -> dict[str, Any]:
        return {"per_class": base.per_class_scores(*_indicators(predictions), names)}

    def resample_scorer(self, predictions: Predictions) -> Scorer:
        from scipy.sparse import csr_array

        return base.f1_scorer(*(csr_array(x, dtype=int) for x in _indicators(predictions)))


def _names(cell: Any, separator: str) -> Names:
    if isinstance(cell, str) and (written := _WRITTEN_LIST.fullmatch(cell.strip())):
        cell = [part.strip().strip("'\"") for part in written[1].split(",")]
    parts = cell.split(separator) if isinstance(cell, str) else cell
    parts = parts if isinstance(parts, list | tuple) else [parts]
    return tuple(sorted({label_name(part) for part in parts if part is not None} - {""}))


def _are_flags(cell: Any, count: int) -> bool:
    is_row = isinstance(cell, list) and len(cell) == count
    return is_row and all(isinstance(value, int | float) and 0 <= value <= 1 for value in cell)


def _marks(cells: Cells) -> list[str]:
    """Return the separators in the cells. A `#` at either end of a name, as in C#, is none."""
    written = {x for x in cells if isinstance(x, str) and not _WRITTEN_LIST.fullmatch(x.strip())}
    return [mark for mark in SEPARATORS if any(mark in _HASH_IN_NAME.sub("", x) for x in written)]


def _indicators(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Return the true labels and the predicted ones, each as booleans, [rows, labels]."""
    answers = predictions.targets >= 0.5
    guesses = predictions.logits.sigmoid() >= predictions.thresholds
    unseen = answers.shape[1] - guesses.shape[1]
    return answers.numpy(), functional.pad(guesses, (0, unseen)).numpy()
