"""The options of the commands and of the Python functions, each with its default and help.

A field of these dataclasses is a keyword argument (see `takes`) and a flag of the command line.
"""

import difflib
import functools
import inspect
import math
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    overload,
)

from hsk_hf.config import DEFAULT_ANALYZER
from hsk_hf.errors import InputError
from hsk_hf.presets import PRESETS
from hsk_hf.text.analyzers import ANALYZERS
from hsk_hf.text.tokenizer import GRANULARITIES, SUBWORD

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict
    from pandas import DataFrame

Location: TypeAlias = str | os.PathLike  # A path, or a name such as a Hub id.
Data: TypeAlias = "Location | DataFrame | Dataset | DatasetDict"
Columns: TypeAlias = str | int | Sequence[str | int]  # By name, or by number from 1.
Conditions: TypeAlias = str | tuple[str, ...]

NO_BASE = "none"
# The headings under which `--help` lists the options.
READING, DATA, MODEL = "reading the data", "validation and further data", "the model"
SCHEDULE, RUN, PUBLISHING = "the schedule", "the run", "the card and the Hub"


def option(default: Any, help: str, group: str | None = None, **settings: Any) -> Any:
    """Declare a field. `settings` are argparse's, and `flag`, `needs` and `excludes`."""
    if default is False:
        settings["action"] = "store_true"
    elif default is not None:
        help += f" (default: {default})"
    if "type" in settings:
        settings.setdefault("metavar", "N")
    return field(default=default, metadata={"help": help, "group": group, **settings})


def flag_of(setting: Field) -> str:
    """Return a field's flag on the command line, such as `--max-steps`."""
    return setting.metadata.get("flag", "--" + setting.name.replace("_", "-"))


# The arguments that may name a model or a dataset on the Hub.
HUB_ARGUMENTS = (
    *("data", "input", "eval", "unlabeled"),
    *("model", "from_model", "parser", "prior", "base", "teacher", "aspect_model"),
)
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_BARE_ID = re.compile(r"\w+-[\w.-]+")  # The oldest encoders have no owner: xlm-roberta-base.


def split_revision(name: Location) -> tuple[str, str | None]:
    """Split OWNER/NAME@REVISION. Any other name, and any path that exists, has no revision."""
    repository, _, revision = str(name).partition("@")
    is_id = _HUB_ID.fullmatch(repository) or _BARE_ID.fullmatch(repository)
    is_pinned = revision and is_id and not Path(name).exists()
    return (repository, revision) if is_pinned else (str(name), None)


def at_revision(revision: str | None, arguments: Mapping[str, object]) -> dict[str, Any]:
    """Return the one argument that is a Hub id, as OWNER/NAME@REVISION, which all readers take."""
    if revision is None:
        return {}
    pinned, ids = {}, []
    for key in HUB_ARGUMENTS:
        given = arguments.get(key)
        names = list(given) if isinstance(given, list | tuple) else [given]
        for at, name in enumerate(names):
            is_bare = key in ("base", "teacher") and _BARE_ID.fullmatch(str(name))
            is_id = isinstance(name, str) and (is_bare or _HUB_ID.fullmatch(name))
            if is_id and not Path(str(name)).exists():
                ids.append(str(name))
                names[at] = f"{name}@{revision}"
                pinned[key] = names if isinstance(given, list | tuple) else names[at]
    if not revision or not ids:
        raise InputError("--revision needs a value, and the Hub id of a model or a dataset")
    if len(set(ids)) > 1:
        raise InputError(f"--revision could be that of {' or '.join(ids)}; write {ids[0]}@REVISION")
    return pinned


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed must lie between 0 and {2**32 - 1}")


