"""Decide which rows the network learns, which the linear heads learn, and which are scored."""

import logging
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from hsk_hf.errors import InputError
from hsk_hf.model.hsk import Classifier
from hsk_hf.presets import preset_of
from hsk_hf.training.examples import Examples, most_passages, passages
from hsk_hf.training.settings import HSKTrainingArguments

logger = logging.getLogger(__name__)

VALIDATION_SHARE, MAX_VALIDATION_ROWS = 0.1, 3000
# Up to this many rows a validation slice would decide nothing, and leave-one-out is quick.
FEW_ROWS = 3000
# Of a model that is trained further, only new rows are scored, if they are this share at least.
MIN_NEW_SHARE = 0.2
# Unlabelled texts train only the policy, for which this many tokens per labelled one are enough.
UNLABELED_SHARE = 0.25


@dataclass
class Split:
    """The rows of a run, by their number in `examples`."""

    examples: Examples  # The training data, and then any that was given for validation.
    learned: list[int]  # The rows with a target that the final linear heads learn.
    scored: list[int]
    is_held_out: bool  # If not, the linear heads score each row by leaving it out.
    is_new: bool  # Whether the scored rows are known to be new to the model's earlier weights.
    training: Examples  # What the network learns.
    validation: Examples | None  # What chooses its checkpoint.


def split(
    model: Classifier, examples: Examples, given: Examples | None, args: HSKTrainingArguments
) -> Split:
    """Score the rows `given`, or else all of a small file, or else a tenth of a large one."""
    config, count = model.config, len(examples)
    preset = preset_of(config.preset, config.backbone)
    examples = examples if given is None else examples.joined(given)
    _, known = model.task.targets(torch.from_numpy(examples.labels), len(config.labels))
    is_given, is_labelled = np.arange(len(examples)) >= count, known.numpy()
    has_target = ~is_given & (is_labelled | (examples.teacher_logits is not None))
    if not has_target.any():
        raise InputError("no row of the train_dataset has a label; name the column `label`")
    candidates = np.flatnonzero(is_labelled & ~examples.is_made_up & (is_given | (given is None)))
    scored, is_new = _new_rows(model, examples, candidates)

    has_linear_heads = preset["linear_heads"] if args.linear_heads is None else args.linear_heads
    is_small = has_linear_heads and config.backbone == "base" and len(candidates) <= FEW_ROWS
    is_held_out = given is not None or not is_small
    if given is None and is_held_out:
        strata = _strata(model, examples.labels[scored]) if args.finish and scored else []
        held = hold_out(examples.copies[scored].tolist(), strata, args.seed) if strata else []
        scored = [scored[at] for at in held]
    is_hidden = np.isin(examples.copies, examples.copies[scored]) & is_held_out & (given is None)

    rows = np.flatnonzero(has_target & ~is_hidden)
    others = np.flatnonzero(~has_target & ~is_given)
    sampled = examples.take(others).sample(UNLABELED_SHARE * examples.lengths[rows].sum())
    training = examples.take([*rows, *others[sampled]])
    validation = examples.take(scored) if is_held_out and scored else None
    if preset["passages"]:
        most = most_passages(training, preset["passage_tokens"])
        training = passages(training, most)
        # Where long texts are not learned whole, their openings choose the checkpoint.
        validation = passages(validation, 1) if validation and most else validation
    learned = np.flatnonzero(has_target).tolist()
    return Split(examples, learned, scored, is_held_out, is_new, training, validation)


def _new_rows(model: Classifier, examples: Examples, rows: np.ndarray) -> tuple[list[int], bool]:
    if model.training_checksums is None:
        return rows.tolist(), not (model.config.lexicon_size or model.config.novelty_size)
    is_known = np.isin(examples.checksums[rows], model.training_checksums.cpu().numpy())
    if (~is_known).sum() < MIN_NEW_SHARE * len(rows):
        return rows.tolist(), False
    if is_known.any():
        logger.info("%d rows are not scored, since the model has learned them", is_known.sum())
    return rows[~is_known].tolist(), True


def _strata(model: Classifier, labels: np.ndarray) -> list[str]:
    """Return the task's strata for labels that are already numbers."""
    if model.task.evidence_per_label:
        return model.task.strata([tuple(row.nonzero()[0].tolist()) for row in labels])
    return model.task.strata(labels.ravel().tolist())


def hold_out(copies: Sequence[Hashable], strata: Sequence[Hashable], seed: int) -> list[int]:
    """Return a stratified validation slice.

    Rows that share a value of `copies` stay on one side, and every class keeps a row to train on.
    """
    share = min(VALIDATION_SHARE, MAX_VALIDATION_ROWS / len(strata))
    sizes = Counter(strata)
    left = sizes.copy()
    held: set[int] = set()

    def hold(group: list[int]) -> None:
        taken = Counter(strata[row] for row in group)
        if all(left[label] > count for label, count in taken.items()):
            left.subtract(taken)
            held.update(group)

    rows_of, by_class = defaultdict(list), defaultdict(list)
    for row, text in enumerate(copies):
        rows_of[text].append(row)
    for rows in rows_of.values():
        by_class[statistics.mode(strata[row] for row in rows)].append(rows)
    draw = random.Random(seed)
    for label, groups in by_class.items():
        quota = min(max(1, round(share * sizes[label])), sizes[label] - 1)
        drawn = draw.sample(groups, min(quota, len(groups)))
        for group in drawn:
            if sizes[label] - left[label] + len(group) <= quota:
                hold(group)
        if drawn and left[label] == sizes[label]:
            hold(min(groups, key=len))  # Better a few rows too many than a class unvalidated.
    return sorted(held)


def parts_of(copies: np.ndarray, count: int, seed: int = 0) -> list[np.ndarray]:
    """Divide rows at random into at most `count` parts. Copies of a text share one."""
    _, firsts, groups = np.unique(copies, return_index=True, return_inverse=True)
    part_of = (np.random.default_rng(seed).permutation(len(firsts)) % count)[groups]
    return [np.flatnonzero(part_of == part) for part in np.unique(part_of)]
