"""What Universal Dependencies demands of a tree, beyond what the parser has learned."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from hsk_hf.text.tags import FUNCTION_WORDS, universal_tag

LEFT_HEADED = ("appos", "conj", "fixed", "flat")
# `goeswith` would need a corrected spelling, and only a mark is `punct`.
_NEVER = ("goeswith", "punct")
# A word with these has content of its own, even if it ends in a particle, as "dt"에 or 복합체)를.
_CONTENT = re.compile(r"""[A-Za-z\d]|[가-힣][)"'”’][가-힣]""")
_JOINED = {"fixed", "conj", "punct"}
# What may depend on a function word.
_DEPENDENTS = {
    **dict.fromkeys(("mark", "case"), _JOINED | {"advmod", "obl", "cc"}),
    **dict.fromkeys(("aux", "cop"), _JOINED | {"cc"}),
    "det": _JOINED | {"det", "case", "advmod", "obl", "flat", "compound", "cc"},
    "cc": _JOINED,
    "fixed": {"conj", "punct"},
}
# The parts of speech that a relation allows, the usual one first.
_UPOS = {
    "det": ("DET", "PRON"),
    "nummod": ("NUM", "NOUN", "SYM"),
    "advmod": ("ADV", "ADJ", "CCONJ", "DET", "PART", "SYM"),
    "aux": ("AUX",),
    "cop": ("AUX",),
    "case": ("ADP", "ADV", "CCONJ", "NOUN", "PART", "SCONJ", "VERB"),
    "mark": ("SCONJ", "ADP", "ADV", "CCONJ", "PART", "VERB"),
    "cc": ("CCONJ", "ADP", "ADV", "PART", "SCONJ"),
    "fixed": ("NOUN", "ADJ", "ADP", "ADV", "AUX", "CCONJ", "PART", "SCONJ", "VERB"),
    "punct": ("PUNCT",),
}


def ruled_out(names: list[str], words: list[str], heads: Tensor, offsets: Tensor) -> Tensor:
    """[eojeols, relations]: those that a word cannot have to its head. `offsets` count from 0."""

    def among(chosen: Sequence[str]) -> Tensor:
        return torch.tensor([name in chosen for name in names], device=heads.device)

    has_content = torch.tensor([bool(_CONTENT.search(word)) for word in words]).to(heads.device)
    return (
        among(_NEVER)
        | among(LEFT_HEADED) & (heads > offsets)[:, None]
        | among(FUNCTION_WORDS) & has_content[:, None]
    )


def lift_from_function_words(heads: list[int], relations: list[str]) -> tuple[list[int], list[str]]:
    """Give what hangs on an auxiliary, a particle or the like to the content word."""
    for at, relation in enumerate(relations):
        while (head := heads[at]) and relations[head - 1] in _DEPENDENTS:
            if relation in _DEPENDENTS[relations[head - 1]]:
                break
            heads[at] = heads[head - 1]
        if (
            relation == "conj"
            and head
            and relations[head - 1] == "obl"
            and head < heads[head - 1] <= at
        ):
            heads[at] = heads[head - 1]  # It follows that word's predicate, whose conjunct it is.
        if heads[at] > at and relation in LEFT_HEADED:  # It was lifted past itself.
            relations[at] = "dep"
    return heads, relations


def part_of_speech(guess: str | None, relation: str, tags: Sequence[str]) -> str:
    """The parser's guess, as far as the relation and the morphemes agree with it."""
    by_tags = universal_tag(tuple(tags))
    upos = guess or by_tags
    if upos == "X" or {upos, by_tags} == {"NOUN", "PROPN"}:  # An analyser knows more names.
        upos = by_tags
    if allowed := _UPOS.get(relation.partition(":")[0]):
        return upos if upos in allowed else allowed[0]
    is_mark = upos == "PUNCT" and relation.islower() and relation != "root"
    return "X" if is_mark else upos
