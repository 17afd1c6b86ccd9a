"""The base: frozen embeddings of character n-grams, and the layers that put them in context."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.model.ngrams import LazyView, LetterTable, Lookups, soft_normalize
from hsk_hf.model.packing import Groups, Letters, rows_of
from hsk_hf.model.quantization import QuantizableLinear
from hsk_hf.model.recurrence import BiLSTM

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
        return self.states(Lookups.of(letters), sentences)

    def states(self, ngrams: Lookups, sentences: Groups) -> Tensor:
        words = soft_normalize(self.table(ngrams)[0])
        weight = next(self.layer.parameters())
        words, is_learning = words.to(weight.dtype), self.training and weight.requires_grad
        return self.layer(functional.dropout(words, DROPOUT, is_learning), sentences)


MEANING_VIEW = "meaning"  # The view of the table that was learned with these layers.


class MeaningLayers(nn.Module):
    """The passage scales, or turns round, each value of an eojeol's own vector.

    Since it adds nothing of its own, what a text's sum says can be traced to its words.
    `shape` holds the `width`, and the sizes of the two outputs: `sense` follows a sentence
    encoder, and the first value of `tone` is how favourable the words are.
    """

    def __init__(self, shape: dict[str, Any], view_size: int, encoded_size: int) -> None:
        super().__init__()
        width, self.sizes = shape["width"], [shape["sense"], shape["tone"]]
        self.words = QuantizableLinear(view_size, 2 * width)
        self.read = QuantizableLinear(2 * width + encoded_size, width)
        self.layer = BiLSTM(width, width)
        self.gate = QuantizableLinear(2 * width, 2 * width)
        self.out = QuantizableLinear(2 * width, sum(self.sizes), bias=False)

    def forward(self, views: list[Tensor], encoded: Tensor, passages: Groups) -> Tensor:
        own = self.words(torch.cat([soft_normalize(view) for view in views], -1))
        states = self.layer(self.read(torch.cat([functional.gelu(own), encoded], -1)), passages)
        return self.out(own * self.gate(states).tanh())


# The view that pretraining learns from text. Any other was distilled from a teacher.
OWN_VIEW = "own"
# The meaning layers read together the sentences that begin within one stretch of so many eojeols.
PASSAGE_WORDS = 32


class Features(NamedTuple):
    """What a frozen backbone says of each eojeol."""

    views: list[Tensor]  # Each [eojeols, size]. The network and the probe read them.
    encoded: Tensor | None = None  # The sentence encoder's states, which the parser may share.


def passages_of(texts: Groups, sentences: Groups) -> Groups:
    if not torch.compiler.is_exporting() and texts.width <= PASSAGE_WORDS:
        return texts
    stretch = (texts.offset - sentences.offset) // PASSAGE_WORDS
    return Groups(texts.ends | (stretch != texts.shift(stretch[:, None], 1)[:, 0]))


class GatedConvolution(nn.Module):
    """Unlike attention it needs no padding, so it costs the same for every eojeol."""

    def __init__(self, width: int, distance: int) -> None:
        super().__init__()
        self.distance = distance
        self.norm = nn.LayerNorm(width)
        self.mix = QuantizableLinear(3 * width, 2 * width)

    def forward(self, states: Tensor, texts: Groups) -> Tensor:
        around = texts.around(self.norm(states), (-self.distance, 0, self.distance))
        return states + functional.glu(self.mix(around))


class Context(nn.Module):
    def __init__(self, inputs: int, width: int, layers: int, outputs: int) -> None:
        super().__init__()
        self.read = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(GatedConvolution(width, max(at, 1)) for at in range(layers))
        self.norm = nn.LayerNorm(width)
        self.correct = nn.Linear(width, outputs)

    def forward(self, views: list[Tensor], texts: Groups) -> Tensor:
        states = self.read(torch.cat([soft_normalize(view) for view in views], -1))
        for layer in self.layers:
            states = layer(states, texts)
        return self.norm(states)


class Base(nn.Module):
    """`shape` holds the table's `rows`, its `views` with their widths, `width` and `layers`.

    It may also hold the shapes of an `encoder` and of the `meaning` layers above it.
    """

    prefix = "hsk.embeddings.base."  # Of its tensors' names, in a classifier and in its own file.

    def __init__(self, shape: dict[str, Any]) -> None:
        super().__init__()
        # By name, since a config may be saved with its keys sorted.
        self.shape, views = shape, dict(sorted(shape["views"].items()))
        topics = {name: size for name, size in views.items() if name != MEANING_VIEW}
        self.topic_views, self._own = list(topics), list(topics).index(OWN_VIEW)
        # `hsk pretrain` changes the own view, so the meaning layers do not read that one.
        self.meaning_views = [name for name in views if name != OWN_VIEW]
        self.table = LetterTable(shape["rows"], views)
        self.context = Context(
            sum(topics.values()), shape["width"], shape["layers"], views[OWN_VIEW]
        )
        self.widths = [*topics.values(), views[OWN_VIEW]]
        self.encoder: Any = None
        if "meaning" in shape:
            self.encoder = SentenceEncoder(shape["encoder"])
            size = sum(views[name] for name in self.meaning_views)
            self.meaning = MeaningLayers(shape["meaning"], size, self.encoder.size)
            self.meaning.requires_grad_(False)
            self.widths += self.meaning.sizes

    def forward(
        self,
        letters: Letters,
        texts: Groups,
        sentences: Groups,
        unspaced_share: float,
        with_context: bool = True,
    ) -> Features:
        """The views are the table's, the own one in its context, and then sense and tone."""
        dtype = self.context.read.weight.dtype
        ngrams = Lookups.across_spaces(letters, texts.ends, unspaced_share)
        looked_up: list[Any] = (
            [LazyView(self.table, view, ngrams, dtype) for view in self.table.views.values()]
            if texts.is_long
            else [view.to(dtype) for view in self.table(ngrams)]
        )
        by_name = dict(zip(self.table.views, looked_up, strict=True))
        views = [by_name[name] for name in self.topic_views]

        def in_context(rows: slice, part: Groups) -> Tensor:
            own = [rows_of(view, rows) for view in views]
            return self.in_context(own, self.context(own, part))

        if with_context:
            reach = sum(max(at, 1) for at in range(self.shape["layers"]))
            views = [*views, texts.in_parts(in_context, reach)]
        if self.encoder is None:
            return Features(views)
        if texts.is_long:
            encoded = sentences.in_parts(
                lambda rows, part: self.encoder(letters.part(rows), part), None
            )
        else:
            encoded = self.encoder.states(ngrams.as_written(), sentences)

        def meant(rows: slice, part: Groups) -> Tensor:
            own = [rows_of(by_name[name], rows) for name in self.meaning_views]
            return self.meaning(own, rows_of(encoded, rows), part)

        meanings = passages_of(texts, sentences).in_parts(meant, None)
        return Features([*views, *meanings.split_with_sizes(self.meaning.sizes, -1)], encoded)

    def view_sizes(self, with_context: bool) -> list[int]:
        """Return the sizes of the views that `forward` gives."""
        context = len(self.topic_views)
        return [size for at, size in enumerate(self.widths) if with_context or at != context]

    def train(self, mode: bool = True) -> Self:
        """It has no dropout, and the LSTMs of a frozen part take their quickest route."""
        return super().train(False)

    def in_context(self, views: list[Tensor], states: Tensor) -> Tensor:
        return views[self._own] + self.context.correct(states)
