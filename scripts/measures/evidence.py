"""Evidence and importance against people's marks, deletion, and simpler choices."""

import json
import random
import re
from collections.abc import Sequence

import numpy as np
import torch

from hsk_hf.inference import classify, outputs_of
from hsk_hf.model.hsk import Classifier
from hsk_hf.saving.loading import load
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import TextEncoder
from scripts.experiments.baselines.svm import fit_svm
from scripts.measures.labels import trained
from scripts.runs import Figures, Place, read

TEXTS = 2000
# The words of a text, and the numbers of those that were chosen.
Choice = tuple[list[str], set[int]]


def measure(name: str, seed: int, place: Place) -> Figures:
    data_set = name.partition("-")[0]
    model, tokenizer = load(trained(data_set, seed, place))
    if data_set == "abuse":
        return _against_people(model, tokenizer, place)
    test = read(place.data / data_set / "test.tsv").take(range(TEXTS))
    svm = fit_svm(read(place.data / data_set / "train.tsv"))
    documents = list(classify(model, tokenizer, test.texts))
    figures = against_deletion(model, tokenizer, documents[: TEXTS // 4])
    for method, choices in _choices(documents).items():
        texts = [" ".join(words[at] for at in sorted(kept)) for words, kept in choices]
        again = classify(model, tokenizer, texts)
        same = [one.label == other.label for one, other in zip(again, documents, strict=True)]
        figures[f"{method}_same"] = np.mean(same)
        figures[f"{method}_svm"] = np.mean(svm.predict(texts) == np.array(test.labels))
        figures[f"{method}_share"] = sum(len(k) for _, k in choices) / sum(
            len(w) for w, _ in choices
        )
    return figures


def _against_people(model: Classifier, tokenizer: TextEncoder, place: Place) -> Figures:
    """On the comments that it calls offensive, and of which at most half is marked."""
    lines = (place.data / "abuse" / "rationales.jsonl").read_bytes().splitlines()
    rows = [(row["text"], _touched(row["text"], row["spans"])) for row in map(json.loads, lines)]
    rows = [(text, marked) for text, marked in rows if 2 * len(marked) <= len(text.split())]
    answers = zip(classify(model, tokenizer, [text for text, _ in rows]), rows, strict=True)
    documents, marks = zip(
        *((one, row[1]) for one, row in answers if one.label == "offensive"), strict=True
    )
    figures: Figures = {"rows": len(documents)}
    for method, choices in _choices(documents).items():
        pairs = zip(choices, marks, strict=True)
        figures[f"{method}_word_f1"] = np.mean(
            [2 * len(k & m) / (len(k) + len(m)) for (_, k), m in pairs]
        )
    return figures


def _choices(documents: Sequence[Document]) -> dict[str, list[Choice]]:
    """The top phrases and the random runs have as many words as the evidence."""
    draw = random.Random(0)
    choices: dict[str, list[Choice]] = {name: [] for name in ("evidence", "phrases", "random")}
    for document in documents:
        words, kept = document.text.split(), kept_words(document)
        ranked = sorted(document.phrases, key=lambda phrase: -(phrase.importance or 0))
        top = [
            at for one in ranked for at in sorted(_touched(document.text, [(one.start, one.end)]))
        ]
        first = draw.randint(0, len(words) - len(kept))
        sets = kept, set(top[: len(kept)]), set(range(first, first + len(kept)))
        for found, chosen in zip(choices.values(), sets, strict=True):
            found.append((words, chosen))
    return choices


def against_deletion(
    model: Classifier, tokenizer: TextEncoder, documents: Sequence[Document]
) -> Figures:
    """Each phrase is cut out of its text, which is then classified anew."""
    cases = [(one, phrase) for one in documents if len(one.phrases) > 1 for phrase in one.phrases]
    whole = [one.text for one, _ in cases]
    rest = [one.text[: phrase.start] + one.text[phrase.end :] for one, phrase in cases]
    labels = torch.tensor([model.config.label2id[one.label] for one, _ in cases])
    before, after = (
        model.task.margin(
            outputs_of(model, list(tokenizer.encode_texts(texts))).logits,
            labels,
        )
        for texts in (whole, rest)
    )
    real, said = (before - after).numpy(), np.array([phrase.importance for _, phrase in cases])
    return {
        "correlation": np.corrcoef(real, said)[0, 1],
        "r_squared": float(1 - np.mean((real - said) ** 2) / real.var()),
        "mean_importance": said.mean(),
        "mean_fall": float(real.mean()),
    }


def kept_words(document: Document) -> set[int]:
    return _touched(document.text, [(span.start, span.end) for span in document.evidence])


def _touched(text: str, spans: Sequence[Sequence[int]]) -> set[int]:
    words = enumerate(re.finditer(r"\S+", text))
    return {
        at for at, w in words if any(w.start() < end and w.end() > start for start, end in spans)
    }
