"""`--from`: which labels stay, and which rows may be scored."""

import shutil

import numpy as np
import pytest

from hsk_hf import HSKTrainer, Recipe, train
from hsk_hf.presets import preset_of
from hsk_hf.saving.loading import load
from hsk_hf.saving.locations import SHIPPED_MODEL
from hsk_hf.training.linear import Regression
from tests.helpers import (
    CLASSES,
    FIXTURES,
    ROOT,
    ROWS,
    SAMPLE,
    TEXTS,
    TINY,
    from_pretrained,
    predict,
    table,
    train_quickly,
)

pytestmark = pytest.mark.slow
TWO_LABELS = table(*zip(*((f"또 {text}", x) for text, x in ROWS if x in CLASSES[:2]), strict=True))
NOISE = np.random.default_rng(0).integers(2, size=len(TEXTS)).tolist()


@pytest.fixture(scope="module")
def memorised(tmp_path_factory):
    """A model that has memorised random labels."""
    data, folder = table(TEXTS[:70], NOISE[:70]), tmp_path_factory.mktemp("memorised")
    with pytest.MonkeyPatch.context() as patch:  # Or the heads would see that nothing is to learn.
        patch.setattr(Regression, "weigh_kinds", lambda *_: None)
        train(data, folder, max_steps=80, eval=data, **TINY)
    assert [int(one["label"]) for one in predict(*load(folder), TEXTS[:70])] == NOISE[:70]
    return folder


def test_labels_without_rows_are_named_and_dropped(trained, tmp_path, caplog):
    assert train_quickly(TWO_LABELS, tmp_path, from_model=trained)["labels"] == CLASSES[:2]
    assert f"{CLASSES[2]}, {CLASSES[3]}; --keep-labels" in caplog.text


def test_a_model_with_its_own_meaning_layers_keeps_them_and_its_chunker(tmp_path):
    train_quickly(TWO_LABELS, tmp_path, from_model="sentiment", prior="chunker")
    old, new = load("sentiment")[0], load(tmp_path)[0]
    assert (new.config.prior, new.config.input_ranges) == ("chunker", old.config.input_ranges)
    assert new.hsk.embeddings.base.meaning.out.weight.equal(
        old.hsk.embeddings.base.meaning.out.weight
    )


def test_labels_that_are_kept_are_still_given(tmp_path):
    headlines = (ROOT / "samples" / "headlines.txt").read_text(encoding="utf-8").splitlines()
    topics = ["경제", "IT과학", "스포츠", "정치", "생활문화", "세계", "사회", "경제"]
    data = table(*zip(*(row for row in ROWS if row[1] in ("경제", "스포츠")), strict=True))
    scores = train(
        data, tmp_path, from_model=SHIPPED_MODEL, keep_labels=True, eval=data, max_steps=40
    )
    assert (scores["rows"], len(scores["rare_labels"])) == (50, 5)
    assert [one["label"] for one in predict(*load(tmp_path), headlines)] == topics


def test_only_rows_that_are_new_to_the_earlier_model_are_scored(memorised, tmp_path):
    respaced = [text.replace(" ", "", 1) for text in TEXTS]
    scores = train(table(respaced, NOISE), tmp_path, from_model=memorised, max_steps=2)
    assert (scores["rows"], scores["may_be_learned"]) == (30, False)
    assert len(load(tmp_path)[0].training_checksums) == 100


def test_rows_that_it_has_all_learned_are_scored_without_it_and_in_its_own_folder(
    memorised, tmp_path
):
    folder = shutil.copytree(memorised, tmp_path / "model")
    data = table(TEXTS[:70], NOISE[:70])
    scores = train(data, folder, from_model=folder, overwrite=True, max_steps=2)
    assert scores["rows"] == 70
    assert all(part["macro_f1"] < 0.7 for part in (scores, *scores["parts"].values()))
    # The final network does go on from the earlier one. A new one would start from ones here.
    before, after = (load(one)[0].hsk.hierarchy.norm.weight for one in (memorised, folder))
    assert (after - before).norm() < (after - 1).norm() / 3


def test_a_model_that_recorded_no_rows_is_not_scored_by_what_it_memorised(memorised, tmp_path):
    model, tokenizer = from_pretrained(memorised)
    model.training_checksums, model.config.checksum_count = None, 0
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "old")
    data = table(TEXTS[:70], NOISE[:70])
    scores = train(data, tmp_path / "new", from_model=tmp_path / "old", max_steps=2)
    assert (scores["rows"], scores["may_be_learned"]) == (70, False)
    assert scores["macro_f1"] < 0.7


def test_where_only_an_earlier_network_can_be_scored_the_user_is_told(hsk, tmp_path):
    command = "train", SAMPLE, "--from", FIXTURES / "format-2", "--no-lexicon", "--max-steps", 2
    assert "may have learned" in "".join(hsk(*command, "--out", tmp_path))
    assert "may have learned" in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_a_paper_model_keeps_its_presets_rates(tmp_path):
    recipe = Recipe(SAMPLE, tmp_path, from_model=FIXTURES / "format-3-paper", max_steps=2)
    trainer = HSKTrainer(**recipe.trainer_arguments)
    (rate,) = (
        group["lr"]
        for group in trainer.create_optimizer().param_groups
        if any(weights is trainer.model.classifier.weight for weights in group["params"])
    )
    paper, small = (
        x["learning_rate"] * x["layer_damping"] for x in map(preset_of, ("paper", "small"))
    )
    assert rate == paper != small
    trainer.train()
    assert list(recipe.finish(trainer)["parts"]) == ["network"]
    assert load(tmp_path)[0].config.preset == "paper"
