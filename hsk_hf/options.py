"""Options that are declared once, as fields from which the command line is built."""

import math
from dataclasses import Field, dataclass, field, fields
from typing import Any

from hsk_hf.config import DEFAULT_ANALYZER
from hsk_hf.errors import InputError
from hsk_hf.text.analyzers import ANALYZERS
from hsk_hf.text.tokenizer import GRANULARITIES, SUBWORD


def option(default: Any, help: str, **argparse_settings: Any) -> Any:
    return field(default=default, metadata={"help": help, **argparse_settings})


def flag_of(setting: Field) -> str:
    return setting.metadata.get("flag", "--" + setting.name.replace("_", "-"))


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed must lie between 0 and {2**32 - 1}")


def check_options(options: Any) -> None:
    """Hold a call from Python to what the command line allows. Amounts are above 0."""
    for setting in fields(options):
        value, flag = getattr(options, setting.name), flag_of(setting)
        if value is None:
            continue
        if (choices := setting.metadata.get("choices")) and value not in choices:
            raise InputError(f"{flag} is {value!r}, not one of {', '.join(choices)}")
        if setting.name == "seed":
            check_seed(value)
        elif "type" in setting.metadata and not 0 < value < math.inf:
            raise InputError(f"{flag} must be above 0, not {value}")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """A column is a name, a number from 1, or a list of these."""

    text_column: Any = option(
        None, "the column of the texts; repeat it to join several", metavar="C", action="append"
    )
    label_column: Any = option(
        None, "the column of the labels; repeat it for 0/1 columns", metavar="C", action="append"
    )
    label_separator: str | None = option(
        None, "the mark between several labels (default: the model's, or | ; # ,)", metavar="MARK"
    )
    no_header: bool = option(False, "the first row is data", action="store_true")
    encoding: str | None = option(None, "needed unless it is UTF-8, UTF-16 or CP949")
    config: str | None = option(None, "the configuration of a dataset", metavar="NAME")
    split: str | None = option(None, "a dataset's split, or a workbook's sheet", metavar="NAME")

    def wanted(self, role: str) -> list[str]:
        """The columns that were named for the role "text" or "label"."""
        named = getattr(self, f"{role}_column")
        several = named if isinstance(named, list | tuple) else [] if named is None else [named]
        return list(dict.fromkeys(map(str, several)))


@dataclass(frozen=True, kw_only=True)
class LabelOptions(ReadOptions):
    task: str | None = option(
        None, "single-label (the default), multi-label or regression", metavar="TASK"
    )


NO_BASE = "none"


@dataclass(frozen=True, kw_only=True)
class FolderOptions:
    seed: int = option(42, "fixes all splits and all sampling", type=int, metavar="N")
    overwrite: bool = option(False, "replace a model or a run in DIR", action="store_true")

    def __post_init__(self) -> None:
        check_options(self)


@dataclass(frozen=True, kw_only=True)
class RunOptions(FolderOptions):
    max_steps: int | None = option(None, "the steps of the whole run", type=int, metavar="N")
    learning_rate: float | None = option(None, "default: the recipe's", type=float, metavar="R")
    mixed_precision: str | None = option(
        None,
        "default: as accelerate launch says, or bf16 where it is faster",
        choices=("no", "bf16", "fp16"),
    )
    save_steps: int | None = option(None, "steps between checkpoints", type=int, metavar="N")
    cpu: bool = option(False, "train on the CPU even if there is a GPU", action="store_true")
    resume: bool = option(False, "continue an interrupted run", action="store_true")


@dataclass(frozen=True, kw_only=True)
class TrainOptions(RunOptions, LabelOptions):
    eval: Any = option(None, "validation data (default: a part of DATA)", metavar="FILE")
    eval_split: str | None = option(None, "validate on this split of the data", metavar="NAME")
    unlabeled: Any = option(
        None, "more text, from which the model learns beside the labels", metavar="FILE"
    )
    base: Any = option(
        None,
        "a base from hsk pretrain, a Hugging Face encoder, or none (default: the package's)",
        metavar="MODEL",
    )
    freeze_encoder: bool = option(
        False, "with --base ENCODER: leave the encoder as it is", action="store_true"
    )
    preset: str = option("small", "the model and its schedule", choices=("small", "paper"))
    analyzer: str | None = option(
        None, f"what finds the morphemes (default: {DEFAULT_ANALYZER})", choices=tuple(ANALYZERS)
    )
    analyze_texts: bool = option(
        False,
        "run the analyser on every text, in prediction too (default: on a sample, for the pieces)",
        action="store_true",
    )
    granularity: str | None = option(
        None, f"what a token is (default: {SUBWORD})", choices=tuple(GRANULARITIES)
    )
    prior: Any = option(
        None,
        "parser, treebank, rules, none, a parser from hsk train-phrases, or a file of phrases "
        "(default: the preset's)",
        metavar="P",
    )
    target_ratio: float | None = option(
        None, "phrases per eojeol (default: the prior's)", type=float, metavar="R"
    )
    teacher: Any = option(None, "distil from this sequence classifier", metavar="MODEL")
    from_model: Any = option(None, "continue from a trained model", flag="--from", metavar="MODEL")
    keep_labels: bool = option(
        False, "with --from: keep the model's labels that DATA lacks", action="store_true"
    )
    epochs: float | None = option(None, "default: by the data's size", type=float, metavar="N")
    batch_size: int | None = option(
        None, "texts per step and process (default: by their length)", type=int, metavar="N"
    )
    gradient_accumulation_steps: int = option(1, "batches per update", type=int, metavar="N")
    no_lexicon: bool = option(
        False, "let the network answer alone, without the linear heads", action="store_true"
    )
    model_labelled: bool = option(
        False, "a model gave the labels, so the scores are only its agreement", action="store_true"
    )
    card_examples: bool = option(
        False, "quote training texts in the model card", action="store_true"
    )
    push_to_hub: bool = option(False, "upload the finished model", action="store_true")
    hub_model_id: str | None = option(None, "default: the name of DIR", metavar="ORG/NAME")
    hub_private: bool = option(False, "upload only to a private repository", action="store_true")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.target_ratio or 0) > 1:
            raise InputError("--target-ratio is phrases per eojeol: above 0 and at most 1")
        if self.from_model is not None and self.base is not None:
            raise InputError("--from keeps that model's base; leave out --base")
        if self.keep_labels and self.from_model is None:
            raise InputError("--keep-labels needs --from")


@dataclass(frozen=True, kw_only=True)
class PretrainOptions(RunOptions):
    base: Any = option(
        None, "the base to continue, or none (default: the package's)", metavar="MODEL"
    )
    encoding: str | None = option(None, "needed unless it is UTF-8, UTF-16 or CP949")
    batch_words: int = option(30_000, "eojeols per step and process", type=int, metavar="N")
    rows: int = option(170_000, "with --base none: the table's rows", type=int, metavar="N")
    width: int = option(128, "with --base none: of the table and the layers", type=int, metavar="N")
    layers: int = option(3, "with --base none: the contextual layers", type=int, metavar="N")


@dataclass(frozen=True, kw_only=True)
class PhraseOptions(FolderOptions):
    model: Any = option(None, "the parser to start from (default: the package's)")
    encoding: str | None = option(None, "needed unless it is UTF-8, UTF-16 or CP949")


@dataclass(frozen=True, kw_only=True)
class AuditOptions(LabelOptions):
    base: Any = option(None, "a base from hsk pretrain, or none", metavar="MODEL")
    seed: int = option(42, "fixes the folds", type=int, metavar="N")
