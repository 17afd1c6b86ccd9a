"""Classify Korean texts. Reads a text per line of standard input, and writes a JSON line for each.

It needs Python 3.11 or later, and: pip install -r requirements.txt
"""

import argparse
import hashlib
import importlib.util
import json
import os
import sys
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsk_hf.export.predictor import Predictor

FOLDER = Path(__file__).parent.resolve()  # The file itself may be a link, as in the Hub's cache.
# Earlier exports import `hsk_runtime.config` and its kin through `sys.path`. One level further
# down, this folder's modules cannot be taken for theirs.
RUNTIME = Path("hsk_runtime", "hsk_hf")


def load(labels_only: bool = False, threads: int | None = None) -> "Predictor":
    """Return this folder's model as a function from a text, or a list of texts, to answers."""
    return _import_runtime("export.predictor").Predictor(FOLDER, labels_only, threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels-only", action="store_true", help="no phrases and no evidence")
    parser.add_argument("--threads", type=int, help="default: one for each usable core")
    options = parser.parse_args()
    with (
        open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as lines,
        open(sys.stdout.fileno(), "w", 1, "utf-8", closefd=False) as out,
    ):
        texts = (line.removesuffix("\n") for line in lines)
        try:
            classify = load(options.labels_only, options.threads)
            for answer in map(classify, texts) if lines.isatty() else classify.stream(texts):
                print(json.dumps(answer, ensure_ascii=False), file=out)
        except ImportError as error:
            sys.exit(
                f"error: {error}; keep the folder whole, and run: "
                f"pip install -r {FOLDER / 'requirements.txt'}"
            )
        except UnicodeDecodeError:
            sys.exit("error: the input is not UTF-8")
        except ValueError as error:  # The runtime's `InputError` is one.
            sys.exit(f"error: {error}")


def _module_name(path: Path) -> str:
    """Return a name for the code at `path` that no other folder's code has."""
    return f"hsk_export_{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"


def _import_runtime(module: str) -> ModuleType:
    """Import a module of this folder's runtime, whatever other folders are loaded."""
    package = ModuleType(_module_name(FOLDER / RUNTIME))
    package.__path__ = [str(FOLDER / RUNTIME)]
    sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(f"{package.__name__}.{module}")


def _requested_folder() -> Path:
    """Return the exported folder that was put on `sys.path` since the last `import predict`.

    If there is none, it is the folder that the last import gave, or else this one.
    """
    entries = (Path(entry) for entry in sys.path if isinstance(entry, str))
    # Unlike `Path.is_dir`, this does not raise where a folder may not be read.
    folders = [x.resolve() for x in entries if os.path.isdir(x / RUNTIME.parent)]  # noqa: PTH112
    if folders[:1] != [FOLDER]:
        return FOLDER  # It was imported by its file's name, and not found on the path.
    last = vars(sys.modules.setdefault("hsk_export_state", ModuleType("hsk_export_state")))
    if folders != last.get("folders"):
        added = Counter(folders) - Counter(last.get("folders"))
        last.update(folders=folders, folder=next(iter(added), FOLDER))
    return last["folder"]


def _redirect_import() -> None:
    """Make the running `import predict` return the requested folder's own predict.py.

    Python would keep the first folder's module under that name, and return it for every other
    folder. An import returns what `sys.modules` holds under the name in its spec, so with another
    name there, `predict` stays free and the next import runs this again.
    """
    file = _requested_folder() / "predict.py"
    if (name := _module_name(file)) not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        sys.modules[name] = module
    del sys.modules["predict"]
    __spec__.name = name


if __name__ == "__main__":
    main()
elif __name__ == "predict" and getattr(sys.modules.get("predict"), "__dict__", None) is globals():
    _redirect_import()
