"""Targets that no person gave: a teacher's, an earlier model's, and guesses at unlabelled rows."""

import functools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from propcache import cached_property
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from hsk_hf.errors import InputError
from hsk_hf.inference import outputs_in_chunks
from hsk_hf.io.files import user_path
from hsk_hf.io.labels import Corpus, Name
from hsk_hf.model.batches import prefers_bf16
from hsk_hf.model.hsk import Classifier
from hsk_hf.options import split_revision
from hsk_hf.saving.loading import explaining
from hsk_hf.text.answers import softmax
from hsk_hf.text.display import progress
from hsk_hf.text.tokenizer import TextEncoder
from hsk_hf.training import unlabeled

BATCH_TEXTS = 32
MAX_TOKENS = 512
MAX_WORDS, WORDS_PER_LABEL, WORDS_PER_TEXT = 8000, 300, 5
MIN_ROWS, MAX_ROWS = 50, 500  # For each label.
MAX_GUESSED_CHARACTERS = 2_000_000


def teacher_columns(name: Any, classes: Sequence[str]) -> list[int]:
    """Where each of our classes lies in the teacher's logits. Reads only its config."""
    config = _load(AutoConfig, name)
    if not any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ()):
        raise InputError(f"the teacher {name} has no trained head; to start from it, use --base")
    if config.num_labels == len(classes) == 1:
        return [0]
    columns = {str(label): int(index) for index, label in (config.id2label or {}).items()}
    if all(label == f"LABEL_{index}" for label, index in columns.items()):
        columns = columns if set(columns) == set(classes) else {str(i): i for i in columns.values()}
    if set(columns) != set(classes):
        raise InputError(f"the teacher's labels are {list(columns)}, but the data's are {classes}")
    return [columns[label] for label in classes]


@torch.inference_mode()
def teacher_logits(
    name: Any, texts: Sequence[str], classes: Sequence[str], device: torch.device
) -> np.ndarray:
    """Return [texts, classes]. The teacher reads as much of a long text as it can."""
    columns = teacher_columns(name, classes)
    tokenizer = _load(AutoTokenizer, name)
    model, report = _load(AutoModelForSequenceClassification, name, output_loading_info=True)
    if report["missing_keys"]:
        lacking = min(report["missing_keys"])
        raise InputError(f"the teacher {name} has no trained head: it lacks {lacking}")
    model.to(device).eval()
    half = prefers_bf16(getattr(model.config, "hidden_size", 0), device)
    positions = getattr(model.config, "max_position_embeddings", None) or MAX_TOKENS
    limit = min(tokenizer.model_max_length, positions, MAX_TOKENS)
    encode = functools.partial(tokenizer, truncation=True, max_length=limit)
    lengths = [
        len(ids)
        for first in range(0, len(texts), BATCH_TEXTS)
        for ids in encode(list(texts[first : first + BATCH_TEXTS]))["input_ids"]
    ]
    order = np.argsort(lengths, kind="stable")
    logits = np.zeros((len(texts), len(classes)), np.float64)
    for first in progress("Asking the teacher", range(0, len(texts), BATCH_TEXTS), "batch"):
        rows = order[first : first + BATCH_TEXTS]
        inputs = encode([texts[row] for row in rows], padding=True, return_tensors="pt")
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            logits[rows] = model(**inputs.to(device)).logits[:, columns].cpu().double().numpy()
    return logits


def _load(kind: Any, name: Any, **settings: Any) -> Any:
    place, revision = split_revision(user_path(name) if user_path(name).exists() else name)
    with explaining(f"cannot load the teacher {name}"):
        return kind.from_pretrained(place, revision=revision, trust_remote_code=False, **settings)


def replay(
    model: Classifier, tokenizer: TextEncoder, corpus: Corpus, seed: int
) -> tuple[list[str], list[Any]]:
    """Return made-up texts and labels, which keep a model from forgetting the labels they have.

    A text joins words of the vocabulary that have its label.
    The labels that the corpus has get such rows too, or being made up would itself be a cue.
    """
    pieces = [piece.lstrip("▁") for piece in tokenizer.pieces]
    words = [piece for piece in pieces if piece.isalpha() and len(piece) > 1][:MAX_WORDS] or pieces[
        2:
    ]
    logits = torch.cat([chunk.logits for chunk in outputs_in_chunks(model, tokenizer, words)])
    count = min(max(len(corpus.texts) // max(len(corpus.classes), 1), MIN_ROWS), MAX_ROWS)
    size = min(len(words) // (2 * logits.shape[1]) + 1, WORDS_PER_LABEL)
    draw, texts, names = random.Random(seed), [], []
    for index, name in enumerate(model.config.labels):
        margins = model.task.margin(logits, torch.full((len(words),), index))
        own = [words[at] for at in margins.topk(size).indices]
        texts += [" ".join(draw.choices(own, k=WORDS_PER_TEXT)) for _ in range(count)]
        names += [[name]] * count
    return texts, list(model.task.read(names))


@dataclass
class Guesser:
    """Guesses the labels of `--unlabeled`, from labelled rows and the names of the classes."""

    texts: list[str]  # Of the labelled rows, and then of `rows`.
    targets: np.ndarray  # [labelled rows, classes]
    rows: list[int]  # Ascending, and numbered on from the labelled rows.
    names: list[Name]

    @classmethod
    def of(cls, corpus: Corpus, classes: list[str], texts: list[str], seed: int) -> Self | None:
        """There is none where the labelled rows outnumber the others."""
        labelled = len(corpus.texts)
        room = MAX_GUESSED_CHARACTERS * len(texts) // max(sum(map(len, texts)), 1)
        if (count := min(len(texts), unlabeled.MAX_ROWS - labelled, room)) < labelled:
            return None
        drawn = sorted(random.Random(seed).sample(range(len(texts)), count))
        targets = np.eye(len(classes), dtype=np.float32)[corpus.task.encode(corpus.labels, classes)]
        pooled = corpus.texts + [texts[at] for at in drawn]
        return cls(pooled, targets, [labelled + at for at in drawn], list(map(Name, classes)))

    @cached_property
    def _pool(self) -> unlabeled.Pool:
        return unlabeled.Pool(self.texts)

    def __call__(self, learned: Sequence[int]) -> torch.Tensor:
        """Return the targets of `rows`. They follow from the rows `learned` alone."""
        scores = self._pool.from_labels(np.array(learned), self.targets[list(learned)], self.names)
        return torch.from_numpy(softmax(unlabeled.SHARPNESS * scores[len(self.targets) :])).float()
