"""HS-K for Hugging Face: classify Korean text, and cut it into phrases."""

# ruff: noqa: F401 - the imports for type checkers

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from hsk_hf.configuration_hsk import HSKConfig
    from hsk_hf.embedding import embed
    from hsk_hf.errors import HSKError, InputError
    from hsk_hf.estimator import HSKClassifier
    from hsk_hf.evaluation import evaluate
    from hsk_hf.io.writers.annotations import to_spacy
    from hsk_hf.metrics import CalibrationMetric, LabelMetric, PhraseMetric
    from hsk_hf.modeling_hsk import HSKForSequenceClassification, HSKModel
    from hsk_hf.parsing.training import train_phrases
    from hsk_hf.saving.locations import model_path
    from hsk_hf.text.document import Document, Span
    from hsk_hf.tokenization_hsk import HSKTokenizer
    from hsk_hf.training.pretraining import pretrain
    from hsk_hf.training.recipe import Recipe, train
    from hsk_hf.training.settings import HSKTrainingArguments
    from hsk_hf.training.trainer import HSKTrainer

__version__ = "0.4.0"
_MODULES = {
    "configuration_hsk": ("HSKConfig",),
    "text.document": ("Document", "Span"),
    "errors": ("HSKError", "InputError"),
    "estimator": ("HSKClassifier",),
    "evaluation": ("evaluate",),
    "embedding": ("embed",),
    "metrics": ("CalibrationMetric", "LabelMetric", "PhraseMetric"),
    "modeling_hsk": ("HSKForSequenceClassification", "HSKModel"),
    "saving.locations": ("model_path",),
    "tokenization_hsk": ("HSKTokenizer",),
    "training.settings": ("HSKTrainingArguments",),
    "training.pretraining": ("pretrain",),
    "training.recipe": ("Recipe", "train"),
    "parsing.training": ("train_phrases",),
    "training.trainer": ("HSKTrainer",),
    "io.writers.annotations": ("to_spacy",),
}
__all__ = sorted(name for names in _MODULES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"hsk_hf.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]


# Importing transformers takes seconds, and prediction does without it. So the Auto classes and
# `pipeline` learn of HS-K when transformers is imported, whether before this package or after it.
_ADAPTERS = {
    *("hsk_hf.configuration_hsk", "hsk_hf.modeling_hsk", "hsk_hf.modeling_parser"),
    *("hsk_hf.tokenization_hsk", "hsk_hf.pipelines"),
}
_imported: set[str] = set()


def _register(module: ModuleType) -> None:
    """Where one of our adapters is importing transformers, wait until its classes exist."""
    _imported.add(module.__name__)
    if _ADAPTERS & sys.modules.keys() <= _imported:
        importlib.import_module("hsk_hf.registration")


for _name in (*_ADAPTERS, "transformers"):
    wrapt.register_post_import_hook(_register, _name)
