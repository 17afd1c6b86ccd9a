"""The pipeline `opinions`. `hsk_hf` imports this module when transformers is imported."""

from collections.abc import Iterable, Iterator
from typing import Any

from transformers import AutoModelForSequenceClassification

from hsk_hf.apps.opinions.finder import OpinionFinder, OpinionOptions
from hsk_hf.apps.opinions.reviews import Review
from hsk_hf.pipelines import DocumentPipeline, check_classifier, register
from hsk_hf.saving.locations import SHIPPED_MODELS


class OpinionsPipeline(DocumentPipeline):
    """Each text's opinions and aspects. Its options are those of `OpinionOptions`."""

    _load_tokenizer: Any = True
    options = OpinionOptions._fields

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        check_classifier(self)
        self._latest = self._forward_params, self._finder(self._forward_params)

    def answers(self, texts: Iterable[str], **options: Any) -> Iterator[Review]:
        batch_size = options.pop("batch_size", None)
        if options != self._latest[0]:  # A finder reads files and may load a model, so it is kept.
            self._latest = options, self._finder(options)
        return self._latest[1].read(texts, batch_size=batch_size)

    def _finder(self, options: dict[str, Any]) -> OpinionFinder:
        return OpinionFinder(OpinionOptions(**options), (self.model, self.tokenizer))


register(
    "opinions", OpinionsPipeline, AutoModelForSequenceClassification, SHIPPED_MODELS["sentiment"]
)
