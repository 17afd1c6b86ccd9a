"""The presets: what each changes in `HSKConfig` and `HSKTrainingArguments`, and its schedule."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Preset:
    prior: str
    epochs: int
    lexicon: bool
    passages: bool
    config: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)


PRESETS = {
    "small": Preset(prior="treebank", epochs=4, lexicon=True, passages=True),
    "paper": Preset(
        prior="none",
        epochs=6,
        lexicon=False,
        passages=False,
        config={
            "embedding_size": 256,
            "hidden_size": 512,
            "syllable_buckets": 0,
            "num_attention_heads": 8,
            "num_hidden_layers": 8,
            "intermediate_size": 2048,
            "policy_size": 128,
            "token_dropout": 0.0,
        },
        arguments={
            "learning_rate": 0.005,
            "embedding_boost": 1.0,
            "suppression": 0.1,
            "adversarial_norm": 0.0,
            "masked_cuts": "none",
            "masked_patience": 2,
            "balance_classes": False,
            "label_smoothing_factor": 0.0,
        },
    ),
}

BATCH_TOKENS = 2048
MIN_BATCH_TEXTS, MAX_BATCH_TEXTS = 16, 128
MIN_STEPS_PER_EPOCH = 25
# A small corpus gets more epochs than its preset's, up to a limit, to reach this many steps.
MIN_STEPS, MAX_EPOCHS = 300, 40
# A large one gets fewer, down to a limit, to stay within this many tokens.
MAX_TOKENS, MIN_EPOCHS = 20_000_000, 2
VALIDATIONS = 10


class Schedule(NamedTuple):
    batch_size: int
    steps: int
    steps_between_validations: int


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
        epochs = max(preset.epochs, min(MIN_STEPS / steps_per_epoch, MAX_EPOCHS))
        epochs = min(epochs, max(MAX_TOKENS / tokens, MIN_EPOCHS))
    steps = max_steps or max(2, round(epochs * steps_per_epoch))
    return Schedule(batch_size, steps, max(math.ceil(steps / VALIDATIONS), min(steps // 2, 25), 1))
