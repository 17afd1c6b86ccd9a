"""The frozen layers that the parser and the classifier share: they read a sentence's grammar."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.layout import Groups, Letters
from hsk_hf.nn.recurrence import BiLSTM
from hsk_hf.nn.table import LetterTable, Runs, soft_normalize

SYNTAX_VIEW = "syntax"
DROPOUT = 0.2


class SentenceEncoder(nn.Module):
    """`shape` holds the table's `rows` and `view_size`, and the `width` of each direction."""

    def __init__(self, shape: dict[str, Any]) -> None:
        super().__init__()
        self.shape, self.size = shape, 2 * shape["width"]
        self.table = LetterTable(shape["rows"], {SYNTAX_VIEW: shape["view_size"]})
        self.layer = BiLSTM(shape["view_size"], shape["width"])
        self.requires_grad_(False)

    def forward(self, letters: Letters, sentences: Groups) -> Tensor:
        """Return [eojeols, size]."""
        words = soft_normalize(self.table(Runs.of(letters))[0])
        weight = next(self.layer.parameters())
        words, is_learning = words.to(weight.dtype), self.training and weight.requires_grad
        return self.layer(functional.dropout(words, DROPOUT, is_learning), sentences)
