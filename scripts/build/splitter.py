"""Rebuild the weights by which sentences are split where the writer left out the stop.

Lines that were written with stops have them taken away, and a logistic regression puts them back.
"""

import argparse
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from hsk_hf.data.files import read_lines
from hsk_hf.text.sentences import WEIGHTS, gap_features

FILES = ("nsmc", "petitions", "klue-sentences", "news-comments", "chat", "kowiki-0")
GAPS_PER_FILE = 900_000
# A letter that ends a sentence less often than this is never asked about.
MIN_ENDS, MIN_SHARE = 20, 0.01
_WORD = re.compile(r"(.*[가-힣])([.?!]?)")


def gaps(file: Path) -> Iterator[tuple[str, str, str, bool]]:
    """The lines that end in a stop are read as one text."""
    lines = (line.split() for line in read_lines(file) if re.search(r"[가-힣][.?!]$", line))
    before = ""
    for word, after in itertools.pairwise(itertools.chain.from_iterable(lines)):
        if found := _WORD.fullmatch(word):
            yield before, found[1], after.rstrip(".?!") or after, bool(found[2])
        before = word.rstrip(".?!")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with text/*.txt.xz")
    folder = parser.parse_args().data / "text"
    rows = [
        row
        for name in FILES
        for row in itertools.islice(gaps(folder / f"{name}.txt.xz"), GAPS_PER_FILE)
    ]
    seen = Counter(word[-1] for _, word, _, _ in rows)
    ending = Counter(word[-1] for _, word, _, ends in rows if ends)
    letters = {one for one, n in ending.items() if n >= max(MIN_ENDS, MIN_SHARE * seen[one])}
    rows = [row for row in rows if row[1][-1] in letters]
    vectorizer = CountVectorizer(analyzer=lambda row: gap_features(*row[:3]), min_df=4, binary=True)
    model = LogisticRegression(l1_ratio=1, C=0.7, solver="liblinear", tol=1e-3, random_state=0)
    model.fit(vectorizer.fit_transform(rows), [row[3] for row in rows])
    pairs = zip(vectorizer.get_feature_names_out(), model.coef_[0].round(1).tolist(), strict=True)
    weights = {name: weight for name, weight in pairs if weight or name.startswith("1 ")}
    content = json.dumps({"": round(model.intercept_[0], 1)} | weights, ensure_ascii=False)
    WEIGHTS.write_text(content + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
