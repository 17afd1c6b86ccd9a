"""An exported folder, run by onnxruntime."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from hsk_hf.config import FOREIGN_FILE, ModelConfig, TokenizerConfig
from hsk_hf.text.answers import fill_answers
from hsk_hf.text.chunks import document_chunks, in_threads
from hsk_hf.text.document import Document
from hsk_hf.text.encoding import ForeignVocabulary, RawVocabulary, encode_raw, length_batches
from hsk_hf.text.words import split_words

ANSWERS, LABELS, TOKENIZER = "answers.onnx", "labels.onnx", "tokenizer.json"
BATCH_WORDS = 500  # A larger batch no longer fits the processor's cache.
MAX_THREADS = 8  # More would wait for each other's Python; start more processes instead.


class Predictor:
    """Gives the answers of `hsk predict --format jsonl`. It may be called from several threads.

    Args:
        labels_only: Leave out the phrases and the evidence, and their cost.
        threads: How many cores one call may use. By default all, up to `MAX_THREADS`.
    """

    def __init__(
        self, folder: str | os.PathLike, labels_only: bool = False, threads: int | None = None
    ) -> None:
        folder = Path(folder)
        self.config = ModelConfig.from_stored(json.loads((folder / "config.json").read_bytes()))
        stored = json.loads((folder / "tokenizer_config.json").read_bytes())
        self._reading = TokenizerConfig.from_stored(stored)
        description = (folder / TOKENIZER).read_text("utf-8")
        self._vocabulary = (
            ForeignVocabulary(description)
            if (folder / FOREIGN_FILE).exists()
            else RawVocabulary((folder / "vocab.txt").read_text("utf-8").splitlines())
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # With more, the graph's sums would race.
        options.enable_mem_pattern = False  # No two batches have the same shapes.
        graph = folder / (LABELS if labels_only else ANSWERS)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._threads = threads or min(os.cpu_count() or 1, MAX_THREADS)

    def __call__(self, texts: Any) -> Any:
        """A text gives a dict, and several give a list."""
        return next(self.stream([texts])) if isinstance(texts, str) else list(self.stream(texts))

    def stream(self, texts: Iterable[str]) -> Iterator[dict[str, Any]]:
        chunks = document_chunks(texts)
        return itertools.chain.from_iterable(in_threads(self._answer, chunks, self._threads))

    def _answer(self, documents: list[Document]) -> list[dict[str, Any]]:
        texts = [split_words(document.text, self._reading) for document in documents]
        encoded = encode_raw(texts, self._vocabulary, self._reading)
        for rows in length_batches([len(words) + 1 for words in texts], BATCH_WORDS):
            inputs = encoded.pad(rows, np.int64)
            found = dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
            batch = [documents[row] for row in rows]
            fill_answers(batch, [texts[row] for row in rows], inputs | found, self.config)
        return [document.to_dict() for document in documents]
