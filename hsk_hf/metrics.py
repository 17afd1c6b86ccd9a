"""`evaluate` metrics that need no network. All scores run from 0 to 1."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import datasets
import evaluate
import numpy as np

from hsk_hf.model.tasks.base import Scores, calibration_error
from hsk_hf.model.tasks.single_label import label_scores
from hsk_hf.parsing.scores import phrase_scores


class _OfflineMetric(evaluate.Metric):
    features_of: Mapping[str, datasets.Value | datasets.List]

    def __init__(self, **kwargs: Any) -> None:
        # By default every process shares one cache file, and waits for its lock.
        unshared = {"keep_in_memory": True, "experiment_id": uuid.uuid4().hex}
        super().__init__(**unshared | kwargs)

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features(dict(self.features_of))
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)


class LabelMetric(_OfflineMetric):
    """Accuracy, and macro-F1 over the labels that occur in the references or the predictions."""

    features_of = dict.fromkeys(("predictions", "references"), datasets.Value("int64"))

    def _compute(self, predictions: Sequence[int], references: Sequence[int]) -> Scores:
        return label_scores(np.array(list(references)), np.array(list(predictions)))


class CalibrationMetric(_OfflineMetric):
    """Expected calibration error, from each row's score and whether its label was right."""

    features_of = {  # noqa: RUF012 - never changed
        "predictions": datasets.Value("float64"),
        "references": datasets.Value("bool"),
    }

    def _compute(self, predictions: Sequence[float], references: Sequence[bool]) -> Scores:
        return {"ece": calibration_error(np.array(list(predictions)), np.array(list(references)))}


class PhraseMetric(_OfflineMetric):
    """Span F1, boundary F1, MCC and ratio. A sentence is a flag per word: a phrase ends here."""

    features_of = dict.fromkeys(
        ("predictions", "references"), datasets.List(datasets.Value("bool"))
    )

    def _compute(
        self, predictions: Sequence[list[bool]], references: Sequence[list[bool]]
    ) -> Scores:
        return phrase_scores(list(predictions), list(references))
