import contextlib
import json
import shutil

import numpy as np
import pandas
import pytest
import torch
from datasets import Dataset, DatasetDict
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    BertTokenizer,
    TrainerCallback,
)

from hsk_hf import CalibrationMetric, HSKTrainer, InputError, Recipe, train
from hsk_hf.model.batches import MIN_WIDTH
from hsk_hf.model.priors import CHUNKER_WEIGHTS
from hsk_hf.presets import ON_BACKBONE
from hsk_hf.saving.loading import load
from hsk_hf.saving.locations import SHIPPED_BASE
from hsk_hf.training.examples import PASSAGE_TOKENS, encode, most_passages, passages
from hsk_hf.training.teacher import teacher_logits
from tests.helpers import (
    CLASSES,
    LABELS,
    NEW_LABELS,
    NEW_TEXTS,
    SAMPLE,
    TEXTS,
    TINY,
    assert_same_weights,
    flags,
    labels_of,
    narrow,
    predict,
    table,
    train_quickly,
)


def history(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))["history"]


@pytest.mark.slow
def test_the_command_does_what_the_function_does(hsk, trained, tmp_path):
    printed = hsk("train", SAMPLE, "--out", tmp_path, "--max-steps", 60)
    assert_same_weights(trained, tmp_path)
    assert len(printed.out.splitlines()) == 2
    assert "policy gradient: loss" in printed.err
    assert "95% interval" in printed.out
    assert len(printed.err.splitlines()) <= 40


@pytest.mark.slow
def test_a_user_of_the_trainer_gets_the_same_model_from_a_data_frame(trained, tmp_path):
    recipe = Recipe(pandas.DataFrame({"text": TEXTS, "label": LABELS}), tmp_path, max_steps=60)
    trainer = HSKTrainer(**recipe.trainer_arguments)
    trainer.train()
    assert recipe.finish(trainer)["rows"] == len(TEXTS)
    trainer.save_model()
    assert_same_weights(trained, tmp_path)


def test_training_leaves_the_base_and_the_chunker_as_they_were(trained):
    weights = load_file(trained / "model.safetensors")
    frozen = {f"hsk.prior.{name}": x for name, x in load_file(CHUNKER_WEIGHTS).items()}
    frozen |= load_file(SHIPPED_BASE / "model.safetensors")
    assert all(torch.equal(weights[k], v.to(weights[k].dtype)) for k, v in frozen.items())


@pytest.mark.slow
def test_the_base_knows_words_that_the_file_lacks_and_learns_those_that_it_lacks(loaded, tmp_path):
    unseen = {"태풍 북상": "날씨", "골키퍼 부상": "스포츠", "채권 펀드": "경제"}
    assert [one["label"] for one in predict(*loaded, list(unseen))] == list(unseen.values())
    coined = [f"{word} {text}" for text in TEXTS[:20] for word in ("뿧쀍", "쒫퉯")]
    train(Dataset.from_dict({"text": coined, "label": [0, 1] * 20}), tmp_path, max_steps=40)
    assert labels_of(tmp_path, ["뿧쀍 여행", "쒫퉯 여행"]) == ["0", "1"]


@pytest.mark.slow
def test_without_a_base_a_slice_validates_and_the_network_learns(tmp_path):
    scores = train(SAMPLE, tmp_path, base="none", prior="treebank", no_lexicon=True, max_steps=160)
    assert (scores["rows"], list(scores["parts"])) == (8, ["network"])
    assert np.mean(np.array(labels_of(tmp_path, TEXTS)) == LABELS) > 0.9


@pytest.mark.slow
def test_eval_split_names_the_rows_to_validate_on(tmp_path):
    parts = {
        "train": (TEXTS, LABELS),
        "dev": (NEW_TEXTS, NEW_LABELS),
        "test": (TEXTS[:7], LABELS[:7]),
    }
    data = DatasetDict(
        {k: Dataset.from_dict({"text": x, "label": y}) for k, (x, y) in parts.items()}
    )
    assert train(data, tmp_path, eval_split="dev", max_steps=2, **TINY)["rows"] == 4


