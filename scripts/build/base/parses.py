"""Cache what the analysers and the parser of format 2 make of plain text."""

import itertools
import logging
import random
import subprocess
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from hsk_hf.model.packing import Groups, Letters
from hsk_hf.parsing.trees import Eojeols, parser_inputs
from hsk_hf.saving.legacy import MorphemeParser
from hsk_hf.saving.loading import PARSER
from hsk_hf.saving.locations import CONFIG, WEIGHTS
from hsk_hf.text.analysis import Eojeol, analyze
from hsk_hf.text.encoding import length_batches
from hsk_hf.text.tags import tag_id
from scripts.build.base.texts import sentences_of

logger = logging.getLogger(__name__)

RELEASE = "f396cf1"  # Its parser reads Kkma's morphemes, and learned from the same treebanks.
WORDS = {
    **{"klue-sentences": 450_000, "kowiki-0": 900_000, "petitions": 300_000},
    **{"nsmc": 200_000, "news-comments": 70_000, "chat": 80_000},
}
SHARD_SENTENCES, BATCH_WORDS, MAX_WORDS = 10_000, 1000, 40


class Parsed(NamedTuple):
    """A batch of sentences, with a row for each eojeol."""

    letters: Letters
    sentence_ends: Tensor
    inputs: Tensor  # Of the parser's first layer.
    states: Tensor  # Of its last.
    tags: Tensor  # By Kiwi: the first morpheme's, and those of the last two.

    @property
    def sentences(self) -> Groups:
        return Groups(self.sentence_ends)


def released_parser(folder: Path) -> MorphemeParser:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (WEIGHTS, CONFIG):
        if not (folder / name).exists():
            show = ["git", "show", f"{RELEASE}:hsk_hf/models/parser/{name}"]
            (folder / name).write_bytes(subprocess.check_output(show, cwd=Path(__file__).parent))
    parser = PARSER.load(folder)
    assert isinstance(parser, MorphemeParser)
    return parser


def _sentences(data: Path) -> list[str]:
    chosen = []
    for name, words in WORDS.items():
        short = [one for one in sentences_of(data, name) if 1 < len(one.split()) <= MAX_WORDS]
        totals = itertools.accumulate(len(one.split()) for one in short)
        chosen += [one for one, total in zip(short, totals, strict=True) if total <= words]
    return random.Random(0).sample(chosen, len(chosen))


def _tags(eojeol: Eojeol) -> list[int]:
    tags = [tag_id(one.tag) for one in eojeol.morphemes if one.tag[0] != "S"]
    return [(tags or [0])[0], *[0, 0, *tags][-2:]]


@torch.no_grad()
def _parse(parser: MorphemeParser, texts: list[str]) -> list[tuple]:
    by_kkma, by_kiwi = analyze(texts), analyze(texts, "kiwi")
    batches: list[tuple] = []
    for rows in length_batches([len(one) for one in by_kkma], BATCH_WORDS):
        letters, morphology, sentences = parser_inputs(
            [Eojeols.of(by_kkma[at], True) for at in rows]
        )
        inputs = torch.cat(parser.sources(letters, morphology), 1)
        states = parser(letters, morphology, sentences).vectors
        tags = torch.tensor([_tags(eojeol) for at in rows for eojeol in by_kiwi[at]])
        spelled = letters.points, letters.eojeols, letters.words
        batches.append((spelled, sentences.ends, inputs.half(), states.half(), tags))
    return batches


def cached_parses(data: Path, parser: MorphemeParser, folder: Path) -> list[Parsed]:
    if not (finished := folder / "finished").exists():
        folder.mkdir(parents=True, exist_ok=True)
        texts = _sentences(data)
        for start in range(0, len(texts), SHARD_SENTENCES):
            if not (path := folder / f"{start:07}.pt").exists():
                torch.save(_parse(parser, texts[start : start + SHARD_SENTENCES]), folder / "new")
                (folder / "new").rename(path)
                logger.info("parsed from sentence %d of %d", start, len(texts))
        finished.touch()
    shards = (torch.load(path, mmap=True) for path in sorted(folder.glob("*.pt")))
    return [Parsed(Letters(*letters), *rest) for shard in shards for letters, *rest in shard]
