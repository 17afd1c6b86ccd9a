"""How a run that an earlier release began goes on: with the defaults of that release."""

import contextlib
import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from hsk_hf.config import FORMAT_VERSION, RunDefaults, TokenizerConfig
from hsk_hf.nn.base import Base

# Version 0.1 kept no record but this one, of the settings of an unfinished run.
OLD_RECORD = "_run.json"
DROPPED_RUNS = Path(__file__).with_name("dropped-runs.safetensors")


def settings_of_format_1(folder: Path) -> dict[str, Any] | None:
    with contextlib.suppress(OSError, ValueError):
        match json.loads((folder / OLD_RECORD).read_bytes()):
            case {"preset": _, "data": _, "processes": _} as settings:
                return dict(settings)
    return None


def defaults_of(settings: dict[str, Any]) -> RunDefaults:
    """`settings` are those that an unfinished run recorded."""
    if settings.get("format") == str(FORMAT_VERSION):
        return RunDefaults()
    if "base" in settings:
        spelling = {name: settings[name] for name in ("spelling",) if name in settings}
        return RunDefaults(
            tokenizer=TokenizerConfig.from_stored({"format_version": 2} | spelling),
            format_version=2,
            config={"supporting_evidence": False},
        )
    return RunDefaults(
        tokenizer=TokenizerConfig.from_stored({"format_version": 1}),
        has_base=False,
        format_version=1,
        priors={"parser": "treebank", "file": "custom"},  # The checkpoint has their weights.
        config={"evidence_size": 0, "sentence_cuts": False, "supporting_evidence": False},
    )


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
