"""Teach the base its topics: distil floret's vectors, then pretrain on text."""

import json
from pathlib import Path

import mmh3
import numpy as np
import torch
from torch import Tensor

from hsk_hf.io.files import read_lines
from hsk_hf.model.base import OWN_VIEW, Base
from hsk_hf.model.ngrams import spell
from hsk_hf.saving.loading import BASE
from hsk_hf.saving.locations import CONFIG
from hsk_hf.training import pretraining_data as vocabulary
from hsk_hf.training.pretraining import pretrain
from hsk_hf.training.pretraining_data import count_ngrams

ROWS, FLORET_SIZE, OWN_SIZE, WIDTH, LAYERS = 170_000, 256, 128, 128, 3
FLORET_KNEE = 1e-4
STEPS = 5000


def floret_vectors(folder: Path, keys: Tensor) -> Tensor:
    """floret adds up two hashed rows for each run of two or three letters, and has no others."""
    settings = json.loads((folder / "vectors.cfg").read_bytes())
    table = np.load(folder / "vectors")
    vectors = np.zeros((len(keys), table.shape[1]), np.float32)
    for vector, run in zip(vectors, map(spell, keys.tolist()), strict=True):
        if len(run) > 1:
            run = run[0].replace(" ", settings["bow"]) + run[1:].replace(" ", settings["eow"])
            hashed = mmh3.hash64(run.encode(), settings["hash_seed"], signed=False)[0]
            vector += table[[half % len(table) for half in divmod(hashed, 2**32)]].sum(0)
    return torch.from_numpy(vectors)


def distil(vectors: Tensor, shares: Tensor) -> Tensor:
    """Damp common runs, centre, keep the main directions in order, and whiten them halfway."""
    weights = vocabulary.damping(shares, FLORET_KNEE) * vectors.any(1)
    mean = (shares * weights) @ vectors / (shares @ weights)
    centred = (vectors - mean) * weights[:, None]
    variances, directions = torch.linalg.eigh((centred * shares[:, None]).T @ centred)
    projection = (directions * variances**-0.25).flip(1)[:, :FLORET_SIZE]
    return vocabulary.unit_scale(centred @ projection, shares)


def write_start(keys: Tensor, shares: Tensor, floret: Path, folder: Path) -> None:
    """A base with floret's view, and with nothing learned yet."""
    torch.manual_seed(0)
    views = {
        "floret": distil(floret_vectors(floret, keys), shares),
        OWN_VIEW: torch.zeros(len(keys), OWN_SIZE),
    }
    BASE.save(vocabulary.new_base(keys, views, WIDTH, LAYERS), folder)


def text_shares(data: Path, cache: Path) -> tuple[Tensor, Tensor]:
    """The character n-grams in data/text, and the share of each."""
    if not cache.exists():
        files = sorted((data / "text").glob("*.txt.xz"))
        torch.save(
            vocabulary.ngram_frequencies([count_ngrams(read_lines(file)) for file in files]), cache
        )
    return torch.load(cache)


def build_topics(data: Path, counted: tuple[Tensor, Tensor], floret: Path, work: Path) -> Base:
    start, trained = work / "start", work / "topics"
    if not (trained / CONFIG).exists():
        if not (start / CONFIG).exists():
            write_start(*vocabulary.commonest(*counted, ROWS), floret, start)
        files = sorted((data / "text").glob("*.txt.xz"))
        pretrain(files, trained, base=start, max_steps=STEPS, resume=True, cpu=True)
    return BASE.load(trained)
