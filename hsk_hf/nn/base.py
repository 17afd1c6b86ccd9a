"""The base: a table of letter runs, and the layers that read each eojeol in its context."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.layout import Groups, Letters
from hsk_hf.nn.meaning import MEANING_VIEW, MeaningLayers
from hsk_hf.nn.sentence_encoder import SentenceEncoder
from hsk_hf.nn.table import LazyView, LetterTable, Runs, soft_normalize

# The view that pretraining learns from text. Any other was distilled from a teacher.
OWN_VIEW = "own"
# The meaning layers read together the sentences that begin within one stretch of so many eojeols.
PASSAGE_WORDS = 32


class Features(NamedTuple):
    """What a frozen backbone says of each eojeol."""

    views: list[Tensor]  # Each [eojeols, size]. The network and the probe read them.
    encoded: Tensor | None = None  # The sentence encoder's states, which the parser may share.


def passages_of(texts: Groups, sentences: Groups) -> Groups:
    stretch = (texts.offset - sentences.offset) // PASSAGE_WORDS
    return Groups(texts.ends | (stretch != texts.shift(stretch[:, None], 1)[:, 0]))


class GatedConvolution(nn.Module):
    """Unlike attention it needs no padding, so it costs the same for every eojeol."""

    def __init__(self, width: int, distance: int) -> None:
        super().__init__()
        self.distance = distance
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Linear(3 * width, 2 * width)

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
        self, letters: Letters, texts: Groups, sentences: Groups, unspaced_share: float
    ) -> Features:
        """The views are the table's, the own one in its context, and then sense and tone."""
        dtype = self.context.read.weight.dtype
        runs = Runs.across_spaces(letters, texts.ends, unspaced_share)
        looked_up: list[Any] = (
            [LazyView(self.table, view, runs, dtype) for view in self.table.views.values()]
            if texts.is_long
            else [view.to(dtype) for view in self.table(runs)]
        )
        by_name = dict(zip(self.table.views, looked_up, strict=True))
        views = [by_name[name] for name in self.topic_views]

        def in_context(rows: slice, part: Groups) -> Tensor:
            own = [view[rows] for view in views]
            return self.in_context(own, self.context(own, part))

        reach = sum(max(at, 1) for at in range(self.shape["layers"]))
        views = [*views, texts.in_parts(in_context, reach)]
        if (encoded := self.encoded(letters, sentences)) is None:
            return Features(views)

        def meant(rows: slice, part: Groups) -> Tensor:
            own = [by_name[name][rows] for name in self.meaning_views]
            return self.meaning(own, encoded[rows], part)

        meanings = passages_of(texts, sentences).in_parts(meant, None)
        return Features([*views, *meanings.split(self.meaning.sizes, -1)], encoded)

    def encoded(self, letters: Letters, sentences: Groups) -> Tensor | None:
        if self.encoder is None:
            return None
        return sentences.in_parts(lambda rows, part: self.encoder(letters.part(rows), part), None)

    def train(self, mode: bool = True) -> Self:
        """It has no dropout, and the LSTMs of a frozen part take their quickest route."""
        return super().train(False)

    def in_context(self, views: list[Tensor], states: Tensor) -> Tensor:
        return views[self._own] + self.context.correct(states)
