"""From corrected sentences to a saved parser: what `hsk train-phrases` does."""

import os
from typing import Any

from hsk_hf.data.phrase_files import read_phrases
from hsk_hf.data.treebanks import GoldSentence, scheme_of
from hsk_hf.inference.corrections import Correction, with_corrections
from hsk_hf.nn.parser import SEJONG, Parser
from hsk_hf.saving.loading import PARSER
from hsk_hf.saving.locations import CONFIG, RESULTS, WEIGHTS
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.saving.writing import write_json
from hsk_hf.text.analysis import unanalyzed
from hsk_hf.training.options import PhraseOptions
from hsk_hf.training.parser.adaptation import adapt
from hsk_hf.training.parser.examples import by_sentence


def train_phrases(
    file: str | os.PathLike, out: str | os.PathLike, **options: Any
) -> dict[str, Any]:
    """Adapt a parser to `file`, save it in `out`, and return its scores `before` and `after`.

    The options are those of `hsk train-phrases`, with underscores.
    """
    settings = PhraseOptions(**options)
    sentences, parser = read_phrases(file, settings.encoding), PARSER.load(settings.model)
    folder = RunFolder(out, PARSER.model_type, (CONFIG, WEIGHTS, RESULTS))
    with folder.claimed(resume=False, overwrite=settings.overwrite):
        folder.begin({"command": "train-phrases"}, resume=False)
        parser, report = adapt(parser, sentences, settings.seed)
        parser.shape = _remembering(parser, sentences)
        PARSER.save(parser, folder.staging)
        write_json(folder.staging / RESULTS, report)
        folder.publish()
    return report


def _remembering(parser: Parser, sentences: list[GoldSentence]) -> dict[str, Any]:
    """The parser's shape with the corrected sentences, whether or not they changed its weights."""
    scheme, reading, found = scheme_of(sentences), parser.reading, []
    for gold in sentences:
        analysis = unanalyzed(gold.text, reading.spelling)
        if len(analysis) == len(gold.words):
            whole = [(gold, analysis)] if gold.is_sentence else []
            for part, own in whole or by_sentence(gold, analysis, reading.splitter):
                found.append(Correction.of(part, [word.text for word, _ in own], scheme))
    return with_corrections(parser.shape, found) | ({"scheme": scheme} if scheme == SEJONG else {})
