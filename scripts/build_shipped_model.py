"""Rebuild the news-topic model that ships in the package, with the default recipe."""

import argparse
import shutil
from pathlib import Path

from hsk_hf import train
from hsk_hf.storage import SHIPPED_MODEL

SEED = 1
FILES = ("config.json", "model.safetensors", "tokenizer_config.json", "vocab.txt")
MAX_BYTES = 20_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with ynat/train.tsv")
    parser.add_argument(
        "--run",
        type=Path,
        default=Path(f"runs/measure/ynat-{SEED}"),
        help="where to train; a finished run, such as measure.py's, is taken as it is",
    )
    arguments = parser.parse_args()
    train(arguments.data / "ynat" / "train.tsv", arguments.run, seed=SEED, resume=True)
    size = sum((arguments.run / name).stat().st_size for name in FILES)
    if size > MAX_BYTES:
        raise SystemExit(f"the model has {size:,} bytes, and may have {MAX_BYTES:,}")
    SHIPPED_MODEL.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        shutil.copyfile(arguments.run / name, SHIPPED_MODEL / name)


if __name__ == "__main__":
    main()
