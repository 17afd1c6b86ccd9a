import gzip
import inspect
import random
import shutil

import numpy as np
import pytest
import torch
from accelerate import PartialState

from hsk_hf import InputError, pretrain, train, train_phrases
from hsk_hf.config import DEFAULT_TOKENIZER
from hsk_hf.model.ngrams import Lookups, find_rows
from hsk_hf.model.packing import Groups, Letters
from hsk_hf.saving.loading import BASE
from hsk_hf.training import pretraining as stages
from hsk_hf.training import pretraining_data as stream
from tests.helpers import FIXTURES, HSK, ROOT, SAMPLE, TINY, assert_same_weights, free_port, run

pytestmark = pytest.mark.slow

# Sixteen subjects of four words, which share no letter.
SUBJECTS = [
    [chr(0xAC00 + 300 * subject + 28 * word) * 2 for word in range(4)] for subject in range(16)
]
SMALL = {"base": "none", "width": 16, "layers": 1, "batch_words": 300, "max_steps": 60}


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    draw = random.Random(0)
    lines = (" ".join(draw.choices(draw.choice(SUBJECTS), k=4)) for _ in range(2000))
    file = tmp_path_factory.mktemp("text") / "text.txt.gz"
    file.write_bytes(gzip.compress("\n".join(lines).encode()))
    return file


@pytest.fixture(scope="module")
def built(text):
    pretrain(text, text.parent / "base", **SMALL)
    return text.parent / "base"


