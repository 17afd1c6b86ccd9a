"""Rebuild the classifiers that ship in the package."""

import argparse
import json
import shutil
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from hsk_hf.model.base import MEANING_VIEW
from hsk_hf.saving.loading import packaged_weights, write_config
from hsk_hf.saving.locations import CONFIG, SHIPPED_MODELS, WEIGHTS
from scripts.build.sentiment.training import trained_sentiment
from scripts.measures.labels import trained
from scripts.runs import Place

SEED = 1
MAX_BYTES = 20_000_000
TRAINERS = {
    "news-topics": lambda place: trained("ynat", SEED, place),
    "sentiment": lambda place: trained_sentiment(SEED, place),
}


def ship(run: Path, folder: Path) -> None:
    """Copy a trained model, without the weights that it has from the package."""
    own = load_file(run / WEIGHTS)
    for name, shipped in packaged_weights().items():
        if name in own and torch.equal(own[name], shipped.to(own[name].dtype)):
            del own[name]
        elif name in own and MEANING_VIEW not in name:  # The sentiment model fine-tunes those.
            raise SystemExit(f"{run} has another base or parser than the package; train it again")
    if (size := sum(weights.nbytes for weights in own.values())) > MAX_BYTES:
        raise SystemExit(f"the model has {size:,} bytes, and may have {MAX_BYTES:,}")
    folder.mkdir(parents=True, exist_ok=True)
    save_file(own, folder / WEIGHTS, {"format": "pt"})
    write_config(folder, json.loads((run / CONFIG).read_bytes()) | {"uses_packaged_weights": True})
    for name in ("tokenizer_config.json", "vocab.txt"):
        shutil.copyfile(run / name, folder / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/results.md describes")
    parser.add_argument("--models", nargs="+", choices=TRAINERS, default=list(TRAINERS))
    parser.add_argument(
        "--runs",
        type=Path,
        default=Path("runs/measure"),
        help="where to train; a finished run, such as one of scripts.measures, is taken as it is",
    )
    arguments = parser.parse_args()
    arguments.runs.mkdir(parents=True, exist_ok=True)
    for name in arguments.models:
        ship(TRAINERS[name](Place(arguments.data, arguments.runs)), SHIPPED_MODELS[name])


if __name__ == "__main__":
    main()
