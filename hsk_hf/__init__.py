"""HS-K for Hugging Face: classify Korean text, and cut it into phrases."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hsk_hf.configuration_hsk import HSKConfig
    from hsk_hf.document import Document, Span
    from hsk_hf.errors import HSKError, InputError
    from hsk_hf.metrics import CalibrationMetric, LabelMetric, PhraseMetric
    from hsk_hf.modeling_hsk import HSKForSequenceClassification, HSKModel
    from hsk_hf.reports.spacy_docs import to_spacy
    from hsk_hf.tokenization_hsk import HSKTokenizer
    from hsk_hf.training.arguments import HSKTrainingArguments
    from hsk_hf.training.parser import train_phrases
    from hsk_hf.training.pretraining import pretrain
    from hsk_hf.training.recipe import Recipe, train
    from hsk_hf.training.trainer import HSKTrainer

__version__ = "0.2.0"
__all__ = [
    "CalibrationMetric",
    "Document",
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
    "Recipe",
    "Span",
    "pretrain",
    "to_spacy",
    "train",
    "train_phrases",
]

# Lightest first: a name is taken from the first module that has it.
_HOMES = (
    *("errors", "document", "reports.spacy_docs", "configuration_hsk", "tokenization_hsk"),
    *("modeling_hsk", "training.arguments", "training.trainer", "training.recipe", "metrics"),
    *("training.parser", "training.pretraining"),
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"hsk_hf.{home}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]


# Registering imports transformers, which takes seconds. The `hsk` command has no use for it.
if not os.environ.get("HSK_UNREGISTERED"):
    importlib.import_module("hsk_hf.registration")
