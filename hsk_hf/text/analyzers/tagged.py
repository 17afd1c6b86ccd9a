"""The shape in which every analyser answers."""

from collections.abc import Iterable

# One of an analyser's own words: its surface, then the form and the tag of each morpheme in turn.
Tagged = list[str]


def group_by_span(text: str, morphemes: Iterable[tuple[str, str, int, int]]) -> list[Tagged]:
    """Morphemes whose spans overlap, as those of a contraction do, make one word."""
    words: list[Tagged] = []
    covered = 0
    for form, tag, start, end in morphemes:
        if not words or covered <= start < end:
            words.append([""])
        words[-1][0] += text[covered:end]
        words[-1] += [form, tag]
        covered = max(covered, end)
    return words
