"""Rebuild the table of what each predicate is usually said of, from the reviews of goods."""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from hsk_hf.apps.opinions.aspects import USUAL_TARGETS, Synonyms
from hsk_hf.apps.opinions.clauses import Clause
from hsk_hf.apps.opinions.words import LIGHT_VERBS
from scripts.build.sentiment.mined import mine
from scripts.runs import read_cells

MIN_USES, MIN_SHARE, MOST_TARGETS = 8, 0.08, 4
MIN_TOTAL = 0.3  # A predicate is left out if its usual targets are less of all than this.


def table_of(clauses: list[Clause]) -> str:
    synonyms = Synonyms()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for clause in clauses:
        if clause.predicate and clause.predicate not in LIGHT_VERBS and not clause.is_request:
            things = (synonyms(target).split()[-1] for target in clause.targets)
            counts[synonyms(clause.predicate)].update(things)
    lines = ["predicate\ttarget\tshare\n"]
    for predicate, targets in sorted(counts.items()):
        total, commonest = targets.total(), targets.most_common(MOST_TARGETS)
        shares = {x: count / total for x, count in commonest if count >= max(MIN_SHARE * total, 3)}
        if total >= MIN_USES and sum(shares.values()) >= MIN_TOTAL:
            lines += [f"{predicate}\t{x}\t{share:.2f}\n" for x, share in shares.items()]
    return "".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/results.md describes")
    texts, _ = read_cells(parser.parse_args().data / "shopping" / "train.tsv")
    USUAL_TARGETS.write_text(table_of([x.clause for x in mine(texts)]), encoding="utf-8")


if __name__ == "__main__":
    main()
