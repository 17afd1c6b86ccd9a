"""`python -m scripts.experiments` as a script, which runs from any folder."""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    runpy.run_module("scripts.experiments", run_name="__main__")
