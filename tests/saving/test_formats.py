"""What is saved, and that whatever a release saved still opens."""

import contextlib
import hashlib
import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSequenceClassification, TrainerCallback, pipeline

from hsk_hf import (
    HSKForSequenceClassification,
    HSKTokenizer,
    HSKTrainer,
    InputError,
    Recipe,
    train,
)
from hsk_hf.config import FORMAT_VERSION
from hsk_hf.inference import classify
from hsk_hf.model.packing import Groups, Letters
from hsk_hf.saving.folders import RECORD, last_whole_checkpoint
from hsk_hf.saving.legacy import pretraining_of
from hsk_hf.saving.loading import BASE, PARSER, load
from hsk_hf.saving.locations import SHIPPED_MODEL
from hsk_hf.saving.run_folder import RunFolder
from tests.helpers import (
    FIXTURES,
    LABELS,
    NEW_LABELS,
    NEW_TEXTS,
    SAMPLE,
    TEXTS,
    TINY,
    assert_same_predictions,
    assert_same_weights,
    from_pretrained,
    labels_of,
    predict,
    table,
)


def test_a_saved_model_holds_no_pickle(trained):
    assert {file.name for file in trained.iterdir()} == {
        *("config.json", "model.safetensors", "tokenizer_config.json", "vocab.txt"),
        *("hsk_remote.py", "README.md", "results.json", "training.png", "_hsk.json"),
    }


