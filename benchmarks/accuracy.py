"""The accuracy scoreboard: kofd beside the best peer of each case, chosen in hindsight.

    python benchmarks/accuracy.py SUITE [--data FOLDER] [--method NAME] [--seed N] [--only TEXT]

A ratio is kofd's error over the peer's, so lower is better. "same" gives the peer kofd's budget;
"double" gives it twice as many readings.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import kofd
from accuracy_protocol import Case, cases, classes, other, play, public, simulated, unseen

REFERENCES = {
    "public": "accuracy_reference.csv",
    "unseen": "accuracy_reference_unseen.csv",
    "other": "accuracy_reference_other.csv",
    "classes": "accuracy_reference_classes.csv",
    "simulated": "accuracy_reference_simulated.csv",
}


def add_suite_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", choices=REFERENCES)
    parser.add_argument("--data", type=Path, help="the folder of the real streams")


def suite(parser: argparse.ArgumentParser, args: argparse.Namespace) -> tuple[list[Case], Path]:
    """The cases that the arguments name, and their table of the peers' errors."""
    if args.suite == "simulated":
        streams = simulated()
    elif args.data and args.data.is_dir():
        real = {"public": public, "unseen": unseen, "other": other, "classes": classes}
        streams = real[args.suite](args.data)
    else:
        parser.error(f"the {args.suite} suite needs --data, the folder of its streams")
    return list(cases(streams)), Path(__file__).with_name(REFERENCES[args.suite])


def scoreboard(
    chosen: Iterable[Case], make_learner: Callable[..., Any], reference: Path
) -> pd.DataFrame:
    best = pd.read_csv(reference).groupby(["case", "budget"])["error"].min()
    rows = []
    for case in chosen:
        budget = case.stream.budget
        score = play(case, make_learner, budget)
        same, double = (
            score.error / best.get((case.name, k), np.nan) for k in (budget, 2 * budget)
        )
        rows.append((case.name, budget, score.error, same, double, score.coverage, score.interval))
    columns = ["case", "k", "error", "same", "double", "coverage", "interval"]
    return pd.DataFrame(rows, columns=columns)


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def summary(board: pd.DataFrame) -> str:
    """`double` is NaN for a suite whose peers ran at one budget only."""
    return (
        f"same {geometric_mean(board['same']):.3f}, double {geometric_mean(board['double']):.3f}, "
        f"worst same {board['same'].max():.3f}, "
        f"double <= 1 in {(board['double'] <= 1).sum()} of {board['double'].count()}, "
        f"coverage {board['coverage'].min():.2f} to {board['coverage'].max():.2f}, "
        f"interval {geometric_mean(board['interval']):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="kofd's error beside the best peer's")
    add_suite_arguments(parser)
    parser.add_argument("--method", help="a kofd method other than the default")
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    make = partial(kofd.Learner, seed=args.seed, **({"method": args.method} if args.method else {}))
    chosen, reference = suite(parser, args)
    board = scoreboard((case for case in chosen if args.only in case.name), make, reference)
    print(board.to_string(index=False, float_format="%.3f"))
    print(summary(board))


if __name__ == "__main__":
    main()
