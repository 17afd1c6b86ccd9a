"""The whole model as one ONNX graph: windows, the policy's decoding, the logits and importance."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from hsk_hf.models.classifier import Classifier
from hsk_hf.saving.onnx.operators import OPSET, TRANSLATIONS
from hsk_hf.tokens.encoding import COLUMNS, ROW_WIDTH

OUTPUTS = ("logits", "phrase_ends", "importance")
# The exporter derives bounds for other sizes from this one, and they must fit in 64 bits.
MAX_SIZE = 2**22


class _Answers(nn.Module):
    def __init__(self, model: Classifier, names: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self._names = model, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        output = self.model(*inputs, output_evidence="evidence" in self._names)
        return tuple(output[name] for name in self._names)


@torch.no_grad()
def to_onnx(model: Classifier, evidence: bool = False) -> Any:
    """The inputs are the tokenizer's, as 64-bit integers, of any batch size and length."""
    names = (*OUTPUTS, "evidence") if evidence else OUTPUTS
    rows = torch.ones(3, 5, ROW_WIDTH, dtype=torch.long)
    axes = {0: Dim("batch", max=MAX_SIZE), 1: Dim("length", max=MAX_SIZE)}
    with warnings.catch_warnings(action="ignore"):  # They concern the exporter's own workings.
        return torch.onnx.export(
            _Answers(model, names).eval(),
            tuple(rows[..., column].clone() for column in COLUMNS.values()),
            input_names=list(COLUMNS),
            output_names=list(names),
            dynamic_shapes=((axes,) * len(COLUMNS),),
            opset_version=OPSET,
            custom_translation_table=TRANSLATIONS,
            verbose=False,
        )
