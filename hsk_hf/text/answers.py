"""From logits to the fields of each text's `Document`, for each task."""

import functools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from hsk_hf.config import ModelConfig
from hsk_hf.text.document import Document, Span
from hsk_hf.text.markup import plain_text
from hsk_hf.text.tags import CATEGORIES
from hsk_hf.text.words import NormalForm

# The best label is `unsure` if it leads by less than this much probability.
MIN_LEAD = 0.15

Decisions = list[dict[str, Any]]


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def _likeliest(chances: np.ndarray, unsure: np.ndarray, names: list[str]) -> Decisions:
    rows = zip(chances.tolist(), chances.argmax(1).tolist(), unsure.tolist(), strict=True)
    return [
        {"label": names[best], "score": row[best], "scores": dict(zip(names, row, strict=True))}
        | {"unsure": is_close}
        for row, best, is_close in rows
    ]


def single_label(logits: np.ndarray, config: ModelConfig) -> Decisions:
    chances = softmax(logits)
    second, first = np.sort(chances)[:, -2:].T
    return _likeliest(chances, first - second < MIN_LEAD, config.labels)


def multi_label(logits: np.ndarray, config: ModelConfig) -> Decisions:
    """Return the labels above their thresholds. `label` is the likeliest, even below its own."""
    names, chances = config.labels, sigmoid(logits)
    leads = chances - np.array(config.thresholds or 0.5, chances.dtype)
    answers = _likeliest(chances, abs(leads.max(1).astype(float)) < MIN_LEAD / 2, names)
    for answer, row, lead in zip(answers, chances.tolist(), leads.tolist(), strict=True):
        ranked = sorted(range(len(names)), key=row.__getitem__, reverse=True)
        answer["labels"] = [names[index] for index in ranked if lead[index] >= 0]
    return answers


def regression(logits: np.ndarray, config: ModelConfig) -> Decisions:
    """Return the values. `label` is rounded to a step that suits the range, for grouping."""
    low, high = config.value_range or (0, 10)
    digits = -math.floor(math.log10((high - low) / 2.5))
    return [
        {"label": f"{round(value, digits) + 0:.15g}", "value": value, "scores": {}, "unsure": False}
        for value in logits[:, 0].tolist()
    ]


DECISIONS = {
    "single_label_classification": single_label,
    "multi_label_classification": multi_label,
    "regression": regression,
}


def decide(logits: np.ndarray, config: ModelConfig) -> Decisions:
    return DECISIONS[config.task_type](logits, config)


def fill_answers(
    documents: Sequence[Document],
    texts: Sequence[list[NormalForm]],
    tensors: dict[str, np.ndarray],
    config: ModelConfig,
) -> None:
    """Fill the documents from the model's inputs and outputs. Without `evidence`, only labels."""
    no_rows = [False] * len(documents)
    novel = (tensors["novelty"] > 1).tolist() if "novelty" in tensors else no_rows
    decisions = decide(tensors["logits"], config)
    silent = (tensors["logits"].max(1) < 0).tolist() if config.detects_opinions else no_rows
    rows = zip(documents, texts, decisions, novel, silent, strict=True)
    for document, words, decision, is_novel, is_silent in rows:
        for name, value in decision.items():
            setattr(document, name, value)
        script = main_script(" ".join([word.text for word in words]))
        is_foreign = config.scripts and script not in (None, *config.scripts)
        doubts = {
            "empty": not words,
            "script": is_foreign,
            "no_opinion": is_silent,
            "unfamiliar": is_novel,
            "close": document.unsure,
        }
        reasons = [name for name, holds in doubts.items() if holds]
        document.unsure, document.unsure_reason = bool(reasons), next(iter(reasons), None)
        document.is_explained = "evidence" in tensors
    if "evidence" in tensors:
        _explain(documents, [word for words in texts for word in words], tensors, config)


def _explain(
    documents: Sequence[Document],
    words: list[NormalForm],
    tensors: dict[str, np.ndarray],
    config: ModelConfig,
) -> None:
    rows, tokens = tensors["eojeol_ends"].nonzero()  # The last token of each eojeol.
    owners = [documents[row] for row in rows.tolist()]

    def span(first: int, last: int, *fields: Any, **named: Any) -> Span:
        start, end = words[first].starts[0], words[last].ends[-1]
        return Span(owners[first].text[start:end], start, end, *fields, **named)

    closes = tensors["phrase_ends"][rows, tokens] > 0
    lasts = closes.nonzero()[0]
    places = rows[lasts], tokens[lasts]
    importance = tensors["importance"][places].astype(float).round(4).tolist()
    kinds = tensors["categories"][places].tolist() if "categories" in tensors else [0] * len(lasts)
    first = 0
    for last, weight, kind in zip(lasts.tolist(), importance, kinds, strict=True):
        owners[last].phrases.append(span(first, last, weight, CATEGORIES[kind]))
        first = last + 1

    # Kept eojeols are joined where they are neighbours in one phrase.
    columns, kept = np.atleast_2d(tensors["evidence"][rows, tokens].T).nonzero()  # By label.
    runs: list[list[int]] = []
    ends_phrase = closes.tolist()
    for column, word in zip(columns.tolist(), kept.tolist(), strict=True):
        if runs and runs[-1][::2] == [column, word - 1] and not ends_phrase[word - 1]:
            runs[-1][2] = word
        else:
            runs.append([column, word, word])
    names = config.labels
    for column, first, last in runs:
        if (given := owners[first].labels) is None:
            owners[first].evidence.append(span(first, last))
        elif names[column] in given:
            owners[first].evidence.append(span(first, last, label=names[column]))
    for document in documents:
        if document.labels:
            ranks = {name: rank for rank, name in enumerate(document.labels)}
            document.evidence.sort(key=lambda span: ranks[span.label or ""])


# A model knows a script that is the main one of this share of its training texts.
MIN_SCRIPT_SHARE = 0.05

_HANGUL, _OTHER_LETTER = re.compile("[가-힣]+"), re.compile(r"[^\W\d가-힣]")


def main_script(text: str) -> str | None:
    """Return a name such as "HANGUL", "LATIN" or "CJK", or None for a text without letters."""
    if len(_HANGUL.findall(text)) > len(_OTHER_LETTER.findall(text)):
        return "HANGUL"
    weights: Counter[str] = Counter()
    for script, weight in filter(None, map(_script, text)):
        weights[script] += weight
    return max(weights, key=weights.__getitem__, default=None)


def common_scripts(texts: Sequence[str]) -> list[str]:
    counts = Counter(main_script(plain_text(text)) for text in texts)
    return sorted(name for name, n in counts.items() if name and n >= MIN_SCRIPT_SHARE * len(texts))


@functools.cache
def _script(character: str) -> tuple[str, int] | None:
    """Return a letter's script and weight. A Hangul syllable or a Hanja counts as three."""
    if not character.isalpha():
        return None
    script = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "?").split()[0]
    return script, 3 if script == "CJK" or "가" <= character <= "힣" else 1
