"""From raw texts to `Document`s, in a stream. Every command and pipeline comes this way."""

import copy
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from hsk_hf.config import TokenizerConfig
from hsk_hf.cores import side_by_side
from hsk_hf.errors import InputError
from hsk_hf.model.batches import BATCH_TOKENS, MIN_WIDTH, Example, batches, prefers_bf16
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.model.priors import category_of
from hsk_hf.parsing.annotator import Annotator
from hsk_hf.saving.loading import load
from hsk_hf.text.analysis import analyze, read
from hsk_hf.text.analyzers import OUT_OF_PROCESS, Analyzer, find_analyzer
from hsk_hf.text.answers import fill_answers
from hsk_hf.text.document import Document, document_chunks, in_threads
from hsk_hf.text.tags import CATEGORIES
from hsk_hf.text.tokenizer import TextEncoder, Tokenizer

Module = TypeVar("Module", bound=nn.Module)


def classify(
    model: Classifier,
    tokenizer: Tokenizer,
    texts: Iterable[str | Document],
    batch_size: int | None = None,
    evidence_share: float | None = None,
    labels_only: bool = False,
) -> Iterator[Document]:
    """Yield each text with its label, its phrases and its evidence.

    `evidence_share` is the most of a text that evidence keeps. `labels_only` leaves out the
    phrases and the evidence, and their cost.
    """
    if evidence_share is not None and not 0 < evidence_share <= 1:
        raise InputError(f"the evidence share is above 0 and at most 1, not {evidence_share}")
    model, encoder = in_eval_mode(model), tokenizer.text_encoder

    def fill(documents: list[Document]) -> None:
        encoded = encoder.encode([document.analysis for document in documents])
        for rows, tensors in run(model, encoded, not labels_only, evidence_share):
            batch = [documents[row] for row in rows]
            arrays = {name: values.numpy() for name, values in tensors.items()}
            if not labels_only and "categories" not in arrays:
                arrays["categories"] = _categories(batch, arrays["eojeol_ends"])
            words = [[word for word, _ in document.analysis] for document in batch]
            fill_answers(batch, words, arrays, model.config)

    return process_in_chunks(texts, encoder.config, fill, model.config.hidden_size, batch_size)


def _categories(documents: list[Document], eojeol_ends: np.ndarray) -> np.ndarray:
    """Without a parser, the morphemes give each phrase its type."""
    names = (category_of(morphemes) for doc in documents for _, morphemes in doc.analysis)
    types = np.zeros_like(eojeol_ends)
    types[eojeol_ends > 0] = list(map(CATEGORIES.index, names))
    return types


def parse(
    parser: Parser,
    texts: Iterable[str | Document],
    scheme: str | None = None,
    presegmented: bool = False,
    batch_size: int | None = None,
    morphemes: bool = True,
    analyzer: str | None = None,
    dictionary: str | os.PathLike | None = None,
) -> Iterator[Document]:
    """Yield each text with its sentences and their trees. With `presegmented`, each is one.

    The phrases are those that a classifier starts from. With a `scheme`, they follow its trees.
    Without `morphemes` the words have none, and no analyser is started unless the parser needs it.
    `analyzer` finds them, by default Kiwi, with the terms in the file `dictionary`.
    """
    annotator = Annotator(parser, scheme, presegmented, morphemes, analyzer, dictionary)
    config, width = annotator.config, parser.shape["width"]
    return process_in_chunks(texts, config, annotator.fill, width, batch_size, annotator.analyzer)


