"""Read Hanja by their sound: one Hangul syllable for each, so that a word keeps its length.

`scripts/build/hanja.py` derives the table from Unicode's Unihan and libhangul's dictionary.
"""

import functools
import re
from pathlib import Path

TABLE = Path(__file__).with_name("hanja.txt")
HANJA = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]+")
LONGEST_WORD = 4
# Chinese has no spaces, so more Hanja than this in one eojeol are a clause of it.
MAX_HANJA_IN_WORD = 12
# Even in a statute, Korean has a particle or an ending in Hangul for this many Hanja.
MAX_HANJA_PER_HANGUL = 8

_HANGUL = re.compile("[가-힣]")
# Kana, and the grammatical words of Chinese that happen to have a Korean sound.
_FOREIGN = re.compile("[ぁ-ゖァ-ヺ們這嗎呢很你妳她吧啊喔啦麼]")
# Headlines write these in Hanja because their sounds are other words: 伊 is Italy, 이 is "this".
_ABBREVIATION = re.compile(r"(?<!\w)(?:[美北日英獨佛伊露韓靑與野檢]|中(?![에이인입]))")
_GLOSS_OPENING = re.compile(r"[가-힣][(\[]")
_SURNAMES = {"金": "김", "沈": "심"}  # The table lists the words in which they are not.

_PER_INITIAL, _FINALS = 21 * 28, 28
_NIEUN, _RIEUL, _IEUNG = 2, 5, 11
_IOTATED_VOWELS = {2, 6, 7, 12, 17, 20}  # ㅑ ㅕ ㅖ ㅛ ㅠ ㅣ


def initial_sound(syllable: str) -> str:
    """Return a syllable as the South writes it at the start of a word: 로 as 노, 녀 as 여."""
    initial, rest = divmod(ord(syllable) - ord("가"), _PER_INITIAL)
    if initial not in (_NIEUN, _RIEUL):
        return syllable
    initial = _IEUNG if rest // _FINALS in _IOTATED_VOWELS else _NIEUN
    return chr(ord("가") + initial * _PER_INITIAL + rest)


def has_korean_hanja(text: str) -> bool:
    """Return whether a text has Hanja, and enough Hangul to be Korean and not Chinese."""
    count = sum(map(len, HANJA.findall(text)))
    return count > 0 and count <= MAX_HANJA_PER_HANGUL * len(_HANGUL.findall(text))


def read_hanja(word: str) -> str:
    """Return an eojeol with its Hanja in Hangul.

    Chinese and Japanese stay as written. So do a gloss, as in 수도(首都), whose sound has just been
    given, and a headline's abbreviation, such as 美.
    """
    if not (letters := "".join(HANJA.findall(word))):
        return word
    sounds = _sounds()
    is_known = all(letter in sounds for letter in letters)
    if not is_known or len(letters) > MAX_HANJA_IN_WORD or _FOREIGN.search(word):
        return word

    def read(run: re.Match[str]) -> str:
        before = word[: run.start()][-2:]
        is_abbreviation = len(run[0]) == 1 and _ABBREVIATION.match(word, run.start())
        if is_abbreviation or _GLOSS_OPENING.match(before):
            return run[0]
        return read_run(run[0], before[-1:], sounds)

    return HANJA.sub(read, word)


def read_run(run: str, before: str, sounds: dict[str, str]) -> str:
    """Return the sound of a run of Hanja that follows the character `before`, if any.

    `sounds` has each character's usual sound, and the words that those would misread.
    """
    # A counter, as in 3年, and a suffix, as in 경쟁力, do not start a word.
    starts_word = not (before.isdigit() or (before.isalpha() and len(run) == 1))
    sound = ""
    while (at := len(sound)) < len(run):
        words = (run[at : at + size] for size in range(min(LONGEST_WORD, len(run) - at), 1, -1))
        word = next(filter(sounds.__contains__, words), None)
        syllable = sounds[run[at]]
        if word:
            sound += sounds[word] if at or starts_word else _inner(word, sounds)
        elif not at and starts_word:
            sound = (len(run) > 1 and _SURNAMES.get(run[0])) or initial_sound(syllable)
        elif syllable in "렬률" and _ends_softly((before + sound)[-1]):  # As in 비율 and 분열.
            sound += initial_sound(syllable)
        else:
            sound += syllable
    return sound


def _inner(word: str, sounds: dict[str, str]) -> str:
    """Return a listed word's sound without the initial-sound rule."""
    usual, sound = sounds[word[0]], sounds[word]
    return usual + sound[1:] if initial_sound(usual) == sound[0] else sound


def _ends_softly(letter: str) -> bool:
    """Return whether a letter is a syllable that ends in a vowel or ㄴ."""
    return "가" <= letter <= "힣" and (ord(letter) - ord("가")) % _FINALS in (0, 4)


@functools.cache
def _sounds() -> dict[str, str]:
    """Read the table. A line has a sound, and then its characters or words without spaces."""
    lines = (line.split() for line in TABLE.read_text("utf-8").splitlines() if line[0] != "#")
    return {
        spellings[at : at + len(sound)]: sound
        for sound, spellings in lines
        for at in range(0, len(spellings), len(sound))
    }
