"""Score a model's labels on a labelled corpus, and its phrases and trees on a treebank."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from hsk_hf.errors import InputError
from hsk_hf.inference import Outputs, best_device, classify, load_to_run, outputs_in_chunks, parse
from hsk_hf.io.labels import Corpus, read_corpus
from hsk_hf.io.readers import EVALUATION_SPLITS
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks.base import Predictions, Scores, Task
from hsk_hf.options import Data, Location, ReadOptions, takes
from hsk_hf.parsing.scores import baseline_scores, phrase_scores, tree_scores
from hsk_hf.parsing.treebanks import GoldSentence, scheme_of, whole_texts
from hsk_hf.saving.loading import PARSER, SavedFiles, explaining
from hsk_hf.saving.locations import find_model
from hsk_hf.text.display import progress
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

MIN_RESAMPLES, MAX_RESAMPLES = 20, 200
MAX_DRAWS = 20_000_000  # Rows in all resamples together, beyond which a bootstrap takes fewer.
MIN_CLASS_ROWS = 5  # With fewer, a class's scores are mostly chance.

Resampled: TypeAlias = dict[str, np.ndarray]  # Each score's values over the bootstrap's resamples.


@runtime_checkable
class Estimator(Protocol):
    """A fitted `HSKClassifier`."""

    def model_and_tokenizer(self) -> tuple[Classifier, Tokenizer]: ...


@runtime_checkable
class Pipeline(Protocol):
    """A pipeline of transformers."""

    model: Any
    tokenizer: Any


Model: TypeAlias = Location | Pipeline | Estimator | None


@takes(ReadOptions)
def evaluate(model: Model | list[Model], data: Data, options: ReadOptions) -> dict[str, Any]:
    """Return what `hsk evaluate --json` prints. The options are its own, with underscores.

    `model` is a name or a folder, a pipeline, or a fitted `HSKClassifier`. A list of several
    models is compared. `data` is a file, a Hub id, a DataFrame or a `datasets.Dataset`.
    """
    models = model if isinstance(model, list) else [model]
    if not models:
        raise InputError("the list of models is empty")
    pairs = list(map(_model_and_tokenizer, models))
    first, _ = pairs[0]
    if len(tasks := {classifier.task.name for classifier, _ in pairs}) > 1:
        raise InputError(f"cannot compare models of different tasks: {', '.join(sorted(tasks))}")
    separator = options.label_separator or first.config.label_separator
    options = replace(options, label_separator=separator)
    corpus = read_corpus(data, options, EVALUATION_SPLITS, first.task)
    results = list(_evaluate_on_same_resamples(pairs, corpus))
    if not isinstance(model, list):
        return results[0][0]
    names = [
        str(given) if isinstance(given, str | os.PathLike) else f"model {number}"
        for number, given in enumerate(models, 1)
    ]
    metric, (baseline, baseline_resampled) = first.task.metric, results[0]
    differences = []
    for name, (scores, resampled) in zip(names[1:], results[1:], strict=True):
        gain = scores[metric] - baseline[metric]
        interval = _interval(resampled[metric] - baseline_resampled[metric], gain)
        differences.append({"model": name, "against": names[0], "gain": gain, "interval": interval})
    named = [{"model": name} | scores for name, (scores, _) in zip(names, results, strict=True)]
    return {"metric": metric, "models": named, "differences": differences}


def _model_and_tokenizer(model: Model) -> tuple[Classifier, Tokenizer]:
    if model is None or isinstance(model, str | os.PathLike):
        return load_to_run(model)
    if isinstance(model, Estimator):
        return model.model_and_tokenizer()
    if isinstance(model, Pipeline) and isinstance(model.model, Classifier):
        return model.model, model.tokenizer
    kind = type(model).__name__
    raise InputError(f"a model is a name, a folder, a pipeline or an HSKClassifier, not a {kind}")


def evaluate_labels(model: Classifier, tokenizer: Tokenizer, corpus: Corpus) -> dict[str, Any]:
    """Return a model's scores on a corpus. A label that it never learned counts as an error."""
    return next(_evaluate_on_same_resamples([(model, tokenizer)], corpus))[0]


def _evaluate_on_same_resamples(
    pairs: Iterable[tuple[Classifier, Tokenizer]], corpus: Corpus
) -> Iterator[tuple[dict[str, Any], Resampled]]:
    """Yield each model's scores, and their values in one paired bootstrap."""
    strata = None
    for model, tokenizer in pairs:
        config, task = model.config, model.task
        chunks = outputs_in_chunks(model, tokenizer, corpus.texts)
        chunks = (chunk._replace(text_vectors=torch.zeros(0)) for chunk in chunks)  # Too large.
        outputs = Outputs(*map(torch.cat, zip(*chunks, strict=True)))
        unseen = [x for x in corpus.classes if x not in config.label2id and len(config.labels) > 1]
        if unseen:
            shown = ", ".join(unseen[:10])
            logger.warning("labels that the model lacks count as errors: %s", shown)
        names, offset = config.labels + unseen, config.value_offset
        labels = torch.from_numpy(task.encode(corpus.labels, names))
        targets, _ = task.targets(labels, len(names), offset)
        predictions = Predictions.of(outputs.logits - offset, targets, config.thresholds)
        strata = _strata(targets) if strata is None else strata
        resampled = _bootstrap(task, predictions, strata)
        present = set(corpus.classes)
        scores = score_labels(task, predictions, names, resampled) | {
            "skipped_rows": corpus.skipped,
            "phrase_ratio": outputs.phrase_ratio,
            "target_ratio": config.target_ratio,
            "unseen_labels": unseen,
            "rare_labels": rare_classes(predictions, names, [x for x in names if x in present]),
        }
        yield scores, resampled


