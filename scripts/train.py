"""`hsk train` as a script, for `accelerate launch scripts/train.py DATA --out DIR`."""

import sys

from hsk_hf.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
