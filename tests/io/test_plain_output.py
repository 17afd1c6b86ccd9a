"""Pages and the terminal show a text without its markup, with the marks on the same words."""

import json
import re

from tests.text.test_markup import MARKED, PLAIN


def page_data(hsk, command, tmp_path):
    rows = [{"text": MARKED, "shop": "<b>우산</b>&amp;비"}, {"text": PLAIN, "shop": "우산&비"}]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    page = hsk(command, "--input", tmp_path / "in.json", "--format", "html").out
    return map(json.loads, re.findall(r'id="\w+-data">(.*?)</script>', page, re.DOTALL))


def test_the_page_of_answers(hsk, tmp_path):
    (marked, plain), _ = page_data(hsk, "predict", tmp_path)
    assert (marked["text"], marked["cells"]) == (PLAIN, {"shop": "우산&비"})
    assert marked["evidence"] == plain["evidence"] != []
    assert [span[:2] for span in marked["phrases"]] == [span[:2] for span in plain["phrases"]]


def test_the_page_of_trees(hsk, tmp_path):
    rows, about = page_data(hsk, "parse", tmp_path)
    words = [word["text"] for word in about["lexicon"]["words"]]
    assert [" ".join(words[at] for at in row["words"]) for row in rows] == PLAIN.splitlines() * 2
    for row in rows:  # Each word is in one phrase.
        covered = [at for x in row["phrases"] for at in range(x["first"], x["last"] + 1)]
        assert covered == list(range(len(row["words"])))


def test_parses_as_text(hsk):
    assert hsk("parse", MARKED).out == hsk("parse", PLAIN).out