def score_labels(
    task: Task, predictions: Predictions, names: list[str], resampled: Resampled | None = None
) -> dict[str, Any]:
    """Return the task's scores, the interval of its main one, and the scores for each label."""
    scores = task.score(predictions)
    bounds = intervals(task, predictions, {task.metric: scores[task.metric]}, resampled)
    totals = {"rows": len(predictions.targets), **scores, "interval": bounds, "labels": names}
    return totals | task.details(predictions, names)


def rare_classes(predictions: Predictions, names: list[str], judged: Sequence[str]) -> list[str]:
    """Return those of the classes `judged` that have too few rows, and warn of them."""
    counts = dict(zip(names, predictions.targets.sum(0).tolist(), strict=True))
    rare = [name for name in judged if counts[name] < MIN_CLASS_ROWS and len(names) > 1]
    if rare:
        shown = ", ".join(f"{name} ({counts[name]:.0f})" for name in rare)
        logger.warning("too few rows were scored to judge these classes: %s", shown)
    return rare


def intervals(
    task: Task,
    predictions: Predictions,
    scores: Scores | None = None,
    resampled: Resampled | None = None,
) -> dict[str, list[float]]:
    """Return the 95% bootstrap interval of each of `scores`, by default the task's, but for ECE."""
    scores = scores or task.score(predictions)
    resampled = resampled or _bootstrap(task, predictions, _strata(predictions.targets))
    bounds = {name: _interval(resampled[name], x) for name, x in scores.items() if name != "ece"}
    # Resamples of faultless rows are all faultless. This is the exact binomial bound for them.
    surest = 0.025 ** (1 / len(predictions.targets))
    for name in bounds.keys() & {"accuracy", "macro_f1", "micro_f1"}:
        bounds[name][0] = min(bounds[name][0], surest)
    return bounds


def _strata(targets: Tensor) -> np.ndarray:
    """Return each row's rarest label. A regression's rows form one stratum."""
    return (targets / targets.sum(0).clamp(min=1)).argmax(1).numpy()


def _bootstrap(task: Task, predictions: Predictions, strata: np.ndarray) -> Resampled:
    """Score resamples that keep each stratum's size. The same `strata` draw the same rows."""
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    starts, sizes = np.repeat(sizes.cumsum() - sizes, sizes), np.repeat(sizes, sizes)
    score, draws = task.resample_scorer(predictions), np.random.default_rng(0)
    count = np.clip(MAX_DRAWS // len(strata), MIN_RESAMPLES, MAX_RESAMPLES)
    resamples = [score(order[starts + draws.integers(sizes)]) for _ in range(count)]
    return {name: np.array([scores[name] for scores in resamples]) for name in resamples[0]}


def _interval(resampled: np.ndarray, estimate: float) -> list[float]:
    """Return the percentile interval, widened where it would leave out the estimate."""
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return [min(low, estimate), max(high, estimate)]


def evaluate_phrases(
    name: str | None, sentences: list[GoldSentence], scheme: str | None = None
) -> dict[str, Any]:
    """Score the phrases of a classifier or a parser, and its trees if the sentences have any.

    With a `scheme`, a classifier's parser gives the phrases, from its trees in that scheme.
    """
    with explaining(f"cannot load the model {name}"):
        is_parser = name and SavedFiles(find_model(name)).config["model_type"] == PARSER.model_type
    pair = None if is_parser else load_to_run(name)
    if pair and pair[0].config.prior != "chunker":
        parser = pair[0].hsk.standalone_parser()
    else:  # A chunker stands for the package's parser.
        parser = PARSER.load(None if pair else name).to(best_device())
    if scheme and parser is None:
        raise InputError(f"{name} has no parser, so it has no --scheme")
    gold, tree_results = list(whole_texts(sentences)), {}
    texts, parse_scheme = [sentence.text for sentence in gold], scheme or scheme_of(gold)
    if parser is not None and (parse_scheme or is_parser):
        presegmented = all(sentence.is_sentence for sentence in gold)
        parsed = parse(parser, texts, parse_scheme, presegmented, morphemes=False)
        documents = list(progress("Parsing", parsed))
        if scheme_of(gold):
            tree_results = {"scheme": parse_scheme, **score_trees(documents, gold)}
    if pair and not scheme:
        documents = list(progress("Predicting", classify(*pair, texts)))
    return score_phrases(documents, gold) | tree_results | {"sentences": len(sentences)}


def score_phrases(documents: Iterable[Document], gold: Sequence[GoldSentence]) -> dict[str, Any]:
    """Score the very phrases that a user gets, from a classifier or from a parser."""
    predicted = [
        sentence.flags({phrase.end for phrase in document.phrases})
        for sentence, document in zip(gold, documents, strict=True)
    ]
    ends, undecided = [x.ends for x in gold], [x.undecided for x in gold]
    words, phrases = sum(map(len, ends)), sum(map(sum, ends))
    return {
        "sentences": len(gold),
        "words": words,
        "gold_phrases": phrases,
        "gold_ratio": phrases / words,
        **phrase_scores(predicted, ends, undecided),
        "baselines": baseline_scores(ends, undecided),
    }


def score_trees(documents: Iterable[Document], gold: Sequence[GoldSentence]) -> dict[str, float]:
    """Return the attachment scores. A document's words are matched to gold ones by offset."""
    predicted = []
    for sentence, document in zip(gold, documents, strict=True):
        arcs = {}
        for parsed in document.sentences or ():
            numbers = [0, *sentence.word_numbers(word.end for word in parsed.words)]
            for number, word in zip(numbers[1:], parsed.words, strict=True):
                arcs[number] = numbers[word.head], word.relation
        predicted.append([arcs.get(n, (None, None)) for n in range(1, len(sentence.words) + 1)])
    return tree_scores(predicted, gold)
