"""The package, installed as users install it, away from the checkout and without a system Java."""

import json
import shutil
import sys
import sysconfig
import venv

import pytest

from tests.helpers import NEW_LABELS, NEW_TEXTS, ROOT, SAMPLE, run

pytestmark = pytest.mark.slow


def files_in(folder):
    """All but caches, and the type declarations that only the scripts' checker reads."""
    files = (x for x in folder.rglob("*") if "__pycache__" not in x.parts and x.suffix != ".ts")
    return {file.relative_to(folder) for file in files}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_trains_and_predicts(tmp_path, source):
    copy = tmp_path / "copy"
    for folder in ("hsk_hf", "model_cards"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, copy)
        (target,) = tmp_path.glob("*.whl")
        assert target.stat().st_size <= 95_000_000
    else:
        git = ("git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@localhost")
        for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            run(*git, *step)
        target = f"git+{copy.as_uri()}"
    home = tmp_path / "environment"
    venv.create(home)
    run(sys.executable, "-m", "pip", "--python", home, "install", "--no-deps", target)
    shutil.rmtree(copy)
    # Borrow the dependencies, which are gigabytes. Their folder's own .pth files are not read,
    # so the checkout's editable install stays out of sight.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    settings = {"cwd": tmp_path, "environment": {"PATH": str(home / "bin"), "JAVA_HOME": ""}}
    settings["environment"]["PYTHONPATH"] = ""
    shipped = run("hsk", "predict", "프로야구 끝내기 홈런", "--format", "html", **settings)
    assert '"labels":["스포츠"]' in shipped.stdout
    assert files_in(packages / "hsk_hf") == files_in(ROOT / "hsk_hf")
    if source == "wheel":  # Both hold the same files, so one training run serves for both.
        brief = "--max-steps", 30, "--no-lexicon", "--eval", SAMPLE
        run("hsk", "train", SAMPLE, "--out", "model", *brief, **settings)
        printed = run("hsk", "predict", *NEW_TEXTS, "--model=model", "--format=jsonl", **settings)
        assert [json.loads(line)["label"] for line in printed.stdout.splitlines()] == NEW_LABELS
