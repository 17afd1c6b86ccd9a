"""Finish a trained network: fit the linear heads, calibrate the whole, and score it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsk_hf.evaluation import rare_classes, score_labels
from hsk_hf.inference import outputs_of
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks.single_label import SingleLabel
from hsk_hf.text.answers import common_scripts
from hsk_hf.training import calibration
from hsk_hf.training.examples import letters_of
from hsk_hf.training.features import Features
from hsk_hf.training.linear import Earlier, Fit, Regression
from hsk_hf.training.settings import HSKTrainingArguments
from hsk_hf.training.splits import FEW_ROWS, Split, parts_of

# The linear heads learn from a sample of a larger corpus, which bounds their memory.
MAX_LINEAR_TOKENS, MAX_LINEAR_ROWS = 2_500_000, 100_000
# The network's share of the logits where it has learned every row, so that none can weigh it.
NETWORK_SHARE = 0.25
PARTS = 5
SAMPLE_ROWS = 5000  # Of the training texts, which show what is familiar.
RATIO_TOKENS = 10_000
# With more classes, a confusion matrix is too large to be read, or stored with a model.
MAX_CONFUSION_CLASSES = 100


def linear_rows(split: Split) -> list[int]:
    """Return the rows whose features are needed."""
    examples, guesser = split.examples.take(split.learned), split.examples.guesser
    tokens = min(MAX_LINEAR_TOKENS, MAX_LINEAR_ROWS * examples.lengths.mean())
    sampled = (split.learned[at] for at in examples.sample(tokens))
    return sorted({*sampled, *split.scored, *getattr(guesser, "rows", ())})


class PartlyBalanced(SingleLabel):
    """Raises the rows' weights to a power. At 1 all classes count equally, and at 0 all rows."""

    def __init__(self, power: float) -> None:
        self._power = power

    def row_weights(self, targets: Tensor) -> Tensor:
        weights = super().row_weights(targets) ** self._power
        return weights / weights.mean()


class LinearHeadsFit:
    """The regression of a run, with the run's own numbers for its rows.

    `judges` is the number of scored rows that are a random sample, if others were chosen for being
    hard. Those already favour the classes that need rows, so the classes are balanced less.
    """

    def __init__(
        self,
        model: Classifier,
        split: Split,
        features: Features,
        earlier: Earlier | None,
        teacher_temperature: float,
        judges: int = 0,
    ) -> None:
        config, task, self._split = model.config, model.task, split
        self._rows = np.array(linear_rows(split))
        examples = split.examples.take(self._rows)
        labels = torch.from_numpy(examples.labels)
        targets, is_known = task.targets(labels, len(config.labels), config.value_offset)
        if examples.teacher_logits is not None:
            # The teacher labels only rows without a label, or all heads would share its mistakes.
            taught = torch.from_numpy(examples.teacher_logits)[~is_known] - config.value_offset
            targets[~is_known] = task.teacher_targets(taught, teacher_temperature)
        self.copies = examples.copies
        self.learned, self.scored = (self.places(rows) for rows in (split.learned, split.scored))
        guessed = self.places(getattr(examples.guesser, "rows", []))
        sizes, vocabulary = model.hsk.embeddings.view_sizes, np.union1d(self.learned, guessed)
        weights = model.hsk.embeddings.view_weights
        # That gains 0.7 points where the n-grams are all there is, and nothing beside a probe.
        is_alone = not (sizes or earlier) and isinstance(task, SingleLabel)
        self._sharpens = is_alone and split.is_held_out and bool(split.scored)
        if isinstance(task, SingleLabel) and 0 < judges < len(split.scored):
            task = PartlyBalanced((1 + judges / len(split.scored)) / 2)
        self.regression = Regression(
            task, features, targets, self.copies, vocabulary, sizes, earlier, weights
        )

    def places(self, rows: list[int]) -> np.ndarray:
        return np.flatnonzero(np.isin(self._rows, rows))

    def weigh_kinds(self) -> None:
        split, examples = self._split, self._split.examples.take(self._rows)
        rows = self.without(self.scored) if split.is_held_out else self.scored
        real = rows[~examples.is_made_up[rows]]
        self.regression.weigh_kinds(real if len(real) else self.learned)
        if self._sharpens:
            self.regression.sharpen(rows)

    def without(self, rows: np.ndarray) -> np.ndarray:
        """Return the learned rows that are neither among these, nor copies of them."""
        rest = self.learned[~np.isin(self.copies[self.learned], self.copies[rows])]
        return rest if len(rest) and np.isin(rows, self.learned).any() else self.learned

    def fit(self, rows: np.ndarray, earlier_share: float) -> Fit:
        """Learn these rows, and the guesses at unlabelled rows that follow from them."""
        targets, guesser = self.regression.targets[rows], self._split.examples.guesser
        if guesser is not None:
            targets = torch.cat([targets, guesser(self._rows[rows].tolist())])
            rows = np.r_[rows, self.places(guesser.rows)]
        return self.regression.fit(rows, targets, earlier_share)

    def unseen_logits(self, parts: list[np.ndarray] | None = None) -> Tensor:
        """Return the scored rows' logits, each from a fit without it, or without its part."""
        regression, split = self.regression, self._split
        share = regression.earlier_share * split.is_new
        if parts is None and split.is_held_out:
            parts = [np.arange(len(self.scored))]
        if parts is None and len(self.learned) <= FEW_ROWS and split.examples.guesser is None:
            is_scored = torch.from_numpy(np.isin(self.learned, self.scored))
            return regression.leave_one_out(self.learned, share)[is_scored]
        logits = torch.empty_like(regression.targets[self.scored])
        for part in parts or parts_of(self.copies[self.scored], PARTS):
            rows = self.scored[part]
            logits[part] = regression.logits(self.fit(self.without(rows), share), rows)
        return logits


