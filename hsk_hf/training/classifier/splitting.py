"""Step 2: decide which rows are learned, and which are scored."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsk_hf.data.copies import checksums
from hsk_hf.data.corpus import Corpus
from hsk_hf.data.splits import folds, hold_out
from hsk_hf.training.classifier.reading import Inputs

logger = logging.getLogger(__name__)

FOLDS = 5
# Up to these sizes a validation slice would decide nothing, and cross-validation is quick.
FEW_ROWS, FEW_CHARACTERS = 2500, 300_000
# With --from, only rows that are new to that model are scored, if they are this share at least.
MIN_NEW_SHARE = 0.2


class Fold(NamedTuple):
    train: list[int]
    test: list[int]


@dataclass(frozen=True)
class Splits:
    training: list[int]  # What the network learns.
    validation: list[int]  # What chooses its checkpoint. Under cross-validation there is none.
    final: list[int]  # What the linear heads learn in the end: all of DATA.
    folds: list[Fold]  # One for `validation`, several for cross-validation, or none.
    stacker_folds: list[list[int]]  # The scored rows in parts, for the stacker's own validation.
    from_scratch: bool = False  # Whether the folds must train without the model of --from.
    may_be_learned: bool = False  # Whether that model may have learned the scored rows.

    @property
    def scored(self) -> list[int]:
        return sorted(row for fold in self.folds for row in fold.test)


def split(inputs: Inputs, always_folds: bool = False) -> Splits:
    corpus, seed, own = inputs.corpus, inputs.options.seed, list(range(inputs.own_rows))
    given = list(range(inputs.own_rows, len(corpus.texts)))
    candidates, from_scratch, may_be_learned = _new_rows(inputs, given or own)
    tests: list[list[int]] = [candidates] if given else []
    if not given and (always_folds or (inputs.preset.cross_validates and is_small(corpus))):
        tests = parts_of(corpus, candidates, FOLDS, seed)
    if not tests:
        _, held = hold_out(corpus.take(candidates), seed, inputs.defaults.tokenizer.spelling)
        tests = [[candidates[at] for at in held]] if held else []
    chosen = without(own, tests)
    if len(chosen) != 1:
        return Splits(own, [], own, chosen, tests, from_scratch, may_be_learned)
    parts = parts_of(corpus, tests[0], FOLDS, seed) or tests
    return Splits(*chosen[0], own, chosen, parts, from_scratch, may_be_learned)


def is_small(corpus: Corpus) -> bool:
    return len(corpus.texts) <= FEW_ROWS and sum(map(len, corpus.texts)) <= FEW_CHARACTERS


def parts_of(corpus: Corpus, rows: list[int], count: int, seed: int) -> list[list[int]]:
    return [[rows[at] for at in part] for part in folds(corpus.take(rows), count, seed)]


def without(rows: list[int], tests: list[list[int]]) -> list[Fold]:
    """Return a fold for each of `tests`, which trains on the rest of `rows`."""
    return [Fold(np.setdiff1d(rows, test).tolist(), test) for test in tests]


def _new_rows(inputs: Inputs, rows: list[int]) -> tuple[list[int], bool, bool]:
    """Return the rows that may be scored, `from_scratch` and `may_be_learned`."""
    if inputs.earlier is None:
        return rows, False, False
    model = inputs.earlier[0]
    if model.learned is not None:
        known = np.isin(checksums(inputs.corpus.take(rows).texts), model.learned.numpy())
        if len(new := np.array(rows)[~known].tolist()) >= MIN_NEW_SHARE * len(rows):
            if known.any():
                logger.info("%d rows are not scored, since --from has learned them", known.sum())
            return new, False, False
        if not model.hsk.embeddings.own_tokenizer:  # A fine-tuned encoder cannot forget them.
            logger.info("--from has learned these rows, so they are scored by training without it")
            return rows, True, False
    logger.warning(
        "--from may have learned these rows, which raises the scores; pass new ones as --eval"
    )
    return rows, False, True
