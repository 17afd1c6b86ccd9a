import os
import signal

import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["HSK_CACHE"] = str(tmp_path_factory.mktemp("analyses"))


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell starts a background job with Ctrl-C ignored, which its children would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def tokenizer():
    from hsk_hf import HSKTokenizer
    from tests.helpers import TEXTS

    return HSKTokenizer.train(TEXTS)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a model trained on the sample, through both phases."""
    from hsk_hf import train
    from tests.helpers import SAMPLE

    shared = tmp_path_factory.getbasetemp()  # Each of pytest-xdist's workers has a folder in one.
    folder = (shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared) / "topics"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "config.json").exists():
            train(SAMPLE, folder, max_steps=60)
    return folder


@pytest.fixture(scope="session")
def loaded(trained):
    from tests.helpers import from_pretrained

    return from_pretrained(trained)


@pytest.fixture
def brief_adaptation(monkeypatch):
    """The tests' conventions are simple, and a parser learns them in fewer steps."""
    monkeypatch.setattr("hsk_hf.parsing.training.MIN_STEPS", 50)


@pytest.fixture
def hsk(capfd):
    """Run the command in this process, where Kkma is already loaded."""
    from hsk_hf.cli import main

    def run(*arguments, status=0):
        capfd.readouterr()
        returned = main([str(argument) for argument in arguments])
        printed = capfd.readouterr()
        assert returned == status, printed.err
        return printed

    return run
