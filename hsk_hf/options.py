"""The options of `hsk train` and `hsk_hf.train`. The command line is built from these fields."""

import math
from dataclasses import dataclass, fields
from typing import Any

from hsk_hf.data.options import ReadOptions
from hsk_hf.errors import InputError
from hsk_hf.settings import flag_of, option
from hsk_hf.text.analyzers import ANALYZERS, DEFAULT_ANALYZER
from hsk_hf.tokens.granularities import GRANULARITIES, SUBWORD


@dataclass(frozen=True, kw_only=True)
class TrainOptions(ReadOptions):
    eval: Any = option(None, "validation data; without it, a slice is held out", metavar="FILE")
    eval_split: str | None = option(None, "validate on this split of the data", metavar="NAME")
    unlabeled: Any = option(
        None, "more text, for the vocabulary, GloVe, the policy and a teacher", metavar="FILE"
    )
    preset: str = option("small", "the model and its schedule", choices=("small", "paper"))
    analyzer: str | None = option(
        None, f"what finds the morphemes (default: {DEFAULT_ANALYZER})", choices=tuple(ANALYZERS)
    )
    granularity: str | None = option(
        None, f"what a token is (default: {SUBWORD})", choices=tuple(GRANULARITIES)
    )
    prior: Any = option(
        None, "none, rules, treebank, or a file of phrases (default: the preset's)", metavar="P"
    )
    target_ratio: float | None = option(
        None, "phrases per eojeol (default: the prior's)", type=float, metavar="R"
    )
    teacher: Any = option(None, "distil from this sequence classifier", metavar="MODEL")
    from_model: Any = option(None, "continue from a trained model", flag="--from", metavar="MODEL")
    seed: int = option(42, "fixes the validation slice and all sampling", type=int, metavar="N")
    max_steps: int | None = option(None, "bounds both phases together", type=int, metavar="N")
    epochs: float | None = option(None, "default: by the data's size", type=float, metavar="N")
    batch_size: int | None = option(
        None, "texts per step and process (default: by their length)", type=int, metavar="N"
    )
    learning_rate: float | None = option(None, "default: the preset's", type=float, metavar="R")
    gradient_accumulation_steps: int = option(1, "batches per update", type=int, metavar="N")
    mixed_precision: str | None = option(
        None,
        "default: as accelerate launch says, or bf16 where it is faster",
        choices=("no", "bf16", "fp16"),
    )
    save_steps: int | None = option(
        None, "steps between validations and checkpoints", type=int, metavar="N"
    )
    cpu: bool = option(False, "train on the CPU even if there is a GPU", action="store_true")
    resume: bool = option(False, "continue an interrupted run", action="store_true")
    overwrite: bool = option(False, "replace a model or a run in DIR", action="store_true")
    card_examples: bool = option(
        False, "quote training texts in the model card", action="store_true"
    )
    push_to_hub: bool = option(False, "upload the finished model", action="store_true")
    hub_model_id: str | None = option(None, "default: the name of DIR", metavar="ORG/NAME")
    hub_private: bool = option(False, "make a new Hub repository private", action="store_true")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, flag = getattr(self, setting.name), flag_of(setting)
            choices = setting.metadata.get("choices")
            if choices and value is not None and value not in choices:
                raise InputError(f"{flag} is {value!r}, not one of {', '.join(choices)}")
            is_amount = "type" in setting.metadata and setting.name != "seed"
            if is_amount and value is not None and not 0 < value < math.inf:
                raise InputError(f"{flag} must be above 0, not {value}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must lie between 0 and {2**32 - 1}")
