"""`kofd replay` and `kofd sweep`: whole commands on a real recording, and a long CSV beside pandas.

    python benchmarks/replay.py DATA_FOLDER [--only commands,first-run,long,tenfold]

The folder holds irish_wind.csv.gz. Each figure comes from a fresh process, and is the best of
`--runs`. For the long file, the clock starts after the imports and the loading of the kernels.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reading import measure, write

REPLAY = "replay {} --target BIR --budget 3"
COMMANDS = [
    REPLAY + " --method algorithm1",
    REPLAY,
    "replay {} --budget 3",
    "sweep {} --budgets 1,2,3,4,6,8 --report r.html",
    "sweep {} --budgets 1,2,3,4,6,8 --target BIR",
]


def whole_process(command: str, data: Path, folder: str, **env: str) -> tuple[float, float]:
    """Wall and CPU seconds, those of workers included."""
    words = [word.format(data / "irish_wind.csv.gz") for word in command.split()]
    before, start = os.times(), time.perf_counter()
    run = [sys.executable, "-m", "kofd_daemon", *words]
    subprocess.run(run, cwd=folder, env=os.environ | env, check=True, capture_output=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def long_file(folder: str, rows: int, who: list[str], runs: int) -> None:
    write(path := Path(folder, "recording"), "clean", rows)
    for each, (wall, cpu, memory) in zip(who, measure(who, path, "clean", runs), strict=True):
        print(f"| {each}, {rows:,} rows × 12 | {wall:.2f} | {cpu:.2f} | {memory:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="commands,first-run,long,tenfold")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    parts, data = args.only.split(","), args.data.absolute()
    print("| What | Wall s | CPU s | Peak MB |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for command in COMMANDS if "commands" in parts else []:
            wall, cpu = min(whole_process(command, data, folder) for _ in range(args.runs))
            print(f"| `kofd {command.format('FILE')}` | {wall:.2f} | {cpu:.2f} | |", flush=True)
        for i, command in enumerate(COMMANDS[:2] if "first-run" in parts else []):
            wall, cpu = whole_process(command, data, folder, NUMBA_CACHE_DIR=f"{folder}/cache{i}")
            print(f"| `kofd {command.format('FILE')}`, first run | {wall:.2f} | {cpu:.2f} | |")
        if "long" in parts:
            long_file(folder, args.rows, ["replay", "pandas"], args.runs)
        if "tenfold" in parts:
            long_file(folder, 10 * args.rows, ["replay"], 1)


if __name__ == "__main__":
    main()
