"""Learn the base's WordPiece vocabulary over Kkma's output, and save its tokenizer."""

import argparse
import itertools
import random
from pathlib import Path

from hsk_hf import HSKTokenizer
from hsk_hf.config import TokenizerConfig
from hsk_hf.io.files import read_lines
from hsk_hf.presets import BASE_VOCAB_SIZE
from hsk_hf.saving.locations import SHIPPED_BASE
from hsk_hf.text.document import chunks_of
from hsk_hf.text.tokenizer import train_raw_vocabulary

# The characters that each file gives. The comments on news are left out, for their abuse.
SOURCES = {
    "klue-sentences": 400_000,
    "nsmc": 250_000,
    "petitions": 200_000,
    "kowiki-0": 100_000,
    "chat": 100_000,
}
FIRST_LINES = 50_000  # Of each file, from which its sample is drawn.


def build_tokenizer(data: Path, out: Path) -> None:
    texts: list[str] = []
    for name, characters in SOURCES.items():
        lines = list(itertools.islice(read_lines(data / "text" / f"{name}.txt.xz"), FIRST_LINES))
        random.Random(0).shuffle(lines)
        texts += next(chunks_of(lines, len, characters))
    config = TokenizerConfig(analyzes=False)
    pieces = train_raw_vocabulary(texts, config, BASE_VOCAB_SIZE, sum(map(len, texts)))
    HSKTokenizer(pieces=pieces, **vars(config)).save_pretrained(out)


if __name__ == "__main__":
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("data", type=Path, help="a folder with text/")
    command.add_argument("--out", type=Path, default=SHIPPED_BASE)
    build_tokenizer(**vars(command.parse_args()))
