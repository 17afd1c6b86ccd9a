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
from hsk_hf.model.tasks.base import NO_LABEL, Predictions, TargetStats, Task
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


class MultiLabel(Task):
    name = "multi-label"
    problem_type = "multi_label_classification"
    metric = "micro_f1"
    max_outputs = 500
    blank_is_answer = True
    evidence_per_label = True
    reward_scale = 10.0

    def read(self, cells: Sequence[Any], separator: str | None = None) -> list[Any]:
        mark = separator or next(iter(_marks(cells)), SEPARATORS[0])
        return [_names(cell, mark) for cell in cells]

    def separator(self, cells: Sequence[Any], known: str | None = None) -> str | None:
        marks = _marks(cells)
        chosen = known or next(iter(marks), None)
        if others := [mark for mark in marks if mark != chosen]:
            message = "labels are split at %r alone, but some hold %r; --label-separator chooses"
            logger.warning(message, chosen, others[0])
        return chosen

    def resembles(self, cells: Sequence[Any], column: str) -> bool:
        """A name that recurs in different company is a label of its own."""
        sets = set(self.read(cells))
        company = Counter(itertools.chain.from_iterable(sets))
        return any(len(names) > 1 and all(company[one] > 1 for one in names) for names in sets)

    def outputs(self, labels: Sequence[Any]) -> list[str]:
        return base.in_order(itertools.chain.from_iterable(labels))

    def strata(self, labels: Sequence[Any]) -> list[str]:
        """A row goes with its rarest label."""
        counts = Counter(itertools.chain.from_iterable(labels))
        return [min(names, key=counts.__getitem__, default="") for names in labels]

    def encode(self, labels: Sequence[Any], outputs: Sequence[str]) -> np.ndarray:
        ids = {name: index for index, name in enumerate(outputs)}
        flags = np.zeros((len(labels), len(outputs)), np.float32)
        for row, names in zip(flags, labels, strict=True):
            if names is None:
                row[:] = NO_LABEL
            else:
                row[[ids[name] for name in names]] = 1
        return flags

    def cell_encoder(
        self, cells: Sequence[Any], config: ModelConfig
    ) -> Callable[[Sequence[Any]], np.ndarray]:
        """A cell holds names, or a 0 or 1 for each label."""
        outputs, separator = config.labels, self.separator(cells, config.label_separator)
        are_flags = all(_are_flags(cell, len(outputs)) for cell in cells if cell is not None)

        def encode(cells: Sequence[Any]) -> np.ndarray:
            if are_flags:
                blank = [NO_LABEL] * len(outputs)
                return np.array([blank if cell is None else cell for cell in cells], np.float32)
            labels = self.read(cells, separator)
            if unknown := set(self.outputs(labels)) - set(outputs):
                raise InputError(f"the label {min(unknown)!r} is not one of the model's: {outputs}")
            kept = [None if cell is None else one for cell, one in zip(cells, labels, strict=True)]
            return self.encode(kept, outputs)

        return encode

    def check(self, labels: Sequence[Any]) -> None:
        super().check(labels)
        if len(self.outputs(labels)) < 2:
            raise InputError("multi-label training needs two labels; for one, train two classes")

    def log_likelihood(self, logits: Tensor, targets: Tensor, stats: TargetStats | None) -> Tensor:
        """The mean over the labels, as in transformers."""
        return (targets * logits - functional.softplus(logits)).mean(-1)

    def expectations(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def start(self, stats: TargetStats) -> tuple[float, Tensor]:
        return 1.0, stats.mean.logit()

    def linear_targets(self, targets: Tensor) -> Tensor:
        """One step of Newton's method from each label's base rate."""
        mean, deviation = self.target_stats(targets)
        return mean.logit() + (targets - mean) / deviation.square().clamp(min=0.05)

    def calibrate(self, logits: Tensor, targets: Tensor) -> tuple[float, list[float]]:
        """Each label's threshold is the one that adds most to the sum of macro-F1 and micro-F1."""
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

    def target_support(self, support: Tensor, targets: Tensor) -> Tensor:
        return (support * targets).sum(-1)

    def uncertainty(self, logits: Tensor, config: ModelConfig) -> Tensor:
        return 4 * (logits.sigmoid() * (-logits).sigmoid()).mean(-1)

    def score(self, found: Predictions) -> dict[str, float]:
        """Accuracy counts the rows whose labels are all right."""
        (logits, targets, _), guesses = found, _guesses(found)
        hits, guessed, wanted = (guesses * targets).sum(0), guesses.sum(0), targets.sum(0)
        by_label = base.f1_scores(hits, guessed, wanted)[guessed + wanted > 0]
        chances, right = logits.sigmoid().double().flatten(), targets[:, : logits.shape[1]]
        return {
            "accuracy": (guesses == targets).all(1).double().mean().item(),
            "micro_f1": base.f1_scores(hits.sum(), guessed.sum(), wanted.sum()).item(),
            "macro_f1": by_label.mean().nan_to_num().item(),
            "ece": base.calibration_error(chances.numpy(), right.flatten().numpy()),
        }

    def details(self, found: Predictions, names: list[str]) -> dict:
        targets, guesses = found.targets, _guesses(found)
        counts = (guesses * targets).sum(0), guesses.sum(0), targets.sum(0)
        return {"per_class": base.per_class(names, *counts)}


def _names(cell: Any, separator: str) -> tuple[str, ...]:
    if isinstance(cell, str) and (written := _WRITTEN_LIST.fullmatch(cell.strip())):
        cell = [part.strip().strip("'\"") for part in written[1].split(",")]
    parts = cell.split(separator) if isinstance(cell, str) else cell
    parts = parts if isinstance(parts, list | tuple) else [parts]
    return tuple(sorted({label_name(part) for part in parts if part is not None} - {""}))


def _are_flags(cell: Any, count: int) -> bool:
    is_row = isinstance(cell, list) and len(cell) == count
    return is_row and all(isinstance(one, int | float) and 0 <= one <= 1 for one in cell)


def _marks(cells: Sequence[Any]) -> list[str]:
    """The separators that the cells hold. A `#` that opens or closes a name, as in C#, is none."""
    written = {x for x in cells if isinstance(x, str) and not _WRITTEN_LIST.fullmatch(x.strip())}
    return [mark for mark in SEPARATORS if any(mark in _HASH_IN_NAME.sub("", x) for x in written)]


def _guesses(found: Predictions) -> Tensor:
    guesses = (found.logits.sigmoid() >= found.thresholds).float()
    return functional.pad(guesses, (0, found.targets.shape[1] - guesses.shape[1]))
