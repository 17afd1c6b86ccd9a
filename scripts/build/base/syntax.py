"""Teach the sentence encoder and the parser: first from parsed text, then from the treebanks."""

from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import DEFAULT_SPELLING
from hsk_hf.model.base import SYNTAX_VIEW
from hsk_hf.model.ngrams import LetterTable, Lookups, soft_normalize
from hsk_hf.model.parser import MIXED, Parser, Scheme
from hsk_hf.parsing.training import parser_optimizer
from hsk_hf.saving.legacy import MorphemeParser
from hsk_hf.saving.loading import PARSER
from hsk_hf.saving.locations import CONFIG
from hsk_hf.text.morphology import MORPHOLOGY_WIDTH
from hsk_hf.text.tags import TAGS
from hsk_hf.training import pretraining_data as vocabulary
from scripts.build import parser as treebanks
from scripts.build.base.learning import LearningTable, train
from scripts.build.base.parses import Parsed, cached_parses, released_parser

ENCODER = {"rows": 100_000, "view_size": 128, "width": 160}
INPUT_SCALE = 0.6  # Of the first layer's inputs, which `soft_normalize` keeps below one.
DISTILLING_EPOCHS, DISTILLING_RATE, TABLE_RATE, RUN_DROPOUT = 4, 2e-3, 0.06, 0.1
STATES_WEIGHT, TAGS_WEIGHT = 2.0, 0.3
GOLD_EPOCHS, GOLD_RATE = 5, 1e-3


class Distillation(nn.Module):
    """The student matches the teacher's states and arcs, and its encoder names Kiwi's tags."""

    def __init__(self, student: Parser, teacher: MorphemeParser) -> None:
        super().__init__()
        self.student, self.schemes = student, teacher.schemes.requires_grad_(False)
        self.tags = nn.Linear(student.encoder.size, 3 * len(TAGS))

    def train(self, mode: bool = True) -> Self:
        """The text is plenty, so only the table drops anything out."""
        return super().train(False)

    def forward(self, batch: Parsed) -> Tensor:
        sentences, wanted = batch.sentences, batch.states.float()
        encoded = self.student.encoder(batch.letters, sentences)
        unmarked = torch.zeros(len(encoded), MORPHOLOGY_WIDTH)
        states = self.student(batch.letters, unmarked, sentences, encoded)
        tags = self.tags(encoded).float().view(-1, len(TAGS))
        loss = STATES_WEIGHT * functional.mse_loss(states.vectors.float(), wanted) / wanted.var()
        loss += 3 * TAGS_WEIGHT * functional.cross_entropy(tags, batch.tags.flatten())
        for scheme in cast(list[Scheme], self.schemes.values()):
            arcs, right = scheme.arcs(states), scheme.arcs(states._replace(vectors=wanted))
            loss += functional.cross_entropy(
                sentences.unpad(arcs), sentences.unpad(right).softmax(1)
            )
        return loss


def _narrowing(teacher: MorphemeParser, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Maps to fewer values and back, which change the first layer's gates the least."""
    layer: Any = teacher.layers[0]
    gates = torch.cat([layer.ahead.weight_ih_l0, layer.back.weight_ih_l0]).detach()
    _, spread, directions = torch.linalg.svd(inputs @ gates.T, full_matrices=False)
    size = ENCODER["view_size"]
    narrow = gates.T @ directions[:size].T * spread[:size] ** -0.5
    narrow *= INPUT_SCALE / (inputs @ narrow).square().mean().sqrt()
    return narrow, torch.linalg.lstsq(inputs @ narrow, inputs).solution


def _student(teacher: MorphemeParser, parses: list[Parsed], shares: Tensor) -> Parser:
    """The teacher's layers, over a table that has learned to give them the inputs they know."""
    shape = {"reads": "letters", "encoder": ENCODER, "width": ENCODER["width"], "layers": 2}
    shape |= {"relations": teacher.shape["relations"], "phrases": MIXED}
    student = Parser(shape | {"spelling": DEFAULT_SPELLING})
    sample = torch.cat([batch.inputs for batch in parses[:: len(parses) // 40]]).float()
    narrow, widen = _narrowing(teacher, sample)
    state = {}
    for name, values in teacher.state_dict().items():
        if name.startswith("layers.0."):
            values = values @ widen.T if name.endswith("weight_ih_l0") else values
            name = name.replace("layers.0", "encoder.layer")
        state[name.replace("layers.1", "layers.0").replace("layers.2", "layers.1")] = values
    student.load_state_dict(state, strict=False)
    rows = vocabulary.commonest(torch.arange(len(shares)), shares, ENCODER["rows"])[0]
    known = teacher.table.view("words")(rows) @ narrow[-teacher.shape["view_size"] :]
    table = LearningTable(teacher.table.keys[rows], known, 2 * TABLE_RATE)
    for at in np.random.default_rng(0).permutation(len(parses)):
        found = soft_normalize(table(Lookups.of(parses[at].letters))[0])
        functional.mse_loss(found, parses[at].inputs.float() @ narrow).backward()
    student.encoder.table = LearningTable(table.keys, table.vectors, TABLE_RATE, RUN_DROPOUT)
    student.encoder.requires_grad_()
    return student


def _freeze_encoder(parser: Parser) -> None:
    learned = parser.encoder.table
    table = LetterTable(len(learned.keys), {SYNTAX_VIEW: ENCODER["view_size"]})
    table.keys = learned.keys
    table.view(SYNTAX_VIEW).store(learned.vectors)
    parser.encoder.table = table
    parser.encoder.requires_grad_(False)


def distilled(data: Path, counted: tuple[Tensor, Tensor], work: Path) -> Parser:
    """The parser with its final encoder. `counted` holds character n-grams, and their shares."""
    if not (work / "distilled" / CONFIG).exists():
        teacher = released_parser(work / "released-parser")
        shares = vocabulary.shares_of(teacher.table.keys, *counted)
        parses = cached_parses(data, teacher, work / "parses")
        torch.manual_seed(0)
        loss = Distillation(student := _student(teacher, parses, shares), teacher)
        weights: list[torch.Tensor] = [
            weight for weight in loss.parameters() if weight.requires_grad
        ]
        order = np.random.default_rng(0).permutation(DISTILLING_EPOCHS * len(parses)) % len(parses)
        optimizer = parser_optimizer(weights, DISTILLING_RATE)
        train(loss, optimizer, lambda step: parses[order[step]], len(order), work / "distilled.pt")
        _freeze_encoder(student)
        PARSER.save(student, work / "distilled", half=True)
    return PARSER.load(work / "distilled")


def teach_treebanks(parser: Parser, data: Path, work: Path) -> None:
    torch.manual_seed(0)
    examples, held = treebanks.read_examples(data, parser)
    treebanks.fit(parser, examples, GOLD_EPOCHS, GOLD_RATE, work / "treebanks.pt")
    treebanks.check(parser.eval(), held)
