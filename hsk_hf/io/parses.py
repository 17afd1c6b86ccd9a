"""Parsed sentences in the light form in which a corpus is searched and counted."""

from typing import Any, NamedTuple

from hsk_hf.text.tags import standard_tag

SENTENCES = "sentences"  # The cell in which a saved parse holds its trees.


class Entry(NamedTuple):
    """An eojeol. `lemma` and `tag` join those of its morphemes with `+`, as CoNLL-U does."""

    text: str
    start: int
    end: int
    head: int
    relation: str
    lemma: str
    tag: str
    upos: str


class Sentence(NamedTuple):
    words: list[Entry]

    @classmethod
    def of(cls, sentence: "Sentence | dict[str, Any]") -> "Sentence":
        """Takes a sentence as `hsk parse --format jsonl` writes it."""
        if isinstance(sentence, Sentence):
            return sentence
        words = []
        for word in sentence["words"]:
            morphemes = word["morphemes"]
            lemma = "+".join([one["form"] for one in morphemes])
            tag = "+".join([one.get("sejong") or standard_tag(one["tag"]) for one in morphemes])
            place = word["text"], word["start"], word["end"], word["head"], word["relation"]
            words.append(Entry(*place, lemma, tag, word.get("upos", "_")))
        if not all(0 <= word.head <= len(words) for word in words):
            raise IndexError("a head lies outside its sentence")
        return cls(words)
