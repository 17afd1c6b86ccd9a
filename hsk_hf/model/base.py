"""A bidirectional LSTM over packed items."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.model.ngrams import LazyView, LetterTable, Lookups, soft_normalize
from hsk_hf.model.packing import Groups, Letters, operator


class BiLSTM(nn.Module):
    """The backward half reads each group mirrored, so that padding always comes last."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(inputs, width, batch_first=True)
        self.back = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, items: Tensor, groups: Groups) -> Tensor:
        """[items, inputs] to [items, 2 * width]."""
        weights: list[Tensor] = [*self.ahead.all_weights[0], *self.back.all_weights[0]]
        if torch.compiler.is_exporting():
            shape = items.shape[0], 2 * self.ahead.hidden_size
            return operator("BiLSTM", [items, *groups.graph_buckets, *weights], shape)
        learns = torch.is_grad_enabled() and (items.requires_grad or weights[0].requires_grad)
        if items.is_cpu and not learns:
            return _by_steps(items, groups, weights)
        mirror = groups.mirror
        back = _by_buckets(self.back, items.index_select(0, mirror), groups)
        return torch.cat([_by_buckets(self.ahead, items, groups), back.index_select(0, mirror)], -1)


def _by_steps(items: Tensor, groups: Groups, weights: list[Tensor]) -> Tensor:
    """Both directions at once, in place and without padding.

    On a CPU this is faster than the fused kernel, which needs padding, and
    rearranges its weights at each call.
    """
    (orders, sizes, slots), items = groups.steps, items.to(weights[0].dtype)
    width = weights[1].shape[1]
    gates, states = items.new_empty(len(items), 2, 4 * width), items.new_empty(len(items), 2, width)
    recurrences = []
    for side, order, own_gates, own_states in zip(
        (0, 4), orders, gates.unbind(1), states.unbind(1), strict=True
    ):
        reading, recurrent, bias, more_bias = weights[side : side + 4]
        torch.addmm(bias + more_bias, items.index_select(0, order), reading.T, out=own_gates)
        recurrences.append((own_gates.split(sizes), own_states.split(sizes), recurrent.T))
    steps = zip(*(part.split(sizes) for part in (gates, *gates.chunk(4, -1), states)), strict=True)
    cells = None
    for step, (whole, entering, keeping, new, leaving, state) in enumerate(steps):
        count = sizes[step]
        for own_gate, own_state, recurrent in recurrences if step else ():
            own_gate[step].addmm_(_first(own_state[step - 1], count), recurrent)
        new = new.tanh()
        whole.sigmoid_()
        new.mul_(entering)
        cells = new if cells is None else new.addcmul_(keeping, _first(cells, count))
        torch.mul(leaving, cells.tanh(), out=state)
    return states.view(-1, width).index_select(0, slots).view(-1, 2 * width)


def _first(rows: Tensor, count: int) -> Tensor:
    return rows if rows.shape[0] == count else rows[:count]


def _by_buckets(layer: nn.LSTM, items: Tensor, groups: Groups) -> Tensor:
    buckets, slots = groups.length_buckets
    padded = (items.index_select(0, rows.flatten()).unflatten(0, rows.shape) for rows, _ in buckets)
    return torch.cat([layer(bucket)[0].flatten(0, 1) for bucket in padded]).index_select(0, slots)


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
        words = soft_normalize(self.table(Lookups.of(letters))[0])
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
        self.words = nn.Linear(view_size, 2 * width)
        self.read = nn.Linear(2 * width + encoded_size, width)
        self.layer = BiLSTM(width, width)
        self.gate = nn.Linear(2 * width, 2 * width)
        self.out = nn.Linear(2 * width, sum(self.sizes), bias=False)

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
        runs = Lookups.across_spaces(letters, texts.ends, unspaced_share)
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
