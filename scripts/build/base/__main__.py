"""Rebuild the base and the parser that ship in the package. Every stage resumes."""

import argparse
import logging
from pathlib import Path

import torch
from torch import Tensor

from hsk_hf.model.base import MEANING_VIEW, Base
from hsk_hf.model.parser import Parser
from hsk_hf.saving.loading import BASE, PARSER, write_config
from hsk_hf.saving.locations import AUTO_MAP, CONFIG, read_object
from hsk_hf.training import pretraining_data as vocabulary
from scripts.build.base import meaning, syntax, teacher, tokenizer, topics

ROWS = 145_000  # Of the topics' table, which is as many as 45 MB allow.


def assembled(start: Base, shares: Tensor, parser: Parser) -> Base:
    """The commonest rows of `start` and the parser's encoder, with untaught meaning layers."""
    views = start.shape["views"] | {MEANING_VIEW: meaning.VIEW_SIZE}
    added = {"encoder": parser.encoder.shape, "meaning": meaning.SHAPE}
    base = Base(start.shape | added | {"rows": ROWS, "views": views})
    rows = vocabulary.commonest(torch.arange(len(shares)), shares, ROWS)[0]
    table = {name: values[rows] for name, values in start.table.state_dict().items()}
    base.table.load_state_dict(table, strict=False)
    base.context, base.encoder = start.context, parser.encoder
    return base.eval()


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("data", type=Path, help="a folder with text/, treebanks/ and ratings/")
    command.add_argument("floret", type=Path, help="the vocab folder of spaCy's ko_core_news_lg")
    command.add_argument("--work", type=Path, default=Path("runs/base"), help="resumes from here")
    command.add_argument("--out", type=Path, default=BASE.shipped.parent)
    command.add_argument("--shards", type=int, default=36, help="of 4,000 texts for the teacher")
    arguments = command.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    torch.set_flush_denormal(True)  # An LSTM's tiny gradients would slow some processors.
    data, work = arguments.data, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    counted = topics.text_shares(data, work / "shares.pt")
    start = topics.build_topics(data, counted, arguments.floret, work)
    parser = syntax.distilled(data, counted, work)
    syntax.teach_treebanks(parser, data, work)
    torch.manual_seed(0)
    base = assembled(start, vocabulary.shares_of(start.table.keys, *counted), parser)
    taught = teacher.taught(data, work / "teacher", arguments.shards, meaning.SHAPE["sense"])
    meaning.teach_meaning(base, data, taught, work)
    folder = arguments.out / "base"
    BASE.save(base, folder, half=True)
    write_config(folder, read_object(folder / CONFIG) | {"auto_map": AUTO_MAP})
    tokenizer.build_tokenizer(data, folder)
    PARSER.save(parser, arguments.out / "parser", half=True, without_encoder=True)


if __name__ == "__main__":
    main()
