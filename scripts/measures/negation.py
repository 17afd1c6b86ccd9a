"""Whether a sentiment model reads negation and contrast, and keeps a negator in its evidence."""

import re
from collections.abc import Iterator

import numpy as np

from hsk_hf.inference import classify
from hsk_hf.saving.loading import load
from hsk_hf.text.document import Document
from scripts.measures.evidence import kept_words
from scripts.measures.labels import trained
from scripts.runs import Figures, Place, read, read_cells

NEGATION = re.compile(r"(^| )(안|못) |지[도는만]? (않|못)| 없")


def measure(name: str, seed: int, place: Place) -> Figures:
    model, tokenizer = load(trained(name.removesuffix("-negation"), seed, place))
    texts, labels, kinds = map(np.array, read_cells(place.data / "pairs" / "test.tsv"))
    right = labels == [one.label for one in classify(model, tokenizer, texts.tolist())]
    test = read(place.data / "nsmc" / "test.tsv")
    real = test.take([row for row, text in enumerate(test.texts) if NEGATION.search(text)])
    found = list(classify(model, tokenizer, real.texts))
    return {kind: right[kinds == kind].mean() for kind in dict.fromkeys(kinds.tolist())} | {
        "real": np.mean(np.array(real.labels) == [one.label for one in found]),
        "negator_kept": np.mean([is_kept for one in found for is_kept in _negators(one)]),
    }


def _negators(document: Document) -> Iterator[bool]:
    """For each word of the evidence that 않 or 못 follows, whether that is evidence too."""
    kept = kept_words(document)
    for at, word in enumerate(document.text.split()):
        if word.startswith(("않", "못")) and at - 1 in kept:
            yield at in kept
