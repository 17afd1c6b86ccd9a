"""Run a classifier over encoded texts."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hsk_hf.inference.cores import side_by_side
from hsk_hf.models.classifier import Classifier
from hsk_hf.nn.batch import Batch
from hsk_hf.nn.heads.probe import TextVectors
from hsk_hf.nn.precision import prefers_bf16
from hsk_hf.saving.loading import load
from hsk_hf.tokens.batches import Example, batches
from hsk_hf.tokens.encoding import TextEncoder, Tokenizer


class Outputs(NamedTuple):
    """What a classifier gives for each text, without explanations."""

    logits: Tensor
    text_vectors: Tensor
    phrases: Tensor  # How many.
    eojeols: Tensor

    @property
    def phrase_ratio(self) -> float:
        return int(self.phrases.sum()) / max(int(self.eojeols.sum()), 1)


def run(
    model: Classifier, examples: Sequence[Example], **options: Any
) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
    """Yield row numbers, and the model's inputs and outputs for them, on the CPU."""
    if model.training:
        model.eval()
    device = model.logit_bias.device
    half = prefers_bf16(model.config.hidden_size, device)
    for rows, inputs in batches(examples, device=device):
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, enabled=half):
            found = model(**inputs, **options, output_details=True, output_hidden_states=False)
        yield rows, {name: _plain(values) for name, values in {**inputs, **found}.items()}


def _plain(values: Tensor) -> Tensor:
    """On the CPU, and not in half precision, which NumPy cannot always hold."""
    return (values.float() if values.dtype in (torch.bfloat16, torch.half) else values).cpu()


def outputs_of(model: Classifier, examples: Sequence[Example]) -> Outputs:
    """Classify at least one text. The rows keep their order."""
    columns: list[Tensor] = []
    for rows, found in run(model, examples, output_importance=False):
        counts = found["phrase_ends"].sum(1), found["eojeol_ends"].sum(1)
        batch = found["logits"], found["text_vectors"], *counts
        columns = columns or [
            torch.empty(len(examples), *x.shape[1:], dtype=x.dtype) for x in batch
        ]
        for column, values in zip(columns, batch, strict=True):
            column[rows] = values
    return Outputs(*columns)


def text_vectors_of(model: Classifier, examples: Sequence[Example]) -> Tensor:
    """The `text_vectors` of `outputs_of`. With a base, neither parser nor network need run."""
    if not (size := sum(model.hsk.embeddings.view_sizes)):
        return outputs_of(model, examples).text_vectors
    config, vectors = model.eval().config, torch.empty(len(examples), size)

    def read(rows: list[int], inputs: dict[str, Tensor]) -> None:
        batch = Batch(config.window_size, **inputs, lead_boost=config.lead_boost)
        views = model.hsk.embeddings.features(batch).views
        vectors[rows] = TextVectors(views, batch.layout).directions.cpu()

    for_each_batch(read, examples, model.logit_bias.device, config.hidden_size)
    return vectors


def for_each_batch(
    read: Callable[[list[int], dict[str, Tensor]], None],
    examples: Sequence[Example],
    device: torch.device,
    width: int,
) -> None:
    """Call `read` with each batch's rows and inputs, side by side and without gradients."""
    work = torch.inference_mode()(lambda batch: read(*batch))
    list(side_by_side(work, batches(examples, device=device), width))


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
