"""Cross-validation of the network: a short training for each fold, from the run's own start."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsk_hf.inference.running import predict_logits, run
from hsk_hf.text.display import progress
from hsk_hf.tokens.batches import collate
from hsk_hf.training.classifier.blending import Split
from hsk_hf.training.classifier.passages import passages
from hsk_hf.training.examples import Examples
from hsk_hf.training.objectives import Objective
from hsk_hf.training.optimizer import make_optimizer
from hsk_hf.training.spacing import drop_spaces

WARM_UP = 0.05


def trainable_state(model: Any) -> dict[str, Tensor]:
    return {
        name: x.detach().cpu().clone() for name, x in model.named_parameters() if x.requires_grad
    }


def rehearse(
    model: Any, start: dict[str, Tensor], examples: Examples, splits: Sequence[Split], args: Any
) -> Tensor:
    """Return the logits of each split's new rows. The model's own weights are then put back.

    Only the warm-up is rehearsed, with the model's best cuts: the policy hardly moves the logits.
    """
    own, logits = trainable_state(model), []
    rows_per_step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
    pieces = passages(examples)
    cuts = {
        row: found["phrase_ends"][at, : pieces.lengths[row]]
        for rows, found in run(model, pieces, explain=False)
        for at, row in enumerate(rows)
    }
    loaded, trained = list(pieces), [one for one in model.parameters() if one.requires_grad]
    for number, (seen, new) in enumerate(progress("Cross-validating", splits, "fold")):
        model.load_state_dict(start, strict=False)
        torch.manual_seed(args.seed + number)
        objective, optimizer = (
            Objective.of(model, examples.labels[seen], args),
            make_optimizer(model, args),
        )
        steps = max(round(args.max_steps * len(seen) / len(examples)), 1)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, _rate_over(steps))
        model.train()
        learned = np.flatnonzero(np.isin(pieces.texts, examples.texts[seen]))
        for rows in itertools.islice(_batches(learned, rows_per_step), steps):
            batch = collate([loaded[row] for row in rows])
            batch["phrase_ends"] = torch.nn.utils.rnn.pad_sequence(
                [cuts[row] for row in rows], True
            )
            batch = drop_spaces(batch, args.space_dropout)
            batch = {name: values.to(model.device) for name, values in batch.items()}
            targets = objective.targets(batch.pop("labels"), batch.pop("teacher_logits", None))
            objective.loss(model(**batch, output_importance=False).logits, targets).backward()
            torch.nn.utils.clip_grad_norm_(trained, args.max_grad_norm, foreach=True)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        logits.append(predict_logits(model, examples.take(new)))
    model.load_state_dict(own, strict=False)
    return torch.cat(logits)


def _rate_over(steps: int) -> Any:
    return lambda step: min((step + 1) / (WARM_UP * steps + 1), 1 - step / steps)


def _batches(rows: np.ndarray, size: int) -> Iterator[list[int]]:
    while True:
        for part in torch.randperm(len(rows)).split(size):
            yield rows[part.numpy()].tolist()
