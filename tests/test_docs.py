"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
import shutil

import pytest

from hsk_hf.model.backbones import OnBase
from tests.examples import ONNX_FOLDER, examples
from tests.helpers import ROOT, run

PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("model_cards/*.md")]


@pytest.mark.slow
@pytest.mark.usefixtures("brief_adaptation", "two_folds")
def test_the_examples_run_in_the_order_in_which_a_reader_meets_them(hsk, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(OnBase.preset, "min_steps", 30)
    first = [ROOT / "docs" / "tutorial.md"]
    for page in first + sorted(set(PAGES) - set(first)):
        for language, code in examples(page):
            if ONNX_FOLDER in code:
                continue
            if language == "python":
                exec(code, {})
                continue
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                if program == "hsk":
                    hsk(*arguments)
                elif program not in ("pip", "make"):  # test_install.py and CI itself run those.
                    run("sh", "-c", line)
    assert (tmp_path / "runs" / "report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        if name.startswith("https://"):
            continue
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings
            ]


@pytest.mark.parametrize(
    "page", [one for one in PAGES if one.parent.name != "docs"], ids=lambda page: page.name
)
def test_the_readmes_and_cards_link_to_the_weights_licence(page):
    assert "(https://creativecommons.org/licenses/by-sa/4.0/)" in page.read_text(encoding="utf-8")
