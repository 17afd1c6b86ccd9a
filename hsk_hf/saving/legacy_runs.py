"""How a run that an earlier release began goes on: with the defaults of that release."""

import contextlib
import json
import math
from pathlib import Path
from typing import Any

from hsk_hf.config import FORMAT_VERSION, RunDefaults, TokenizerConfig

# Version 0.1 kept no record but this one, of the settings of an unfinished run.
OLD_RECORD = "_run.json"
BASE_PRESET_OF_FORMAT_2 = {
    "min_steps": 100,
    "passage_tokens": math.inf,
    "config": {
        "lead_boost": 3,
        "weighs_length": True,
        "unspaced_share": 0.6,
        "dropout": 0.2,
        "token_dropout": 0.15,
    },
}
PAPER_PRESET_OF_FORMAT_2 = {
    "epochs": 6,
    "config": {"dropout": 0.3, "token_dropout": 0.0, "weighs_length": False},
    "arguments": {
        "learning_rate": 0.005,
        "layer_damping": 1.0,
        "length_weight": 0.3,
        "label_smoothing_factor": 0.0,
    },
}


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
            presets={"base": BASE_PRESET_OF_FORMAT_2, "paper": PAPER_PRESET_OF_FORMAT_2},
        )
    return RunDefaults(
        tokenizer=TokenizerConfig.from_stored({"format_version": 1}),
        has_base=False,
        format_version=1,
        presets={"paper": PAPER_PRESET_OF_FORMAT_2},
        priors={"parser": "treebank", "file": "custom"},  # The checkpoint has their weights.
        config={"evidence_size": 0, "sentence_cuts": False, "supporting_evidence": False},
    )
