"""`hsk pretrain` as a script, for `accelerate launch scripts/pretrain.py FILE... --out DIR`."""

import sys

from hsk_hf.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["pretrain", *sys.argv[1:]]))
