"""After the network: fit the linear parts, weigh all parts, and score the result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hsk_hf.evaluation import score_logits
from hsk_hf.inference.running import measure, predict_logits
from hsk_hf.training.examples import Examples
from hsk_hf.training.recipe import blending
from hsk_hf.training.recipe.inputs import Inputs
from hsk_hf.training.recipe.linear import Features
from hsk_hf.training.recipe.ngrams import count_ngrams
from hsk_hf.training.recipe.novelty import fit_novelty
from hsk_hf.training.recipe.rehearsal import rehearse
from hsk_hf.training.recipe.start import Start

# The linear parts learn from a sample of a larger corpus, which bounds their memory.
MAX_LINEAR_TOKENS = 2_500_000
MAX_LINEAR_ROWS = 100_000


class Validation(NamedTuple):
    """The finished model's answers on rows that it had not seen."""

    rows: list[int]  # Of the corpus.
    logits: Tensor
    scores: dict[str, Any]
    features: Features


def finish_model(
    model: Any, start: Start, inputs: Inputs, args: Any, with_linear: bool
) -> Validation | None:
    examples, task = start.examples, model.task
    tried = [row for _, new in inputs.splits for row in new]
    rows = _rows_to_read(start, inputs, tried)
    place = {row: at for at, row in enumerate(rows)}
    # A teacher speaks only for rows without a label, or all parts would make the same mistakes.
    taught = [at for at, row in enumerate(rows) if row >= len(inputs.corpus.texts)]
    splits = [
        ([place[row] for row in seen if row in place] + taught, [place[row] for row in new])
        for seen, new in inputs.splits
    ]
    read = examples.take(rows)
    measured = measure(model, read)
    features = _features(model, read, measured["text_vectors"], taught, args.teacher_temperature)
    features.earlier = start.earlier
    kinds = blending.linear_kinds(features) if with_linear else []
    blend, parts = blending.even_blend(1 + len(kinds), model.config.num_labels), []
    if splits:
        if len(splits) > 1:
            parts = [rehearse(model, start.weights, read, splits, args)]
        else:
            parts = [predict_logits(model, examples.take(tried))]
        chosen = blending.choose_linear(features, splits) if with_linear else []
        kinds, parts = [kind for kind, _ in chosen], parts + [logits for _, logits in chosen]
        blend = blending.fit_blend(
            task, torch.stack(parts), features.targets[[place[r] for r in tried]]
        )
    # A slice of the user's own file has done its work, and is worth learning.
    learned = list(range(len(rows))) if inputs.held_out else splits[0][0]
    if with_linear:
        features.warn_if_crowded()
    blending.set_head(model, blend, [features.fit(learned, kind) for kind in kinds])
    model.config.update(task.limits(features.targets))
    model.novelty = fit_novelty(measured["text_vectors"][learned]).to(model.device)
    model.config.novelty_size = len(model.novelty.mean)
    if not splits:
        return None
    eojeols = sum(int(example["eojeol_ends"].sum()) for example in examples.take(tried))
    ratio = int(measured["phrases"][[place[row] for row in tried]].sum()) / max(eojeols, 1)
    logits = model.limited(blend.logits(torch.stack(parts)))
    scores = score_logits(logits, inputs.corpus.take(tried), model.config, ratio)
    scores["folds"] = len(splits)
    names = ["network", *("lexicon" if kind.with_ngrams else "probe" for kind in kinds)]
    targets = features.targets[[place[row] for row in tried]]
    scores["parts"] = {
        name: {"scale": scale, task.metric: task.score(logits, targets, model.config)[task.metric]}
        for name, scale, logits in zip(names, blend.scales.tolist(), parts, strict=True)
    }
    return Validation(tried, logits, scores, features)


def _rows_to_read(start: Start, inputs: Inputs, tried: Sequence[int]) -> list[int]:
    is_taught = start.examples.teacher_logits is not None
    rows = start.training if is_taught else inputs.training
    mean_length = start.examples.lengths[rows].mean()
    drawn = start.examples.take(rows).sample(
        min(MAX_LINEAR_TOKENS, MAX_LINEAR_ROWS * mean_length), 0
    )
    return sorted({*(rows[at] for at in drawn), *tried})


def _features(
    model: Any, examples: Examples, vectors: Tensor, taught: list[int], temperature: float
) -> Features:
    task = model.task
    targets, _ = task.targets(torch.from_numpy(examples.labels), model.config.num_labels)
    if examples.teacher_logits is not None:
        targets[taught] = task.taught(
            torch.from_numpy(examples.teacher_logits[taught]), temperature
        )
    has_base = bool(model.hsk.embeddings.view_sizes)
    dense = vectors.numpy() if has_base else np.zeros((len(examples), 0), np.float32)
    return Features(task, targets, *count_ngrams(examples), dense)
