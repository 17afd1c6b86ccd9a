"""The docs' blocks of code. A block marked `text` is only shown."""

import re

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# An export takes over a minute, so the tests of the graph run the examples that name this folder.
ONNX_FOLDER = "runs/onnx"


def examples(page):
    """The language and the code of each block."""
    return BLOCK.findall(page.read_text(encoding="utf-8"))
