"""The audit, `unsure`, and suggested rows."""

import itertools
import random
import tempfile

import numpy as np
import pandas

from hsk_hf import train
from hsk_hf.apps import audit as auditing
from hsk_hf.apps import suggest as suggestions
from hsk_hf.evaluation import evaluate_labels
from hsk_hf.inference import classify
from hsk_hf.io.files import read_lines
from hsk_hf.model.hsk import Classifier
from hsk_hf.saving.loading import load
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import TextEncoder
from scripts.measures.labels import training_file
from scripts.runs import Figures, Place, read

ROUNDS, ROWS, POOL = 4, 100, 10_000
# Written by a language model for this measure.
ENGLISH = (
    "The central bank left interest rates unchanged on Thursday",
    "Home team wins the final after extra time",
    "I ordered this last week and it still has not arrived",
    "What time does the museum open tomorrow?",
    "New phone comes with a faster chip",
    "thanks, see you later",
)


def audit(name: str, seed: int, place: Place) -> Figures:
    """Count the planted wrong labels among the audit's first 100 suspects."""
    result = auditing.audit(place.data / "ynat" / "wrong-labels.tsv", seed=seed)
    planted = set(pandas.read_csv(place.data / "ynat" / "wrong-labels-key.tsv", sep="\t")["row"])
    return {"found": sum(suspect["row"] in planted for suspect in result["suspects"][:100])}


def unsure(name: str, seed: int, place: Place) -> Figures:
    """The share of each kind of text that the package's news-topic model calls unsure."""
    chat = read_lines(place.data / "text" / "chat.txt.xz")
    kinds = {
        "headlines": read(place.data / "ynat" / "test.tsv").texts,
        "reviews": read(place.data / "nsmc" / "test.tsv").texts[:1000],
        "chat": [line.strip() for line in itertools.islice(chat, 0, 50_000, 50)],
        "english": ENGLISH,
        "laughter": [letter * count for letter in "ㅋㅎㅠ" for count in range(1, 11)],
    }
    classifier = load(None)
    return {
        kind: np.mean([bool(answer.unsure) for answer in classify(*classifier, texts)])
        for kind, texts in kinds.items()
    }


def suggest(name: str, seed: int, place: Place) -> Figures:
    """From 16 rows per class of ynat, four rounds of suggested rows against as many random ones."""
    first = read(training_file("ynat-16", seed, place))
    whole = read(place.data / "ynat" / "train.tsv")
    test = read(place.data / "ynat" / "test.tsv")
    start = dict(zip(first.texts, first.labels, strict=True))
    pool = dict(zip(whole.texts[-POOL:], whole.labels[-POOL:], strict=True))

    def model_of(rows: dict[str, str]) -> tuple[Classifier, TextEncoder]:
        with tempfile.TemporaryDirectory() as folder:
            train(
                pandas.DataFrame(list(rows.items()), columns=["text", "label"]), folder, seed=seed
            )
            return load(folder)

    chosen = dict(start)
    for _ in range(ROUNDS):
        rest = [Document(text) for text in pool if text not in chosen]
        model, tokenizer = model_of(chosen)
        chosen |= {
            row.text: pool[row.text] for row in suggestions.suggest(model, tokenizer, rest, ROWS)
        }
    drawn = random.Random(seed).sample([text for text in pool if text not in start], ROUNDS * ROWS)
    ways = {"suggested": chosen, "random": start | {text: pool[text] for text in drawn}}
    return {way: evaluate_labels(*model_of(rows), test)["macro_f1"] for way, rows in ways.items()}
