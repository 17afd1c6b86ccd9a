"""Which runs of letters get a row in the table, and how much each one weighs."""

import torch
from torch import Tensor

from hsk_hf.nn.base import OWN_VIEW, Base
from hsk_hf.nn.table import find_rows
from hsk_hf.training.base.stream import add_counts

MIN_COUNT = 3
RUNS_PER_EOJEOL = 10  # About; it only sets the vectors' scale.


def run_shares(counted: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Each run's share of the text as batches draw it, with small files counting more."""
    keys, counts = add_counts(counted)
    _, shares = add_counts([(found, times / times.sum().sqrt()) for found, times in counted])
    kept = counts >= MIN_COUNT
    return keys[kept], (shares[kept] / shares.sum()).float()


def commonest(keys: Tensor, shares: Tensor, count: int) -> tuple[Tensor, Tensor]:
    kept = shares.sort(descending=True, stable=True).indices[:count].sort().values
    return keys[kept], shares[kept]


def shares_of(known: Tensor, keys: Tensor, shares: Tensor) -> Tensor:
    """For each of the table's runs `known`; zero for those that the text lacks."""
    rows, found = find_rows(known, keys)
    return torch.zeros(len(known)).index_copy(0, rows, shares[found])


def damping(shares: Tensor, knee: float) -> Tensor:
    """Runs with a share above `knee` count less (Arora, Liang and Ma 2017)."""
    return knee / (knee + shares)


def unit_scale(vectors: Tensor, shares: Tensor) -> Tensor:
    """Scale the rows so that an eojeol's sum has values of about one."""
    return vectors * (RUNS_PER_EOJEOL * shares @ vectors.square().mean(1)).rsqrt()


def new_base(keys: Tensor, views: dict[str, Tensor], width: int, layers: int) -> Base:
    widths = {name: vectors.shape[1] for name, vectors in views.items()}
    base = Base({"rows": len(keys), "views": widths, "width": width, "layers": layers})
    base.table.keys = keys
    for name, vectors in views.items():
        base.table.view(name).store(vectors)
    torch.nn.init.zeros_(base.context.correct.weight)
    torch.nn.init.zeros_(base.context.correct.bias)
    return base


def add_runs(base: Base, keys: Tensor, shares: Tensor, count: int) -> None:
    """Give empty rows to the commonest runs that the table lacks."""
    table = base.table
    missing = ~torch.isin(keys, table.keys)
    added, _ = commonest(keys[missing], shares[missing], count)
    table.keys, order = torch.cat([table.keys, added]).sort()
    for view in map(table.view, table.views):
        view.codes = torch.cat([view.codes, view.codes.new_zeros(len(added), view.codes.shape[1])])
        view.codes = view.codes[order]
        view.steps = torch.cat([view.steps, torch.zeros(len(added))])[order]
    base.shape = base.shape | {"rows": len(table.keys)}


def own_vectors(base: Base) -> Tensor:
    return base.table.view(OWN_VIEW)(torch.arange(len(base.table.keys)))
