"""kofd's designs beside the stored results of other tools, as the tables of docs/design-results.md.

    python benchmarks/design.py [search] [relaxation] [methods] [scale]

Only kofd runs here; design_peers.py renews design_peers.csv. `minnesota` needs pygsp. The search
table takes nine minutes, or one with `--limits 0.2,1`; the others take under a minute each.
"""

import argparse
import contextlib
import csv
import functools
import math
import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import get_args

import numpy as np
from threadpoolctl import threadpool_limits

from design_instances import INSTANCES, objective
from kofd import KofdError, design, planning
from kofd.design import effort

SEEDS = range(5)
MATCH, NEAR = 1e-6, 0.005
RERUN = ("AlgDesign", "pyDOE3", "PySensors")


@functools.cache
def instance(name):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # from pygsp
        return INSTANCES[name]()


def stored(name, *files):
    """Rows of design_peers.csv or design_reference.csv, the best first."""
    rows = []
    for file in files:
        lines = Path(__file__).with_name(f"design_{file}.csv").read_text().splitlines()
        rows += [row for row in csv.DictReader(lines) if row["instance"] == name]
    for row in rows:
        value = float(row["objective"] or "nan")
        row["objective"] = math.inf if math.isnan(value) else value
    return sorted(rows, key=lambda row: row["objective"])


def best_known(name):
    return next(r["objective"] for r in stored(name, "reference") if r["tool"] == "best-known")


def excess(value, name):
    percent = 100 * (value / best_known(name) - 1)
    return f"{round(percent, 3) + 0:.3f}" if percent < 1e9 else "–"  # beyond that, it is singular


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    print()
    line(*names)
    line("---", *["---:"] * (len(names) - 1))


def timed(run, *args, **options):
    start = effort.perf_counter()
    return run(*args, **options), effort.perf_counter() - start


def checked(name, **options):
    """The objective by the instances' own definition, not as kofd reports it."""
    x, k = instance(name)
    chosen, seconds = timed(design.select, x, k, **options)
    assert len(set(chosen.rows)) == k
    return objective(x, chosen.rows), seconds


def search(arguments):
    """Per cent above the best known."""
    limits = [float(limit) for limit in arguments.limits.split(",")]
    header("Instance", "n, p, k", *RERUN, "Best peer", *(f"kofd {limit:g} s" for limit in limits))
    behind, far, overrun = {limit: [] for limit in limits}, {limit: [] for limit in limits}, {}
    for name in arguments.instances:
        x, k = instance(name)
        rerun = [
            min(r["objective"] for r in stored(name, "peers") if r["tool"].startswith(tool))
            for tool in RERUN
        ]
        everyone = stored(name, "peers", "reference")
        peer = next(r for r in everyone if not r["tool"].startswith(("relaxation", "best-known")))
        ours = []
        for limit in limits:
            runs = [checked(name, seed=seed, time_limit=limit) for seed in SEEDS]
            value, seconds = (median(column) for column in zip(*runs, strict=True))
            ours.append(excess(value, name))
            behind[limit] += [name] * (value > peer["objective"] * (1 + MATCH))
            far[limit] += [name] * (value > best_known(name) * (1 + NEAR))
            overrun[limit] = max(overrun.get(limit, (0, "")), (seconds, name))
        best = f"{excess(peer['objective'], name)} {peer['tool'].split()[0]}"
        line(
            f"`{name}`",
            f"{len(x)}, {x.shape[1]}, {k}",
            *(excess(v, name) for v in rerun),
            best,
            *ours,
        )
    for limit in limits:
        print(f"\nIn {limit:g} s, behind a peer: {behind[limit]}; not within 0.5%: {far[limit]}")
        print("Longest median run: {:.2f} s on {}".format(*overrun[limit]))


def relaxation(arguments):
    header("Instance", "p", "kofd, s", "Gap", "cvxpy, s", "Times faster")
    for name in arguments.instances:
        x, k = instance(name)
        runs = [timed(design.relax, x, k) for _ in SEEDS]
        seconds, gap = median(seconds for _, seconds in runs), runs[0][0].gap
        solved = [
            float(row["cpu_seconds"])
            for row in stored(name, "peers", "reference")
            if "cvxpy" in row["tool"] and row["objective"] < math.inf
        ]
        peer = (f"{min(solved):.3g}", f"{min(solved) / seconds:.0f}") if solved else ("–", "–")
        line(f"`{name}`", x.shape[1], f"{seconds:.3f}", f"{gap:.0e}", *peer)


def methods(arguments):
    """Per cent above the best known, and seconds, with no time limit."""
    names = [
        name for name in ("gauss-k100", "student-t3", "rbf-grid") if name in arguments.instances
    ]
    header("Method", *(f"`{name}`" for name in names))
    for method in get_args(design.Method):
        cells = []
        for name in names:
            cells.append("–")
            with contextlib.suppress(KofdError):  # no draw was nonsingular
                runs = [timed(design.select, *instance(name), method, seed) for seed in SEEDS]
                value = 100 * (median(run.objective for run, _ in runs) / best_known(name) - 1)
                cells[-1] = f"{value:,.2f} in {median(seconds for _, seconds in runs):.2f} s"
        line(f"`{method}`", *cells)


def from_a_matrix(n):
    x = np.random.default_rng(0).standard_normal((n, 50))
    x /= np.arange(1, 51)
    return timed(design.select, x, 200)


def from_coordinates(n):
    places = np.random.default_rng(0).uniform((-5, 47), (-2, 49), (n, 2))
    sites = planning.Sites(tuple(map(str, range(n))), places, geographic=True)
    return timed(lambda: planning.plan(planning.from_coordinates(sites, size=30), 30))


def measured(job, n, cpu_clock):
    with prepared(cpu_clock):
        result, seconds = job(n)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, result.gap


def scale(arguments):
    header("Job", "n", "Seconds", "Peak GB, with the input", "Gap to the bound")
    for title, job, sizes in (
        ("Matrix, p = 50, k = 200", from_a_matrix, (100_000, 1_000_000)),
        ("Coordinates, k = 30", from_coordinates, (10_000, 100_000)),
    ):
        for n in sizes:
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
                seconds, peak, gap = fresh.submit(measured, job, n, arguments.cpu_clock).result()
            line(title, f"{n:,}", f"{seconds:.1f}", f"{peak:.2f}", f"{gap:.1%}")


def prepared(cpu_clock):
    """Load the compiled code, and keep to one thread."""
    if cpu_clock:
        effort.perf_counter = time.process_time
    design.select(*instance("tiny"))
    return threadpool_limits(1)


def main():
    tables = {table.__name__: table for table in (search, relaxation, methods, scale)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--instances", type=lambda text: text.split(","), default=list(INSTANCES))
    parser.add_argument("--limits", default="0.2,1,10", help="seconds for the search")
    parser.add_argument("--cpu-clock", action="store_true", help="for a machine that is busy")
    arguments = parser.parse_args()
    with prepared(arguments.cpu_clock):
        for name in arguments.tables:
            tables[name](arguments)


if __name__ == "__main__":
    main()
