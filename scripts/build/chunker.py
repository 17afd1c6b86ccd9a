"""Distil the parser's cuts and phrase types into the chunker, which classifiers hold instead.

The same file records the range of each frozen layer's inputs, for multiplying in 8 bits.
"""

import argparse
import json
import logging
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.io.files import read_lines
from hsk_hf.model.base import Base
from hsk_hf.model.batches import BATCH_TOKENS, Batch, batches
from hsk_hf.model.packing import Groups
from hsk_hf.model.parser import Parser
from hsk_hf.model.priors import CHUNKER_WEIGHTS, Chunker, base_digest
from hsk_hf.model.quantization import Quantizable
from hsk_hf.parsing.treebanks import read_phrases
from hsk_hf.presets import UNSPACED_SHARE
from hsk_hf.saving.loading import BASE, PARSER, SavedFiles, load_tokenizer
from hsk_hf.saving.locations import SHIPPED_BASE
from hsk_hf.text.document import chunks_of
from scripts.build.base.learning import train
from scripts.runs import read

# How many characters are drawn from each file of text/, and from each labelled set's texts.
TEXTS = {"klue-sentences": 2_300_000, "kowiki-0": 2_000_000, "petitions": 1_000_000}
TEXTS |= {"nsmc": 400_000, "chat": 200_000, "news-comments": 200_000}
LABELLED = {"ynat": 400_000, "shopping": 400_000}
BATCH_CHARACTERS, EPOCHS, LEARNING_RATE = 3000, 4, 3e-3
CATEGORY_WEIGHT = 0.3
RANGE_TEXTS, COVERED_SHARE = 1000, 0.9999


class Lesson(NamedTuple):
    """A batch's inputs, and the parser's answers. Each tensor has a row for each eojeol."""

    encoded: Tensor
    sentence_ends: Tensor
    cuts: Tensor  # The probability that a phrase ends here.
    categories: Tensor


def sample_texts(data: Path) -> list[str]:
    shuffler = random.Random(0)
    sources = [(list(read_lines(data / "text" / f"{x}.txt.xz")), TEXTS[x]) for x in TEXTS]
    sources += [(read(data / name / "train.tsv").texts, LABELLED[name]) for name in LABELLED]
    texts = [gold.text for gold in read_phrases(data / "treebanks" / "kaist-train.conllu")]
    for lines, characters in sources:
        texts += next(chunks_of(shuffler.sample(lines, len(lines)), len, characters))
    return shuffler.sample(texts, len(texts))


def batches_of(texts: list[str]) -> Iterator[Batch]:
    tokenizer = load_tokenizer(SavedFiles(SHIPPED_BASE))
    for chunk in chunks_of(texts, len, BATCH_CHARACTERS):
        for _, inputs in batches(list(tokenizer.encode_texts(chunk)), 10 * BATCH_TOKENS):
            yield Batch.unwindowed(inputs)


@torch.no_grad()
def lessons_of(texts: list[str], parser: Parser) -> list[Lesson]:
    lessons = []
    for batch in batches_of(texts):
        vectors = parser.encoder(batch.letters, batch.sentences)
        states = parser(batch.letters, batch.morphology, batch.sentences, vectors)
        # The chunker's caller forbids cuts inside a predicate, so it need not learn that.
        cuts = parser.cut_logits(states._replace(bound=torch.zeros_like(states.bound)))
        categories = parser.category(states.vectors).softmax(1)
        ends = batch.sentences.ends
        lessons.append(Lesson(vectors.half(), ends, cuts.sigmoid(), categories))
    return lessons


class Imitation(nn.Module):
    def __init__(self, chunker: Chunker) -> None:
        super().__init__()
        self.chunker = chunker

    def forward(self, lesson: Lesson) -> Tensor:
        logits = self.chunker(lesson.encoded.float(), Groups(lesson.sentence_ends))
        cuts = functional.binary_cross_entropy_with_logits(logits[:, 0], lesson.cuts)
        return cuts + CATEGORY_WEIGHT * functional.cross_entropy(logits[:, 1:], lesson.categories)


def distil(chunker: Chunker, lessons: list[Lesson], epochs: int, state: Path | None) -> None:
    shuffler = random.Random(0)
    order = [lesson for _ in range(epochs) for lesson in shuffler.sample(lessons, len(lessons))]
    optimizer = torch.optim.AdamW(chunker.parameters(), LEARNING_RATE, fused=True)
    train(Imitation(chunker), optimizer, order.__getitem__, len(order), state)


@torch.no_grad()
def input_ranges(base: Base, chunker: Chunker, texts: list[str]) -> dict[str, float]:
    """Return the ranges by the layers' names in a `PhraseEncoder`. The rarest values lie beyond."""
    modules = nn.ModuleDict({"embeddings": nn.ModuleDict({"base": base}), "prior": chunker})
    names = {x: name for name, x in modules.named_modules() if isinstance(x, Quantizable)}
    seen: dict[str, list[float]] = {}

    def record(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        seen.setdefault(names[layer], []).append(inputs[0].abs().quantile(COVERED_SHARE).item())

    hooks = [layer.register_forward_pre_hook(record) for layer in names]
    for batch in batches_of(texts):
        inputs = batch.letters, batch.layout.text_eojeols, batch.sentences
        chunker.cuts(batch, base(*inputs, UNSPACED_SHARE, with_context=False).encoded)
    for hook in hooks:
        hook.remove()
    return {name: round(max(values), 3) for name, values in seen.items()}


def save(chunker: Chunker, texts: list[str]) -> None:
    base = BASE.load()
    ranges = json.dumps(input_ranges(base, chunker, texts[:RANGE_TEXTS]))
    weights = {name: values.half() for name, values in chunker.state_dict().items()}
    save_file(weights, CHUNKER_WEIGHTS, {"base": base_digest(base), "input_ranges": ranges})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/results.md describes")
    parser.add_argument("--runs", type=Path, default=Path("runs/chunker"), help="for resuming")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    arguments.runs.mkdir(parents=True, exist_ok=True)
    teacher, stored = PARSER.load(), arguments.runs / "lessons.pt"
    texts = sample_texts(arguments.data)
    if not stored.exists():
        lessons = lessons_of(texts, teacher)
        torch.save(list(map(tuple, lessons)), unfinished := stored.with_suffix(".new"))
        unfinished.rename(stored)
    torch.manual_seed(0)
    lessons, chunker = list(map(Lesson._make, torch.load(stored))), Chunker(teacher.encoder.size)
    distil(chunker, lessons, EPOCHS, arguments.runs / "state.pt")
    save(chunker, texts)


if __name__ == "__main__":
    main()
