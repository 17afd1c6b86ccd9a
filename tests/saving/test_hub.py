"""Uploads and downloads by the real clients, in fresh processes, against a Hub on loopback."""

import shutil
import threading

import pytest

from hsk_hf.saving.loading import load
from hsk_hf.saving.writing import BASE_FILES
from tests.helpers import (
    CLASSES,
    FIXTURES,
    NEW_TEXTS,
    SAMPLE,
    assert_same_predictions,
    predict,
    python,
)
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
    (second := hsk_hf.HSKTrainer(**recipe.trainer_arguments)).train()
    recipe.finish(second)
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
    answers = []
    for name in ("org/parts", again):
        label = pipeline("text-classification", model=name, **trust)(text)[0]
        tokenizer = AutoTokenizer.from_pretrained(name, **trust)
        model = AutoModelForSequenceClassification.from_pretrained(name, **trust)
        score = model(**tokenizer(text, return_tensors="pt")).logits.softmax(-1).max().item()
        answers.append([label, score, pipeline("phrase-structure", model=name, **trust)(text)])
        model.save_pretrained(again)
        tokenizer.save_pretrained(again)
    print(json.dumps(answers))
"""


def client(hub, home):
    return {
        "HF_ENDPOINT": hub.url,
        "HF_TOKEN": "not-a-real-token",
        "HF_HOME": str(home),
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_HUB_OFFLINE": "0",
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
    assert b"CC BY-SA 4.0" in hub.repositories["org/parts"]["README.md"]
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
        answers = python(
            DOWNLOAD, how, task, NEW_TEXTS[0], tmp_path / offline, environment=environment
        )
        label = {"label": expected["label"], "score": score}
        scores = {"scores": pytest.approx(expected["scores"], abs=1e-5)}
        assert answers == [[label, score, expected | label | scores]] * 2
        assert {file.name for file in (tmp_path / offline).iterdir()} == MODEL_FILES


def test_without_the_package_or_trust_nothing_loads(hub, tmp_path):
    """A stock tokenizer would read vocab.txt, skip Kkma, and give wrong ids without a word."""
    code = """
        import json, sys, transformers as t
        loaded = []
        for load in (t.AutoTokenizer.from_pretrained, t.AutoModel.from_pretrained):
            try:
                loaded.append(type(load("org/parts", trust_remote_code=False)).__name__)
            except (ValueError, OSError):
                pass
        sys.modules["hsk_hf"] = None  # As if it were not installed.
        try:
            t.AutoConfig.from_pretrained("org/parts", trust_remote_code=True)
        except ImportError as error:
            print(json.dumps([loaded, str(error)]))
    """
    loaded, advice = python(code, environment=client(hub, tmp_path))
    assert loaded == [] and "`pip install .` in a clone" in advice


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


COMMANDS = """
    import contextlib, io, json, sys, datasets
    from hsk_hf.cli import main
    datasets.config.USE_PARQUET_EXPORT = False  # It would ask a host that is not the mock.
    def hsk(line):
        stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
            return [main(line.split()), stream.buffer.getvalue().decode()]
