"""Which neighbouring eojeols make one predicate: 안 좋다, 먹고 싶다, 볼 수 없다.

Either half alone may say the opposite of the whole, so phrases and evidence keep them together.
The rules read the letters alone, and leave out what a noun may look like.
"""

import itertools
import re
from collections.abc import Sequence

# The syllables that end in ㄴ or ㄹ, as a predicate before a noun does.
_ADNOMINAL = "".join(chr(ord("가") + 28 * row + final) for row in range(399) for final in (4, 8))
_START, _END = "(?<![가-힣])", "(?![가-힣])"
_PARTICLE = (
    rf"(?:[은는이가을를도만]|밖에|조차|부터|처럼|으?로|[이인입일였][가-힣]*|[다야죠지]|예요)?{_END}"
)
_BOUND_NOUN = rf"(?:(?:것|거|수|줄|뿐|듯|리|적|척|뻔|따름|만큼){_PARTICLE}|[게건걸]{_END})"
# The end of the first eojeol, in choices that each have one length, and the start of the second.
_RULES = (
    # Negators.
    (f"{_START}[안못]", "[가-힣]"),
    ("[가-힣]", "않|없|못[가-힣]|아[닌님닙녀냐닐]|아니(?!면)[가-힣]"),
    ("[지치진질]|[지치][는도만를가]", f"못|말[아았고라자]|맙|마(?:[라세십요]|{_END})"),
    # Auxiliaries.
    ("고|고[는도만]", "있|싶|계[시신셨십]|말았"),
    (
        "[아어해여와워져려쳐춰]",
        f"있|[줘줬봐봤놓놨]|준다|주[고는다셔셨시었면지]|주세요|버[리렸린려]|드[리립렸]|보(?:[았였인]|세요|자{_END})",
    ),
    ("게", "[되됐돼된될됩]"),
    ("야|야만", f"[했합되됐돼된될됩]|한다|하[고는다며지]|[할해]{_END}"),
    ("기[는도만]|긴", "[하한했합해]"),
    # Bound nouns, and the predicates that complete them.
    (f"[{_ADNOMINAL}]", f"{_BOUND_NOUN}|(?:만|듯|척|뻔)[하한했합해]|[것거]같|수[있없밖]"),
    ("[기]", "때문"),
    (f"{_START}[수줄리적]|{_START}[수줄리적][가는도이은]", "있|알[았고아]|[모몰]"),
    (f"{_START}[것거]|{_START}[것거]만", "같"),
)
_GAPS = (f"(?<={end} )(?={start})" for ends, start in _RULES for end in ends.split("|"))
_BOND = re.compile(f" (?:{'|'.join(_GAPS)})")


def bonds(words: Sequence[str]) -> list[bool]:
    """Return for each eojeol whether it is bound to the next."""
    bound = {gap.end() for gap in _BOND.finditer(" ".join(words))}
    return [end in bound for end in itertools.accumulate([len(word) + 1 for word in words])]
