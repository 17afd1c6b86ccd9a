"""Check an exported folder's files, and run its graphs with onnxruntime.

An export holds a copy of this module and of all that it imports.
"""

import contextlib
import hashlib
import itertools
import json
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, overload

import numpy as np
import onnxruntime
import tokenizers

from hsk_hf.config import FOREIGN_FILE, VOCABULARY_FILE, ModelConfig, TokenizerConfig
from hsk_hf.errors import InputError
from hsk_hf.text.answers import fill_answers
from hsk_hf.text.document import Document, document_chunks, in_threads
from hsk_hf.text.encoding import ForeignVocabulary, RawVocabulary, encode_raw, length_batches
from hsk_hf.text.words import split_words

CONFIG, TOKENIZER_CONFIG, DIGESTS = "config.json", "tokenizer_config.json", "digests.json"
ANSWERS, LABELS = "answers.onnx", "labels.onnx"
# As in a saved model, users rename labels and move thresholds by editing config.json.
EDITABLE = ("id2label", "label2id", "thresholds")
BATCH_WORDS = 3000  # With the padding. A chunk of short texts is one batch.
MAX_THREADS = 8  # More would wait for each other's Python; start more processes instead.
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")

Answer = dict[str, Any]  # A line of `hsk predict --format jsonl`.


class Predictor:
    """Classify texts with an exported folder. It may be called from several threads.

    Args:
        labels_only: Leave out the phrases and the evidence, and their cost.
        threads: How many cores one call may use. By default the usable ones, up to `MAX_THREADS`.
    """

    def __init__(
        self, folder: str | os.PathLike, labels_only: bool = False, threads: int | None = None
    ) -> None:
        folder = Path(folder)
        if threads is not None and threads < 1:
            raise InputError(f"threads is {threads}, and must be at least 1")
        self._threads = threads or min(usable_cores(), MAX_THREADS)
        graph, unused_graph = (LABELS, ANSWERS) if labels_only else (ANSWERS, LABELS)
        check_files(folder, skipped=unused_graph)
        self.config = ModelConfig.from_stored(json.loads((folder / CONFIG).read_bytes()))
        stored = json.loads((folder / TOKENIZER_CONFIG).read_bytes())
        self._tokenizer_config = TokenizerConfig.from_stored(stored)
        self._vocabulary = _load_vocabulary(folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # With more, the graph's sums would race.
        options.enable_mem_pattern = False  # No two batches have the same shapes.
        self._session = onnxruntime.InferenceSession(
            folder / graph, options, ["CPUExecutionProvider"]
        )
        self._output_names = [output.name for output in self._session.get_outputs()]

    @overload
    def __call__(self, texts: str) -> Answer: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, texts: Iterable[str]) -> list[Answer]: ...
    def __call__(self, texts: str | Iterable[str]) -> Answer | list[Answer]:
        """Return the answer for a text, or a list of answers for several."""
        answers = list(self.stream(texts))
        return answers[0] if isinstance(texts, str) else answers

    def stream(self, texts: Iterable[str]) -> Iterator[Answer]:
        """Yield the answers in the texts' order, and read only a few chunks ahead."""
        chunks = document_chunks([texts] if isinstance(texts, str) else texts)
        return itertools.chain.from_iterable(in_threads(self._classify, chunks, self._threads))

    def _classify(self, documents: list[Document]) -> list[Answer]:
        texts = [split_words(document.text, self._tokenizer_config) for document in documents]
        encoded = encode_raw(texts, self._vocabulary, self._tokenizer_config)
        for rows in length_batches([len(words) + 1 for words in texts], BATCH_WORDS):
            inputs = encoded.pad(rows, np.int64)
            outputs = dict(zip(self._output_names, self._session.run(None, inputs), strict=True))
            batch = [documents[row] for row in rows]
            fill_answers(batch, [texts[row] for row in rows], inputs | outputs, self.config)
        return [document.to_dict() for document in documents]


def usable_cores() -> int:
    """Return how many cores this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(OSError, ValueError):  # There is no such file, or the quota is "max".
        quota, period = map(int, CPU_QUOTA.read_bytes().split())
        cores = min(cores or 1, math.ceil(quota / period))
    return cores or 1


def _load_vocabulary(folder: Path) -> RawVocabulary | ForeignVocabulary:
    if not (folder / FOREIGN_FILE).exists():
        return RawVocabulary((folder / VOCABULARY_FILE).read_text("utf-8").splitlines())
    if not hasattr(tokenizers.Encoding, "offsets"):
        raise InputError(
            f"this model's encoder needs the offsets that tokenizers {tokenizers.__version__} "
            f"does not give; run: pip install -r {folder / 'requirements.txt'}"
        )
    return ForeignVocabulary((folder / FOREIGN_FILE).read_text("utf-8"))


def file_digest(file: Path) -> str:
    """Return a file's SHA-256, without what git or a user may change in a text file."""
    if file.suffix == ".onnx":
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    content = file.read_bytes().replace(b"\r\n", b"\n")
    if file.name == CONFIG:
        stored = dict(json.loads(content))
        fixed = {key: value for key, value in stored.items() if key not in EDITABLE}
        content = json.dumps([fixed, len(stored["id2label"])], sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()


def check_files(folder: Path, skipped: str) -> None:
    """Refuse a folder in which any file but `skipped` differs from the one that was exported."""
    name = DIGESTS
    try:
        digests = dict(json.loads((folder / DIGESTS).read_bytes()))
        for name, digest in digests.items():
            if name != skipped and file_digest(folder / name) != digest:
                raise ValueError("another digest")
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        is_missing = isinstance(error, FileNotFoundError)
        fault = "is missing" if is_missing else "is damaged, or is not the file that was exported"
        raise InputError(f"{folder / name} {fault}; copy the whole folder again") from error
