"""Small trees, written a word at a time as `form lemma xpos head relation`."""

import json

from hsk_hf.io.parses import Tree


def tree(*words):
    forms, lemmas, xpos, heads, relations = map(list, zip(*map(str.split, words), strict=True))
    blanks = ["_"] * len(words)
    return Tree(forms, lemmas, xpos, blanks, [*map(int, heads)], relations, blanks)


def block(*words, comments=()):
    """A sentence of CoNLL-U. A sixth item of a word is its MISC."""
    lines = [f"# {comment}" for comment in comments]
    for number, word in enumerate(words, 1):
        form, lemma, xpos, head, relation, misc = [*word.split(), "_"][:6]
        lines.append(f"{number}\t{form}\t{lemma}\t_\t{xpos}\t_\t{head}\t{relation}\t_\t{misc}")
    return "\n".join(lines) + "\n\n"


def saved(folder, *blocks):
    (file := folder / "corpus.conllu").write_text("".join(blocks), "utf-8")
    return file


def lines(printed):
    return [json.loads(line) for line in printed.out.splitlines()]
