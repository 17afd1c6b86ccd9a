"""The `hsk` program: settings for a process that is ours alone, and then `hsk_hf.cli.main`."""

import gc
import os
import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    # A thread that spins while it waits keeps the one that it waits for off a busy machine's cores.
    # NumPy and PyTorch read these when they are imported.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Imports and analyses make millions of small objects, and hardly a cycle.
    gc.set_threshold(200_000, 20, 100)
    from hsk_hf import cli

    try:
        return cli.main(argv)
    finally:
        gc.freeze()  # Or the interpreter would search all of torch for cycles as it exits.


if __name__ == "__main__":
    sys.exit(main())
