"""From logits to the fields of each text's `Document`, for each task."""

import math
from typing import Any

import numpy as np

from hsk_hf.config import ModelConfig

# The best label is `unsure` if it leads by less than this much probability.
MIN_LEAD = 0.15

Decisions = list[dict[str, Any]]


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def single_label(logits: np.ndarray, config: ModelConfig) -> Decisions:
    names, chances = config.labels, softmax(logits)
    second, first = np.sort(chances)[:, -2:].T
    unsure = (first - second < MIN_LEAD).tolist()
    return [
        {
            "label": names[index],
            "score": row[index],
            "scores": dict(zip(names, row, strict=True)),
            "unsure": is_close,
        }
        for is_close, index, row in zip(
            unsure, chances.argmax(1).tolist(), chances.tolist(), strict=True
        )
    ]


def multi_label(logits: np.ndarray, config: ModelConfig) -> Decisions:
    """`label` is the likeliest, even where it is not among `labels`."""
    names, chances = config.labels, sigmoid(logits)
    leads = chances - np.array(config.thresholds or 0.5, chances.dtype)
    answers = []
    for row, lead in zip(chances.tolist(), leads.tolist(), strict=True):
        ranked = sorted(range(len(names)), key=row.__getitem__, reverse=True)
        answers.append(
            {
                "label": names[ranked[0]],
                "score": row[ranked[0]],
                "labels": [names[index] for index in ranked if lead[index] >= 0],
                "scores": dict(zip(names, row, strict=True)),
                "unsure": abs(max(lead)) < MIN_LEAD / 2,
            }
        )
    return answers


def regression(logits: np.ndarray, config: ModelConfig) -> Decisions:
    """`label` is the value rounded to a step that suits its range, by which reports group."""
    low, high = config.value_range or (0, 10)
    digits = -math.floor(math.log10((high - low) / 2.5))
    return [
        {"label": f"{round(value, digits) + 0:.15g}", "value": value, "scores": {}, "unsure": False}
        for value in logits[:, 0].tolist()
    ]


DECISIONS = {
    "single_label_classification": single_label,
    "multi_label_classification": multi_label,
    "regression": regression,
}


def decide(logits: np.ndarray, config: ModelConfig) -> Decisions:
    return DECISIONS[config.task_type](logits, config)
