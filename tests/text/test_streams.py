"""What passes for a stream of texts, and where their analyses are kept."""

import shutil

import datasets
import pandas
import pytest

from hsk_hf.errors import InputError
from hsk_hf.text.analysis import analyze_cached, caching_in
from hsk_hf.text.analyzers import ANALYZERS
from hsk_hf.text.document import document_chunks

COLUMNS = {"text": ["비가 온다", "눈이 그쳤다"]}


@pytest.mark.parametrize("kind", [dict, pandas.DataFrame, datasets.Dataset.from_dict])
def test_a_table_is_refused_and_its_column_is_taken(kind):
    table = kind(COLUMNS)
    with pytest.raises(InputError, match="not the whole table"):
        document_chunks(table)
    (chunk,) = document_chunks(table["text"])
    assert [document.text for document in chunk] == COLUMNS["text"]


def test_one_text_is_not_taken_for_its_letters():
    with pytest.raises(InputError, match="not one text"):
        document_chunks("비가 온다")


def test_analyses_are_stored_only_where_hsk_cache_asks(tmp_path, monkeypatch):
    calls = []

    class WholeWords:
        def fingerprint(self):
            return "whole words"

        def tag(self, texts):
            calls.append(texts)
            return [[[word, word, "NNG"] for word in text.split()] for text in texts]

    def analyze_twice():
        calls.clear()
        first, second = (list(analyze_cached(COLUMNS["text"], "whole")) for _ in range(2))
        assert first == second
        return len(calls), [file.parent for file in tmp_path.rglob("*") if file.is_file()]

    monkeypatch.setitem(ANALYZERS, "whole", WholeWords())
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CACHE_HOME", "HF_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("HSK_CACHE")
    assert analyze_twice() == (2, [])
    with caching_in(tmp_path / "run"):
        assert analyze_twice() == (1, [tmp_path / "run"])
    shutil.rmtree(tmp_path / "run")
    assert analyze_twice() == (2, [])
    monkeypatch.setenv("HSK_CACHE", "~/analyses")
    assert analyze_twice() == (1, [tmp_path / "analyses"])
    assert (tmp_path / "analyses").stat().st_mode & 0o077 == 0
