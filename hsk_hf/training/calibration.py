"""Fit the test for texts that are unlike the training data."""

import warnings

import torch
from scipy.optimize import nnls
from sklearn.covariance import LedoitWolf
from torch import Tensor

from hsk_hf.model.batches import batches
from hsk_hf.model.heads import NetworkOutput, Novelty
from hsk_hf.model.hsk import Classifier, ClassifierState, Cuts
from hsk_hf.training.examples import Examples

FOLDS = 5
# The share of new texts of the training kind that pass.
QUANTILE = 0.97
MAX_ROWS = 20_000
MIN_VARIANCE = 0.01  # Of the mean variance. Unit vectors hardly vary in some directions.


def fit_novelty(vectors: Tensor) -> Novelty:
    """The limit comes from texts that were left out, since a text is always near itself."""
    order = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(0))
    vectors = vectors[order[:MAX_ROWS]]
    folds = torch.arange(len(vectors)) % FOLDS
    distances = [_fit(vectors[folds != fold])(vectors[folds == fold]) for fold in folds.unique()]
    novelty = _fit(vectors)
    novelty.whitening /= torch.cat(distances).quantile(QUANTILE).clamp(min=1e-6)
    return novelty


def _fit(vectors: Tensor) -> Novelty:
    """The fewer the texts, the more their covariance is shrunk towards a sphere."""
    novelty = Novelty(vectors.shape[1])
    with warnings.catch_warnings(action="ignore"):  # That one text has no covariance.
        estimate = LedoitWolf(store_precision=False).fit(vectors.double().numpy())
    variances, directions = torch.linalg.eigh(torch.from_numpy(estimate.covariance_))
    floor = MIN_VARIANCE * variances.mean() + 1e-8
    novelty.mean = vectors.mean(0)
    novelty.whitening = (directions * (variances + floor).rsqrt()).float().contiguous()
    return novelty


SAMPLE_TOKENS = 8000


@torch.no_grad()
def fit_importance_correction(model: Classifier, examples: Examples) -> list[float]:
    """Delete one phrase from each text of a sample, and take the correction of least squares."""
    device = model.logit_bias.device
    draws, rows = torch.Generator().manual_seed(0), []
    sample = examples.take(examples.sample(SAMPLE_TOKENS, seed=0))
    for _, inputs in batches(sample, device=device):
        tokens = model.eval().hsk.embed(model.hsk.pack(**inputs))
        state = model.score(tokens, model.hsk.cut(tokens))
        phrases, texts = state.phrases, state.phrases.texts
        places = torch.rand(texts.count, generator=draws).to(device) * texts.sizes
        gone = texts.first + places.long()
        kept = tokens.layout.unpack(~torch.isin(phrases.tokens.index, gone))
        real = _score_kept(model, state, inputs, kept).heads[0].logits
        head = phrases, model.classifier.weight, model.network_scale
        plain, *corrected = (
            NetworkOutput(*head, correction).without(phrases.tokens, None)[gone]
            for correction in ((0, 0), (1, 0), (0, 1))
        )
        # What counts is the change in the log-odds of the answer.
        favoured, others = state.logits.argmax(-1), state.logits - state.heads[0].logits
        margins = [model.task.margin(others + one, favoured) for one in (plain, *corrected, real)]
        rows.append(torch.stack(margins[1:], 1) - margins[0][:, None])
    changes = torch.cat(rows).double().cpu().numpy()
    return nnls(changes[:, :2], changes[:, 2])[0].round(2).tolist()


def _score_kept(
    model: Classifier, state: ClassifierState, inputs: dict[str, Tensor], kept: Tensor
) -> ClassifierState:
    """Classify only the tokens in `kept`, [texts, length], in their old phrases."""
    rest = model.hsk.embed(model.hsk.pack(**inputs | {"attention_mask": kept}))
    phrase = rest.layout.pack(state.tokens.layout.unpack(state.phrases.tokens.index))
    return model.score(rest, Cuts(((phrase != phrase.roll(-1)) | rest.layout.windows.ends)[None]))
