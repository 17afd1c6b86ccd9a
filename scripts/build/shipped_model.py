"""Rebuild the news-topic model that ships in the package, with the default recipe."""

import argparse
import json
import shutil
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from hsk_hf import train
from hsk_hf.saving.loading import borrowed_weights, write_config
from hsk_hf.saving.locations import CONFIG, SHIPPED_MODEL, WEIGHTS

SEED = 1
MAX_BYTES = 20_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with ynat/train.tsv")
    parser.add_argument(
        "--run",
        type=Path,
        default=Path(f"runs/measure/ynat-{SEED}"),
        help="where to train; a finished run, such as one of scripts.measures, is taken as it is",
    )
    arguments = parser.parse_args()
    run = arguments.run
    train(arguments.data / "ynat" / "train.tsv", run, seed=SEED, resume=True)
    own = load_file(run / WEIGHTS)
    for name, shipped in borrowed_weights().items():
        if not torch.equal(trained := own.pop(name), shipped.to(trained.dtype)):
            raise SystemExit(f"{run} has another base or parser than the package; train it again")
    if (size := sum(weights.nbytes for weights in own.values())) > MAX_BYTES:
        raise SystemExit(f"the model has {size:,} bytes, and may have {MAX_BYTES:,}")
    SHIPPED_MODEL.mkdir(parents=True, exist_ok=True)
    save_file(own, SHIPPED_MODEL / WEIGHTS, {"format": "pt"})
    write_config(SHIPPED_MODEL, json.loads((run / CONFIG).read_bytes()) | {"borrows": True})
    for name in ("tokenizer_config.json", "vocab.txt"):
        shutil.copyfile(run / name, SHIPPED_MODEL / name)


if __name__ == "__main__":
    main()