def check_conditions(
    flag: str,
    needs: Conditions,
    excludes: Conditions,
    given: Collection[str],
    values: Mapping[str, object],
) -> None:
    """Refuse a flag that would have no effect: one of `needs` must hold, and none of `excludes`.

    The condition "--by" holds if that flag is given, and "--format csv|tsv" if it has either value.
    """

    def holds(condition: str) -> bool:
        other, _, choices = condition.partition(" ")
        return values.get(other) in choices.split("|") if choices else other in given

    needs, excludes = ((x,) if isinstance(x, str) else x for x in (needs, excludes))
    if needs and not any(map(holds, needs)):
        raise InputError(f"{flag} needs {' or '.join(needs)}")
    for condition in filter(holds, excludes):
        other, _, choices = condition.partition(" ")
        conflict = f"{other} {values[other]}" if choices else other
        raise InputError(f"{flag} has no effect with {conflict}; leave it out, or change {other}")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checks its fields as the command line does. Every number but the seed must be above 0."""

    def __post_init__(self) -> None:
        settings = {flag_of(setting): setting for setting in fields(self)}
        values = {flag: getattr(self, setting.name) for flag, setting in settings.items()}
        given = [flag for flag in values if _differs(values[flag], settings[flag].default)]
        for flag in given:
            value, declared = values[flag], settings[flag].metadata
            if (choices := declared.get("choices")) and value not in choices:
                raise InputError(f"{flag} is {value!r}, not one of {', '.join(choices)}")
            if flag == "--seed":
                check_seed(value)
            elif "type" in declared and not 0 < value < math.inf:
                raise InputError(f"{flag} must be above 0, not {value}")
            needs, excludes = declared.get("needs", ()), declared.get("excludes", ())
            check_conditions(flag, needs, excludes, given, values)


def _differs(value: object, default: object) -> bool:
    # Comparing a DataFrame with None would give a DataFrame.
    return value is not None and (default is None or value != default)


@dataclass(frozen=True, kw_only=True)
class EncodingOptions(Options):
    encoding: str | None = option(None, "needed unless it is UTF-8, UTF-16 or CP949", READING)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(EncodingOptions):
    """How a table is read."""

    text_column: Columns | None = option(
        None,
        "the column of the texts; repeat it to join several",
        READING,
        metavar="C",
        action="append",
    )
    label_column: Columns | None = option(
        None,
        "the column of the labels; repeat it for 0/1 columns",
        READING,
        metavar="C",
        action="append",
    )
    label_separator: str | None = option(
        None,
        "the mark between several labels (default: the model's, or | ; # ,)",
        READING,
        metavar="MARK",
    )
    no_header: bool = option(False, "the first row is data", READING)
    config: str | None = option(None, "the configuration of a dataset", READING, metavar="NAME")
    split: str | None = option(
        None, "a dataset's split, or a workbook's sheet", READING, metavar="NAME"
    )

    def wanted(self, role: str) -> list[str]:
        """Return the columns that were named for the role "text" or "label"."""
        named = getattr(self, f"{role}_column")
        several = named if isinstance(named, list | tuple) else [] if named is None else [named]
        return list(dict.fromkeys(map(str, several)))


@dataclass(frozen=True, kw_only=True)
class LabelOptions(ReadOptions):
    task: str | None = option(
        None, "single-label (the default), multi-label or regression", READING, metavar="TASK"
    )


@dataclass(frozen=True, kw_only=True)
class FolderOptions(Options):
    seed: int = option(42, "fixes all splits and all sampling", RUN, type=int)
    overwrite: bool = option(False, "replace a model or a run in DIR", RUN)


@dataclass(frozen=True, kw_only=True)
class RunOptions(FolderOptions):
    max_steps: int | None = option(None, "the steps of the whole run", SCHEDULE, type=int)
    learning_rate: float | None = option(
        None, "the peak learning rate (default: by the model)", SCHEDULE, type=float, metavar="R"
    )
    mixed_precision: str | None = option(
        None,
        "default: as accelerate launch says, or bf16 where it is faster",
        RUN,
        choices=("no", "bf16", "fp16"),
    )
    save_steps: int | None = option(None, "steps between checkpoints", RUN, type=int)
    cpu: bool = option(False, "train on the CPU even if there is a GPU", RUN)
    resume: bool = option(False, "continue an interrupted run", RUN)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(RunOptions, LabelOptions):
    eval: "Data | None" = option(
        None, "validation data (default: a part of DATA)", DATA, metavar="FILE"
    )
    eval_split: str | None = option(
        None, "validate on this split of the data", DATA, metavar="NAME"
    )
    unlabeled: "Data | None" = option(
        None, "more text, from which the model learns beside the labels", DATA, metavar="FILE"
    )
    base: Location | None = option(
        None,
        "a base from hsk pretrain, a Hugging Face encoder, or none (default: the package's)",
        MODEL,
        metavar="MODEL",
        excludes="--from",
    )
    freeze_encoder: bool = option(False, "with --base ENCODER: leave the encoder as it is", MODEL)
    preset: str | None = option(
        None,
        "the model and its schedule (default: small, or that of --from)",
        MODEL,
        choices=tuple(PRESETS),
    )
    analyzer: str | None = option(
        None,
        f"what finds the morphemes (default: {DEFAULT_ANALYZER})",
        MODEL,
        choices=tuple(ANALYZERS),
    )
    analyze_texts: bool = option(
        False,
        "run the analyser on every text, in prediction too (default: only for a new vocabulary)",
        MODEL,
    )
    granularity: str | None = option(
        None, f"what a token is (default: {SUBWORD})", MODEL, choices=tuple(GRANULARITIES)
    )
    prior: Location | None = option(
        None,
        "chunker, parser, treebank, rules, none, a parser from hsk train-phrases, or a file of "
        "phrases (default: the preset's)",
        MODEL,
        metavar="P",
    )
    target_ratio: float | None = option(
        None, "phrases per eojeol (default: the prior's)", MODEL, type=float, metavar="R"
    )
    teacher: Location | None = option(
        None, "distil from this sequence classifier", DATA, metavar="MODEL"
    )
    from_model: Location | None = option(
        None, "continue from a trained model", MODEL, flag="--from", metavar="MODEL"
    )
    keep_labels: bool = option(
        False, "with --from: keep the model's labels that DATA lacks", MODEL, needs="--from"
    )
    epochs: float | None = option(
        None,
        "passes over the data (default: by its size)",
        SCHEDULE,
        excludes="--max-steps",
        type=float,
    )
    batch_size: int | None = option(
        None, "texts per step and process (default: by their length)", SCHEDULE, type=int
    )
    gradient_accumulation_steps: int = option(1, "batches per update", SCHEDULE, type=int)
    no_lexicon: bool = option(
        False, "let the network answer alone, without the linear heads", MODEL
    )
    model_labelled: bool = option(
        False, "a model gave the labels, so the scores are only its agreement", PUBLISHING
    )
    card_examples: bool = option(False, "quote training texts in the model card", PUBLISHING)
    push_to_hub: bool = option(False, "upload the finished model", PUBLISHING)
    hub_model_id: str | None = option(
        None,
        "the model's name on the Hub and in its card (default: DIR's)",
        PUBLISHING,
        metavar="ORG/NAME",
    )
    hub_private: bool = option(
        False, "upload only to a private repository", PUBLISHING, needs="--push-to-hub"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.target_ratio or 0) > 1:
            raise InputError("--target-ratio is phrases per eojeol: above 0 and at most 1")


@dataclass(frozen=True, kw_only=True)
class PretrainOptions(RunOptions, EncodingOptions):
    base: Location | None = option(
        None, "the base to continue, or none (default: the package's)", MODEL, metavar="MODEL"
    )
    batch_words: int | None = option(
        None,
        "eojeols per step and process (default: 30,000, or a quarter of a small text)",
        SCHEDULE,
        type=int,
    )
    rows: int = option(
        170_000, "with --base none: the table's rows", MODEL, needs="--base none", type=int
    )
    width: int = option(
        128, "with --base none: of the table and the layers", MODEL, needs="--base none", type=int
    )
    layers: int = option(
        3, "with --base none: the contextual layers", MODEL, needs="--base none", type=int
    )


@dataclass(frozen=True, kw_only=True)
class PhraseOptions(FolderOptions, EncodingOptions):
    model: Location | None = option(
        None, "the parser to start from (default: the package's)", MODEL
    )


@dataclass(frozen=True, kw_only=True)
class AuditOptions(LabelOptions):
    base: Location | None = option(
        None, "a base from hsk pretrain, or none", MODEL, metavar="MODEL"
    )
    seed: int = option(42, "fixes the folds", RUN, type=int)


Keywords = ParamSpec("Keywords")
Parsed = TypeVar("Parsed", contravariant=True)
First = TypeVar("First", contravariant=True)
Result = TypeVar("Result", covariant=True)


# For type checkers. `Concatenate` alone would make `data` and `out` positional-only.
class _Trains(Protocol[First, Parsed, Result]):
    def __call__(self, data: First, /, out: Location, options: Parsed) -> Result: ...


class _Scores(Protocol[First, Parsed, Result]):
    def __call__(self, model: First, data: Data, options: Parsed) -> Result: ...


class _WithKeywords(Protocol[First, Keywords, Result]):
    def __call__(
        self, data: First, out: Location, *args: Keywords.args, **kwargs: Keywords.kwargs
    ) -> Result: ...


class takes(Generic[Keywords, Parsed]):
    """Decorate a function so that the fields of its last parameter become keyword arguments.

    @takes(TrainOptions)
    def train(data: Data, out: Location, options: TrainOptions): ...

    train("reviews.csv", "my-model", seed=1)

    It also takes `revision`, that of the one argument which is a Hub id.
    """

    def __init__(self, options: Callable[Keywords, Parsed]) -> None:
        self._options: Any = options

    @overload
    def __call__(
        self, function: _Trains[First, Parsed, Result]
    ) -> _WithKeywords[First, Keywords, Result]: ...
    @overload
    def __call__(
        self, function: _Scores[First, Parsed, Result]
    ) -> Callable[Concatenate[First, Data, Keywords], Result]: ...
    @overload
    def __call__(
        self, function: Callable[[First, Parsed], Result]
    ) -> Callable[Concatenate[First, Keywords], Result]: ...
    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        signature, keywords = (
            inspect.signature(function),
            inspect.signature(self._options).parameters,
        )
        *leading, last = signature.parameters.values()
        revision = inspect.Parameter("revision", inspect.Parameter.KEYWORD_ONLY, default=None)
        signature = signature.replace(parameters=[*leading, *keywords.values(), revision])

        @functools.wraps(function)
        def with_keywords(*args: Any, **kwargs: Any) -> Any:
            for name in kwargs.keys() - signature.parameters.keys():
                close = difflib.get_close_matches(name, keywords, 1)
                hint = f"; did you mean {close[0]}?" if close else ""
                raise TypeError(f"{function.__name__}() has no option {name}{hint}")
            given = signature.bind(*args, **kwargs).arguments
            given |= at_revision(given.pop("revision", None), given)
            chosen = {name: given.pop(name) for name in keywords if name in given}
            return function(**given, **{last.name: self._options(**chosen)})

        listed = (f"\n    {x.name}: {x.metadata['help']}" for x in fields(self._options))
        with_keywords.__doc__ = f"{inspect.getdoc(function)}\n\nOptions:{''.join(listed)}"
        with_keywords.__signature__ = signature  # type: ignore[attr-defined]
        return with_keywords
