"""The pipelines. Importing this module makes them, and HS-K, known to transformers."""

import itertools
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import pandas
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Pipeline,
    TextClassificationPipeline,
)
from transformers.pipelines import PIPELINE_REGISTRY

from hsk_hf.configuration_hsk import HSKBaseConfig, HSKConfig, HSKParserConfig
from hsk_hf.cores import raised_gc_threshold
from hsk_hf.errors import InputError
from hsk_hf.inference import classify, outputs_in_chunks, parse
from hsk_hf.modeling_hsk import HSKForSequenceClassification, HSKModel, HSKParserModel
from hsk_hf.saving.loading import NEEDS_TRAINING, check_pair
from hsk_hf.saving.locations import SHIPPED_MODEL, SHIPPED_PARSER
from hsk_hf.text.document import Document
from hsk_hf.text.words import check_text, check_texts
from hsk_hf.tokenization_hsk import HSKTokenizer

# The stock pipelines take these. They cannot change our answers, which need no padding and which,
# without `max_length`, have no limit to truncate to.
_WITHOUT_EFFECT = ("num_workers", "padding", "truncation")
_TASKS = PIPELINE_REGISTRY.supported_tasks
_STOCK_CLASS = _TASKS["text-classification"]["impl"]  # The class, or its dotted name.