def finish(
    model: Classifier,
    split: Split,
    features: Features,
    earlier: Earlier | None,
    args: HSKTrainingArguments,
    judges: np.ndarray | None = None,
) -> dict[str, Any]:
    """Give the model all that is fitted after its network, and return its validation scores.

    If only some of the scored rows are a random sample, `judges` are their indices. They alone
    then calibrate the model and score it.
    """
    config, task, scored = model.config, model.task, split.examples.take(split.scored)
    offset, labels = config.value_offset, torch.from_numpy(scored.labels)
    targets = task.targets(labels, len(config.labels), offset)[0]
    linear, heads = None, {}
    # A network that has learned the scored rows is not asked about them, if anything else can be.
    if split.validation is not None and (split.is_new or not args.linear_heads):
        is_whole = np.array_equal(split.validation.lengths, scored.lengths)
        logits = outputs_of(model, split.validation if is_whole else scored).logits
        heads["network"] = (logits - offset).float()
    if args.linear_heads:
        drawn = 0 if judges is None else len(judges)
        linear = LinearHeadsFit(model, split, features, earlier, args.teacher_temperature, drawn)
        linear.weigh_kinds()
        if len(set(split.examples.copies[split.learned])) >= PARTS and split.scored:
            heads["linear"] = linear.unseen_logits()
    if judges is not None:
        heads = {name: logits[judges] for name, logits in heads.items() if len(judges)}
        targets, scored = targets[judges], scored.take(judges)

    stacked = torch.stack(list(heads.values())) if heads else torch.zeros(1, 0, targets.shape[1])
    fitted = calibration.calibrate(task, stacked, targets)
    scales, bias = dict(zip(heads, fitted.scales.tolist(), strict=False)), fitted.bias
    if linear is not None and "network" not in heads:
        rest = 1 - NETWORK_SHARE
        scales, bias = (
            {"network": NETWORK_SHARE, "linear": rest * scales.get("linear", 1)},
            rest * bias,
        )
    bias = bias + scales.get("network", 1) * model.logit_bias.cpu()
    if linear is not None:
        fit = linear.fit(linear.learned, linear.regression.earlier_share)
        model.set_linear_heads(linear.regression.heads(fit, scales.get("linear", 1)))
        bias = bias + scales.get("linear", 1) * torch.from_numpy(fit.bias)
    model.network_scale *= scales.get("network", 1)
    model.logit_bias.copy_(bias)
    config.thresholds = fitted.thresholds
    config.value_range = task.value_range(split.examples.labels[split.learned])
    _record_training_texts(model, split, features)
    if not heads:
        return {}

    parts = parts_of(scored.copies, PARTS, args.seed)
    predictions = calibration.cross_calibrated(task, stacked, targets, parts)
    if config.value_range:
        low, high = (limit - offset for limit in config.value_range)
        predictions = predictions._replace(logits=predictions.logits.clamp(low, high))
    alone = {name: task.score(predictions._replace(logits=x)) for name, x in heads.items()}
    sample = split.validation or split.training
    scores = score_labels(task, predictions, config.labels) | {
        "skipped_rows": 0,
        "phrase_ratio": outputs_of(model, sample.take(sample.sample(RATIO_TOKENS))).phrase_ratio,
        "target_ratio": config.target_ratio,
        "unseen_labels": [],
        "rare_labels": rare_classes(predictions, config.labels, config.labels),
        "may_be_learned": not split.is_new and "network" in heads,
        "folds": 1 if split.is_held_out else len(scored),
        "parts": {x: {"scale": scales[x], task.metric: alone[x][task.metric]} for x in heads},
    }
    if len(config.labels) > MAX_CONFUSION_CLASSES:
        scores.pop("confusion", None)
    return scores


def _record_training_texts(model: Classifier, split: Split, features: Features) -> None:
    """Store what tells unfamiliar texts and learned ones, and correct importance on a sample."""
    config, device = model.config, model.logit_bias.device
    learned = split.examples.take(split.learned)
    real = learned.take(np.flatnonzero(~learned.is_made_up))
    sample = real.take(np.random.default_rng(0).permutation(len(real))[:SAMPLE_ROWS])
    scripts = common_scripts([letters_of(example) for example in sample])
    config.scripts = sorted({*scripts, *(config.scripts or ())})

    known = () if model.training_checksums is None else model.training_checksums.cpu().numpy()
    checksums = np.union1d(real.checksums, known).astype(np.int32)
    model.training_checksums = torch.from_numpy(checksums).to(device)
    config.checksum_count = len(checksums)

    if size := model.hsk.embeddings.novelty_size:
        places = np.flatnonzero(np.isin(linear_rows(split), split.learned))
        places = np.random.default_rng(0).permutation(places)[:SAMPLE_ROWS]
        vectors = torch.from_numpy(features.vectors[places, 0, :size])
    else:
        vectors = outputs_of(model, sample).text_vectors
    model.novelty, config.novelty_size = calibration.fit_novelty(vectors).to(device), len(vectors.T)
    config.importance_correction = calibration.fit_importance_correction(model, split.training)
