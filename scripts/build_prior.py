"""Rebuild the `treebank` priors that ship in the package, from the `tune` treebanks."""

import argparse
from pathlib import Path

from hsk_hf.phrases.fitting import fit_prior
from safetensors.torch import save_file

from hsk_hf.data.phrase_files import read_phrases
from hsk_hf.phrases.prior import treebank_weights
from hsk_hf.text.analyzers import ANALYZERS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with treebanks/*-tune.conllu")
    parser.add_argument("--analyzers", nargs="+", choices=ANALYZERS, default=list(ANALYZERS))
    arguments = parser.parse_args()
    files = [arguments.data / "treebanks" / f"{name}-tune.conllu" for name in ("kaist", "klue")]
    sentences = [sentence for file in files for sentence in read_phrases(file)]
    for analyzer in arguments.analyzers:
        state = fit_prior(sentences, analyzer).state_dict()
        save_file({name: x.half() for name, x in state.items()}, treebank_weights(analyzer))


if __name__ == "__main__":
    main()