@pytest.mark.slow
def test_a_finished_model_is_replaced_only_on_request(hsk, trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    command = ("train", SAMPLE, "--out", folder, "--max-steps", 2, "--eval", SAMPLE, *flags(TINY))
    assert "--overwrite" in hsk(*command, status=2).err
    assert "already finished" in hsk(*command, "--resume").err
    assert_same_weights(trained, folder)
    hsk(*command, "--overwrite")
    assert history(folder)[-1]["step"] == 2
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_the_paper_preset_learns_uncut_texts_and_then_its_own_cuts(tmp_path, monkeypatch):
    narrow(monkeypatch, "paper", num_hidden_layers=2, layer_damping=1, dropout=0, masked_patience=0)
    scores = train(SAMPLE, tmp_path, preset="paper", eval=SAMPLE, max_steps=80, learning_rate=0.01)
    assert list(scores["parts"]) == ["network"] and scores["accuracy"] > 0.9
    steps = [entry for entry in history(tmp_path) if "loss" in entry]
    warm_up, later = ([x["phrase_ratio"] for x in steps if x["phase"] == n] for n in (1, 2))
    assert np.mean(warm_up) == pytest.approx(len(TEXTS) / len(" ".join(TEXTS).split()), abs=0.01)
    assert np.mean(later) > 1.5 * np.mean(warm_up)
    assert scores["phrase_ratio"] == pytest.approx(0.29, abs=0.03)  # The optimum of equation 8.
    model, _ = load(tmp_path)
    assert len(model.hsk.hierarchy.encoder_layers) == 2 and model.hsk.policy.score.weight.any()
    assert not (model.hsk.embeddings.view_sizes or model.hsk.standalone_parser())


@pytest.mark.slow
def test_integer_labels_and_a_class_of_one_row(tmp_path, caplog):
    labels = [10 if label == "날씨" else 2 for label in LABELS]
    scores = train(
        Dataset.from_dict({"text": [*TEXTS, "끝"], "label": [*labels, -1]}),
        tmp_path,
        max_steps=4,
        **TINY,
    )
    assert scores["labels"] == ["-1", "2", "10"]
    assert scores["per_class"]["-1"]["recall"] == 0
    assert "classes of one row" in caplog.text


@pytest.mark.slow
def test_two_rows_are_enough(tmp_path):
    assert train(Dataset.from_dict({"text": ["가", "나"], "label": ["a", "b"]}), tmp_path) == {}
    assert labels_of(tmp_path, ["가", "나"]) == ["a", "b"]


@pytest.mark.slow
def test_given_validation_rows_are_used_and_not_learned(tmp_path, caplog):
    texts = [f"{text} 뷁" for text in NEW_TEXTS]
    given = Dataset.from_dict({"text": texts, "label": [*NEW_LABELS[:3], "여행"]})
    assert train(SAMPLE, tmp_path, eval=given, max_steps=4, base="none", prior="rules")["rows"] == 3
    assert "left out 1 validation rows" in caplog.text
    model, tokenizer = load(tmp_path)
    assert ord("뷁") not in model.lexicon.keys
    assert "뷁" not in tokenizer.ids
    assert model.config.training_settings["examples"] == model.config.checksum_count == len(TEXTS)


@pytest.mark.slow
def test_unlabelled_text_feeds_the_vocabulary_and_the_policy(tmp_path):
    (tmp_path / "more.txt").write_text("도서관에서 소설을 빌렸다.\n" * 3, encoding="utf-8")
    train_quickly(SAMPLE, tmp_path / "model", base="none", unlabeled=tmp_path / "more.txt")
    model, tokenizer = load(tmp_path / "model")
    assert "도서관" in tokenizer.ids
    assert model.config.training_settings["examples"] == 103


@pytest.mark.slow
def test_continuing_with_a_new_label_keeps_what_was_learned(tmp_path):
    """Only the earlier model can know what the coined words mean."""
    earlier, later, coined = (
        tmp_path / "earlier",
        tmp_path / "later",
        ["뿧쀍", "쒫퉯", "꿻뷁", "퓛쫣"],
    )
    rows = [f"{word} {filler}" for filler in ("오늘", "그것", "소식", "또") for word in coined]
    train(table(TEXTS + rows, LABELS + NEW_LABELS * 4), earlier, max_steps=30)
    trips = ["기차를 타고 여행을 떠났다.", "여행 가방을 쌌다.", "섬으로 여행을 갔다."] * 2
    data = Dataset.from_dict({"text": TEXTS[:8] + trips, "label": LABELS[:8] + ["여행"] * 6})
    train(data, later, from_model=earlier, max_steps=10)
    assert labels_of(later, [*NEW_TEXTS, "여행을 떠났다."]) == [*NEW_LABELS, "여행"]
    assert labels_of(earlier, rows) == NEW_LABELS * 4
    assert np.mean(np.array(labels_of(later, rows)) == NEW_LABELS * 4) > 0.6
    assert (later / "vocab.txt").read_bytes() == (earlier / "vocab.txt").read_bytes()


def save_teacher(folder, names, favourite, width=8):
    """A real BERT that gives every text the same label."""
    letters = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    BertTokenizer({token: at for at, token in enumerate(letters)}).save_pretrained(folder)
    shape = {
        "hidden_size": width,
        "num_attention_heads": 1,
        "num_hidden_layers": 1,
        "intermediate_size": 8,
    }
    config = BertConfig(
        vocab_size=5, max_position_embeddings=8, id2label=dict(enumerate(names)), **shape
    )
    teacher = BertForSequenceClassification(config)
    with torch.no_grad():
        teacher.classifier.bias[names.index(favourite)] = 10
    teacher.save_pretrained(folder)
    return folder


@pytest.mark.slow
def test_a_teacher_labels_the_unlabelled_texts(trained, tmp_path):
    texts = ["도서관에서 소설을 빌렸다."]
    favourite = next(label for label in CLASSES if [label] != labels_of(trained, texts))
    teacher = save_teacher(tmp_path / "teacher", CLASSES[::-1], favourite)
    unlabeled = Dataset.from_dict({"text": texts * 20})
    train(SAMPLE, tmp_path / "student", teacher=teacher, unlabeled=unlabeled, max_steps=30)
    shutil.rmtree(teacher)
    assert labels_of(tmp_path / "student", texts) == [favourite]


@pytest.mark.slow
def test_the_lexicon_believes_a_label_over_the_teacher(tmp_path):
    teacher = save_teacher(tmp_path / "teacher", CLASSES, favourite="경제")
    train(SAMPLE, tmp_path / "student", teacher=teacher, max_steps=2)
    model, tokenizer = load(tmp_path / "student")
    model.network_scale.zero_()
    assert [one["label"] for one in predict(model, tokenizer, TEXTS)] == LABELS


def test_a_wide_teacher_answers_in_bf16_where_there_is_any(tmp_path, monkeypatch):
    teacher = save_teacher(tmp_path, CLASSES, favourite="경제", width=MIN_WIDTH)
    found = {}
    for present in (False, True):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda x=present: {"amx_bf16": x})
        found[present] = teacher_logits(teacher, NEW_TEXTS, CLASSES, torch.device("cpu"))
    assert 1e-5 < np.abs(found[True] - found[False]).max() < 0.1


