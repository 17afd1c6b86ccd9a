"""`hsk pretrain` as a script, for `accelerate launch scripts/pretrain.py FILE... --out DIR`."""

import sys

from hsk_command import main

if __name__ == "__main__":
    sys.exit(main(["pretrain", *sys.argv[1:]]))
