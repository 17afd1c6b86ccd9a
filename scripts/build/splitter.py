"""Rebuild the weights by which sentences are split where the writer left out the stop.

Kiwi splits plain text. Its sentences are joined into paragraphs again, some without their stops
and some with the endings of speech or of notes, and a logistic regression finds the joins.
"""

import argparse
import itertools
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from kiwipiepy import Kiwi
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from hsk_hf.io.files import read_lines
from hsk_hf.text.sentences import WEIGHTS, gaps
from hsk_hf.text.words import split_words
from scripts.runs import remember

WORDS = {
    **{"nsmc": 500_000, "news-comments": 150_000, "petitions": 200_000},
    **{"klue-sentences": 250_000, "chat": 100_000, "kowiki-0": 100_000},
}
PARAGRAPH_SENTENCES = 5
KEPT_STOPS = (1, 1, 0.7, 0)  # Each paragraph is shown with each of these shares.
# A bare word whose last letter ends a sentence less often than this is never asked about.
MIN_ENDS, MIN_SHARE = 20, 0.03
# Taken off the log-odds in a line that ends with a stop. Its writer leaves out fewer than we do.
AMONG_STOPS = 2.0
RESTYLED_SHARE = 0.25
STYLES = (
    {"요$": "용", "니다$": "니당", "죠$": "죵"},
    {"요$": "유", "죠$": "쥬", "구나$|군$": "구먼"},
    {"요$": "여", "니다$": "니닷"},
    {"요$": "욤"},
    {"요$": "욧"},
)
_FINAL_STOP = re.compile(r"(?<=[가-힣])[.?!]$")
_NIEUN, _MIEUM, _BIEUP = 4, 16, 17  # Last consonants.


def kiwi_sentences(file: Path, words: int) -> list[list[str]]:
    """The sentences of each of the first lines."""
    lines = [" ".join(line.split()) for line in itertools.islice(read_lines(file), words // 3)]
    totals = itertools.accumulate(line.count(" ") + 1 for line in lines)
    chosen = [line for line, total in zip(lines, totals, strict=True) if total <= words]
    return [[part.text for part in parts] for parts in Kiwi().split_into_sents(chosen) if parts]


def as_note(sentence: str) -> str:
    """받았다, 받는다 and 갑니다 become 받았음, 받음 and 감."""
    stem = re.sub("(는다|습니다|니다|다)$", "", sentence)
    if stem == sentence or not "가" <= stem[-1:] <= "힣":
        return sentence
    final = (ord(stem[-1]) - ord("가")) % 28
    is_fused = sentence[len(stem) :] == {_NIEUN: "다", _BIEUP: "니다"}.get(final)
    return stem[:-1] + chr(ord(stem[-1]) - final + _MIEUM) if is_fused or not final else f"{stem}음"


def restyled(sentences: list[str], draws: random.Random) -> list[str]:
    if draws.random() < 0.5:
        return list(map(as_note, sentences))
    for pattern, ending in draws.choice(STYLES).items():
        sentences = [re.sub(pattern, ending, text) for text in sentences]
    return sentences


def paragraphs(lines: list[list[str]], draws: random.Random) -> Iterator[list[str]]:
    """A line is taken whole, so that a gap which Kiwi did not split teaches that too."""
    joined: list[str] = []
    for sentences in lines:
        joined += sentences
        # A line may trail off at any word, so such an end teaches nothing.
        if len(joined) >= PARAGRAPH_SENTENCES or joined[-1].endswith(("..", "…")):
            for share in KEPT_STOPS:
                shown = [x if draws.random() < share else _FINAL_STOP.sub("", x) for x in joined]
                is_restyled = share < 1 and draws.random() < RESTYLED_SHARE
                yield restyled(shown, draws) if is_restyled else shown
            joined = []


def examples(paragraph: list[str]) -> Iterator[tuple[list[str], bool]]:
    sentences = [[word.text for word in split_words(text)] for text in paragraph]
    stops = set(itertools.accumulate(map(len, sentences)))
    if words := list(itertools.chain.from_iterable(sentences)):
        for at, features in gaps(words, lambda _: True):
            if features:
                yield features, at + 1 in stops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with text/*.txt.xz")
    parser.add_argument(
        "--work", type=Path, default=Path("runs/splitter"), help="for Kiwi's splits"
    )
    arguments, draws = parser.parse_args(), random.Random(0)
    arguments.work.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, words in WORDS.items():
        file = arguments.data / "text" / f"{name}.txt.xz"
        lines = remember(arguments.work / f"{name}.json", kiwi_sentences, file, words)
        for paragraph in paragraphs(lines, draws):
            rows += [("\t".join(features), ends) for features, ends in examples(paragraph)]
    bare = [(features[2], ends) for features, ends in rows if "\tm0 " in features]
    seen, ending = Counter(last for last, _ in bare), Counter(last for last, ends in bare if ends)
    letters = {last for last, n in ending.items() if n >= max(MIN_ENDS, MIN_SHARE * seen[last])}
    counts = Counter(row for row in rows if row[0][2] in letters or "\tm0 " not in row[0])
    vectorizer = CountVectorizer(analyzer=lambda row: row[0].split("\t"), min_df=4, binary=True)
    model = LogisticRegression(l1_ratio=1, C=0.15, solver="liblinear", tol=3e-3, random_state=0)
    model.fit(vectorizer.fit_transform(counts), [row[1] for row in counts], list(counts.values()))
    pairs = zip(vectorizer.get_feature_names_out(), model.coef_[0].round(1).tolist(), strict=True)
    weights = {"": round(model.intercept_[0], 1)} | {name: x for name, x in pairs if x}
    for name in (f"s . {final}" for final in range(28)):
        weights[name] = round(weights.get(name, 0) - AMONG_STOPS, 1)
    content = {"letters": "".join(sorted(letters)), "weights": weights}
    WEIGHTS.write_text(json.dumps(content, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
