"""Train a parser on the `train` and `tune` treebanks, above the shipped base's encoder.

The package's own parser is distilled first, by `scripts.build.base`.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import torch

from hsk_hf.model.parser import BOUNDARIES, SEJONG, UD, Parser
from hsk_hf.parsing.scores import phrase_scores, tree_scores
from hsk_hf.parsing.structure import HEAD_CALIBRATION
from hsk_hf.parsing.training import (
    ParserExample,
    ParserLoss,
    calibrate_heads,
    calibrate_phrases,
    head_final,
    parser_examples,
    parser_optimizer,
    shuffled_batches,
)
from hsk_hf.parsing.treebanks import GoldSentence, read_phrases, scheme_of
from hsk_hf.parsing.trees import Eojeols, Tree, find_trees
from hsk_hf.saving.loading import PARSER
from hsk_hf.text.analysis import unanalyzed
from scripts.build.base.learning import train

logger = logging.getLogger(__name__)

# How often an epoch shows each file. Small files, and those in today's conventions, count more.
REPEATS = {
    **{"klue-train": 3, "klue-tune": 3, "kaist-train": 1, "kaist-tune": 2},
    **{"ksl-train": 1, "ksl-tune": 1},
}
DATED = "kaist-train"  # About 5% of its relations follow an earlier convention.
HELD_OUT = 140  # Sentences of each `tune` file, on which confidence is calibrated.
BATCH_WORDS = 800
RATE = 3e-3
SHOWN = {"uas", "las", "span_f1"}
# For this share of the epochs, UD trees recast as head-final also teach the Sejong layers.
RECAST_SHARE = 0.6


def recast(example: ParserExample) -> ParserExample:
    if f"{UD} heads" not in example.targets:
        return example
    heads = head_final(example.targets[f"{UD} heads"])
    return example._replace(targets=example.targets | {f"{SEJONG} heads": heads})


def dated(example: ParserExample) -> ParserExample:
    targets = {name.replace("relations", "dated"): x for name, x in example.targets.items()}
    return example._replace(targets=targets)


def read_examples(
    data: Path, parser: Parser, without: str | None = None
) -> tuple[list[ParserExample], dict[str, list[GoldSentence]]]:
    """Return an epoch's examples, and the sentences that are held out of each `tune` file."""
    held, examples = {}, []
    for name in (name for name in REPEATS if name.partition("-")[0] != without):
        sentences = read_phrases(data / "treebanks" / f"{name}.conllu")
        if name.endswith("tune"):
            held[name] = sentences[:: len(sentences) // HELD_OUT]
            unseen = {sentence.text for sentence in held[name]}
            sentences = [sentence for sentence in sentences if sentence.text not in unseen]
        _, made = parser_examples(sentences, scheme_of(sentences), parser)
        examples += (list(map(dated, made)) if name == DATED else made) * REPEATS[name]
    return examples, held


def fit(
    parser: Parser, examples: list[ParserExample], epochs: int, rate: float, state: Path | None
) -> None:
    with_recast, batches = list(map(recast, examples)), []
    for epoch in range(epochs):
        chosen = with_recast if epoch < RECAST_SHARE * epochs else examples
        batches += list(shuffled_batches(chosen, BATCH_WORDS, np.random.default_rng(epoch)))
    loss = ParserLoss(parser)
    train(loss, parser_optimizer(loss.layers, rate), batches.__getitem__, len(batches), state)


def check(parser: Parser, held: dict[str, list[GoldSentence]]) -> None:
    """Calibrate on the held-out sentences, and log their scores."""
    for scheme in (UD, SEJONG, None):
        trees: list[Tree] = []
        answers: list[GoldSentence] = []
        for name, gold in held.items():
            if scheme in (scheme_of(gold), None):
                inputs = [Eojeols.of(unanalyzed(sentence.text)) for sentence in gold]
                parsed = find_trees(parser, inputs, scheme)
                scores = phrase_scores([tree.ends for tree in parsed], [x.ends for x in gold])
                if scheme:
                    scores |= tree_scores([list(zip(*t[:2], strict=True)) for t in parsed], gold)
                shown = {key: round(scores[key], 3) for key in scores.keys() & SHOWN}
                logger.info("%s, phrases from %s: %s", name, scheme or BOUNDARIES, shown)
                trees, answers = trees + parsed, answers + gold
        parser.calibration_of(scheme or BOUNDARIES).copy_(torch.tensor([1, 0]))
        calibrate_phrases(parser, scheme or BOUNDARIES, trees, answers)
        if scheme:
            calibrate_heads(parser, scheme, trees, answers)
            logger.info("%s heads: %s", scheme, parser.shape[HEAD_CALIBRATION][scheme])


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("data", type=Path, help="a folder with treebanks/*.conllu")
    command.add_argument("--out", type=Path, required=True)
    command.add_argument("--without", default=None, help="leave out this treebank, such as ksl")
    command.add_argument("--epochs", type=int, default=8)
    command.add_argument("--state", type=Path, help="save the progress here, and resume from it")
    help = "keep the package's parser, and train only its UD arcs, relations and parts of speech"
    command.add_argument("--ud-layers", action="store_true", help=help)
    arguments = command.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    torch.manual_seed(0)
    shipped = PARSER.load()
    if arguments.ud_layers:  # A classifier reads none of these, so its answers stay.
        parser = shipped.requires_grad_(False)
        parser.scheme(UD).requires_grad_()
        parser.upos.requires_grad_()
    else:
        parser = Parser(shipped.shape)
        parser.encoder = shipped.encoder
    examples, held = read_examples(arguments.data, parser, arguments.without)
    fit(parser, examples, arguments.epochs, RATE, arguments.state)
    check(parser.eval(), held)
    PARSER.save(parser, arguments.out, half=True, without_encoder=arguments.ud_layers)


if __name__ == "__main__":
    main()
