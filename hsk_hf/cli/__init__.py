"""The `hsk` command. Results go to standard output, and all else to standard error."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from hsk_hf.cli.flags import quieten_transformers
from hsk_hf.cli.overwriting import check_outputs
from hsk_hf.cli.parser import build_parser
from hsk_hf.errors import HSKError
from hsk_hf.text.display import printable


class _AsText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def main(argv: Sequence[str] | None = None) -> int:
    arguments = Namespace()
    logger = logging.getLogger("hsk_hf")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(_AsText())
    try:
        build_parser().parse_args(argv, arguments)
        quieten_transformers()  # Before the check, which may import `datasets`.
        check_outputs(vars(arguments))
        arguments.run(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (HSKError, OSError) as error:
        print("hsk: error:", printable(error).strip(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        hint = "; run again with --resume to go on" if "resume" in arguments else ""
        print(f"hsk: interrupted{hint}", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0
