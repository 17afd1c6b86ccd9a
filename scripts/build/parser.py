"""Rebuild the parser that ships in the package, from the `train` and `tune` treebanks."""

import argparse
import copy
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from hsk_hf.config import DEFAULT_SPELLING
from hsk_hf.data.phrase_files import read_phrases
from hsk_hf.data.treebanks import GoldSentence, scheme_of
from hsk_hf.inference.trees import Eojeols, Tree, find_trees
from hsk_hf.nn.parser import BOUNDARIES, MIXED, SEJONG, UD, VIEW, Parser
from hsk_hf.nn.precision import has_bf16
from hsk_hf.phrases.scores import phrase_scores, tree_scores
from hsk_hf.saving.loading import BASE, PARSER
from hsk_hf.text.analysis import analyze
from hsk_hf.training.loop import optimize, state_of
from hsk_hf.training.parser.examples import ParserExample, head_final, parser_examples
from hsk_hf.training.parser.fitting import ParserLoss, calibrate, parser_optimizer, shuffled_batches

# How often an epoch shows each file. Small files, and those in today's conventions, count more.
REPEATS = {
    **{"klue-train": 3, "klue-tune": 3, "kaist-train": 1, "kaist-tune": 2},
    **{"ksl-train": 1, "ksl-tune": 1},
}
DATED = "kaist-train"  # About 5% of its relations follow an earlier convention.
HELD_OUT = 140  # Sentences of each `tune` file, on which confidence is calibrated.
SHAPE = {"feature_size": 64, "view_size": 64, "buckets": 2**15, "width": 160, "layers": 3}
BATCH_WORDS = 800
RATE = 3e-3
# For this share of the epochs, UD trees recast as head-final also teach the Sejong layers.
RECAST_SHARE = 0.6


def new_parser(base_name: str | None, files: dict[str, list[GoldSentence]]) -> Parser:
    """Its table holds the main directions of the base's distilled vectors."""
    table = BASE.load(base_name).table
    relations: dict[str | None, set] = {UD: {"punct", "parataxis"}, SEJONG: set()}
    for sentences in files.values():
        found = {arc[1] for sentence in sentences for arc in sentence.arcs if arc and arc[1]}
        relations[scheme_of(sentences)] |= found
    names = {scheme: sorted(found) for scheme, found in relations.items()}
    settings = {"relations": names, "phrases": MIXED, "spelling": DEFAULT_SPELLING}
    parser = Parser(SHAPE | {"rows": len(table.keys)} | settings)
    torch.nn.init.normal_(parser.features.weight, std=0.02)
    vectors = table.view("floret")(torch.arange(len(table.keys)))
    parser.table.keys = table.keys
    parser.table.view(VIEW).store(vectors[:, : SHAPE["view_size"]])
    return parser


def recast(example: ParserExample) -> ParserExample:
    if f"{UD} heads" not in example.targets:
        return example
    heads = head_final(example.targets[f"{UD} heads"])
    return example._replace(targets=example.targets | {f"{SEJONG} heads": heads})


def dated(example: ParserExample) -> ParserExample:
    targets = {name.replace("relations", "dated"): one for name, one in example.targets.items()}
    return example._replace(targets=targets)


def fit(parser: Parser, examples: list[ParserExample], epochs: int, state: Path | None) -> None:
    with_recast, batches, epoch_ends = list(map(recast, examples)), [], []
    for epoch in range(epochs):
        chosen = with_recast if epoch < RECAST_SHARE * epochs else examples
        batches += list(shuffled_batches(chosen, BATCH_WORDS, np.random.default_rng(epoch)))
        epoch_ends.append(len(batches))
    loss = ParserLoss(parser)
    optimizer, losses = parser_optimizer(loss, RATE), []
    accelerator = Accelerator(
        cpu=True, mixed_precision="bf16" if has_bf16(torch.device("cpu")) else "no"
    )
    for step, value in optimize(
        loss,
        optimizer,
        batches.__getitem__,
        range(len(batches)),
        resumed=torch.load(state) if state and state.exists() else None,
        clipped=loss.layers,
        accelerator=accelerator,
    ):
        losses.append(value)
        if step in epoch_ends:
            print(f"epoch {epoch_ends.index(step) + 1}: loss {np.mean(losses):.3f}", flush=True)
            losses.clear()
            if state:
                torch.save(state_of(loss, optimizer, step), state)


def check(parser: Parser, held: dict[str, list[GoldSentence]]) -> None:
    """Calibrate on the held-out sentences, and print their scores."""
    by_gaps = copy.copy(parser)
    by_gaps.shape = parser.shape | {"phrases": BOUNDARIES}
    for source, reader in ((UD, parser), (SEJONG, parser), (BOUNDARIES, by_gaps)):
        trees: list[Tree] = []
        ends: list[list[bool]] = []
        for name, gold in held.items():
            if source in (scheme := scheme_of(gold) or UD, BOUNDARIES):
                inputs = [Eojeols.of(one) for one in analyze([one.text for one in gold])]
                found = find_trees(reader, inputs, scheme)
                scores = tree_scores([list(zip(*t[:2], strict=True)) for t in found], gold)
                scores |= phrase_scores([tree.ends for tree in found], [one.ends for one in gold])
                print(name, source, {k: round(scores[k], 3) for k in ("uas", "las", "span_f1")})
                trees, ends = trees + found, ends + [one.ends for one in gold]
        parser.calibration_of(source).copy_(calibrate(trees, ends, (1, 0)))


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("data", type=Path, help="a folder with treebanks/*.conllu")
    command.add_argument("--out", type=Path, default=PARSER.shipped)
    command.add_argument("--base", help="default: the shipped base")
    command.add_argument("--without", default=None, help="leave out this treebank, such as ksl")
    command.add_argument("--epochs", type=int, default=24)
    command.add_argument("--state", type=Path, help="save each epoch here, and resume from it")
    arguments = command.parse_args()
    torch.manual_seed(0)
    names = [name for name in REPEATS if name.partition("-")[0] != arguments.without]
    files = {name: read_phrases(arguments.data / "treebanks" / f"{name}.conllu") for name in names}
    parser = new_parser(arguments.base, files)
    held, examples = {}, []
    for name, sentences in files.items():
        if name.endswith("tune"):
            held[name] = sentences[:: len(sentences) // HELD_OUT]
            unseen = {sentence.text for sentence in held[name]}
            sentences = [sentence for sentence in sentences if sentence.text not in unseen]
        _, found = parser_examples(sentences, scheme_of(sentences), parser)
        examples += [dated(one) if name == DATED else one for one in found] * REPEATS[name]
    fit(parser, examples, arguments.epochs, arguments.state)
    check(parser.eval(), held)
    PARSER.save(parser, arguments.out, half=True)


if __name__ == "__main__":
    main()
