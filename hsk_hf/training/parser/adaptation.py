"""Adapt a parser to a user's sentences, and keep the change only if it helps."""

import copy
import itertools
import logging
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from hsk_hf.data.copies import copy_groups
from hsk_hf.data.treebanks import GoldSentence, scheme_of
from hsk_hf.errors import InputError
from hsk_hf.inference.trees import Tree, find_trees
from hsk_hf.nn.batch import MAX_SENTENCE_WORDS
from hsk_hf.nn.parser import BOUNDARIES, MIXED, Parser, parser_of
from hsk_hf.phrases.scores import phrase_scores, tree_scores
from hsk_hf.text.display import progress
from hsk_hf.training.loop import optimize
from hsk_hf.training.parser.examples import ParserExample, parser_examples
from hsk_hf.training.parser.fitting import ParserLoss, calibrate, parser_optimizer, shuffled_batches

logger = logging.getLogger(__name__)

FOLDS = 5
# Folds are tried until this many sentences have been, which is enough to decide.
ENOUGH_TRIED = 1000
RATE, BATCH_WORDS, EPOCHS, MIN_STEPS, MAX_STEPS = 1e-3, 200, 8, 80, 3000


def adapt(parser: Parser, sentences: Sequence[GoldSentence], seed: int = 0) -> tuple[Parser, dict]:
    """Return the better parser, and the scores before and after by cross-validation."""
    scheme = scheme_of(list(sentences))
    start = _ready_for(parser, sentences, scheme)
    gold, examples = parser_examples(sentences, scheme, start)
    if not any(len(sentence.words) > 1 for sentence in gold):
        raise InputError(f"phrases are learned from sentences of 2 to {MAX_SENTENCE_WORDS} words")
    groups = np.array(copy_groups(sentence.text for sentence in gold))
    fold_of = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % FOLDS
    tried: list[int] = []
    after: list[Tree] = []
    for fold in progress("Cross-validating", np.unique(fold_of), "fold"):
        if len(tried) < ENOUGH_TRIED and groups.any():
            new, seen = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
            tuned = _fine_tuned(start, [examples[row] for row in seen], seed)
            after += find_trees(tuned, [examples[row].eojeols for row in new], scheme)
            tried += new.tolist()
    report: dict[str, Any] = {"sentences": len(gold), "scheme": scheme, "adapted": False}
    if tried:
        answers = [gold[row] for row in tried]
        before = find_trees(parser, [examples[row].eojeols for row in tried], scheme)
        report |= {
            "before": _scores(before, answers, scheme),
            "after": _scores(after, answers, scheme),
        }
        # The sum decides: on a few dozen sentences, span F1 alone moves by points at random.
        report["adapted"] = sum(report["after"].values()) > sum(report["before"].values())
    if not report["adapted"]:
        logger.warning("the sentences did not improve the parser, so its weights stay as they were")
        return parser, report
    adapted = _fine_tuned(start, examples, seed)
    line = adapted.calibration_of(scheme or BOUNDARIES)
    whole = [at for at, sentence in enumerate(answers) if not sentence.undecided]
    line.copy_(
        calibrate([after[at] for at in whole], [answers[at].ends for at in whole], line.tolist())
    )
    return adapted, report


def _ready_for(parser: Parser, sentences: Sequence[GoldSentence], scheme: str | None) -> Parser:
    """Phrases without trees teach the boundaries, from which the phrases then come."""
    shape: Any = copy.deepcopy(parser.shape) | {"phrases": MIXED if scheme else BOUNDARIES}
    state = parser.state_dict()
    if scheme is not None:
        known, similar = shape["relations"][scheme], _new_relations(parser, sentences, scheme)
        rows = [*range(len(known)), *map(known.index, similar.values())]
        shape["scheme"], shape["relations"][scheme] = scheme, [*known, *similar]
        for name in (f"schemes.{scheme}.relation.{part}" for part in ("weight", "bias")):
            state[name] = state[name][rows]
    ready = parser_of(shape)
    ready.load_state_dict(state)
    return ready.eval()


def _new_relations(
    parser: Parser, sentences: Sequence[GoldSentence], scheme: str
) -> dict[str, str]:
    """Each relation that the parser lacks, with the one that it gives those words most often.

    A new relation starts as a copy of that one. From nothing, a few sentences could not teach it.
    """
    gold, examples = parser_examples(sentences, scheme, parser)
    trees = find_trees(parser, [one.eojeols for one in examples], scheme)
    guesses = defaultdict(list)
    for sentence, tree in zip(gold, trees, strict=True):
        for arc, guess in zip(sentence.arcs, tree.relations, strict=False):
            if arc and arc[1] and arc[1] not in parser.shape["relations"][scheme]:
                guesses[arc[1]].append(guess)
    return {relation: statistics.mode(guesses[relation]) for relation in sorted(guesses)}


def _fine_tuned(start: Parser, examples: Sequence[ParserExample], seed: int) -> Parser:
    words = sum(len(example.eojeols.texts) for example in examples)
    steps = min(max(math.ceil(EPOCHS * words / BATCH_WORDS), MIN_STEPS), MAX_STEPS)
    parser, random = copy.deepcopy(start), np.random.default_rng(seed)
    epochs = (shuffled_batches(examples, BATCH_WORDS, random) for _ in itertools.count())
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        loss, batches = ParserLoss(parser), itertools.chain.from_iterable(epochs)
        optimizer = parser_optimizer(loss.layers, RATE)
        list(optimize(loss, optimizer, lambda _: next(batches), range(steps), clipped=loss.layers))
    return parser


def _scores(trees: list[Tree], gold: list[GoldSentence], scheme: str | None) -> dict[str, float]:
    ends, undecided = [one.ends for one in gold], [one.undecided for one in gold]
    scores = {"span_f1": phrase_scores([tree.ends for tree in trees], ends, undecided)["span_f1"]}
    arcs = [list(zip(tree.heads, tree.relations, strict=True)) for tree in trees]
    return scores | (tree_scores(arcs, gold) if scheme else {})