def test_a_teacher_without_a_trained_head_is_refused(tmp_path):
    teacher = save_teacher(tmp_path / "teacher", CLASSES, favourite="경제")
    BertModel.from_pretrained(teacher).save_pretrained(teacher)
    with pytest.raises(InputError, match="no trained head"):
        train(SAMPLE, tmp_path / "student", teacher=teacher)


def test_a_teacher_with_other_labels_is_refused(tmp_path):
    teacher = save_teacher(tmp_path / "teacher", ["a", "b"], favourite="a")
    with pytest.raises(InputError, match="the teacher's labels are"):
        train(SAMPLE, tmp_path / "student", teacher=teacher)


def test_the_card_is_complete_and_quotes_no_training_text(trained):
    card = ModelCard.load(trained / "README.md")
    assert (card.data.language, card.data.pipeline_tag) == ("ko", "text-classification")
    for expected in (
        *CLASSES,
        "macro_f1",
        "`preset` | small",
        "transformers 5.",
        "(training.png)",
        "(https://creativecommons.org/licenses/by-sa/4.0/)",
        "KLUE-DP",
        r" \| ",
    ):
        assert expected in card.text
    plain = card.text.replace(r" \| ", " ")
    assert not any(text in plain for text in TEXTS)
    assert str(trained.parent) not in card.content
    assert (trained / "training.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_card_quotes_training_texts_on_request_and_as_text(tmp_path):
    data = Dataset.from_dict({"text": TEXTS, "label": [f"<b>|{label}" for label in LABELS]})
    train_quickly(data, tmp_path, eval=data, card_examples=True)
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert any(text in card.replace(r" \| ", " ") for text in TEXTS)
    assert r"\<b\>\|날씨" in card
    assert "<b>" not in card


def test_calibration_error_on_a_worked_example():
    scores, right = [0.9, 0.9, 0.9, 0.9, 0.55], [True, True, False, False, True]
    found = CalibrationMetric().compute(predictions=scores, references=right)
    assert found["ece"] == pytest.approx(0.8 * 0.4 + 0.2 * 0.45)


def test_a_long_text_is_trained_on_in_passages_that_lose_nothing(tokenizer):
    short, long = examples = encode(tokenizer, [TEXTS[0], " ".join(TEXTS)], [0, 1])
    same, *parts = passages(examples)
    np.testing.assert_equal(same, short)
    assert {(part["labels"], part["input_ids"][-1]) for part in parts} == {
        (1, tokenizer.get_vocab()["."])
    }
    assert all(0.5 < len(part["input_ids"]) / PASSAGE_TOKENS < 1.5 for part in parts)
    for name in tokenizer.model_input_names:
        np.testing.assert_array_equal(np.concatenate([part[name] for part in parts]), long[name])


def test_past_a_budget_a_long_text_gives_passages_from_all_over_it(tokenizer):
    examples = encode(tokenizer, [TEXTS[0], " ".join(TEXTS), " ".join(TEXTS * 2)], [0, 1, 2])
    assert most_passages(examples, examples.lengths.sum()) is None
    assert most_passages(examples, 1) == 1
    assert most_passages(examples, 7 * PASSAGE_TOKENS) == 3
    parts = passages(examples, 3)
    assert parts.labels.tolist() == [0, 1, 1, 1, 2, 2, 2]
    places = (parts.firsts[4:] - examples.firsts[2]) / examples.lengths[2]
    assert places == pytest.approx([0, 1 / 3, 2 / 3], abs=0.06)


def test_long_texts_past_the_budget_are_still_scored_whole(tmp_path, monkeypatch):
    monkeypatch.setitem(ON_BACKBONE["base"], "passage_tokens", 1)
    long = table([" ".join(TEXTS[at::4]) for at in range(4)], NEW_LABELS)
    recipe = Recipe(long, tmp_path, eval=long.assign(text=long.text + " 끝."), max_steps=2, **TINY)
    trainer, seen = HSKTrainer(**recipe.trainer_arguments), {True: [], False: []}
    trainer.model.hsk.hierarchy.register_forward_pre_hook(
        lambda _, inputs: seen[trainer.is_in_train].append(sorted(inputs[2].texts.sizes.tolist()))
    )
    trainer.train()
    whole = sorted(recipe.trainer_arguments["eval_dataset"].lengths.tolist())
    assert all(len(sizes) == 4 and max(sizes) < 1.5 * PASSAGE_TOKENS for sizes in seen[True])
    assert seen[True] and whole in seen[False] and min(whole) > 1.5 * PASSAGE_TOKENS


@pytest.mark.slow
def test_a_recipe_locks_its_folder_and_replaces_a_model_only_on_request(tmp_path):
    options = TINY | {"max_steps": 2, "eval": table(NEW_TEXTS, NEW_LABELS)}
    recipe = Recipe(SAMPLE, tmp_path, **options)
    with pytest.raises(InputError, match="another run is using"):
        Recipe(SAMPLE, tmp_path, **options)
    trainer = HSKTrainer(**recipe.trainer_arguments)
    trainer.train()
    recipe.finish(trainer)
    assert trainer.evaluate()["eval_rows"] == 4
    trainer.save_model()
    load(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        Recipe(SAMPLE, tmp_path, **options)
    with pytest.raises(InputError, match="already finished"):
        Recipe(SAMPLE, tmp_path, resume=True, **options)
    for _ in range(2):  # A recipe that nobody holds any longer keeps no lock.
        Recipe(SAMPLE, tmp_path, overwrite=True, **options)


@pytest.mark.slow
def test_a_recipe_resumes(tmp_path):
    options = TINY | {"max_steps": 6, "save_steps": 2, "eval": table(NEW_TEXTS, NEW_LABELS)}
    steps = []

    class StopOnce(TrainerCallback):
        def on_step_begin(self, args, state, control, **kwargs):
            steps.append(state.global_step)
            if steps == [0, 1, 2, 3]:
                raise KeyboardInterrupt

    for resume in (False, True):
        recipe = Recipe(SAMPLE, tmp_path / "broken", resume=resume, **options)
        with contextlib.closing(recipe), contextlib.suppress(KeyboardInterrupt):
            trainer = HSKTrainer(**recipe.trainer_arguments, callbacks=[StopOnce])
            trainer.train()
            recipe.finish(trainer)
    assert steps == [0, 1, 2, 3, 2, 3, 4, 5]
    train(SAMPLE, tmp_path / "unbroken", **options)
    assert_same_weights(tmp_path / "broken", tmp_path / "unbroken")


@pytest.mark.slow
def test_a_small_file_trains_one_network_on_all_its_rows(tmp_path, monkeypatch):
    trainers, original = [], HSKTrainer.train
    monkeypatch.setattr(HSKTrainer, "train", lambda self: trainers.append(self) or original(self))
    assert train(SAMPLE, tmp_path, max_steps=5, **TINY)["rows"] == len(TEXTS)
    assert [x.model.config.training_settings["examples"] for x in trainers] == [len(TEXTS)]
