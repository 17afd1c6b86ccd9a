"""Guesses at the labels of `--unlabeled`, from the labelled rows and the names of the classes."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from propcache import cached_property
from torch import Tensor

from hsk_hf.io.labels import Name
from hsk_hf.model.tasks import find_task
from hsk_hf.text.answers import softmax
from hsk_hf.training.inputs import Inputs
from hsk_hf.training.unlabeled import MAX_ROWS, SHARPNESS, Pool

MAX_CHARACTERS = 2_000_000  # Of the unlabelled texts that are guessed.


@dataclass
class Guesser:
    """Each fold gets guesses of its own, or they would tell it the labels that it is scored on."""

    texts: list[str]  # Of the labelled rows, and then of `rows`.
    targets: np.ndarray  # [labelled rows, classes]
    rows: list[int]  # Ascending.
    names: list[Name]

    @classmethod
    def of(cls, inputs: Inputs) -> "Guesser | None":
        """There is none beside a teacher, or where the labelled rows outnumber the others."""
        corpus, options, texts = inputs.corpus, inputs.options, inputs.unlabeled
        is_plain = corpus.task is find_task(None) and not (options.teacher or inputs.earlier)
        if not is_plain or inputs.pretrained.config["backbone"] == "none":
            return None
        room = MAX_CHARACTERS * len(texts) // max(sum(map(len, texts)), 1)
        if (count := min(len(texts), MAX_ROWS - inputs.own_rows, room)) < inputs.own_rows:
            return None
        drawn = sorted(random.Random(options.seed).sample(range(len(texts)), count))
        labels = corpus.task.encode(corpus.labels[: inputs.own_rows], inputs.classes)
        return cls(
            corpus.texts[: inputs.own_rows] + [texts[at] for at in drawn],
            np.eye(len(inputs.classes), dtype=np.float32)[labels],
            [len(corpus.texts) + at for at in drawn],
            list(map(Name, inputs.classes)),
        )

    @cached_property
    def _pool(self) -> Pool:
        return Pool(self.texts)

    def __call__(self, learned: Sequence[int]) -> tuple[list[int], Tensor]:
        scores = self._pool.from_labels(np.array(learned), self.targets[list(learned)], self.names)
        return self.rows, torch.from_numpy(softmax(SHARPNESS * scores[len(self.targets) :])).float()
