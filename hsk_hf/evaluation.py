"""Score a model's labels on a labelled corpus, and its phrases and trees on a treebank."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsk_hf.data.corpus import Corpus
from hsk_hf.data.treebanks import GoldSentence
from hsk_hf.document import Document
from hsk_hf.inference.running import measure
from hsk_hf.models.classifier import Classifier
from hsk_hf.models.tasks import task_of
from hsk_hf.phrases.scores import baseline_scores, phrase_scores, tree_scores
from hsk_hf.text.cache import analyze_cached

logger = logging.getLogger(__name__)

CHUNK_ROWS = 2048
RESAMPLES = 200
# With more classes, a confusion matrix is too large to be read, or stored with a model.
MAX_CONFUSION_CLASSES = 100


def evaluate_labels(model: Classifier, tokenizer: Any, corpus: Corpus) -> dict[str, Any]:
    analyses = analyze_cached(corpus.texts, tokenizer.analyzer, "Evaluating")
    examples = map(tokenizer.encode_analysis, analyses)
    logits, phrases, eojeols = [], 0, 0
    while chunk := list(itertools.islice(examples, CHUNK_ROWS)):
        found = measure(model, chunk)
        logits.append(found["logits"])
        phrases += int(found["phrases"].sum())
        eojeols += sum(int(example["eojeol_ends"].sum()) for example in chunk)
    return score_logits(torch.cat(logits), corpus, model.config, phrases / max(eojeols, 1))


def score_logits(
    logits: Tensor, corpus: Corpus, config: Any, phrase_ratio: float
) -> dict[str, Any]:
    """A label that the model never learned counts as wrong."""
    task = task_of(config)
    known = [config.id2label[index] for index in range(config.num_labels)]
    unseen = [name for name in corpus.classes if name not in known] if len(known) > 1 else []
    if unseen:
        logger.warning("labels that the model lacks count as errors: %s", ", ".join(unseen[:10]))
    names = known + unseen
    targets, _ = task.targets(torch.from_numpy(task.encode(corpus.labels, names)), len(names))
    return {
        "rows": len(targets),
        "skipped_rows": corpus.skipped,
        **task.score(logits, targets, config),
        "interval": {task.metric: interval(logits, targets, config)},
        "phrase_ratio": phrase_ratio,
        "target_ratio": config.target_ratio,
        "labels": names,
        "unseen_labels": unseen,
        **task.details(logits, targets, config, names),
    }


def interval(
    logits: Tensor, targets: Tensor, config: Any, metric: str | None = None
) -> list[float]:
    """The 95% bootstrap interval of a score, by default the task's main one."""
    task, count = task_of(config), len(targets)
    resamples = int(np.clip(5e7 / targets.numel(), 20, RESAMPLES))
    draws = np.random.default_rng(0)
    scores = [
        task.score(logits[rows], targets[rows], config)[metric or task.metric]
        for rows in (draws.integers(count, size=count) for _ in range(resamples))
    ]
    whole = task.score(logits, targets, config)[metric or task.metric]
    low, high = np.quantile(scores, [0.025, 0.975]).tolist()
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
