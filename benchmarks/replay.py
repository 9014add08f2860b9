"""`kofd replay` and `kofd sweep`: whole commands on a real recording, and a long CSV beside pandas.

    python benchmarks/replay.py DATA_FOLDER [--only commands,first-run,long,tenfold]

The folder holds irish_wind.csv.gz. Each figure comes from a fresh process, and is the best of
`--runs`. For the long file, the clock starts after the imports and the loading of the kernels.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from reading import write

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


def child(who: str, path: str) -> None:
    if who == "pandas":
        from pandas import read_csv as job
    else:
        from kofd.recording import gathering
        from kofd.replay import replay

        def job(path: str | Path) -> None:
            replay(path, 3, target="s0", method="algorithm1")

        scan_from, gathering.SCAN_FROM = gathering.SCAN_FROM, 0
        job(Path(path).with_name("warm-up"))
        gathering.SCAN_FROM = scan_from
    wall, cpu = time.perf_counter(), time.process_time()
    job(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps([wall, cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


def long_file(folder: str, rows: int, who: list[str], runs: int) -> None:
    path = Path(folder, "recording")
    write(path.with_name("warm-up"), "clean", 60_000)
    write(path, "clean", rows)
    # A shell in between keeps this process's own peak memory out of the child's.
    command = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, __file__, folder, "--child"]
    results = [
        [json.loads(subprocess.check_output([*command, each, str(path)])) for each in who]
        for _ in range(runs)
    ]
    for each, (wall, cpu, memory) in zip(who, np.min(results, axis=0), strict=True):
        print(f"| {each}, {rows:,} rows × 12 | {wall:.2f} | {cpu:.2f} | {memory:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="commands,first-run,long,tenfold")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        child(*args.child)
        return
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
            long_file(folder, args.rows, ["kofd", "pandas"], args.runs)
        if "tenfold" in parts:
            long_file(folder, 10 * args.rows, ["kofd"], 1)


if __name__ == "__main__":
    main()