"""
PUSHED = {
    "sentiment": "sentiment",
    "parser": "parser",
    "base": "base",
    "format-1": "format-1",
    "format-3-regression": "rating",
    "format-3-corrected-parser": "corrected",
    "format-3-single-label": "cardless",
}


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    """A Hub that `hsk push` has filled."""
    scratch = tmp_path_factory.mktemp("pushed")
    for name in PUSHED:
        if (FIXTURES / name).exists():
            (shutil.copytree(FIXTURES / name, scratch / name) / "notes.txt").write_text("mine")
    (scratch / "format-3-single-label" / "README.md").write_text("my secret")
    lines = [f"push {name} --hub-model-id org/{target}" for name, target in PUSHED.items()]
    lines += [
        "push format-3-single-label --hub-model-id org/rating --revision topics",
        "push format-1 --hub-model-id org/described",
        "push format-1 --hub-model-id org/private --hub-private",
        "push format-1 --hub-model-id org/public --hub-private",
        "push missing --hub-model-id org/missing",
    ]
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.repositories = {"org/described": {"README.md": b"mine"}, "org/public": {}}
        code = COMMANDS + "    print(json.dumps([hsk(line)[0] for line in sys.argv[1:]]))"
        statuses = python(code, *lines, environment=client(server, scratch), cwd=scratch)
        assert statuses == [0] * (len(lines) - 2) + [2, 2]
        yield server
        server.shutdown()


def test_push_sends_a_whole_model_with_its_card_and_nothing_of_the_users(pushed):
    files = pushed.repositories
    for name in ("sentiment", "format-1"):
        assert set(files[f"org/{name}"]) == MODEL_FILES | {"README.md"}
    assert set(files["org/base"]) == set(BASE_FILES)
    card = (FIXTURES / "format-3-regression" / "README.md").read_bytes()
    assert files["org/rating"]["README.md"] == card and "training.png" in files["org/rating"]
    for name in PUSHED.values():
        assert "notes.txt" not in files[f"org/{name}"]
        assert b"CC BY-SA 4.0" in files[f"org/{name}"]["README.md"]
    assert b"It holds the sentiment model" in files["org/sentiment"]["README.md"]
    assert b"news-topic" not in files["org/parser"]["README.md"]
    assert b"corrected sentences" in files["org/corrected"]["README.md"]
    assert files["org/described"]["README.md"] == b"mine"
    assert (pushed.private, files["org/public"]) == ({"org/private"}, {})
    assert "org/missing" not in files


def test_pushed_models_open_from_a_fresh_cache_without_the_packages_weights(pushed, tmp_path):
    code = """
        import json, sys
        from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline
        how = {"trust_remote_code": True, "token": False}
        base = AutoModelForSequenceClassification.from_pretrained("org/base", num_labels=3, **how)
        tokenizer = AutoTokenizer.from_pretrained("org/base", **how)
        shape = base(**tokenizer("비가 온다", return_tensors="pt")).logits.shape
        tasks = {"sentiment": "phrase-structure", "parser": "sentence-structure"}
        import hsk_hf
        text = sys.argv[1]
        shipped = [pipeline(task, hsk_hf.model_path(x))(text) for x, task in tasks.items()]
        del hsk_hf.saving.loading._shipped
        hsk_hf.HSKForSequenceClassification.from_pretrained("org/base", token=False)
        hub = [pipeline(task, f"org/{x}", token=False)(text) for x, task in tasks.items()]
        print(json.dumps([shape, shipped, hub]))
    """
    pushed.authorized.clear()
    shape, shipped, downloaded = python(code, NEW_TEXTS[0], environment=client(pushed, tmp_path))
    assert shape == [1, 3]
    assert_same_predictions(downloaded[:1], shipped[:1])
    assert downloaded[1]["sentences"] == shipped[1]["sentences"]
    assert pushed.authorized == []


def test_a_revision_chooses_the_model_or_the_dataset_and_is_never_ignored(pushed, tmp_path):
    pushed.repositories["org/texts"] = {"train.csv": "text\n처음\n".encode()}
    pushed.branches["org/texts", "later"] = {"train.csv": "text\n나중\n".encode()}
    code = (
        COMMANDS
        + """
    import hsk_hf
    printed = [hsk(f"predict --format jsonl {line}") for line in sys.argv[2:]]
    print(json.dumps([hsk_hf.evaluate("org/rating", sys.argv[1], revision="topics"), printed]))
    """
    )
    local = f"--model {FIXTURES / 'format-1'}"
    expected = {
        "비 --model org/rating": (0, '"value"'),
        "비 --model org/rating --revision topics": (0, '"score"'),
        "비 --model org/rating --revision missing": (2, "org/rating@missing"),
        f"--input org/texts {local} --revision later": (0, "나중"),
        "--input org/texts@later --model org/rating@topics": (0, "나중"),
        "--input org/texts --model org/rating --revision topics": (2, "write org/texts@REVISION"),
        f"비 {local} --revision topics": (2, "--revision needs"),
    }
    scores, printed = python(code, SAMPLE, *expected, environment=client(pushed, tmp_path))
    assert scores["accuracy"] > 0.9
    for (status, text), (wanted, part) in zip(printed, expected.values(), strict=True):
        assert status == wanted and part in text, text
    assert pushed.authorized  # So the test of `token=False` can fail.
