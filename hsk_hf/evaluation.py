"""Score a model's labels on a labelled corpus, and its phrases and trees on a treebank."""

import logging
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from hsk_hf.errors import InputError
from hsk_hf.inference import Outputs, load_to_run, outputs_in_chunks
from hsk_hf.io.labels import Corpus, read_corpus
from hsk_hf.io.texts import EVALUATION_SPLITS
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks.base import Predictions, Task
from hsk_hf.options import ReadOptions
from hsk_hf.parsing.scores import baseline_scores, phrase_scores, tree_scores
from hsk_hf.parsing.treebanks import GoldSentence
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

RESAMPLES = 200
MIN_CLASS_ROWS = 5  # With fewer, a class's scores are mostly chance.


def evaluate(model: Any, data: Any, **options: Any) -> dict[str, Any]:
    """Return what `hsk evaluate --json` prints. The options are its own, with underscores.

    `model` is a name or a folder, a pipeline, or a fitted `HSKClassifier`. A list of several
    models is compared. `data` is a file, a Hub id, a DataFrame or a `datasets.Dataset`.
    """
    given = list(model) if isinstance(model, list) else [model]
    if not given:
        raise InputError("the list of models is empty")
    pairs = list(map(_model_and_tokenizer, given))
    first, _ = pairs[0]
    if len(tasks := {one.task.name for one, _ in pairs}) > 1:
        raise InputError(f"cannot compare models of different tasks: {', '.join(sorted(tasks))}")
    options["label_separator"] = options.get("label_separator") or first.config.label_separator
    corpus = read_corpus(data, ReadOptions(**options), EVALUATION_SPLITS, first.task)
    scores, found = zip(*(_evaluated(*pair, corpus) for pair in pairs), strict=True)
    if not isinstance(model, list):
        return scores[0]
    names = [
        str(x) if isinstance(x, str | os.PathLike) else f"model {n}" for n, x in enumerate(given, 1)
    ]
    metric = first.task.metric
    drawn = np.array([[one[metric] for one in _resampled(first.task, x, found[0])] for x in found])
    differences = []
    for name, own, resampled in zip(names[1:], scores[1:], drawn[1:] - drawn[0], strict=True):
        gain = own[metric] - scores[0][metric]
        interval = _interval(resampled, gain)
        differences.append({"model": name, "against": names[0], "gain": gain, "interval": interval})
    models = [{"model": name} | own for name, own in zip(names, scores, strict=True)]
    return {"metric": metric, "models": models, "differences": differences}


def _model_and_tokenizer(model: Any) -> tuple[Classifier, Tokenizer]:
    if model is None or isinstance(model, str | os.PathLike):
        return load_to_run(model)
    if hasattr(model, "model_and_tokenizer"):
        return model.model_and_tokenizer()
    if isinstance(getattr(model, "model", None), Classifier):
        return model.model, model.tokenizer
    kind = type(model).__name__
    raise InputError(f"a model is a name, a folder, a pipeline or an HSKClassifier, not a {kind}")


def evaluate_labels(model: Classifier, tokenizer: Tokenizer, corpus: Corpus) -> dict[str, Any]:
    return _evaluated(model, tokenizer, corpus)[0]


def _evaluated(
    model: Classifier, tokenizer: Tokenizer, corpus: Corpus
) -> tuple[dict[str, Any], Predictions]:
    """A label that the model never learned counts as wrong."""
    config, task = model.config, model.task
    whole = outputs_in_chunks(model, tokenizer, corpus.texts)
    chunks = (one._replace(text_vectors=torch.zeros(0)) for one in whole)  # They are large.
    outputs = Outputs(*map(torch.cat, zip(*chunks, strict=True)))
    unseen = [x for x in corpus.classes if x not in config.label2id and len(config.labels) > 1]
    if unseen:
        logger.warning("labels that the model lacks count as errors: %s", ", ".join(unseen[:10]))
    names, offset = config.labels + unseen, config.value_offset
    targets, _ = task.targets(
        torch.from_numpy(task.encode(corpus.labels, names)), len(names), offset
    )
    found = Predictions.of(outputs.logits - offset, targets, config.thresholds)
    rare = rare_classes(found, names, [name for name in names if name in corpus.classes])
    return score_labels(task, found, names) | {
        "skipped_rows": corpus.skipped,
        "phrase_ratio": outputs.phrase_ratio,
        "target_ratio": config.target_ratio,
        "unseen_labels": unseen,
        "rare_labels": rare,
    }, found


def score_labels(task: Task, found: Predictions, names: list[str]) -> dict[str, Any]:
    return {
        "rows": len(found.targets),
        **task.score(found),
        "interval": {task.metric: intervals(task, found)[task.metric]},
        "labels": names,
        **task.details(found, names),
    }


def rare_classes(found: Predictions, names: list[str], judged: Sequence[str]) -> list[str]:
    """Return those of the classes `judged` that have too few rows, and warn of them."""
    counts = dict(zip(names, found.targets.sum(0).tolist(), strict=True))
    rare = [name for name in judged if counts[name] < MIN_CLASS_ROWS and len(names) > 1]
    if rare:
        shown = ", ".join(f"{name} ({counts[name]:.0f})" for name in rare)
        logger.warning("too few rows were scored to judge these classes: %s", shown)
    return rare


def intervals(task: Task, found: Predictions) -> dict[str, list[float]]:
    """Return each score's 95% bootstrap interval."""
    scores = _resampled(task, found, found)
    ends = {k: _interval([one[k] for one in scores], x) for k, x in task.score(found).items()}
    # Resamples of faultless rows are all faultless. This is the exact binomial bound for them.
    surest = 0.025 ** (1 / len(found.targets))
    for name in ends.keys() & {"accuracy", "macro_f1", "micro_f1"}:
        ends[name][0] = min(ends[name][0], surest)
    return ends


def _resampled(task: Task, found: Predictions, like: Predictions) -> list[dict[str, float]]:
    """Score resamples that keep each class's size. The same `like` draws the same rows."""
    targets, draws = like.targets, np.random.default_rng(0)
    # A row goes with its rarest label. Values have no classes, and form one stratum.
    strata = (targets / targets.sum(0).clamp(min=1)).argmax(1).numpy()
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    starts, sizes = (np.repeat(one, sizes) for one in (sizes.cumsum() - sizes, sizes))
    resamples = int(np.clip(5e7 / targets.numel(), 20, RESAMPLES))
    return [task.score(found.take(order[starts + draws.integers(sizes)])) for _ in range(resamples)]


def _interval(resampled: Any, whole: float) -> list[float]:
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return [min(low, whole), max(high, whole)]


def score_phrases(documents: Iterable[Document], gold: Sequence[GoldSentence]) -> dict[str, Any]:
    """Score the very phrases that a user gets, from a classifier or from a parser."""
    predicted = [
        sentence.flags({phrase.end for phrase in document.phrases})
        for sentence, document in zip(gold, documents, strict=True)
    ]
    ends, undecided = [one.ends for one in gold], [one.undecided for one in gold]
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
    """A document's words are matched to the gold ones by offset."""
    predicted = []
    for sentence, document in zip(gold, documents, strict=True):
        arcs = {}
        for parsed in document.sentences or ():
            numbers = [0, *sentence.word_numbers(word.end for word in parsed.words)]
            for number, word in zip(numbers[1:], parsed.words, strict=True):
                arcs[number] = numbers[word.head], word.relation
        predicted.append([arcs.get(n, (None, None)) for n in range(1, len(sentence.words) + 1)])
    return tree_scores(predicted, gold)