@pytest.mark.parametrize("name", ["config.json", "tokenizer_config.json"])
def test_a_newer_format_is_refused(tmp_path, name):
    file = shutil.copytree(FIXTURES / "format-2", tmp_path / "model") / name
    stored = json.loads(file.read_text())
    file.write_text(json.dumps(stored | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(ValueError, match="upgrade hsk-hf"):
        pipeline("text-classification", model=str(file.parent))
    with pytest.raises(InputError, match="upgrade hsk-hf"):
        load(file.parent)


def expected_of(folder):
    expected = json.loads((folder / "expected.json").read_bytes())
    return [row["text"] for row in expected], expected


CLASSIFIERS = sorted(x.name for x in FIXTURES.iterdir() if (x / "vocab.txt").exists())


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_models_of_released_formats_give_their_recorded_answers(name, tmp_path):
    texts, expected = expected_of(FIXTURES / name)
    for part in from_pretrained(FIXTURES / name):
        part.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_bytes())["format_version"] == FORMAT_VERSION
    for folder in (FIXTURES / name, tmp_path):
        by_pipeline = pipeline("phrase-structure", model=str(folder))(texts)
        for rows in (list(predict(*load(folder), texts)), by_pipeline):
            # Format 1 measured importance in another way.
            assert_same_predictions(rows, expected, importance=name != "format-1")
            for row, recorded in zip(rows, expected, strict=True):
                if "scores" in recorded:
                    assert row["scores"] == pytest.approx(recorded["scores"], abs=3e-4)
                    assert row.get("unsure") == recorded.get("unsure", row.get("unsure"))


def test_the_fixture_of_format_4_has_heads_for_regions_and_reads_markup():
    model, tokenizer = load(FIXTURES / "format-4")
    assert all(x.weight.any() for heads in model.linear_heads().values() for x in heads)
    assert list(model.regions) == ["ending", "opening"]
    marked, plain = classify(model, tokenizer, ["<b>비</b>가&nbsp;온다", "비가 온다"])
    assert marked.scores == plain.scores


def flattened(value):
    if isinstance(value, dict):
        return flattened(sorted(value.items()))
    return (
        [x for part in value for x in flattened(part)]
        if isinstance(value, list | tuple)
        else [value]
    )


def test_a_parser_keeps_its_corrections(hsk, tmp_path):
    texts, expected = expected_of(folder := FIXTURES / "format-3-corrected-parser")
    PARSER.save(PARSER.load(folder), tmp_path / "plain")
    pipeline("sentence-structure", model=str(folder)).save_pretrained(tmp_path / "wrapped")
    for model in (folder, tmp_path / "plain", tmp_path / "wrapped"):
        lines = hsk("parse", *texts, "--model", model, "--format", "jsonl").out.splitlines()
        by_pipeline = pipeline("sentence-structure", model=str(model))(texts)
        for rows in (list(map(json.loads, lines)), by_pipeline):
            for word in (x for row in rows for one in row["sentences"] for x in one["words"]):
                word.pop("confidence", None)  # A later key.
            assert flattened(rows) == pytest.approx(flattened(expected), abs=3e-4)


@pytest.mark.parametrize("name", ["format-3-pretrained", "format-3-pretrained-continued"])
def test_a_pretrained_base_gives_its_recorded_embeddings(name, tmp_path):
    BASE.save(BASE.load(FIXTURES / name), tmp_path)
    for folder in (FIXTURES / name, tmp_path):
        wrapped = AutoModelForSequenceClassification.from_pretrained(folder)
        for base in (BASE.load(folder), wrapped.hsk.embeddings.base):
            for row in json.loads((FIXTURES / name / "expected.json").read_bytes()):
                whole = Groups.of_sizes(torch.tensor([len(row["words"])]))
                views, encoded = base(Letters.of(row["words"]), whole, whole, row["unspaced_share"])
                ours = [view.tolist() for view in views], encoded is None or encoded.tolist()
                recorded = row["views"], row["encoded"] or True
                assert flattened(ours) == pytest.approx(flattened(recorded), abs=1e-4)


def typed_phrases(parse):
    return [(x["text"], x["type"]) for one in parse["sentences"] for x in one["phrases"]]


def test_a_parser_and_a_base_of_format_2_open(tmp_path):
    texts, expected = expected_of(FIXTURES / "format-2-parser")
    # That release gave a morpheme its Southern spelling. Output now keeps the writer's.
    for word in (x for row in expected for one in row["sentences"] for x in one["words"]):
        if word["text"] == "래일은":
            word["morphemes"][0]["form"] = "래일"
    released = pipeline("sentence-structure", model=str(FIXTURES / "format-2-parser"))
    released.save_pretrained(tmp_path)
    found = released(texts) + pipeline("sentence-structure", model=str(tmp_path))(texts)
    for ours, theirs in zip(found, expected * 2, strict=True):
        for word in (x for one in ours["sentences"] for x in one["words"]):  # The later keys.
            del word["upos"], word["confidence"]
            word.pop("southern", None)
            for morpheme in word["morphemes"]:
                del morpheme["sejong"]
        assert [one["words"] for one in ours["sentences"]] == [
            x["words"] for x in theirs["sentences"]
        ]
        assert typed_phrases(ours) == typed_phrases(theirs)
    inside = load(FIXTURES / "format-2")[0].hsk.embeddings.base
    torch.testing.assert_close(
        BASE.load(FIXTURES / "format-2-base").state_dict(), inside.state_dict()
    )


class InterruptAtStep7(TrainerCallback):
    def on_step_begin(self, args, state, control, **kwargs):
        if state.global_step == 7:
            raise KeyboardInterrupt


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_released_run_goes_on_from_its_weights_however_often_it_is_stopped(
    tmp_path, caplog, version
):
    released = FIXTURES / f"format-{version}-run"
    broken, unbroken = (shutil.copytree(released, tmp_path / x) for x in ("broken", "unbroken"))
    (broken / "notes.txt").write_text("mine")
    options = {"max_steps": 12, "save_steps": 5} | (TINY if version == 3 else {"prior": "rules"})
    (file,) = released.glob("checkpoint-*/model.safetensors")
    stored = {name: x for name, x in load_file(file).items() if name.startswith(("hsk", "class"))}

    for trains in (False, True):  # It stops before its first checkpoint, and then after it.
        with pytest.raises(InputError, match="holds an unfinished run"):
            Recipe(SAMPLE, broken, **options)
        caplog.clear()
        with contextlib.closing(Recipe(SAMPLE, broken, resume=True, **options)) as recipe:
            assert "goes on with today's recipe" in caplog.text
            start = recipe.trainer_arguments["model"].state_dict()
            torch.testing.assert_close({name: start[name] for name in stored}, stored)
            if trains:
                with pytest.raises(KeyboardInterrupt):
                    HSKTrainer(**recipe.trainer_arguments, callbacks=[InterruptAtStep7]).train()
    assert last_whole_checkpoint(broken).name == "checkpoint-5"

    for folder in (broken, unbroken):
        train(SAMPLE, folder, resume=True, **options)
    assert_same_weights(broken, unbroken)
    assert labels_of(broken) == NEW_LABELS
    assert {x.name for x in broken.iterdir()} == {*RunFolder(broken).files, RECORD, "notes.txt"}


def test_a_parser_of_format_3_gives_its_recorded_trees(tmp_path):
    texts, expected = expected_of(FIXTURES / "format-3-parser")
    PARSER.save(PARSER.load(FIXTURES / "format-3-parser"), tmp_path)
    for folder in (FIXTURES / "format-3-parser", tmp_path):
        rows = pipeline("sentence-structure", model=str(folder))(texts)
        heads = [[word["head"] for word in row["sentences"][0]["words"]] for row in rows]
        assert heads == [row["heads"] for row in expected]


def test_a_pretraining_run_of_format_2_gets_the_rows_and_layers_that_it_began_with():
    today = BASE.load()
    old, _ = pretraining_of({"format": 2}, today)
    assert old.shape == {
        "rows": 170_000,
        "views": {"floret": 256, "own": 128},
        "width": 128,
        "layers": 3,
    }
    assert hashlib.sha256(old.table.keys.numpy().tobytes()).hexdigest()[:12] == "060d7d8c42cd"
    rows = torch.searchsorted(old.table.keys, today.table.keys)
    torch.testing.assert_close(old.table.view("own").codes[rows], today.table.view("own").codes)


def test_a_saved_model_keeps_its_spelling_rule_and_a_new_one_has_todays(loaded, tmp_path):
    def letters(tokenizer):
        return "".join(chr(x) for row in tokenizer("리사이틀")["char_ids"] for x in row if x)

    _, old = from_pretrained(FIXTURES / "format-2")
    old.save_pretrained(tmp_path)
    assert letters(old) == letters(HSKTokenizer.from_pretrained(tmp_path)) == "이사이틀"
    assert letters(loaded[1]) == letters(HSKTokenizer.from_pretrained(SHIPPED_MODEL)) == "리사이틀"
    (found,) = classify(*load(FIXTURES / "format-2"), ["리사이틀"])
    assert found.analysis[0].word.text == "이사이틀"


@pytest.mark.slow
def test_a_format_1_model_can_be_trained_further(tmp_path):
    """Every text gets the next label, which the network alone must learn."""
    earlier, rows = FIXTURES / "format-1", table(TEXTS[:12], LABELS[1:13])
    assert labels_of(earlier, TEXTS[:12]) == LABELS[:12]
    options = {"eval": rows, "no_lexicon": True, "max_steps": 100, "learning_rate": 0.005}
    train(rows, tmp_path, from_model=earlier, **options)
    assert labels_of(tmp_path, TEXTS[:12]) == LABELS[1:13]
    before, after = (load(x)[0].hsk.embeddings.pieces.weight.flatten() for x in (earlier, tmp_path))
    assert torch.cosine_similarity(before, after, 0) > 0.7


@pytest.mark.parametrize("shipped", [True, False])
def test_the_plain_model_gives_the_answers_of_the_one_for_transformers(trained, shipped):
    folder = SHIPPED_MODEL if shipped else trained
    model, encoder = load(folder)
    assert not isinstance(model, HSKForSequenceClassification)
    plain, wrapped = (
        list(predict(*x, NEW_TEXTS)) for x in [(model, encoder), from_pretrained(folder)]
    )
    assert_same_predictions(plain, wrapped)  # Mapped and copied weights round differently.
    assert [x["evidence"] for x in plain] == [x["evidence"] for x in wrapped]


def test_the_shipped_model_is_saved_whole(tmp_path):
    model, _ = from_pretrained(SHIPPED_MODEL)
    model.save_pretrained(tmp_path)
    assert set(load_file(tmp_path / "model.safetensors")) == set(model.state_dict())
    assert not json.loads((tmp_path / "config.json").read_bytes())["uses_packaged_weights"]