def neighbours_agree(base, view, subjects=SUBJECTS):
    words = [word for subject in subjects for word in subject]
    alone = Groups.of_sizes(torch.ones(len(words), dtype=torch.long))
    vectors = base(Letters.of(words), alone, alone, 0).views[view].detach()
    vectors = torch.nn.functional.normalize(vectors)
    nearest = (vectors @ vectors.T).fill_diagonal_(-1).argmax(1)
    return (nearest // 4 == torch.arange(len(words)) // 4).float().mean()


def test_a_base_from_nothing_learns_which_words_keep_company_and_serves_training(built, tmp_path):
    base = BASE.load(built)
    assert neighbours_agree(base, 0) > 0.9
    assert base.context.correct.weight.any()
    assert train(SAMPLE, tmp_path, base=built, prior="rules", max_steps=2)["folds"] == 100


def test_continuing_adds_new_words_and_keeps_the_old(built, tmp_path):
    new = [
        [chr(0xC800 + 300 * subject + 28 * word) * 2 for word in range(4)] for subject in range(6)
    ]
    draw = random.Random(0)
    (tmp_path / "new.txt").write_text(
        "\n".join(" ".join(draw.choices(draw.choice(new), k=4)) for _ in range(600)), "utf-8"
    )
    pretrain(tmp_path / "new.txt", tmp_path / "base", base=built, batch_words=200, max_steps=60)
    assert neighbours_agree(BASE.load(tmp_path / "base"), 0, SUBJECTS + new) > 0.9


def test_continuing_leaves_the_encoder_and_the_meaning_as_they_are(text, tmp_path):
    pretrain(text, tmp_path, base=TINY["base"], batch_words=200, max_steps=6)
    letters, whole = Letters.of(["비가", "오지", "않는다"]), Groups.of_sizes(torch.tensor([3]))
    before, after = (BASE.load(one)(letters, whole, whole, 0.6) for one in (TINY["base"], tmp_path))
    assert not torch.equal(before.views[1], after.views[1])
    torch.testing.assert_close(
        [after.encoded, *after.views[-2:]], [before.encoded, *before.views[-2:]]
    )


@pytest.mark.parametrize("stop", [20, 45])
def test_a_stopped_run_resumes_to_the_same_weights_in_either_stage(
    text, built, tmp_path, monkeypatch, stop
):
    draw, drawn = stages.Run._draw, []

    def stopping(self, words, step):
        drawn.append(step)
        if drawn.count(stop + 2) == 1 and step == stop + 2:
            raise KeyboardInterrupt
        return draw(self, words, step)

    monkeypatch.setattr(stages.Run, "_draw", stopping)
    with pytest.raises(KeyboardInterrupt):
        pretrain(text, tmp_path, save_steps=5, **SMALL)
    pretrain(text, tmp_path, save_steps=5, resume=True, **SMALL)
    assert len(drawn) == 63
    assert_same_weights(built, tmp_path)


@pytest.mark.parametrize(("stage", "step"), [("table", 5), ("layers", 15)])
def test_an_unfinished_run_of_the_last_release_ends_with_that_releases_weights(
    tmp_path, caplog, stage, step
):
    stored = FIXTURES / "format-3-pretraining-run"
    folder = shutil.copytree(stored / stage, tmp_path / "run")
    options = {"base": "none", "rows": 100, "width": 8, "layers": 1, "max_steps": 20}
    with caplog.at_level("INFO", "hsk_hf"):
        pretrain(stored / "text.txt", folder, resume=True, mixed_precision="no", **options)
    assert next(x for x in caplog.messages if "loss" in x).startswith(f"step {step + 1}, {stage}")
    resumed, expected = BASE.load(folder), BASE.load(stored / "expected")
    torch.testing.assert_close(resumed.state_dict(), expected.state_dict(), atol=1e-3, rtol=0)
    assert not list(folder.glob("checkpoint-*"))


@pytest.mark.parametrize(("chosen", "expected"), [({}, 2001), ({"batch_words": 5000}, 5000)])
def test_only_the_default_batch_shrinks_for_a_small_text(
    text, tmp_path, monkeypatch, chosen, expected
):
    draw, sizes = stream.Stream.draw, []
    monkeypatch.setattr(
        stream.Stream, "draw", lambda *given: sizes.append(given[1]) or draw(*given)
    )
    pretrain(text, tmp_path, base="none", width=8, layers=1, max_steps=1, **chosen)
    assert sizes == [expected]


def test_the_functions_show_their_options_and_leave_the_generators_alone(text, tmp_path):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    (tmp_path / "phrases.txt").write_text("비가 | 온다\n눈이 | 온다\n", encoding="utf-8")
    before = states()
    pretrain(text, tmp_path / "base", **SMALL | {"max_steps": 2})
    train_phrases(tmp_path / "phrases.txt", tmp_path / "parser", model=TINY["prior"])
    assert states() == before
    assert "batch_words" in inspect.signature(pretrain).parameters
    assert "model" in inspect.signature(train_phrases).parameters


def test_two_ranks_build_one_base(text, tmp_path):
    command = [HSK.with_name("accelerate"), "launch", "--main_process_port", free_port()]
    command += ["--config_file", ROOT / "accelerate_configs" / "two_cpu_processes.yaml"]
    command += [ROOT / "scripts" / "pretrain.py", text, "--out", tmp_path]
    command += [
        part for name, value in SMALL.items() for part in (f"--{name.replace('_', '-')}", value)
    ]
    run(*command, environment={"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"})
    assert neighbours_agree(BASE.load(tmp_path), 0) > 0.9


def test_a_stream_in_small_chunks_gives_neighbouring_passages_of_one_text(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_WORDS", 7)
    texts = [" ".join(subject) for subject in SUBJECTS]
    keys, counts = stream.count_ngrams(texts * 2)
    stream.Stream.write(texts, keys, tmp_path / "a", DEFAULT_TOKENIZER)
    pairs = stream.Stream(tmp_path / "a").draw(64, np.random.default_rng(0))
    assert set(counts.tolist()) == {2, 4}
    expected = [
        find_rows(keys, Lookups.of(Letters.of(subject)).keys)[0].tolist() for subject in SUBJECTS
    ]
    by_text = pairs.rows.split(pairs.word_sizes.view(-1, 4).sum(1).tolist())
    assert len(by_text) > 5
    assert all(rows.tolist() in expected for rows in by_text)


def test_a_file_without_running_text_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("비\n눈\n", encoding="utf-8")
    with pytest.raises(InputError, match="no line of two words"):
        pretrain(tmp_path / "a.txt", tmp_path / "base")


def test_processes_on_gpus_get_the_long_timeout(text, tmp_path, monkeypatch):
    asked = []

    def join(*_, **settings):
        asked.append(settings)
        raise ConnectionError

    for name, value in {"LOCAL_RANK": "0", "RANK": "0", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.distributed, "init_process_group", join)
    with pytest.raises(ConnectionError):
        pretrain(text, tmp_path, **SMALL)
    PartialState._reset_state()
    (joined,) = asked
    assert (joined["backend"] != "gloo", joined["timeout"].days) == (True, 1)
