"""HS-K for Hugging Face: classify Korean text, and cut it into phrases."""

import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hsk_hf.configuration_hsk import HSKConfig
    from hsk_hf.errors import HSKError, InputError
    from hsk_hf.metrics import CalibrationMetric, LabelMetric, PhraseMetric
    from hsk_hf.modeling_hsk import HSKForSequenceClassification, HSKModel
    from hsk_hf.tokenization_hsk import HSKTokenizer
    from hsk_hf.training.arguments import HSKTrainingArguments
    from hsk_hf.training.recipe import train
    from hsk_hf.training.trainer import HSKTrainer

__version__ = "0.1.0"
__all__ = [
    "CalibrationMetric",
    "HSKConfig",
    "HSKError",
    "HSKForSequenceClassification",
    "HSKModel",
    "HSKTokenizer",
    "HSKTrainer",
    "HSKTrainingArguments",
    "InputError",
    "LabelMetric",
    "PhraseMetric",
    "train",
]

# Lightest first: a name is taken from the first module that has it.
_HOMES = (
    *("errors", "configuration_hsk", "tokenization_hsk", "modeling_hsk", "metrics"),
    *("training.arguments", "training.trainer", "training.recipe"),
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"hsk_hf.{home}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]


# Registering imports torch, which takes seconds. The `hsk` command has no use for it.
if Path(sys.argv[0] if sys.argv else "").name not in ("hsk", "hsk.exe"):
    importlib.import_module("hsk_hf.registration")
