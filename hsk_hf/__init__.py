"""HS-K for Hugging Face: classify Korean text, and cut it into phrases."""

# ruff: noqa: F401 - the imports for type checkers

import importlib
import logging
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
_SUBCLASSES = {
    f"hsk_hf.{name}"
    for name in ("configuration_hsk", "modeling_hsk", "tokenization_hsk", "pipelines")
} | {"hsk_hf.apps.opinions.pipeline"}
_imported: set[str] = set()


def _register(module: ModuleType) -> None:
    """Tell transformers or PEFT of HS-K. This runs inside their import, and must not break it."""
    _imported.add(module.__name__)
    try:
        if module.__name__ == "peft":
            targets = module.utils.TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING
            targets["hsk"] = ["adapter", "project", "expand", "output"]
        # One of our modules may be importing transformers, and then its classes do not exist yet.
        elif _SUBCLASSES & sys.modules.keys() <= _imported:
            importlib.import_module("hsk_hf.apps.opinions.pipeline")  # And with it, all others.
    except Exception as error:
        message = "HS-K models will not work with this version of %s: %r"
        logging.getLogger(__name__).warning(message, module.__name__, error)


for _name in (*_SUBCLASSES, "transformers", "peft"):
    wrapt.register_post_import_hook(_register, _name)
