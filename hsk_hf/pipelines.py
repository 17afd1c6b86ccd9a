"""The two pipelines, and a mend of the stock `text-classification`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas
from transformers import Pipeline, TextClassificationPipeline

from hsk_hf.cores import raised_gc_threshold
from hsk_hf.errors import InputError
from hsk_hf.inference import classify, outputs_in_chunks, parse
from hsk_hf.model.hsk import Classifier
from hsk_hf.modeling_parser import HSKParserModel
from hsk_hf.saving.loading import check_pair
from hsk_hf.text.document import Document
from hsk_hf.text.words import check_text, check_texts
from hsk_hf.tokenization_hsk import HSKTokenizer

# The stock pipelines take these. They cannot change our answers, which need no padding and which,
# without `max_length`, have no limit to truncate to.
_WITHOUT_EFFECT = ("num_workers", "padding", "truncation")


class _DocumentPipeline(Pipeline):
    """A text gives a dict, a list or a column gives a list, and a stream gives an iterator."""

    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_feature_extractor: Any = False
    options: tuple[str, ...]
    tokenizer: Any
    model: Any

    def answers(self, texts: Iterable[str], **options: Any) -> Iterator[Document]:
        raise NotImplementedError

    def __call__(self, inputs: Any, batch_size: int | None = None, **kwargs: Any) -> Any:  # type: ignore[override]
        options = self._forward_params | self._sanitize_parameters(**kwargs)[1]

        def stream(texts: Iterable[str]) -> Iterator[dict[str, Any]]:
            found = self.answers(texts, batch_size=batch_size or self._batch_size, **options)
            return (document.to_dict() for document in found)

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


class PhraseStructurePipeline(_DocumentPipeline):
    """Labels, phrases and evidence. `top_k` keeps that many of the `scores`, the highest first."""

    _load_tokenizer: Any = True
    options = ("top_k", "evidence_share", "labels_only", "max_length", "truncation")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not isinstance(self.tokenizer, HSKTokenizer):
            raise InputError("the phrase-structure pipeline needs an HS-K model and its tokenizer")
        check_pair(self.model.config, self.tokenizer.text_encoder)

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


class SentenceStructurePipeline(_DocumentPipeline):
    """Sentences, words with their heads, typed phrases and constituents."""

    _load_tokenizer: Any = False
    options = ("scheme", "presegmented", "morphemes", "analyzer", "dictionary")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not isinstance(self.model, HSKParserModel):
            raise InputError("the sentence-structure pipeline needs a parser, not a classifier")

    def answers(self, texts: Iterable[str], **options: Any) -> Iterator[Document]:
        return parse(self.model.parser, texts, **options)


class ColumnwiseClassificationPipeline(TextClassificationPipeline):
    """The stock pipeline takes a Series, an array or a column for one text, and answers once.

    It would also read a list one text at a time, and have each one's importance worked out.
    """

    tokenizer: Any
    model: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self._is_ours:
            check_pair(self.model.config, self.tokenizer.text_encoder)

    @property
    def _is_ours(self) -> bool:
        return isinstance(self.tokenizer, HSKTokenizer) and isinstance(self.model, Classifier)

    def _forward(self, model_inputs: Any) -> Any:  # type: ignore[override]
        return super()._forward(
            {**model_inputs, "output_importance": False} if self._is_ours else model_inputs
        )

    def get_iterator(self, inputs: Any, *settings: Any) -> Any:
        *_, for_tokenizer, _, for_answers = settings
        is_plain = isinstance(inputs, list) and all(isinstance(one, str) for one in inputs)
        if not (self._is_ours and is_plain) or for_tokenizer:
            return super().get_iterator(inputs, *settings)
        return (
            self.postprocess({"logits": logits}, **for_answers)
            for outputs in outputs_in_chunks(self.model, self.tokenizer, inputs, cached=False)
            for logits in outputs.logits.split(1)
        )

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        if isinstance(self.tokenizer, HSKTokenizer) and _is_column(inputs):
            inputs = list(map(_filled, inputs))
        return super().__call__(inputs, **kwargs)


def _is_column(inputs: Any) -> bool:
    """A `KeyDataset` has a length too, but is meant to be streamed."""
    return _is_many(inputs) and hasattr(inputs, "__len__") and not hasattr(inputs, "dataset")


def _filled(cell: Any) -> Any:
    """A missing cell is an empty text, so that it keeps its place among the answers."""
    return "" if pandas.isna(cell) is True else cell


def _is_many(inputs: Any) -> bool:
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
