"""Which neighbouring eojeols make one predicate: 안 좋다, 먹고 싶다, 볼 수 없다.

Either half alone may say the opposite of the whole, so phrases and evidence keep them together.
The rules read the letters alone, and leave out what a noun may look like.
"""

from collections.abc import Sequence

import regex

# The syllables that end in ㄴ or ㄹ, as a predicate before a noun does.
_ADNOMINAL = "".join(chr(ord("가") + 28 * row + final) for row in range(399) for final in (4, 8))
_END = r"(?![가-힣])"
_PARTICLE = (
    rf"(?:[은는이가을를도만]|밖에|조차|부터|처럼|으?로|[이인입일였][가-힣]*|[다야죠지]|예요)?{_END}"
)
_BOUND_NOUN = rf"(?:(?:것|거|수|줄|뿐|듯|리|적|척|뻔|따름|만큼){_PARTICLE}|[게건걸]{_END})"
# The end of the first eojeol, and the start of the second.
_RULES = (
    # Negators.
    ("(?<![가-힣])[안못]", "[가-힣]"),
    ("[가-힣]", "않|없|못[가-힣]|아[닌님닙녀냐닐]|아니(?!면)[가-힣]"),
    ("(?:[지치][는도만를가]?|[진질])", f"못|말[아았고라자]|맙|마(?:[라세십요]|{_END})"),
    # Auxiliaries.
    ("고[는도만]?", "있|싶|계[시신셨십]|말았"),
    (
        "[아어해여와워져려쳐춰]",
        f"있|[줘줬봐봤놓놨]|준다|주[고는다셔셨시었면지]|주세요|버[리렸린려]|드[리립렸]|보(?:[았였인]|세요|자{_END})",
    ),
    ("게", "[되됐돼된될됩]"),
    ("야만?", f"[했합되됐돼된될됩]|한다|하[고는다며지]|[할해]{_END}"),
    ("(?:기[는도만]|긴)", "[하한했합해]"),
    # Bound nouns, and the predicates that complete them.
    (f"[{_ADNOMINAL}]", f"{_BOUND_NOUN}|(?:만|듯|척|뻔)[하한했합해]|[것거]같|수[있없밖]"),
    ("[기]", "때문"),
    ("(?<![가-힣])(?:수|줄|리|적)[가는도이은]?", "있|알[았고아]|[모몰]"),
    ("(?<![가-힣])(?:것|거)만?", "같"),
)
_BOND = regex.compile("|".join(f"(?<={first}) (?={second})" for first, second in _RULES))


def bonds(words: Sequence[str]) -> list[bool]:
    """For each eojeol, whether it is bound to the next."""
    text, found, end = " ".join(words), [], -1
    for word in words:
        end += len(word) + 1
        found.append(_BOND.match(text, end) is not None)
    return found
