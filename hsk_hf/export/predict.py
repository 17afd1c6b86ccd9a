"""Classify Korean texts. Reads a text per line of standard input, and writes a JSON line for each.

It needs only: pip install onnxruntime tokenizers numpy
"""

import argparse
import json
import sys
from pathlib import Path

from hsk_hf.errors import InputError
from hsk_hf.export.predictor import Predictor


def load(labels_only: bool = False, threads: int | None = None) -> Predictor:
    """For Python: `load()(["비가 온다"])` gives a list of answers."""
    return Predictor(Path(__file__).parent, labels_only, threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels-only", action="store_true", help="no phrases and no evidence")
    parser.add_argument("--threads", type=int, help="default: one for each core")
    predictor = load(**vars(parser.parse_args()))
    with (
        open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as lines,
        open(sys.stdout.fileno(), "w", 1, "utf-8", closefd=False) as out,
    ):
        texts = (line.removesuffix("\n") for line in lines)
        try:
            for answer in map(predictor, texts) if lines.isatty() else predictor.stream(texts):
                print(json.dumps(answer, ensure_ascii=False), file=out)
        except UnicodeDecodeError:
            sys.exit("error: the input is not UTF-8")
        except InputError as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