def process_in_chunks(
    texts: Iterable[str | Document],
    config: TokenizerConfig,
    fill: Callable[[list[Document]], None],
    width: int,
    batch_size: int | None = None,
    analyzer: Analyzer | None = None,
) -> Iterator[Document]:
    """Give each text its analysis, let `fill` do the rest, and keep the order.

    `width` is that of the model, by which it gets its share of the cores. `analyzer` takes the
    place of the one in `config`.
    """
    analyzer = analyzer or (find_analyzer(config.analyzer) if config.analyzes else None)
    is_elsewhere = analyzer in OUT_OF_PROCESS

    def analysed(chunk: list[Document]) -> list[Document]:
        written = [document.text for document in chunk]
        analyses = analyze(written, analyzer, config) if analyzer else read(written, config)
        for document, analysis in zip(chunk, analyses, strict=True):
            document.analysis = analysis
        return chunk

    def filled(chunk: list[Document]) -> list[Document]:
        fill(chunk)
        return chunk

    chunks = document_chunks(texts, batch_size)
    chunks = in_threads(analysed, chunks, 1) if is_elsewhere else map(analysed, chunks)
    return itertools.chain.from_iterable(side_by_side(filled, chunks, width, is_elsewhere))


def run(
    model: Classifier,
    examples: Sequence[Example],
    explains: bool = False,
    evidence_share: float | None = None,
) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
    """Yield each batch's row numbers, and the model's inputs and outputs for it, on the CPU."""
    model, device = in_eval_mode(model), model.logit_bias.device
    half = prefers_bf16(model.config.hidden_size, device)
    # A small model takes a whole chunk at once, since each batch costs a thousand operations.
    is_small = model.config.hidden_size < MIN_WIDTH and model.config.backbone != "encoder"
    for rows, inputs in batches(examples, BATCH_TOKENS * (3 if is_small else 1), device):
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, enabled=half):
            tokens = model.hsk.embed(model.hsk.pack(**inputs))
            state = model.score(tokens, model.hsk.cut(tokens))
            outputs = model.outputs(state, explains, explains, evidence_share, with_details=True)
        yield rows, {name: _for_numpy(values) for name, values in (inputs | outputs).items()}


def _for_numpy(values: Tensor) -> Tensor:
    return (values.float() if values.dtype in (torch.bfloat16, torch.half) else values).cpu()


def in_eval_mode(module: Module) -> Module:
    """Return the module, or while it is being trained a view of its weights in eval mode.

    Switching the module itself would reach a training loop that runs between two answers.
    """
    if not module.training:
        return module
    view = copy.copy(module)
    view.training = False
    view._modules = {
        name: None if child is None else in_eval_mode(child)
        for name, child in module._modules.items()
    }
    return view


class Outputs(NamedTuple):
    """What a classifier gives for each text, without explanations."""

    logits: Tensor
    text_vectors: Tensor
    phrases: Tensor  # How many.
    eojeols: Tensor

    @property
    def phrase_ratio(self) -> float:
        return int(self.phrases.sum()) / max(int(self.eojeols.sum()), 1)


def outputs_of(model: Classifier, examples: Sequence[Example]) -> Outputs:
    """Classify at least one text. The rows keep their order."""
    columns: list[Tensor] = []
    for rows, outputs in run(model, examples):
        counts = outputs["phrase_ends"].sum(1), outputs["eojeol_ends"].sum(1)
        batch = outputs["logits"], outputs["text_vectors"], *counts
        columns = columns or [
            torch.empty(len(examples), *x.shape[1:], dtype=x.dtype) for x in batch
        ]
        for column, values in zip(columns, batch, strict=True):
            column[rows] = values
    return Outputs(*columns)


def outputs_in_chunks(
    model: Classifier, tokenizer: Tokenizer, texts: Sequence[str], cached: bool = True
) -> Iterator[Outputs]:
    """The chunks are worked on side by side."""
    encoded = tokenizer.text_encoder.encode_chunks(texts, cached)
    return side_by_side(lambda chunk: outputs_of(model, chunk), encoded, model.config.hidden_size)


def load_to_run(name: str | os.PathLike | None) -> tuple[Classifier, TextEncoder]:
    """Open a classifier, on a GPU if there is one."""
    model, tokenizer = load(name)
    return model.to(best_device()), tokenizer


def best_device() -> str:
    """Under `accelerate launch`, each process has a GPU of its own."""
    if not torch.cuda.is_available():
        return "cpu"
    return f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
