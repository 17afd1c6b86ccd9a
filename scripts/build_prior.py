"""Rebuild the `treebank` prior that ships in the package, from the `tune` treebanks."""

import argparse
from pathlib import Path

from safetensors.torch import save_file

from hsk_hf.data.phrase_files import read_phrases
from hsk_hf.phrases.fitting import fit_prior
from hsk_hf.phrases.prior import TREEBANK_WEIGHTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with treebanks/*-tune.conllu")
    parser.add_argument("--out", type=Path, default=TREEBANK_WEIGHTS)
    arguments = parser.parse_args()
    files = [arguments.data / "treebanks" / f"{name}-tune.conllu" for name in ("kaist", "klue")]
    prior = fit_prior([sentence for file in files for sentence in read_phrases(file)])
    save_file({name: weights.half() for name, weights in prior.state_dict().items()}, arguments.out)


if __name__ == "__main__":
    main()
