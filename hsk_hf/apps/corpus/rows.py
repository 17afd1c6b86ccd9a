"""A corpus as a stream of parsed rows. Texts are parsed, and a saved parse is taken as given."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from hsk_hf.errors import InputError
from hsk_hf.io.parses import SENTENCES, Sentence
from hsk_hf.text.document import Document


class ParsedRow(NamedTuple):
    number: int  # From 1.
    text: str
    sentences: list[Sentence]
    cells: dict[str, Any]  # The user's other columns.


def parsed_rows(
    documents: Iterator[Document], parse: Callable[[Iterable[Document]], Iterable[Document]]
) -> tuple[list[str], Iterator[ParsedRow]]:
    """Return the names of the other columns, and the rows. `parse` is called only for texts."""
    first = list(itertools.islice(documents, 1))
    cells = first[0].other_cells if first else {}
    is_parsed = isinstance(cells.get(SENTENCES), list)

    def rows() -> Iterator[ParsedRow]:
        whole = itertools.chain(first, documents)
        for number, document in enumerate(whole if is_parsed else parse(whole), start=1):
            cells = document.other_cells
            given = cells.pop(SENTENCES) if is_parsed else document.to_dict()[SENTENCES]
            try:
                sentences = list(map(Sentence.of, given))
            except (KeyError, TypeError, AttributeError, IndexError) as error:
                said = f"the `{SENTENCES}` of row {number} are not as hsk parse writes them"
                raise InputError(said) from error
            yield ParsedRow(number, document.text, [one for one in sentences if one.words], cells)

    return [name for name in cells if not (is_parsed and name == SENTENCES)], rows()
