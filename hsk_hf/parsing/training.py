"""Train the parser: its examples, its loss, and its adaptation to a user's sentences."""

import copy
import functools
import itertools
import logging
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.errors import InputError
from hsk_hf.io.files import write_json
from hsk_hf.model.batches import MAX_SENTENCE_WORDS
from hsk_hf.model.optimization import optimize
from hsk_hf.model.parser import BOUNDARIES, IMPOSSIBLE, MIXED, SEJONG, UPOS, Parser, parser_of
from hsk_hf.options import Location, PhraseOptions, takes
from hsk_hf.parsing.corrections import Correction, with_corrections
from hsk_hf.parsing.scores import phrase_scores, spans, tree_scores
from hsk_hf.parsing.structure import HEAD_CALIBRATION, head_line, log_odds, phrase_chance
from hsk_hf.parsing.treebanks import GoldSentence, read_phrases, scheme_of
from hsk_hf.parsing.trees import Eojeols, Tree, find_trees, read_states
from hsk_hf.saving.loading import PARSER
from hsk_hf.saving.locations import CONFIG, RESULTS, WEIGHTS
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.text.analysis import Analysis, Eojeol, read_cached, unanalyzed
from hsk_hf.text.display import progress
from hsk_hf.text.encoding import length_batches
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.tags import CATEGORIES
from hsk_hf.text.words import copy_groups

logger = logging.getLogger(__name__)

UNKNOWN = -100  # The target that `cross_entropy` ignores.
WITHOUT_STOP_SHARE = 0.25
WEIGHT_DECAY = 0.05
# How many phrases or heads the calibration before adaptation counts for.
CALIBRATION_PRIOR = 10.0
FOLDS = 5
# Cross-validation stops once it has scored this many sentences, which is enough to decide.
ENOUGH_TRIED = 1000
RATE, BATCH_WORDS, EPOCHS, MIN_STEPS, MAX_STEPS = 1e-3, 200, 8, 80, 3000


class ParserExample(NamedTuple):
    """`targets` may hold "ends", "categories", "ud heads", "ud relations" and so on."""

    eojeols: Eojeols
    without_stop: Eojeols  # Without its full stop, as headlines and reviews are written.
    targets: dict[str, np.ndarray]


def parser_examples(
    sentences: Sequence[GoldSentence], scheme: str | None, parser: Parser
) -> tuple[list[GoldSentence], list[ParserExample]]:
    """Return the sentences as the parser would meet them, and an example for each.

    A text without a tree is split into its sentences. One that would be parsed in pieces, or whose
    words are not eojeols, is left out.
    """
    analyses = read_cached([sentence.text for sentence in sentences], parser.tokenizer_config)
    splitter, pairs = parser.tokenizer_config.splitter, []
    for gold, analysis in zip(sentences, analyses, strict=True):
        if len(analysis) == len(gold.words):
            parts = [(gold, analysis)] if gold.arcs else by_sentence(gold, analysis, splitter)
            pairs += [part for part in parts if len(part[1]) <= MAX_SENTENCE_WORDS]
    read = functools.partial(Eojeols.of, with_morphemes=parser.needs_analyzer)
    return [gold for gold, _ in pairs], [
        ParserExample(read(analysis), read(_without_stop(analysis)), _targets(gold, scheme, parser))
        for gold, analysis in pairs
    ]


def by_sentence(
    gold: GoldSentence, analysis: Analysis, splitter: str
) -> Iterator[tuple[GoldSentence, Analysis]]:
    """Split a text where both the splitter and the annotator cut. Skip unannotated sentences."""
    closing = sentence_ends([word for word, _ in analysis], splitter)
    stops = [at + 1 for at, closes in enumerate(closing) if closes and gold.ends[at]]
    for start, stop in itertools.pairwise([0, *stops]):
        undecided = frozenset(at - start for at in range(start, stop - 1) if at in gold.undecided)
        if len(undecided) < stop - start - 1 or stop - start == 1:
            part = GoldSentence(gold.words[start:stop], gold.ends[start:stop], (), undecided)
            yield part, analysis[start:stop]


def head_final(heads: np.ndarray) -> np.ndarray:
    """Recast a UD tree in Sejong's manner: a word and its later dependents form a chain."""
    final = heads.copy()
    for at in np.flatnonzero((heads > 0) & (heads <= np.arange(len(heads)))):
        last = heads[at] - 1
        while last < final[last] - 1 < at:
            last = final[last] - 1
        final[last], final[at] = at + 1, final[last]
    return _reachable(final)


def _reachable(heads: np.ndarray) -> np.ndarray:
    """Forget the arcs that a head-final scheme cannot have."""
    numbers = np.arange(1, len(heads) + 1)
    return np.where((heads > numbers) | ((heads == 0) & (numbers == len(heads))), heads, UNKNOWN)


