"""The last step of training: join the lexicon to the network, and calibrate their scores."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from hsk_hf.inference import predict_logits
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.nn.lexicon import Lexicon
from hsk_hf.tokens.batches import Example

# The scales of the network and the lexicon that a few validation rows leave standing.
USUAL_SCALES = np.array([0.5, 4.0])


def fit_scales(parts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Weigh the logits of `parts`, [parts, texts, labels], and then set their temperature.

    The weights treat classes equally, as macro-F1 does. The temperature treats rows equally, so
    that a score is the chance that its label is right.
    """
    start = np.log(USUAL_SCALES[: len(parts)]) if len(parts) > 1 else np.zeros(1)
    if not len(labels):
        return np.exp(start)

    def fit(logits: np.ndarray, weights: np.ndarray, centre: np.ndarray) -> np.ndarray:
        def loss(log_scales: np.ndarray) -> float:
            log_probs = log_softmax(np.tensordot(np.exp(log_scales), logits, 1), -1)
            doubt = 2 * ((log_scales - centre) ** 2).sum()
            return doubt - weights @ log_probs[np.arange(len(labels)), labels]

        return np.exp(minimize(loss, centre, bounds=[(-6, 6)] * len(centre)).x)

    balance = 1 / np.bincount(labels)[labels]
    scales = fit(parts, balance / balance.mean(), start)
    return scales * fit(np.tensordot(scales, parts, 1)[None], np.ones(len(labels)), np.zeros(1))


def reset_head(model: HSKForSequenceClassification) -> None:
    """Leave the network alone to answer."""
    labels = model.config.num_labels
    model.set_head(Lexicon(0, labels), 1.0, torch.zeros(labels))


def calibrate(
    model: HSKForSequenceClassification,
    validation: Sequence[Example],
    fitted: tuple[Lexicon, Tensor] | None,
) -> np.ndarray:
    """Give the model a fitted lexicon, if there is one, and scales. Returns the scales."""
    reset_head(model)
    parts = [predict_logits(model, validation)]
    if fitted is not None:
        set_head(model, fitted, np.array([0.0, 1.0]))
        parts.append(predict_logits(model, validation))
    labels = np.array([example["labels"] for example in validation], int)
    scales = fit_scales(torch.stack(parts).double().numpy(), labels)
    if fitted is None:
        model.network_scale.fill_(scales[0])
    else:
        set_head(model, fitted, scales)
    return scales


def set_head(
    model: HSKForSequenceClassification, fitted: tuple[Lexicon, Tensor], scales: np.ndarray
) -> None:
    lexicon, bias = fitted
    lexicon.scale.fill_(scales[1])
    model.set_head(lexicon, scales[0], scales[1] * bias)
