"""The `hsk` program: settings for a process that is ours alone, and then `hsk_hf.cli.main`.

They must be made before the package is imported, so they lie outside it.
"""

import gc
import os
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    # Registering with transformers takes seconds, and no command needs it.
    os.environ["HSK_UNREGISTERED"] = "1"
    # A thread that spins while it waits keeps the one that it waits for off a busy machine's cores.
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
