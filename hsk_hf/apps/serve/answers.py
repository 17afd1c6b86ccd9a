"""What each route asks of the models."""

from typing import Any

import numpy as np

from hsk_hf.inference import classify, outputs_in_chunks, parse
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.text.answers import sigmoid, softmax
from hsk_hf.text.tokenizer import TextEncoder


class Models:
    """Each method takes texts and a route's parameters, and gives an answer for each text."""

    def __init__(self, classifier: tuple[Classifier, TextEncoder], parser: Parser) -> None:
        (self._model, self._tokenizer), self._parser = classifier, parser

    def labels(
        self, texts: list[str], function_to_apply: str | None, top_k: int | None
    ) -> list[Any]:
        model, tokenizer = self._model, self._tokenizer
        if function_to_apply is None:
            found = classify(model, tokenizer, texts, labels_only=True)
            scores = [one.scores if one.value is None else {"value": one.value} for one in found]
        else:
            chunks = outputs_in_chunks(model, tokenizer, texts, cached=False)
            logits = np.concatenate([one.logits.numpy() for one in chunks])
            values = {"none": logits, "sigmoid": sigmoid(logits), "softmax": softmax(logits)}
            names = ["value"] if model.task.name == "regression" else model.config.labels
            rows = values[function_to_apply].tolist()
            scores = [{names[at]: score for at, score in enumerate(row)} for row in rows]
        ranked = (sorted(row.items(), key=lambda pair: -pair[1])[:top_k] for row in scores)
        return [[{"label": label, "score": score} for label, score in row] for row in ranked]

    def phrases(self, texts: list[str], evidence_share: float | None) -> list[Any]:
        found = classify(self._model, self._tokenizer, texts, None, evidence_share)
        return _as_dicts(list(found))

    def parses(self, texts: list[str], scheme: str | None, presegmented: bool) -> list[Any]:
        return _as_dicts(list(parse(self._parser, texts, scheme, presegmented)))


def _as_dicts(documents: list[Any]) -> list[dict[str, Any]]:
    for document in documents:
        document.analysis = None  # Of a long text, it takes as much memory as the answer.
    return [document.to_dict() for document in documents]
