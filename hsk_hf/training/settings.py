"""The presets: what each changes in `HSKConfig` and `HSKTrainingArguments`, and its schedule."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Preset:
    prior: str
    epochs: int
    lexicon: bool
    passages: bool
    has_base: bool = False  # Whether it starts from the package's base unless told otherwise.
    analyzes: bool = False  # Whether the analyser runs on every text.
    cross_validates: bool = False  # Whether it is quick enough to be trained once for each fold.
    min_steps: int = 300  # A small corpus gets more epochs, up to a limit, to reach this many.
    max_tokens: int = 20_000_000  # A large one gets fewer, down to a limit, to stay within this.
    passage_tokens: float = math.inf  # Past this many, long texts give only some of their passages.
    config: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)


PRESETS = {
    "small": Preset(
        prior="parser",
        epochs=4,
        lexicon=True,
        passages=True,
        has_base=True,
    ),
    "paper": Preset(
        prior="none",
        epochs=4,
        lexicon=False,
        passages=False,
        analyzes=True,
        config={
            "embedding_size": 256,
            "hidden_size": 512,
            "syllable_buckets": 0,
            "num_attention_heads": 8,
            "num_hidden_layers": 8,
            "intermediate_size": 2048,
            "policy_size": 128,
            "dropout": 0.5,
            "token_dropout": 0.25,
            "weighs_length": True,
            "sentence_cuts": False,
        },
        arguments={
            "learning_rate": 0.002,
            "embedding_boost": 1.0,
            "layer_damping": 0.05,  # At the whole rate, layers this wide drown their input.
            "suppression": 0.1,
            "length_weight": 1.0,
            "adversarial_norm": 0.0,
            "masked_cuts": "none",
            "masked_patience": 2,
            "balance_classes": False,
        },
    ),
}

# What the `small` preset does without a prior.
WITHOUT_PRIOR = {"cohesion_weight": 1.0}

BATCH_TOKENS = 2048
MIN_BATCH_TEXTS, MAX_BATCH_TEXTS = 16, 128
MIN_STEPS_PER_EPOCH = 25
MIN_EPOCHS, MAX_EPOCHS = 2, 40
VALIDATIONS = 10


class Schedule(NamedTuple):
    batch_size: int
    steps: int
    steps_between_validations: int


def adapted(preset: Preset, changes: dict[str, Any], has_prior: bool = True) -> Preset:
    """Apply the `changes` of a backbone, or of an earlier release."""
    arguments = preset.arguments | changes.get("arguments", {})
    if not has_prior and preset.prior != "none":
        arguments |= WITHOUT_PRIOR
    config = preset.config | changes.get("config", {})
    return dataclasses.replace(preset, **changes | {"arguments": arguments, "config": config})


def plan(
    preset: Preset,
    rows: int,
    tokens: int,
    batches_per_step: int,
    batch_size: int | None,
    epochs: float | None,
    max_steps: int | None,
) -> Schedule:
    """Fit the schedule to the number of texts and their length. What the user set stays."""
    if batch_size is None:
        fitting = min(BATCH_TOKENS * rows // tokens, rows // MIN_STEPS_PER_EPOCH, MAX_BATCH_TEXTS)
        batch_size = max(fitting, MIN_BATCH_TEXTS)
    steps_per_epoch = math.ceil(rows / (batch_size * batches_per_step))
    if epochs is None:
        epochs = max(preset.epochs, min(preset.min_steps / steps_per_epoch, MAX_EPOCHS))
        epochs = min(epochs, max(preset.max_tokens / tokens, MIN_EPOCHS))
    steps = max_steps or max(2, round(epochs * steps_per_epoch))
    return Schedule(batch_size, steps, max(math.ceil(steps / VALIDATIONS), min(steps // 2, 25), 1))
