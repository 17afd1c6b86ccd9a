"""Run scripts/train.py, and write down what this rank did in WATCH/<rank>.json."""

import hashlib
import json
import os
import runpy
import sys
from pathlib import Path

import torch

from hsk_hf import HSKTrainer
from hsk_hf.text.analyzers import kkma
from hsk_hf.training import starting

seen = {"kkma": 0, "glove": 0, "draws": []}


def counted(name, function):
    def call(*args, **kwargs):
        seen[name] += 1
        return function(*args, **kwargs)

    return call


def policy_loss(self, output, rewards, inputs, original=HSKTrainer.policy_loss):
    """Also sample for one fixed distribution, since the ranks' own batches differ anyway."""
    seen["draws"].append(torch.rand(4).tolist())
    return original(self, output, rewards, inputs)


def train(self, *args, original=HSKTrainer.train):
    output = original(self, *args)
    weights = b"".join(tensor.numpy().tobytes() for tensor in self.model.state_dict().values())
    seen.update(
        world_size=torch.distributed.get_world_size(),
        weights=hashlib.sha256(weights).hexdigest(),
        policy_moved=bool(self.model.hsk.policy.score.weight.any()),
        policy_start=self.policy_start,
        timeout=torch.distributed.group.WORLD._get_backend(
            torch.device("cpu")
        ).options._timeout.days,
        precision=self.accelerator.mixed_precision,
        rewards=[entry["reward"] for entry in self.state.log_history if "reward" in entry],
        rows=[entry["eval_rows"] for entry in self.state.log_history if "eval_rows" in entry],
    )
    return output


if __name__ == "__main__":
    kkma.tag = counted("kkma", kkma.tag)
    starting.train_glove = counted("glove", starting.train_glove)
    HSKTrainer.policy_loss, HSKTrainer.train = policy_loss, train
    sys.argv[0] = str(Path(__file__).parent.parent / "scripts" / "train.py")
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        Path(os.environ["WATCH"], f"{os.environ['RANK']}.json").write_text(json.dumps(seen))
