"""Packed tensors, which have a row for each real item, and the groups that their rows form."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
import torch
from propcache import cached_property
from torch import Tensor
from torch.nn import functional

from hsk_hf.text.encoding import code_points
from hsk_hf.text.morphology import Ending

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MIN_BUCKET_WIDTH, MAX_SINGLE_BUCKET = 4, 256
# With each further stretch of this many tokens, a document's opening counts once more.
LEAD_STRETCH = 160
PART_ITEMS = 4096
MAX_SHARED_SIZE = 128  # Up to here, all single groups of one size share their indices.


ALL_ROWS = slice(None)


def rows_of(items: Any, rows: slice) -> Tensor:
    """Return `items[rows]`. To slice all rows of a tensor would cost as much as a small product."""
    return items if rows is ALL_ROWS and isinstance(items, Tensor) else items[rows]


def constant(make: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep a function's tensors, in a form that training can use too."""
    return cast(Any, functools.cache(torch.inference_mode(False)(make)))


def number(value: float, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """Return a scalar tensor. A Python number would be converted anew by each operation."""
    return _number(value, device, dtype or (torch.long if type(value) is int else torch.float))


@constant
def _number(value: float, device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.tensor(value, dtype=dtype, device=device)


@constant
def _numbers(values: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor(values, device=device)


class Groups:
    """Consecutive runs of packed items, given by a flag on the last item of each run.

    Rows are picked with `index_select`, whose gradient, unlike that of `x[rows]`, is added up
    in a fixed order on the CPU.
    """

    def __init__(self, ends: Tensor) -> None:
        self.ends = ends
        self.last = ends.nonzero().flatten()  # The last item of each group.
        self.count = self.last.shape[0]
        self._neighbours: dict[tuple[int, ...], Tensor] = {}
        # One text at a time is how a service is asked, and then each operation's overhead counts.
        self.is_single = not torch.compiler.is_exporting() and self.count == 1
        if self.is_single and ends.shape[0] <= MAX_SHARED_SIZE:
            vars(self).update(_of_one_group(ends.shape[0], ends.device))

    @classmethod
    def of_sizes(cls, sizes: Tensor) -> "Groups":
        ends = sizes.new_zeros(int(sizes.sum()), dtype=torch.bool)
        return cls(ends.index_fill(0, sizes.cumsum(0) - 1, True))

    @cached_property
    def index(self) -> Tensor:
        """The group of each item."""
        if self.is_single:
            return self.last.new_zeros(self.ends.shape)
        flags = self.ends.long()
        return flags.cumsum(0).sub_(flags)

    @cached_property
    def _stops(self) -> Tensor:
        return self.last + number(1, self.last.device)

    @cached_property
    def first(self) -> Tensor:
        return functional.pad(self._stops, (1, 0))[:-1]

    @cached_property
    def sizes(self) -> Tensor:
        return self._stops if self.is_single else self._stops - self.first

    @cached_property
    def offset(self) -> Tensor:
        places = torch.arange(self.ends.shape[0], device=self.ends.device)
        return places if self.is_single else places - self.spread(self.first)

    @cached_property
    def width(self) -> Any:
        return self.ends.shape[0] if self.is_single else self.sizes.max().item()

    @cached_property
    def _slots(self) -> Tensor:
        return self.index * self.width + self.offset

    @cached_property
    def mirror(self) -> Tensor:
        """The items with each group reversed."""
        return self.spread(self.last) - self.offset

    @cached_property
    def steps(self) -> tuple[Tensor, list[int], Tensor]:
        """The items step by step, longest group first, as read forwards and then backwards.

        Also returns where each step's items begin, and the way back from both orders' rows to the
        items, each with its two directions side by side.
        """
        sizes = np.diff(last := self.last.numpy(), prepend=-1)
        lasts, lengths = last.repeat(sizes), sizes.repeat(sizes)  # Of each item's group.
        offsets = np.arange(len(lasts)) - (lasts + 1 - lengths)
        order, mirror = np.lexsort((-lengths, offsets)), lasts - offsets
        places = order.argsort()
        slots = np.stack([places, len(places) + places[mirror]], 1).ravel()
        edges = [0, *np.bincount(offsets).cumsum().tolist()]
        return torch.from_numpy(np.append(order, mirror[order])), edges, torch.from_numpy(slots)

    @cached_property
    def length_buckets(self) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        """Groups of like size, padded together, so that one long group does not widen them all.

        A bucket is its items' indices, [groups, width], and a mask of the real ones. Also returns
        where each item lies once the buckets are flattened and joined.
        """
        last = self.last.cpu().numpy()  # These steps are many and small, which suits numpy.
        sizes = np.diff(last, prepend=-1)
        first, starts = last + 1 - sizes, np.empty_like(last)
        kinds = np.ceil(np.log2(np.maximum(sizes, MIN_BUCKET_WIDTH)))
        kinds *= len(sizes) * sizes.max() > MAX_SINGLE_BUCKET  # Padding costs less than a bucket.
        buckets, filled = [], 0
        for kind in np.unique(kinds):
            chosen = np.flatnonzero(kinds == kind)
            members, limits = (
                first[chosen, None] + np.arange(sizes[chosen].max()),
                last[chosen, None],
            )
            buckets.append(
                (self._tensor(np.minimum(members, limits)), self._tensor(members <= limits))
            )
            starts[chosen] = filled + members.shape[1] * np.arange(len(chosen))
            filled += members.size
        return buckets, self._tensor((starts - first).repeat(sizes) + np.arange(last[-1] + 1))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.ends.device)

    @property
    def is_long(self) -> bool:
        """Whether `in_parts` divides the items, which it does only in inference."""
        is_inference = not torch.compiler.is_exporting() and torch.is_inference_mode_enabled()
        return is_inference and self.ends.shape[0] > 2 * PART_ITEMS

    def in_parts(self, work: Callable[[slice, "Groups"], Tensor], reach: int | None) -> Tensor:
        """Gives `work(all rows, self)`, for a long text part by part, which saves memory.

        An item's result may depend on `reach` items on either side, or with None on its group.
        """
        if not self.is_long:
            return work(ALL_ROWS, self)
        start, count, results = 0, len(self.ends), torch.empty(0)
        while start < count:
            stop = min(start + PART_ITEMS, count)
            stop = int(self.last[self.index[stop - 1]]) + 1 if reach is None else stop
            rows = slice(max(start - (reach or 0), 0), stop + (reach or 0))
            part = work(rows, Groups(functional.pad(self.ends[rows][:-1], (0, 1), value=True)))
            results = results if start else part.new_empty(count, *part.shape[1:])
            results[start:stop], start = part[start - rows.start : stop - rows.start], stop
        return results

    def pad(self, items: Tensor) -> Tensor:
        """[items, ...] to [groups, width, ...], filled with zeros."""
        if self.is_single:
            return items[None]
        padded = items.new_zeros(self.count * self.width, *items.shape[1:])
        return padded.index_copy(0, self._slots, items).unflatten(0, (self.count, self.width))

    def unpad(self, padded: Tensor) -> Tensor:
        return padded[0] if self.is_single else padded.flatten(0, 1).index_select(0, self._slots)

    def spread(self, values: Tensor) -> Tensor:
        """[groups, ...] to [items, ...]: each item gets its group's."""
        return values.index_select(0, self.index)

    def sum(self, items: Tensor) -> Tensor:
        if self.is_single:
            return items.sum(0, keepdim=True, dtype=items.dtype)
        return add_up(items, self.index, self.count)

    def mean(self, items: Tensor) -> Tensor:
        """[items, size] to [groups, size]."""
        if self.is_single:
            return items.mean(0, keepdim=True)
        return self.sum(items) / self.sizes.unsqueeze(1)

    def max(self, scores: Tensor) -> Tensor:
        """Of floats only, since Apple's GPUs have no such maximum of 64-bit integers."""
        return scores.new_zeros(self.count).scatter_reduce(
            0, self.index, scores, "amax", include_self=False
        )

    def softmax(self, scores: Tensor) -> Tensor:
        if self.is_single:
            return scores.float().softmax(0)
        weights = (scores.float() - self.spread(self.max(scores.detach().float()))).exp()
        return weights / self.spread(self.sum(weights))

    def lead(self, length: int) -> Tensor:
        """1 for the first `length` items of each group, and then fading."""
        return (length / (self.offset + 1)).clamp(max=1) ** 2

    def shift(self, items: Tensor, by: int) -> Tensor:
        """Give each item the row `by` places on, or zeros where that lies outside its group."""
        if self.is_single and abs(by) <= items.shape[0]:
            return functional.pad(items, (0, 0, -by, by)) if by else items
        return self.around(items, (by,))

    @cached_property
    def _room(self) -> tuple[Tensor, ...]:
        """Each [items, 1]: the steps to its group's first and last item, and its row from 1."""
        rows = torch.arange(self.ends.shape[0], device=self.ends.device)
        columns = self.spread(self.first) - rows, self.spread(self.last) - rows, rows + 1
        return tuple(column.unsqueeze(1) for column in columns)

    def around(self, items: Tensor, places: tuple[int, ...]) -> Tensor:
        """The shifts by each of `places`, side by side."""
        if self.is_single and len(places) > 1:
            return torch.cat([self.shift(items, by) for by in places], -1)
        if places not in self._neighbours:
            before, after, row = self._room
            steps = _numbers(places, self.ends.device)
            self._neighbours[places] = (
                (row + steps) * (steps >= before) * (steps <= after)
            ).flatten()
        padded = functional.pad(items, (0, 0, 1, 0)).index_select(0, self._neighbours[places])
        return padded.view(-1, len(places) * items.shape[1])


@constant
def _of_one_group(size: int, device: torch.device) -> dict[str, object]:
    """Return the properties that all single groups of this size share."""
    groups = Groups.__new__(Groups)
    groups.ends, groups.is_single = torch.arange(size, device=device) == size - 1, True
    groups.last = torch.full((1,), size - 1, device=device)
    names = ("index", "first", "sizes", "offset", *["steps"] * groups.ends.is_cpu)
    return {name: getattr(groups, name) for name in names}


@dataclass(eq=False)
class Letters:
    """The letters of a batch's eojeols, one eojeol after another."""

    points: Tensor  # Unicode code points.
    eojeols: Tensor  # The eojeol of each letter.
    words: int  # Eojeols. That of an empty text has no letter.

    @classmethod
    def of(cls, words: list[str], device: torch.device | None = None) -> "Letters":
        points = code_points("".join(words))
        eojeols = np.repeat(np.arange(len(words)), [len(word) for word in words])
        return cls(torch.tensor(points).to(device), torch.tensor(eojeols).to(device), len(words))

    def part(self, rows: slice) -> "Letters":
        """The letters of the eojeols `rows`, as `Groups.in_parts` gives them."""
        if rows.stop is None:
            return self
        kept = (self.eojeols >= rows.start) & (self.eojeols < rows.stop)
        count = min(rows.stop, self.words) - rows.start
        return Letters(self.points[kept], self.eojeols[kept] - rows.start, count)

    @cached_property
    def closes(self) -> Tensor:
        """Whether each letter is the last of its eojeol."""
        return run_ends(self.eojeols)


def run_ends(numbers: Tensor) -> Tensor:
    """Whether each is the last of a run of equal numbers. None is negative."""
    return numbers != functional.pad(numbers, (0, 1), value=-1)[1:]


def add_up(items: Tensor, bags: Tensor, count: int) -> Tensor:
    """[items, ...] to [count, ...]."""
    return items.new_zeros(count, *items.shape[1:]).index_add_(0, bags, items)


def sum_bags(
    table: Tensor, rows: Tensor, bags: Tensor, count: int, weights: Tensor | None = None
) -> Tensor:
    """Add up `rows` of `table` into `count` bags, without a copy of each. `bags` ascends."""
    if torch.compiler.is_exporting():  # A graph would loop over the bags.
        items = table.index_select(0, rows)
        return add_up(items if weights is None else items * weights[:, None], bags, count)
    offsets = bag_offsets(bags, count)
    return functional.embedding_bag(rows, table, offsets, mode="sum", per_sample_weights=weights)


def bag_offsets(bags: Tensor, count: int) -> Tensor:
    return torch.searchsorted(bags.contiguous(), torch.arange(count, device=bags.device))


class Layout:
    """Tokens grouped by text, window and eojeol; eojeols grouped by text and window."""

    def __init__(
        self,
        attention_mask: Tensor,
        eojeol_ends: Tensor,
        endings: Tensor,
        window_size: int,
        lead_boost: float | None = 0,
    ) -> None:
        self.visible = attention_mask.bool()
        self._slots: Tensor | None = None  # Of the tokens in the padded batch, if it has padding.
        if torch.compiler.is_exporting() or not self.visible.all():
            # An empty text is read as one padding token.
            is_first = torch.arange(self.visible.shape[1], device=self.visible.device) == 0
            mask = self.visible | (is_first & ~self.visible.any(1, keepdim=True))
            self._slots = mask.flatten().nonzero().flatten()
            rows = self._slots.div(mask.shape[1], rounding_mode="trunc")
            self.texts = Groups(rows != functional.pad(rows, (0, 1), value=-1)[1:])
        else:
            self.texts = Groups(functional.pad(~self.visible[:, 1:], (0, 1), value=True).flatten())
        self.eojeols = Groups(self.pack(eojeol_ends).bool() | self.texts.ends)
        self.text_eojeols = Groups(self.texts.ends.index_select(0, self.eojeols.last))
        self.window_eojeols, self.windows = self.text_eojeols, self.texts
        longest = torch.inf if torch.compiler.is_exporting() else self.visible.shape[1]
        if longest > window_size:
            window_ends = self._window_ends(self.pack(endings)[self.eojeols.last], window_size)
            self.window_eojeols = Groups(window_ends)
            self.windows = Groups(self.on_last_tokens(window_ends))
        self.counts_lead = lead_boost is not None
        self.lead_boosts: Tensor | None = None  # [texts], unless all would be zero.
        if lead_boost and longest > LEAD_STRETCH:
            self.lead_boosts = (self.texts.sizes / LEAD_STRETCH - 1).clamp(0, lead_boost)

    def emphasis(self, items: Groups, texts: Tensor, length: int, usual: float) -> Tensor:
        """The weight of `items`, which belong to `texts`, where the first `length` are an opening.

        The opening is often a title. It counts `usual` times more, and in a long text yet more.
        """
        if not self.counts_lead:
            return torch.ones_like(texts, dtype=torch.float)
        boosts = usual if self.lead_boosts is None else usual + self.lead_boosts[texts]
        return 1 + items.lead(length) * boosts

    def pack(self, padded: Tensor) -> Tensor:
        """[texts, length, ...] to [tokens, ...]."""
        tokens = padded.flatten(0, 1)
        return tokens if self._slots is None else tokens.index_select(0, self._slots)

    def unpack(self, tokens: Tensor) -> Tensor:
        """[..., tokens] to [..., texts, length], with zeros at padding."""
        if self._slots is None:
            return tokens.unflatten(-1, self.visible.shape)
        padded = tokens.new_zeros(*tokens.shape[:-1], self.visible.numel())
        padded = padded.index_copy(-1, self._slots, tokens)
        return padded.unflatten(-1, self.visible.shape) * self.visible

    def on_last_tokens(self, eojeols: Tensor) -> Tensor:
        """[..., eojeols] to [..., tokens], with zeros inside an eojeol."""
        tokens = eojeols.new_zeros(*eojeols.shape[:-1], self.eojeols.ends.shape[0])
        return tokens.index_copy(-1, self.eojeols.last, eojeols)

    def from_windows(self, windows: Tensor) -> Tensor:
        """[rollouts, windows, eojeols] to [rollouts, tokens], with zeros inside an eojeol."""
        return self.on_last_tokens(self.window_eojeols.unpad(windows.movedim(0, -1)).T)

    def _window_ends(self, endings: Tensor, window_size: int) -> Tensor:
        """End one window in each half-window of a long text, where it breaks the least."""
        texts = self.text_eojeols
        position = self.texts.offset[self.eojeols.last]
        block = position // (window_size // 2)
        blocks = Groups((block != texts.shift(block[:, None], 1)[:, 0]) | texts.ends)
        pause = (
            3 * (endings == Ending.SENTENCE)
            + 2 * (endings == Ending.COMMA)
            + (endings == Ending.CONNECTIVE)
        )
        score = (pause * window_size + blocks.offset).float()
        is_long = self.texts.sizes[texts.index] > window_size
        is_last = texts.ends[blocks.last][blocks.index]
        return texts.ends | (is_long & ~is_last & (score == blocks.max(score)[blocks.index]))
