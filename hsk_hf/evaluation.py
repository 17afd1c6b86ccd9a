"""Score a model's labels on a labelled corpus, and its phrases on a treebank."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support
from tqdm.auto import tqdm

from hsk_hf.data.corpus import Corpus
from hsk_hf.data.treebanks import GoldSentence
from hsk_hf.inference import predict, run
from hsk_hf.metrics import CalibrationMetric, LabelMetric, PhraseMetric
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.phrases.scores import baseline_scores
from hsk_hf.text.cache import analyze_cached
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.tokens.batches import Example

logger = logging.getLogger(__name__)

CHUNK_ROWS = 2048


def evaluate_labels(
    model: HSKForSequenceClassification, tokenizer: HSKTokenizer, corpus: Corpus
) -> dict[str, Any]:
    analyses = analyze_cached(corpus.texts, tokenizer.analyzer, "Evaluating")
    return score_examples(model, map(tokenizer.encode_analysis, analyses), corpus)


def score_examples(
    model: HSKForSequenceClassification, examples: Iterator[Example], corpus: Corpus
) -> dict[str, Any]:
    """Score the encoded rows of `corpus`. A label that the model never learned counts as wrong."""
    labels: Any = model.config.id2label
    known = [labels[index] for index in range(len(labels))]
    if unseen := [name for name in corpus.classes if name not in known]:
        logger.warning("labels that the model lacks count as errors: %s", ", ".join(unseen[:10]))
    names = known + unseen
    ids = {name: index for index, name in enumerate(names)}
    answers = np.array([ids[label] for label in corpus.labels])
    guesses, scores = np.zeros_like(answers), np.zeros(len(answers))
    phrases = eojeols = 0
    for first in range(0, len(answers), CHUNK_ROWS):
        chunk = list(itertools.islice(examples, CHUNK_ROWS))
        eojeols += sum(int(encoding["eojeol_ends"].sum()) for encoding in chunk)
        for rows, output in run(model, chunk):
            at = first + np.array(rows)
            scores[at], guesses[at] = (
                x.cpu().numpy() for x in output["logits"].softmax(-1).max(-1)
            )
            phrases += int(output["phrase_ends"].sum())
    confusion = np.zeros((len(names), len(names)), int)
    np.add.at(confusion, (answers, guesses), 1)
    by_class = precision_recall_fscore_support(
        answers, guesses, labels=range(len(names)), zero_division=0
    )
    return {
        "rows": len(answers),
        "skipped_rows": corpus.skipped,
        **LabelMetric().compute(predictions=guesses, references=answers),
        **CalibrationMetric().compute(predictions=scores, references=guesses == answers),
        "phrase_ratio": phrases / max(eojeols, 1),
        "target_ratio": model.config.target_ratio,
        "per_class": {
            name: {"precision": float(p), "recall": float(r), "f1": float(f1), "support": int(n)}
            for name, p, r, f1, n in zip(names, *by_class, strict=True)
        },
        "labels": names,
        "unseen_labels": unseen,
        "confusion": confusion.tolist(),
    }


def evaluate_phrases(
    model: HSKForSequenceClassification, tokenizer: HSKTokenizer, sentences: Sequence[GoldSentence]
) -> dict[str, Any]:
    """Score the very phrases that `predict` returns."""
    texts = tqdm([sentence.text for sentence in sentences], "Evaluating", unit="text", delay=2)
    predicted = [
        sentence.flags({phrase["end"] for phrase in prediction["phrases"]})
        for sentence, prediction in zip(sentences, predict(model, tokenizer, texts), strict=True)
    ]
    gold = [sentence.ends for sentence in sentences]
    words, phrases = sum(map(len, gold)), sum(map(sum, gold))
    return {
        "sentences": len(gold),
        "words": words,
        "gold_phrases": phrases,
        "gold_ratio": phrases / words,
        **PhraseMetric().compute(predictions=predicted, references=gold),
        "baselines": baseline_scores(gold),
    }
