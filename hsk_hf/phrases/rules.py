"""Korean grammar as boundary probabilities. No annotation went into them.

Korean is head-final, so an eojeol stays in its phrase if the next one can govern it.
"""

from hsk_hf.text.tags import TAGS, Morpheme, tag_id
from hsk_hf.tokens.morphology import Ending, Head

# The paper counted 2.9 phrases in 10 words.
PAPER_RATIO = 0.29
JOIN, LIKELY_JOIN, LIKELY_CUT, CUT = 0.1, 0.35, 0.65, 0.9

_VERBS = {Head.PREDICATE, Head.ADNOMINAL_PREDICATE, Head.AUXILIARY}
_NOUNS = {Head.MARKED_NOUN, Head.BOUND_NOUN, Head.COPULA}
_CATEGORY_OF_TAG = {
    **dict.fromkeys(("NNG", "NNP", "NNB", "NNM", "NR", "NP", "XSN", "UN", "OL", "OH", "ON"), "NP"),
    **dict.fromkeys(("VV", "VA", "VXV", "VXA", "VCN", "XSV", "XSA", "XR", "UV"), "VP"),
    **{"VCP": "VNP", "MAG": "AP", "MAC": "AP", "MDT": "DP", "MDN": "DP", "IC": "IP"},
}


def category_of(morphemes: tuple[Morpheme, ...]) -> str:
    """The type of a phrase that ends with this eojeol, by its last stem."""
    found = (_CATEGORY_OF_TAG.get(TAGS[tag_id(one.tag)]) for one in reversed(morphemes))
    return next(filter(None, found), "X")


def boundary_probability(ending: Ending, following: Head) -> float:
    match ending:
        case Ending.SENTENCE | Ending.COMMA | Ending.INTERJECTION:
            return CUT
        case Ending.NOUN:  # Part of a compound, or an argument that dropped its particle.
            if following is Head.MODIFIER:
                return LIKELY_CUT
            return LIKELY_JOIN if following in _VERBS else JOIN
        case Ending.ADNOMINAL | Ending.GENITIVE | Ending.DETERMINER | Ending.CONJUNCTION:
            if following is Head.BARE_NOUN:  # It opens a compound, whose last noun is the head.
                return LIKELY_CUT
            return JOIN if following in _NOUNS else CUT
        case Ending.TOPIC | Ending.CONNECTIVE:  # These reach past a relative clause.
            if following in (Head.ADNOMINAL_PREDICATE, Head.COPULA):
                return LIKELY_CUT if ending is Ending.TOPIC else LIKELY_JOIN
        case _:  # An argument or an adverb.
            if following is Head.COPULA:
                return LIKELY_JOIN
    return JOIN if following in _VERBS else CUT