def _without_stop(analysis: Analysis) -> Analysis:
    word, morphemes = analysis[-1]
    if len(word.text) < 2 or word.text[-1] != "." or word.text[-2] == ".":
        return analysis
    rest = tuple(morpheme for morpheme in morphemes if morpheme.form != ".")
    return [*analysis[:-1], Eojeol(word._replace(text=word.text[:-1]), rest or morphemes)]


def _targets(gold: GoldSentence, scheme: str | None, parser: Parser) -> dict[str, np.ndarray]:
    ends = np.array(gold.ends, int)
    ends[[*gold.undecided, -1]] = UNKNOWN
    if scheme is None or not gold.arcs:
        return {"ends": ends}
    heads, relations = zip(*(arc or (UNKNOWN, None) for arc in gold.arcs), strict=True)
    targets = {
        "ends": ends,
        f"{scheme} heads": np.array(heads),
        f"{scheme} relations": _numbered(relations, parser.shape["relations"][scheme]),
    }
    if scheme == SEJONG:
        targets[f"{scheme} heads"] = _reachable(np.array(heads))
        categories = [(relation or "").partition("_")[0] for relation in relations]
        targets["categories"] = _numbered(categories, CATEGORIES)
    elif gold.upos:
        targets["upos"] = _numbered(gold.upos, UPOS)
    return targets


def _numbered(names: Sequence[str | None], known: Sequence[str]) -> np.ndarray:
    return np.array([known.index(name) if name in known else UNKNOWN for name in names])


class ParserLoss(nn.Module):
    """Maps a batch of examples to the loss of all the parser's output layers.

    Targets named "ud dated" are relations in an earlier convention. They are read through an
    offset that is then thrown away, so that they teach the encoder without teaching that habit.
    """

    def __init__(self, parser: Parser) -> None:
        super().__init__()
        self.parser = parser
        self.dated = nn.ModuleDict()
        for name in parser.schemes:
            self.dated[name] = nn.Linear(*parser.scheme(name).relation.weight.shape[::-1])

    @property
    def layers(self) -> list[Tensor]:
        """The weights that learn. A shared encoder stays as it is."""
        return [weight for weight in self.parameters() if weight.requires_grad]

    def forward(self, batch: Sequence[ParserExample]) -> Tensor:
        parser, draws = self.parser, zip(batch, torch.rand(len(batch)), strict=True)
        shown = [x.without_stop if draw < WITHOUT_STOP_SHARE else x.eojeols for x, draw in draws]
        vectors, sentences, *_ = states = read_states(parser, shown)

        def wanted(name: str) -> Tensor:
            unknown = np.full(sentences.width, UNKNOWN)
            rows = [x.targets.get(name, unknown[: len(x.eojeols.texts)]) for x in batch]
            return torch.from_numpy(np.concatenate(rows)).to(vectors.device)

        def error(logits: Tensor, name: str) -> Tensor:
            errors = functional.cross_entropy(logits.float(), wanted(name), reduction="none")
            return errors[errors < -IMPOSSIBLE / 2].sum()  # An arc to a mark teaches nothing.

        boundaries = functional.pad(parser.boundaries(states)[:, None], (1, 0))
        loss = error(boundaries, "ends") + error(parser.category(vectors), "categories")
        loss += error(parser.upos(vectors), "upos")
        for name in parser.schemes:
            scheme, heads = parser.scheme(name), wanted(f"{name} heads")
            loss += error(sentences.unpad(scheme.arcs(states)), f"{name} heads")
            arcs = scheme.arc_states(states, heads)
            relations = scheme.relation(arcs)
            loss += error(relations, f"{name} relations")
            loss += error(relations + self.dated[name](arcs), f"{name} dated")
        return loss / len(vectors)


