"""The base of format 2, as far as a pretraining run that it began needs it."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from hsk_hf.model.base import Base

DROPPED_RUNS = Path(__file__).with_name("dropped-runs.safetensors")


def base_of_format_2(base: Base) -> Base:
    """The rows and layers that a pretraining checkpoint of format 2 fills, from today's base.

    The rarest rows have left the package. They come back empty.
    """
    views = {name: base.shape["views"][name] for name in base.topic_views}
    keys = torch.cat([base.table.keys, load_file(DROPPED_RUNS)["keys"]])
    shape = {name: base.shape[name] for name in ("width", "layers")}
    old, order = Base(shape | {"rows": len(keys), "views": views}), keys.argsort()
    old.context, old.table.keys = base.context, keys[order]
    for name, values in old.table.views.state_dict().items():
        values[: len(base.table.keys)] = base.table.views.state_dict()[name]
        values.copy_(values[order])
    return old
