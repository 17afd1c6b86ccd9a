"""The frozen layers run once for a text, and their stored states change no answer."""

import numpy as np
import pytest
import torch

from hsk_hf import HSKTrainer, Recipe
from hsk_hf.inference import run
from hsk_hf.model.batches import FROZEN_STATES, collate
from hsk_hf.saving.loading import load
from hsk_hf.training import features
from hsk_hf.training.examples import encode, passages
from hsk_hf.training.features import read_frozen
from tests.helpers import LABELS, NEW_TEXTS, TEXTS, table

MIXED = [" ".join(TEXTS[:70]), *NEW_TEXTS, "", "비", " ".join(TEXTS[60:]), "ㅋㅋ 좋다😀", " "]


def answers(model, examples):
    """Return each text's logits, and the places of its cuts."""
    logits, cuts = torch.empty(len(examples), 4), {}
    for rows, outputs in run(model, examples):
        logits[rows] = outputs["logits"]
        cuts |= {
            row: x.nonzero().tolist() for row, x in zip(rows, outputs["phrase_ends"], strict=True)
        }
    return logits, cuts


def test_stored_states_give_the_logits_and_cuts_of_fresh_ones(trained, tmp_path):
    model, tokenizer = load(trained)
    examples = encode(tokenizer, MIXED, [0] * len(MIXED))
    parts = examples.take(np.random.default_rng(0).permutation(len(MIXED)))
    _, stored = read_frozen(model, examples, [1, 5], parts, tmp_path)
    logits, cuts = answers(model, parts)
    model.hsk.embeddings.base.forward = model.hsk.prior.cuts = None
    stored_logits, stored_cuts = answers(model, stored)
    torch.testing.assert_close(stored_logits, logits, atol=0.01, rtol=0)  # They have 16 bits.
    assert stored_cuts == cuts


@pytest.mark.parametrize("most", [None, 2])
def test_a_passage_has_its_texts_states_and_its_own_cuts(trained, tmp_path, most):
    model, tokenizer = load(trained)
    examples = encode(tokenizer, MIXED, range(len(MIXED)))
    parts = passages(examples, most)
    assert len(parts) > len(examples)
    _, stored = read_frozen(model, examples, [], parts, tmp_path)
    for passage, first in zip(stored, stored.firsts, strict=True):
        row = passage["labels"]
        inputs = {name: x for name, x in collate([examples[row]]).items() if name != "labels"}
        whole = torch.cat(model.hsk.embed(model.hsk.pack(**inputs)).base_embeddings, 1)
        skipped = examples[row]["eojeol_ends"][: first - examples.firsts[row]].sum()
        expected = whole[skipped:][: max(passage["eojeol_ends"].sum(), 1)]
        np.testing.assert_allclose(passage[FROZEN_STATES][:, :-1], expected, rtol=2e-3, atol=2e-3)
    assert answers(model, stored)[1] == answers(model, parts)[1]


def test_without_room_on_the_disk_no_states_are_stored(trained, tmp_path, monkeypatch):
    full = features.shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(features.shutil, "disk_usage", lambda _: full)
    model, tokenizer = load(trained)
    examples = encode(tokenizer, NEW_TEXTS, [0] * 4)
    read, parts = read_frozen(model, examples, range(4), examples, tmp_path)
    assert read.vectors.any(-1).all() and not any(FROZEN_STATES in part for part in parts)


@pytest.mark.slow
def test_the_frozen_layers_read_each_text_once_in_all_epochs(tmp_path):
    texts, given = [*TEXTS[:15], " ".join(TEXTS[20:60])], table(TEXTS[60:68], LABELS[60:68])
    recipe = Recipe(table(texts, LABELS[:16]), tmp_path, eval=given, epochs=4)
    recipe.trainer_arguments["args"].finish = False
    trainer, words = HSKTrainer(**recipe.trainer_arguments), []
    base = trainer.model.hsk.embeddings.base
    base.register_forward_hook(lambda _, __, output: words.append(len(output.views[0])))
    trainer.train()
    assert any("eval_loss" in entry for entry in trainer.state.log_history)
    assert sum(words) == len(" ".join([*texts, *given.text]).split())
