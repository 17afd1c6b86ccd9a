"""The `phrase-structure` pipeline."""

from collections.abc import Iterable, Iterator
from typing import Any

from transformers import Pipeline

from hsk_hf.errors import InputError
from hsk_hf.inference import Prediction, describe, forward, predict
from hsk_hf.text.words import check_text, check_texts
from hsk_hf.tokenization_hsk import HSKTokenizer


class PhraseStructurePipeline(Pipeline):
    """A text gives one dict: its label and score, and its phrases with their importance.

    A list gives a list, and any other iterable gives an iterator. Texts are batched by length.
    """

    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_feature_extractor: Any = False
    _load_tokenizer: Any = True
    tokenizer: Any
    model: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not isinstance(self.tokenizer, HSKTokenizer):
            raise InputError("the phrase-structure pipeline needs an HS-K model and its tokenizer")

    def __call__(self, inputs: Any, batch_size: int | None = None, **kwargs: Any) -> Any:  # type: ignore[override]
        if isinstance(inputs, list | tuple):
            return list(self._stream(check_texts(inputs), batch_size))
        streams = isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")
        if streams and not isinstance(inputs, str | bytes | dict):
            return self._stream(inputs, batch_size)
        return super().__call__(check_text(inputs), **kwargs)

    def _stream(self, texts: Iterable[str], batch_size: int | None) -> Iterator[Prediction]:
        return predict(self.model, self.tokenizer, texts, batch_size or self._batch_size)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        return {}, {}, {}

    def preprocess(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        encoding = self.tokenizer(input_, return_offsets_mapping=True, return_tensors="pt")
        return {"text": input_, **encoding}

    def _forward(self, input_tensors: dict[str, Any], **kwargs: Any) -> Any:
        kept = {name: input_tensors.pop(name) for name in ("text", "offset_mapping")}
        return {**kept, **forward(self.model, input_tensors)}

    def postprocess(self, model_outputs: Any, **kwargs: Any) -> Prediction:
        texts, offsets = [model_outputs["text"]], model_outputs["offset_mapping"].numpy()
        return next(describe(texts, offsets, model_outputs, self.model.config))
