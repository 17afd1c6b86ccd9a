"""`evaluate` metrics that need no network. All scores run from 0 to 1."""

import uuid
from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np
import torch

from hsk_hf.model.tasks.base import calibration_error
from hsk_hf.model.tasks.single_label import label_scores
from hsk_hf.parsing.scores import phrase_scores


class _OfflineMetric(evaluate.Metric):
    features_of: dict[str, Any]

    def __init__(self, **kwargs: Any) -> None:
        # By default every process shares one cache file, and waits for its lock.
        own_memory = {"keep_in_memory": True, "experiment_id": uuid.uuid4().hex}
        super().__init__(**own_memory | kwargs)

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features(self.features_of)
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)


class LabelMetric(_OfflineMetric):
    """Accuracy, and macro-F1 over the labels that occur in the references or the predictions."""

    features_of = dict.fromkeys(("predictions", "references"), datasets.Value("int64"))

    def _compute(self, predictions: Sequence[int], references: Sequence[int]) -> dict[str, float]:
        return label_scores(torch.tensor(list(predictions)), torch.tensor(list(references)))


class CalibrationMetric(_OfflineMetric):
    """Expected calibration error, from each row's score and whether its label was right."""

    features_of = {  # noqa: RUF012 - never changed
        "predictions": datasets.Value("float64"),
        "references": datasets.Value("bool"),
    }

    def _compute(self, predictions: Sequence[float], references: Sequence[bool]) -> dict:
        return {"ece": calibration_error(np.array(list(predictions)), np.array(list(references)))}


class PhraseMetric(_OfflineMetric):
    """Span F1, boundary F1, MCC and ratio. A sentence is a flag per word: a phrase ends here."""

    features_of = dict.fromkeys(
        ("predictions", "references"), datasets.List(datasets.Value("bool"))
    )

    def _compute(self, predictions: Sequence[Any], references: Sequence[Any]) -> dict[str, float]:
        return phrase_scores(list(predictions), list(references))
