import itertools
import json
import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pandas
import pytest
import regex
import torch
from hypothesis import strategies as st
from safetensors.torch import load_file

from hsk_hf import HSKConfig, HSKForSequenceClassification, HSKTokenizer, train
from hsk_hf.inference import classify
from hsk_hf.presets import PRESETS
from hsk_hf.saving.loading import load

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "samples" / "topics.tsv"
FIXTURES = ROOT / "tests" / "fixtures"
# Options of `train` for tests of plumbing: a base and a parser of a few kilobytes.
TINY = {"base": FIXTURES / "format-3-base", "prior": FIXTURES / "format-3-parser"}
HSK = Path(sys.executable).parent / "hsk"
ROWS = [line.split("\t") for line in SAMPLE.read_text(encoding="utf-8").splitlines()[1:]]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
NEW_TEXTS = (ROOT / "samples" / "new.txt").read_text(encoding="utf-8").splitlines()
NEW_LABELS = LABELS[:4]
CLASSES = sorted(NEW_LABELS)
ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("가는했다ㅋa1#. 😀"))


def tiny_model(tokenizer, seed=0, **settings):
    torch.manual_seed(seed)
    shape = {"hidden_size": 32, "embedding_size": 24, "intermediate_size": 32, "policy_size": 16}
    labels = {
        "id2label": dict(enumerate(CLASSES)),
        "label2id": {name: index for index, name in enumerate(CLASSES)},
    }
    defaults = {"vocab_size": tokenizer.vocab_size, "syllable_buckets": 64, "prior": "rules"}
    return HSKForSequenceClassification(HSKConfig(**shape | labels | defaults | settings))


def narrow(monkeypatch, preset, **settings):
    """Give a preset small sizes, for which `hsk train` has no flag."""
    sizes = {"hidden_size": 32, "embedding_size": 24, "intermediate_size": 32, "policy_size": 8}
    monkeypatch.setitem(PRESETS, preset, PRESETS[preset] | sizes | settings)


def rollouts(model, inputs, count):
    from hsk_hf.training.objectives import sample_rollouts  # It imports the trainer's libraries.

    return sample_rollouts(model, model(**inputs, output_state=True).state, count)


def labels_of(folder, texts=NEW_TEXTS):
    return [document.label for document in classify(*load(folder), texts)]


def predict(model, tokenizer, texts, batch_size=None):
    documents = classify(model, tokenizer, texts, batch_size=batch_size)
    return (document.to_dict() for document in documents)


def from_pretrained(folder):
    """A saved model and its tokenizer, as the classes for transformers."""
    return (
        HSKForSequenceClassification.from_pretrained(folder),
        HSKTokenizer.from_pretrained(folder),
    )


def table(texts, labels):
    return pandas.DataFrame({"text": texts, "label": labels})


def train_quickly(data, folder, **options):
    """Two steps from the tiny base and parser, validated on four rows."""
    usual = {"max_steps": 2, "eval": table(NEW_TEXTS, NEW_LABELS)}
    return train(data, folder, **usual | ({} if "from_model" in options else TINY) | options)


def flags(options):
    return [x for name, value in options.items() for x in (f"--{name.replace('_', '-')}", value)]


def run(*command, environment=None, **settings):
    done = subprocess.run(
        [str(part) for part in command],
        env=os.environ | (environment or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        **settings,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def python(code, *arguments, **settings):
    """Run code in a fresh process, and return the JSON that it printed last."""
    done = run(sys.executable, "-c", textwrap.dedent(code), *arguments, **settings)
    return json.loads(done.stdout.splitlines()[-1])


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def assert_offsets_cover(tokenizer, text):
    offsets = tokenizer(text, return_offsets_mapping=True)["offset_mapping"]
    assert offsets == sorted(offsets)
    covered = {at for start, end in offsets for at in range(start, end)}
    visible = regex.finditer(r"[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]", text)
    assert covered >= {match.start() for match in visible}


def assert_same_weights(first, second):
    torch.testing.assert_close(
        *(load_file(Path(folder, "model.safetensors")) for folder in (first, second)),
        rtol=0,
        atol=0,
    )


def assert_same_predictions(found, expected, importance=True):
    def exact(rows):
        return [
            (r["label"], r.get("labels"), [(p["start"], p["end"]) for p in r["phrases"]])
            for r in rows
        ]

    def numbers(rows):
        answers = [r[key] for r in rows for key in ("score", "value") if key in r]
        return answers + [p["importance"] for r in rows for p in r["phrases"] if importance]

    assert exact(found) == exact(expected)
    assert numbers(found) == pytest.approx(numbers(expected), abs=3e-4)


def is_tree(heads, projective):
    """One root. If `projective`, a head governs each word between it and its dependent."""

    def ancestors(word):
        found = []
        while word and len(found) <= len(heads):
            found.append(word := heads[word - 1])
        return found

    return heads.count(0) == 1 and all(
        0 in ancestors(word)
        and (
            not projective
            or all(head in ancestors(x) for x in range(min(word, head) + 1, max(word, head)))
        )
        for word, head in enumerate(heads, start=1)
    )


def with_only(part, folder):
    """A saved model and its tokenizer, with only its network, its lexicons or its probes."""
    model, tokenizer = from_pretrained(folder)
    heads = model.linear_heads().values()
    scales = {
        "network": [model.network_scale],
        "lexicon": [lexicon.scale for lexicon, _ in heads],
        "probe": [probe.weight for _, probe in heads if probe is not None],
    }
    del scales[part]
    for scale in itertools.chain(*scales.values()):
        scale.zero_()
    return model, tokenizer
