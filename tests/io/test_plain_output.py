"""Pages and the terminal show a text without its markup, with the marks on the same words."""

import json
import re

from tests.text.test_markup import MARKED, PLAIN


def page_rows(hsk, command, tmp_path):
    rows = [{"text": MARKED, "shop": "<b>우산</b>&amp;비"}, {"text": PLAIN, "shop": "우산&비"}]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    page = hsk(command, "--input", tmp_path / "in.json", "--format", "html").out
    return json.loads(re.search(r'id="rows-data">(.*?)</script>', page, re.DOTALL)[1])


def test_the_page_of_answers(hsk, tmp_path):
    marked, plain = page_rows(hsk, "predict", tmp_path)
    assert (marked["text"], marked["cells"]) == (PLAIN, {"shop": "우산&비"})
    assert marked["evidence"] == plain["evidence"] != []
    assert [span[:2] for span in marked["phrases"]] == [span[:2] for span in plain["phrases"]]


def test_the_page_of_trees(hsk, tmp_path):
    rows = page_rows(hsk, "parse", tmp_path)
    assert [row["text"] for row in rows] == PLAIN.splitlines() * 2
    assert [word["text"] for row in rows for word in row["words"]] == PLAIN.split() * 2
    for row in rows:  # The page finds a phrase's words by their offsets.
        assert {x["start"] for x in row["phrases"]} <= {x["start"] for x in row["words"]}


def test_parses_as_text(hsk):
    assert hsk("parse", MARKED).out == hsk("parse", PLAIN).out
