"""Corrects how UD Korean-Kaist annotates the comitative 와 and 과, "with".

That treebank takes every 와 for "and". In 영희와 교류했다 it makes 영희와 the head, and the verb
its conjunct. Its tags tell the two apart: `jct` is "with", and `jcj` is "and".
"""

from collections.abc import Sequence

import conllu

# What depends on a noun. Any other dependent of the false head belongs to the predicate.
_OF_NOUNS = {"acl", "amod", "appos", "case", "compound", "det", "flat", "nmod", "nummod"}


def mend_comitatives(tokens: Sequence[conllu.Token]) -> int:
    """Make each one an `obl` of its predicate, in place, and return how many there were."""
    return sum(_mend(token, tokens) for token in tokens if "jct" in _tags(token))


def _tags(token: conllu.Token) -> list[str]:
    return (token["xpos"] or "").split("+")


def _mend(token: conllu.Token, tokens: Sequence[conllu.Token]) -> bool:
    is_linked = token["deprel"] in ("conj", "case") and token["head"]
    first = tokens[token["head"] - 1] if is_linked else token
    later = (one for one in tokens[token["id"] :] if one["deprel"] == "conj")
    conjuncts = [x for x in later if x["head"] == first["id"] and not {"jct", "jcj"} & {*_tags(x)}]
    if not conjuncts:
        return False
    predicate = conjuncts[0]
    if first is not token and _tags(first)[-1].startswith("e"):  # It is an earlier predicate.
        first = token
    else:
        predicate["head"], predicate["deprel"] = first["head"], first["deprel"]
        for other in tokens:
            is_before = other["id"] < predicate["id"]
            stays = is_before and other["deprel"] in (*_OF_NOUNS, "conj", "punct")
            stays |= first["id"] < other["id"] <= token["id"]
            if other["head"] == first["id"] and not stays:
                other["head"] = predicate["id"]
    first["head"], first["deprel"] = predicate["id"], "obl"
    if token["upos"] == "CCONJ":
        token["upos"] = "ADV"  # As that treebank tags every noun with an adverbial particle.
    return True
