"""From raw texts to labels and phrases, in a stream."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor

from hsk_hf.inference.cores import sharing_cores
from hsk_hf.modeling_hsk import HSKClassifierOutput, HSKForSequenceClassification
from hsk_hf.precision import prefers_bf16
from hsk_hf.text.analysis import Analysis, analyze
from hsk_hf.text.analyzers import OUT_OF_PROCESS
from hsk_hf.text.words import check_text
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.tokens.batches import Example, batches

CHUNK_CHARACTERS = 16_000


class Phrase(TypedDict):
    text: str
    start: int
    end: int
    importance: float


class Prediction(TypedDict):
    text: str
    label: str
    score: float
    phrases: list[Phrase]


def predict(
    model: HSKForSequenceClassification,
    tokenizer: HSKTokenizer,
    texts: Iterable[Any],
    batch_size: int | None = None,
) -> Iterator[Prediction]:
    """Keep the order of `texts`."""
    chunks, analyzer = _chunks(texts, batch_size), tokenizer.analyzer
    # An analyser inside this process holds the GIL, so it and the model are faster in turns.
    overlaps = analyzer in OUT_OF_PROCESS
    in_turns = ((chunk, partial(analyze, chunk, analyzer)) for chunk in chunks)
    for chunk, analyses in _analyze_ahead(chunks, analyzer) if overlaps else in_turns:
        cores = sharing_cores(model.config.hidden_size) if overlaps else nullcontext()
        with cores, _collector_paused():
            found = _predict_chunk(model, tokenizer, chunk, analyses())
        yield from found


def describe(
    texts: Sequence[str], offsets: Sequence[np.ndarray], output: Any, config: Any
) -> Iterator[Prediction]:
    """Turn the model's output for a batch into labels, and phrases that are slices of `texts`."""
    ends, importance = (output[name].cpu().numpy() for name in ("phrase_ends", "importance"))
    scores, labels = (column.tolist() for column in output["logits"].softmax(-1).max(-1))
    for row, text in enumerate(texts):
        phrases: list[Phrase] = []
        first = 0
        for last in ends[row].nonzero()[0].tolist():
            start, end = int(offsets[row][first, 0]), int(offsets[row][last, 1])
            weight = round(float(importance[row, last]), 4)
            phrases.append(Phrase(text=text[start:end], start=start, end=end, importance=weight))
            first = last + 1
        label = config.id2label[labels[row]]
        yield Prediction(text=text, label=label, score=scores[row], phrases=phrases)


def run(
    model: HSKForSequenceClassification, examples: Sequence[Example]
) -> Iterator[tuple[list[int], HSKClassifierOutput]]:
    model.eval()
    for rows, batch in batches(examples):
        yield rows, forward(model, batch)


def forward(model: HSKForSequenceClassification, batch: dict[str, Tensor]) -> HSKClassifierOutput:
    device = model.device
    half = prefers_bf16(model.config.hidden_size, device)
    with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, enabled=half):
        return model(**{name: tensor.to(device) for name, tensor in batch.items()})


def predict_logits(model: HSKForSequenceClassification, examples: Sequence[Example]) -> Tensor:
    logits = torch.zeros(len(examples), model.config.num_labels)
    for rows, output in run(model, examples):
        logits[rows] = output["logits"].cpu()
    return logits


def _predict_chunk(
    model: HSKForSequenceClassification,
    tokenizer: HSKTokenizer,
    texts: list[str],
    analyses: list[Analysis],
) -> list[Prediction]:
    encodings = [tokenizer.encode_analysis(one, offsets=True) for one in analyses]
    found: dict[int, Prediction] = {}
    for rows, output in run(model, encodings):
        offsets = [encodings[row]["offset_mapping"] for row in rows]
        described = describe([texts[row] for row in rows], offsets, output, model.config)
        found.update(zip(rows, described, strict=True))
    return [found[row] for row in range(len(texts))]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A chunk's many small tuples hold no cycle, but would set off searches of the whole heap."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _analyze_ahead(
    chunks: Iterator[list[str]], analyzer: str
) -> Iterator[tuple[list[str], Callable[[], list[Analysis]]]]:
    """One chunk is analysed while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        ahead = ((chunk, pool.submit(analyze, chunk, analyzer)) for chunk in chunks)
        pending = next(ahead, None)
        while pending is not None:
            (chunk, analyses), pending = pending, next(ahead, None)
            yield chunk, analyses.result


def _chunks(texts: Iterable[Any], size: int | None) -> Iterator[list[str]]:
    chunk: list[str] = []
    characters = 0
    for row, text in enumerate(texts):
        chunk.append(check_text(text, f"the text in row {row}"))
        characters += len(text) + 1
        if characters >= CHUNK_CHARACTERS or len(chunk) == size:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
