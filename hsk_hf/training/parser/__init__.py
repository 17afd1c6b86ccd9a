"""From corrected sentences to a saved parser: what `hsk train-phrases` does."""

import os
from typing import Any

from hsk_hf.data.phrase_files import read_phrases
from hsk_hf.saving.loading import PARSER
from hsk_hf.saving.locations import CONFIG, RESULTS, WEIGHTS
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.saving.writing import write_json
from hsk_hf.training.options import PhraseOptions
from hsk_hf.training.parser.adaptation import adapt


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
        PARSER.save(parser, folder.staging)
        write_json(folder.staging / RESULTS, report)
        folder.publish()
    return report
