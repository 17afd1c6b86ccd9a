"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
import shutil

import pytest

from hsk_hf.presets import ON_BACKBONE
from tests.examples import ONNX_FOLDER, examples
from tests.helpers import FIXTURES, ROOT, run

PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("model_cards/*.md")]


def steps_of(pages):
    """Each block of Python, and each line of a shell's."""
    return [
        (language, step)
        for page in pages
        for language, code in examples(page)
        if ONNX_FOLDER not in code
        for step in ([code] if language == "python" else code.splitlines())
    ]


@pytest.mark.slow
@pytest.mark.usefixtures("brief_adaptation")
def test_the_examples_run_in_a_readers_order_and_then_the_released_ones(hsk, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(ON_BACKBONE["base"], "min_steps", 30)
    first = [ROOT / "docs" / "tutorial.md"]
    current = steps_of(first + sorted(set(PAGES) - set(first)))
    dropped = [step for step in steps_of(FIXTURES.glob("examples-*.md")) if step not in current]
    for language, code in current + dropped:
        if (language, code) in dropped:  # Its successor may have used the same folder.
            for folder in re.findall(r'(?:--out |\.tsv", ")(runs/[^\s"]+)', code):
                shutil.rmtree(folder, ignore_errors=True)
        if language == "python":
            exec(code, {})
            continue
        program, *arguments = shlex.split(code, comments=True)
        if program == "hsk":
            hsk(*arguments)
        elif program not in ("pip", "make"):  # test_install.py and CI itself run those.
            run("sh", "-c", code)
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