class Answer(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


class DocumentPipeline(Pipeline):
    """A text gives a dict, a list or a column gives a list, and a stream gives an iterator."""

    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_feature_extractor: Any = False
    options: tuple[str, ...]
    tokenizer: Any
    model: Any

    def answers(self, texts: Iterable[str], **options: Any) -> Iterator[Answer]:
        raise NotImplementedError

    def __call__(self, inputs: Any, batch_size: int | None = None, **kwargs: Any) -> Any:  # type: ignore[override]
        options = self._forward_params | self._sanitize_parameters(**kwargs)[1]

        def stream(texts: Iterable[str]) -> Iterator[dict[str, Any]]:
            documents = self.answers(texts, batch_size=batch_size or self._batch_size, **options)
            return (document.to_dict() for document in documents)

        if hasattr(inputs, "columns"):
            raise InputError("pass a column of the table, not the whole table")
        if _is_column(inputs):
            with raised_gc_threshold():
                return list(stream(check_texts(list(map(_text_of, map(_filled, inputs))))))
        if _is_many(inputs):
            return stream(map(_text_of, map(_filled, inputs)))
        return next(stream([check_text(_text_of(inputs))]))

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        if unknown := [name for name in kwargs if name not in (*self.options, *_WITHOUT_EFFECT)]:
            known = ", ".join(self.options)
            raise InputError(f"this pipeline has no argument {unknown[0]!r}; it takes {known}")
        return {}, {name: kwargs[name] for name in self.options if name in kwargs}, {}

    def preprocess(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        return {"text": check_text(_text_of(input_))}

    def _forward(self, input_tensors: dict[str, Any], **options: Any) -> Any:
        return next(self.answers([input_tensors["text"]], **options)).to_dict()

    def postprocess(self, model_outputs: Any, **kwargs: Any) -> Any:
        return model_outputs


class PhraseStructurePipeline(DocumentPipeline):
    """Labels, phrases and evidence. `top_k` keeps that many of the `scores`, the highest first."""

    _load_tokenizer: Any = True
    options = ("top_k", "evidence_share", "labels_only", "max_length", "truncation")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        check_classifier(self)

    def answers(self, texts: Iterable[str], **options: Any) -> Iterator[Document]:
        top_k = options.pop("top_k", None)
        limit, truncation = options.pop("max_length", None), options.pop("truncation", True)
        for name, value in (("top_k", top_k), ("max_length", limit)):
            if value is not None and value < 1:
                raise InputError(f"{name} must be at least 1, not {value}")
        read, whole = itertools.tee(texts)
        if limit and truncation not in (False, "do_not_truncate"):
            read = (self._truncated(text, limit) for text in read)
        for document in classify(self.model, self.tokenizer, read, **options):
            document.text = next(whole)
            if top_k is not None:
                ranked = sorted(document.scores.items(), key=lambda pair: -pair[1])
                document.scores = dict(ranked[:top_k])
            yield document

    def _truncated(self, text: str, limit: int) -> str:
        """Return the part of `text` that `limit` tokens cover, at its own offsets."""
        encoded = self.tokenizer(
            text, return_offsets_mapping=True, truncation=True, max_length=limit
        )
        if len(spans := encoded["offset_mapping"]) < limit:
            return text
        return " " * spans[0][0] + text[spans[0][0] : spans[-1][1]]


class SentenceStructurePipeline(DocumentPipeline):
    """Sentences, words with their heads, typed phrases and constituents."""

    _load_tokenizer: Any = False
    options = ("scheme", "presegmented", "morphemes", "analyzer", "dictionary")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not isinstance(self.model, HSKParserModel):
            raise InputError("the sentence-structure pipeline needs a parser, not a classifier")

    def answers(self, texts: Iterable[str], **options: Any) -> Iterator[Document]:
        return parse(self.model.parser, texts, **options)


class ClassificationPipeline(TextClassificationPipeline):
    """`text-classification` for HS-K models. Any other model gets the class that it always got.

    The stock class would take a Series or an array for one text, read a list one text at a time,
    and have each text's importance computed.
    """

    tokenizer: HSKTokenizer
    model: Any

    def __new__(cls, **kwargs: Any) -> Any:
        if (model := kwargs.get("model")) is None or isinstance(
            getattr(model, "config", None), HSKConfig
        ):
            return super().__new__(cls)
        stock = (
            pkgutil.resolve_name(_STOCK_CLASS) if isinstance(_STOCK_CLASS, str) else _STOCK_CLASS
        )
        return stock(**kwargs)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_classifier(self)

    def _forward(self, model_inputs: Any) -> Any:  # type: ignore[override]
        outputs = self.model(**model_inputs, output_importance=False, return_dict=True)
        return {"logits": outputs.logits}

    def get_iterator(self, inputs: Any, *settings: Any) -> Any:
        *_, for_tokenizer, _, for_answers = settings
        is_plain = isinstance(inputs, list) and all(isinstance(text, str) for text in inputs)
        if not is_plain or for_tokenizer:
            return super().get_iterator(inputs, *settings)
        return (
            self.postprocess({"logits": logits}, **for_answers)
            for outputs in outputs_in_chunks(self.model, self.tokenizer, inputs, cached=False)
            for logits in outputs.logits.split(1)
        )

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        filled = list(map(_filled, inputs)) if _is_column(inputs) else inputs
        return super().__call__(filled, **kwargs)


def check_classifier(pipeline: DocumentPipeline | ClassificationPipeline) -> None:
    """Refuse a model or a tokenizer that is not ours, or that does not fit the other."""
    model, tokenizer = pipeline.model, pipeline.tokenizer
    if not (isinstance(model.config, HSKConfig) and isinstance(tokenizer, HSKTokenizer)):
        raise InputError("this pipeline needs an HS-K classifier and its tokenizer")
    if getattr(model, "is_untrained", False):
        raise InputError(NEEDS_TRAINING)
    check_pair(model.config, tokenizer.text_encoder)


def _is_column(inputs: object) -> bool:
    """Return whether all answers should come at once. A `KeyDataset` is meant to be streamed."""
    return _is_many(inputs) and hasattr(inputs, "__len__") and not hasattr(inputs, "dataset")


def _filled(cell: Any) -> Any:
    """Return an empty text for a missing cell, so that it keeps its place among the answers."""
    return "" if pandas.isna(cell) is True else cell


def _is_many(inputs: object) -> bool:
    streams = isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")
    return streams and not isinstance(inputs, str | bytes | Mapping)


def _text_of(item: Any) -> Any:
    if not isinstance(item, Mapping):
        return item
    if item.get("text_pair") is not None:
        raise InputError("HS-K reads single texts; join a pair into one text")
    if "text" not in item:
        raise InputError(f'a dict needs the key "text", and this one has {list(item)!r:.100}')
    return item["text"]


def register(task: str, pipeline: type[Pipeline], auto_class: type, default: Path) -> None:
    """Make a task known to `transformers.pipeline`.

    After `register_pipeline`, a saved pipeline would list itself in the config as remote code, and
    demand `trust_remote_code=True` even where this package is imported.
    """
    model = {"model": (str(default), None)}
    _TASKS[task] = {"impl": pipeline, "pt": (auto_class,), "default": model, "type": "text"}


for _config in (HSKConfig, HSKBaseConfig, HSKParserConfig):
    AutoConfig.register(_config.model_type, _config, exist_ok=True)
AutoModel.register(HSKConfig, HSKModel, exist_ok=True)
AutoModel.register(HSKParserConfig, HSKParserModel, exist_ok=True)
AutoModelForSequenceClassification.register(HSKConfig, HSKForSequenceClassification, exist_ok=True)
AutoTokenizer.register(HSKConfig, HSKTokenizer, exist_ok=True)

_TASKS["text-classification"]["impl"] = ClassificationPipeline
register(
    "phrase-structure", PhraseStructurePipeline, AutoModelForSequenceClassification, SHIPPED_MODEL
)
register("sentence-structure", SentenceStructurePipeline, AutoModel, SHIPPED_PARSER)
