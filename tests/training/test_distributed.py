"""`accelerate launch` with the shipped configs, over gloo on loopback."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hsk_hf.saving.loading import load
from tests.helpers import HSK, NEW_LABELS, NEW_TEXTS, ROOT, SAMPLE, free_port, predict, run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("machines", [1, 2])
def test_two_ranks_train_one_model(tmp_path, monkeypatch, machines):
    monkeypatch.delenv("HSK_CACHE")
    validation = tmp_path / "validation.tsv"
    validation.write_bytes(b"".join(SAMPLE.read_bytes().splitlines(keepends=True)[:14]))
    config = ("two_cpu_processes.yaml", "two_machines.yaml")[machines - 1]
    launch = [
        HSK.with_name("accelerate"),
        "launch",
        "--config_file",
        ROOT / "accelerate_configs" / config,
    ]
    launch += ["--num_processes", 2, "--main_process_port", free_port()]
    script = [ROOT / "tests" / "watched_train.py", SAMPLE, "--out", tmp_path / "model"]
    script += ["--eval", validation, "--max-steps", 20, "--batch-size", 5]
    # The network alone on the base, and then all heads from nothing.
    script += ["--no-lexicon"] if machines == 1 else ["--base", "none", "--prior", "rules"]
    script += [
        "--gradient-accumulation-steps",
        2,
        "--mixed-precision",
        ("bf16", "no")[machines - 1],
    ]
    environment = {
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "WATCH": str(tmp_path),
    }

    def machine(rank):
        run(*launch, "--machine_rank", rank, *script, environment=environment)

    with ThreadPoolExecutor(machines) as pool:
        list(pool.map(machine, range(machines)))

    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    for name in ("world_size", "weights", "policy_start", "rewards", "rows", "precision"):
        assert first[name] == second[name], name
    assert (first["world_size"], first["policy_moved"]) == (2, True)
    assert first["precision"] == ("bf16", "no")[machines - 1]  # The flag beats each config.
    assert first["timeout"] == 1
    assert len(first["rewards"]) == 20 - first["policy_start"] > 0
    assert first["rows"] == [13, 13]
    assert len(first["draws"]) == 2 * len(first["rewards"])  # A step has two batches.
    assert all(ours != theirs for ours, theirs in zip(first["draws"], second["draws"], strict=True))
    assert (first["glove"], second["glove"], second["kkma"]) == (machines - 1, 0, 0)
    assert bool(first["kkma"]) == (machines == 2)
    assert [found["label"] for found in predict(*load(tmp_path / "model"), NEW_TEXTS)] == NEW_LABELS
