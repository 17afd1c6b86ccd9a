"""`hsk predict` in shards, for `accelerate launch scripts/predict.py --input IN --output OUT`."""

import sys

from hsk_hf.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["predict", "--sharded", *sys.argv[1:]]))
