"""Trace a classifier, and write the graphs of an exported folder."""

import itertools
import random
from collections.abc import Collection
from pathlib import Path

import torch
from onnx import TensorProto, helper
from torch import Tensor

from hsk_hf.export.graphs import (
    EIGHT_BITS,
    ONE_THREAD,
    Branch,
    Output,
    Value,
    graph_input,
    op,
    save,
)
from hsk_hf.export.operators import encoder_stand_in, stand_ins
from hsk_hf.export.predictor import ANSWERS, LABELS
from hsk_hf.export.tracing import Traced, tracing
from hsk_hf.export.translations import element_type
from hsk_hf.model.backbones import OnEncoder
from hsk_hf.model.batches import collate
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.packing import LEAD_STRETCH
from hsk_hf.text.analysis import unanalyzed
from hsk_hf.text.encoding import COLUMNS
from hsk_hf.text.tokenizer import TextEncoder

MODEL = "model.onnx"
OUTPUTS = ("logits", "phrase_ends", "importance", "evidence", "novelty", "categories")
AXES = ("batch", "length")
# The texts that are traced also calibrate the 8-bit layers. Ten are joined for a lone text.
TEXTS, WORDS, PIECES, JOINED_TEXTS = 100, 12, 4, 10


class Graphs:
    """A model's whole computation after the tokenizer, for any batch size and length."""

    def __init__(self, model: Classifier, tokenizer: TextEncoder) -> None:
        self._model, self._tokenizer, self._texts = model, tokenizer, _random_texts(tokenizer)
        backbone = model.hsk.embeddings
        self._encoder = (
            [encoder_stand_in(backbone.encoder)] if isinstance(backbone, OnEncoder) else []
        )
        self._inputs = {
            name: graph_input(name, TensorProto.INT64, [*AXES, *column.shape[2:]])
            for name, column in self._encoded([""]).items()
        }
        self._outputs = self._trace(self._texts, is_short=False)

    def write_model(self, folder: Path, evidence: bool) -> None:
        """Write the graph for a user's own session: in 32 bits, whole, and safe for threads."""
        values = {name: self._outputs[name].value for name in OUTPUTS[: 3 + evidence]}
        self._shared = save(folder / MODEL, self._inputs.values(), self._described(values))

    def write_predictor_graphs(self, folder: Path, exact: bool) -> None:
        """Write predict.py's graphs, which read their large arrays from the model's file.

        One text's time goes into the number of nodes, so a short one has a branch with fewer.
        """
        short = self._trace([" ".join(self._texts[:JOINED_TEXTS])], is_short=True)
        limits = [1, min(self._model.config.window_size, LEAD_STRETCH)]
        is_short = op.ReduceMin(op.LessOrEqual(op.Shape(self._inputs["input_ids"]), limits))
        assumptions = [ONE_THREAD] if exact else [ONE_THREAD, EIGHT_BITS]

        def write(file: str, wanted: Collection[str]) -> None:
            names = [name for name in self._outputs if name in wanted]
            one, other = (Branch([x[name].value for name in names]) for x in (short, self._outputs))
            values = op.If(is_short, then_branch=one, else_branch=other).outputs(len(names))
            outputs = self._described(dict(zip(names, values, strict=True)))
            save(folder / file, self._inputs.values(), outputs, assumptions, self._shared)

        write(ANSWERS, OUTPUTS)
        write(LABELS, ("logits", "novelty"))

    def _trace(self, texts: list[str], is_short: bool) -> dict[str, Traced]:
        """Beside an empty text, every size that depends on the input shows that it does."""
        batches = self._encoded([""]), self._encoded(texts)
        inputs = {x: Traced([batch[x] for batch in batches], self._inputs[x]) for x in COLUMNS}
        with tracing(stand_ins(is_short) + self._encoder):
            outputs = self._model(**inputs, output_evidence=True, output_details=True)
        return {name: outputs[name] for name in OUTPUTS if name in outputs}

    def _encoded(self, texts: list[str]) -> dict[str, Tensor]:
        batch = collate(self._tokenizer.encode(list(map(unanalyzed, texts))))
        return {name: batch[name].to(torch.long) for name in COLUMNS}

    def _described(self, values: dict[str, Value]) -> list[Output]:
        outputs = []
        for name, value in values.items():
            traced = self._outputs[name]
            shape = [size or AXES[at] for at, size in enumerate(traced.fixed_shape)]
            described = helper.make_tensor_value_info(name, element_type(traced.dtype), shape)
            outputs.append((value, described))
        return outputs


def _random_texts(tokenizer: TextEncoder) -> list[str]:
    """Return random pieces of the vocabulary, so that an export needs no data."""
    pieces = [x[2:] if x.startswith("##") else f" {x.lstrip('▁')}" for x in tokenizer.pieces]
    pieces, draws = [x for x in pieces if "가" <= x[-1] <= "힣"] or pieces, random.Random(0)
    words = ("".join(draws.choices(pieces, k=PIECES)) for _ in itertools.count())
    return [" ".join(itertools.islice(words, WORDS)) + "." for _ in range(TEXTS)]
