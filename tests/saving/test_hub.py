"""Uploads and downloads by the real clients, in fresh processes, against a Hub on loopback."""

import threading

import pytest

from hsk_hf.saving.loading import load
from tests.helpers import CLASSES, NEW_TEXTS, SAMPLE, predict, python
from tests.mock_hub import MockHub

pytestmark = pytest.mark.slow

MODEL_FILES = {
    "config.json",
    "model.safetensors",
    "vocab.txt",
    "tokenizer_config.json",
    "hsk_remote.py",
}
USED = ("org/parts", "org/trainer", "org/command")
LEFT_OVER = {"encoder_tokenizer.json": b"{}", "notes.txt": b"mine"}
DATASET_CARD = rb"""---
configs:
- config_name: topics
  sep: "\t"
  data_files:
  - split: whole
    path: topics.tsv
---
"""
UPLOAD = """
    import json, os, shutil, sys, datasets, hsk_hf
    from hsk_hf.cli import main
    datasets.config.USE_PARQUET_EXPORT = False  # It would ask a host that is not the mock.
    trained, sample, scratch = sys.argv[1:]
    model = hsk_hf.HSKForSequenceClassification.from_pretrained(trained)
    tokenizer = hsk_hf.HSKTokenizer.from_pretrained(trained)
    model.push_to_hub("org/parts")
    tokenizer.push_to_hub("org/parts")
    trainer = hsk_hf.HSKTrainer(
        model,
        hsk_hf.HSKTrainingArguments(
            f"{scratch}/trainer", max_steps=2, push_to_hub=True, hub_model_id="org/trainer"
        ),
        train_dataset=datasets.Dataset.from_csv(sample, delimiter="\\t"),
        processing_class=tokenizer,
    )
    trainer.train()
    for folder in ("trainer", "command"):
        os.makedirs(f"{scratch}/{folder}", exist_ok=True)
        shutil.copy(sample, f"{scratch}/{folder}/private.tsv")
    trainer.push_to_hub(license="mit")
    data = ["org/data", "--config", "topics", "--split", "whole"]
    data += ["--base", "none", "--max-steps", "2"]
    out = ["--out", f"{scratch}/command", "--push-to-hub", "--hub-model-id", "org/command"]
    statuses = [main(["train", *data, *out, *more]) for more in (["--hub-private"], [])]
    recipe = hsk_hf.Recipe(
        sample, f"{scratch}/recipe", base="none", prior="rules", max_steps=2,
        push_to_hub=True, hub_model_id="org/recipe", hub_private=True,
    )
    (own := hsk_hf.HSKTrainer(**recipe.trainer_arguments)).train()
    recipe.finish(own)
    for part in (model, tokenizer):
        try:
            part.push_to_hub("org/public", private=True)
        except hsk_hf.InputError as error:
            statuses.append(str(error))
    print(json.dumps(statuses))
"""
DOWNLOAD = """
    import json, sys
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline
    how, first_task, text, again = sys.argv[1:]
    if how == "imported":
        import hsk_hf
    trust = {} if how == "imported" else {"trust_remote_code": True}
    pipeline(first_task, model="org/parts", **trust)  # Only this call comes before any import.
    found = []
    for name in ("org/parts", again):
        label = pipeline("text-classification", model=name, **trust)(text)[0]
        tokenizer = AutoTokenizer.from_pretrained(name, **trust)
        model = AutoModelForSequenceClassification.from_pretrained(name, **trust)
        score = model(**tokenizer(text, return_tensors="pt")).logits.softmax(-1).max().item()
        found.append([label, score, pipeline("phrase-structure", model=name, **trust)(text)])
        model.save_pretrained(again)
        tokenizer.save_pretrained(again)
    print(json.dumps(found))
"""


def client(hub, home):
    return {
        "HF_ENDPOINT": hub.url,
        "HF_TOKEN": "not-a-real-token",
        "HF_HOME": str(home),
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        "NO_PROXY": "127.0.0.1",
    }


@pytest.fixture(scope="module")
def hub(trained, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("uploads")
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.repositories["org/data"] = {
            "README.md": DATASET_CARD,
            "topics.tsv": SAMPLE.read_bytes(),
        }
        server.repositories |= {name: dict(LEFT_OVER) for name in USED} | {"org/public": {}}
        server.statuses = python(
            UPLOAD, trained, SAMPLE, scratch, environment=client(server, scratch)
        )
        yield server
        server.shutdown()


def test_every_way_of_uploading_sends_the_model_and_nothing_else(hub):
    for name in (*USED, "org/recipe"):
        files = dict(hub.repositories[name])
        assert files.pop("notes.txt", None) == (b"mine" if name in USED else None)
        assert (
            MODEL_FILES <= set(files) <= MODEL_FILES | {"README.md", "training.png", "results.json"}
        )
        assert files["model.safetensors"] in hub.large_files.values()
    assert b"license: mit" in hub.repositories["org/trainer"]["README.md"]
    assert all(label in hub.repositories["org/command"]["README.md"].decode() for label in CLASSES)


def test_nothing_private_goes_to_a_public_repository(hub):
    refusal = "org/public exists and is public; make it private, or name another"
    assert hub.statuses == [2, 0, refusal, refusal]
    assert (hub.repositories["org/public"], hub.private) == ({}, {"org/recipe"})


@pytest.mark.parametrize("how", ["imported", "remote code"])
def test_a_model_loads_saves_and_loads_offline(hub, trained, tmp_path, how):
    (expected,) = predict(*load(trained), NEW_TEXTS[:1])
    score = pytest.approx(expected["score"], abs=1e-5)
    for offline, task in (("0", "phrase-structure"), ("1", "text-classification")):
        environment = client(hub, tmp_path) | {"HF_HUB_OFFLINE": offline}
        found = python(
            DOWNLOAD, how, task, NEW_TEXTS[0], tmp_path / offline, environment=environment
        )
        label = {"label": expected["label"], "score": score}
        scores = {"scores": pytest.approx(expected["scores"], abs=1e-5)}
        assert found == [[label, score, expected | label | scores]] * 2
        assert {file.name for file in (tmp_path / offline).iterdir()} == MODEL_FILES


def test_without_the_package_or_trust_nothing_loads(hub, tmp_path):
    """A stock tokenizer would read vocab.txt, skip Kkma, and give wrong ids without a word."""
    code = """
        import json, transformers as t
        loaded = []
        for load in (t.AutoTokenizer.from_pretrained, t.AutoModel.from_pretrained):
            try:
                loaded.append(type(load("org/parts", trust_remote_code=False)).__name__)
            except (ValueError, OSError):
                pass
        print(json.dumps(loaded))
    """
    assert python(code, environment=client(hub, tmp_path)) == []


def test_a_hub_that_is_down_or_holds_a_script_gets_one_line(hub, tmp_path):
    hub.repositories["org/script"] = {"script.py": b"raise SystemExit(9)"}
    code = """
        import contextlib, io, json, sys
        from hsk_hf.cli import main
        said = []
        for command in (["audit", "org/script"], ["predict", "비", "--model", "org/missing"]):
            with contextlib.redirect_stderr(io.StringIO()) as stream:
                said.append([main(command), stream.getvalue().splitlines()[-1]])
        print(json.dumps(said))
    """
    for status, line in python(code, environment=client(hub, tmp_path)):
        assert (status, line[:11]) == (2, "hsk: error:")