def parser_optimizer(weights: list[Tensor], rate: float) -> torch.optim.Optimizer:
    return torch.optim.AdamW(weights, rate, (0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)


def shuffled_batches(
    examples: Sequence[ParserExample], words: int, random: np.random.Generator
) -> Iterator[list[ParserExample]]:
    mixed = [examples[at] for at in random.permutation(len(examples))]
    batches = list(length_batches([len(example.eojeols.texts) for example in mixed], words))
    for at in random.permutation(len(batches)):
        yield [mixed[row] for row in batches[at]]


def calibrate_phrases(
    parser: Parser, source: str, trees: Sequence[Tree], gold: Sequence[GoldSentence]
) -> None:
    """Fit the confidence of the phrases from `source` to held-out sentences."""
    pairs = [
        (phrase_chance(tree, *phrase), phrase in right)
        for tree, sentence in zip(trees, gold, strict=True)
        if not sentence.undecided and (right := spans(sentence.ends))
        for phrase in spans(tree.ends)
    ]
    line = parser.calibration_of(source)
    line.copy_(torch.tensor(_platt_scaling(pairs, line.tolist())))


def calibrate_heads(
    parser: Parser, scheme: str, trees: Sequence[Tree], gold: Sequence[GoldSentence]
) -> None:
    """Fit the confidence of a scheme's heads to held-out sentences."""
    pairs = [
        (chance, head == arc[0])
        for tree, sentence in zip(trees, gold, strict=True)
        for chance, head, arc in zip(tree.chances, tree.heads, sentence.arcs, strict=False)
        if arc
    ]
    line = _platt_scaling(pairs, head_line(parser, scheme))
    parser.shape[HEAD_CALIBRATION] = parser.shape.get(HEAD_CALIBRATION, {}) | {scheme: line}


def _platt_scaling(pairs: list[tuple[float, bool]], start: Sequence[float]) -> list[float]:
    """Return a slope and an intercept near `start`, from probabilities and whether they held."""
    odds, correct = np.array([(log_odds(x), held) for x, held in pairs], float).reshape(-1, 2).T

    def loss(line: np.ndarray) -> float:
        margins = (2 * correct - 1) * (line[0] * odds + line[1])
        return np.logaddexp(0, -margins).sum() + CALIBRATION_PRIOR * np.square(line - start).sum()

    return minimize(loss, np.array(start)).x.tolist()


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
        report["before"] = _scores(before, answers, scheme)
        report["after"] = _scores(after, answers, scheme)
        # The sum decides: on a few dozen sentences, span F1 alone moves by points at random.
        report["adapted"] = sum(report["after"].values()) > sum(report["before"].values())
    if not report["adapted"]:
        logger.warning("the sentences did not improve the parser, so its weights stay as they were")
        return parser, report
    adapted = _fine_tuned(start, examples, seed)
    calibrate_phrases(adapted, scheme or BOUNDARIES, after, answers)
    if scheme:
        calibrate_heads(adapted, scheme, after, answers)
    return adapted, report


def _ready_for(parser: Parser, sentences: Sequence[GoldSentence], scheme: str | None) -> Parser:
    """Return a copy with the sentences' relations. Without trees, its boundary layer will cut."""
    shape, state = copy.deepcopy(parser.shape), parser.state_dict()
    shape["phrases"] = MIXED if scheme else BOUNDARIES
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
    """Map each relation that the parser lacks to the one that it most often gives those words.

    A new relation starts as a copy of that one. From nothing, a few sentences could not teach it.
    """
    gold, examples = parser_examples(sentences, scheme, parser)
    trees = find_trees(parser, [example.eojeols for example in examples], scheme)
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
        torch.default_generator.manual_seed(seed)  # `torch.manual_seed` would reach the GPUs too.
        loss, batches = ParserLoss(parser), itertools.chain.from_iterable(epochs)
        optimizer = parser_optimizer(loss.layers, RATE)
        list(optimize(loss, optimizer, lambda _: next(batches), range(steps), clipped=loss.layers))
    return parser


def _scores(trees: list[Tree], gold: list[GoldSentence], scheme: str | None) -> dict[str, float]:
    ends, undecided = [x.ends for x in gold], [x.undecided for x in gold]
    scores = {"span_f1": phrase_scores([tree.ends for tree in trees], ends, undecided)["span_f1"]}
    arcs = [list(zip(tree.heads, tree.relations, strict=True)) for tree in trees]
    return scores | (tree_scores(arcs, gold) if scheme else {})


@takes(PhraseOptions)
@torch.random.fork_rng(devices=[])
def train_phrases(file: Location, out: Location, options: PhraseOptions) -> dict[str, Any]:
    """Adapt a parser to `file`, save it in `out`, and return its scores `before` and `after`."""
    sentences, parser = read_phrases(file, options.encoding), PARSER.load(options.model)
    folder = RunFolder(out, PARSER.model_type, (CONFIG, WEIGHTS, RESULTS))
    with folder.claimed(resume=False, overwrite=options.overwrite):
        folder.begin({"command": "train-phrases"}, resume=False)
        parser, report = adapt(parser, sentences, options.seed)
        parser.shape = _remembering(parser, sentences)
        PARSER.save(parser, folder.staging)
        write_json(folder.staging / RESULTS, report)
        folder.publish()
    return report


def _remembering(parser: Parser, sentences: list[GoldSentence]) -> dict[str, Any]:
    """Return the parser's shape with the sentences, whether or not they changed its weights."""
    scheme, config, corrections = scheme_of(sentences), parser.tokenizer_config, []
    for gold in sentences:
        analysis = unanalyzed(gold.text, config)
        if len(analysis) == len(gold.words):
            whole = [(gold, analysis)] if gold.is_sentence else []
            for part, eojeols in whole or by_sentence(gold, analysis, config.splitter):
                corrections.append(Correction.of(part, [word.text for word, _ in eojeols], scheme))
    shape = with_corrections(parser.shape, corrections)
    return shape | ({"scheme": scheme} if scheme == SEJONG else {})
