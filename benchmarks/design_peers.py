"""Run the other tools on the design instances, and store their results in design_peers.csv.

    python benchmarks/design_peers.py [--rscript PATH] [--instances A,B]

Needs the dependency group `bench-design`, and R with AlgDesign (conda-forge's `r-algdesign`). Each
run is a process of its own on one thread, and is stopped at a limit of CPU time. The whole takes
about a quarter of an hour of CPU time.
"""

import argparse
import csv
import math
import multiprocessing
import resource
import subprocess
import tempfile
import time
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path

import cvxpy
import numpy as np
import pysensors
from pyDOE3.doe_optimal import algorithms, utils
from threadpoolctl import threadpool_limits

from design_instances import INSTANCES, objective

STORED = Path(__file__).with_name("design_peers.csv")
SECONDS, PATIENT_SECONDS = 15, 45  # the longer limit is for SCS, and for AlgDesign on `large`
FEDEROV = """
args <- commandArgs(TRUE); library(AlgDesign); set.seed(0); options(warn = -1)
cells <- readBin(args[1], "double", file.size(args[1]) / 8)
x <- as.data.frame(matrix(cells, ncol = as.integer(args[2]), byrow = TRUE))
used <- function() sum(proc.time()[1:2])
start <- used(); best <- list(A = Inf); tries <- 0
while (used() - start < 10) {
  # Every tenth try builds its start by nullification, since random starts may all be singular.
  found <- tryCatch(
    optFederov(~ . - 1, x, as.integer(args[3]), criterion = "A", nRepeats = 5,
               nullify = 2 * (tries %% 10 == 9)),
    error = function(e) list(A = Inf))
  if (isTRUE(found$A > 0 && found$A < best$A) && !anyDuplicated(found$rows)) best <- found
  tries <- tries + 1
}
cat(as.character(packageVersion("AlgDesign")), used() - start, best$rows - 1)
"""


def pysensors_qr(x, k):
    return objective(x, pysensors.optimizers.QR().fit(x).get_sensors()[:k])


def pysensors_tpgr(x, k):
    flat = np.ones(x.shape[1])
    return objective(x, pysensors.optimizers.TPGR(k, prior=flat).fit(x, flat).get_sensors()[:k])


def pydoe3(algorithm, x, k):
    # pyDOE3 expands points to polynomials. Here the rows are the design matrix already.
    algorithms.build_design_matrix = utils.build_design_matrix = lambda points, degree: points
    points = algorithm(x, k, degree=1, criterion="A")
    rows = {int(np.flatnonzero((x == point).all(axis=1))[0]) for point in points}
    return objective(x, rows) if len(rows) == k else math.nan


def relaxation(solver, x, k):
    """One semidefinite constraint of size 2p, on whitened rows, which solvers like best."""
    n, p = x.shape
    z, root = np.linalg.qr(x * np.sqrt(k / n))
    z, back = z * np.sqrt(n / k), np.linalg.inv(root).T
    weights = cvxpy.Variable(n, bounds=[0, 1])
    information = cvxpy.reshape(np.einsum("ni,nj->ijn", z, z).reshape(-1, n) @ weights, (p, p), "C")
    trace = cvxpy.matrix_frac(back / np.linalg.norm(back), information)
    accuracy = {"eps_abs": 1e-6, "eps_rel": 1e-6} if solver == "SCS" else {"max_threads": 1}
    cvxpy.Problem(cvxpy.Minimize(trace), [cvxpy.sum(weights) == k]).solve(solver, **accuracy)
    return np.trace(np.linalg.inv(x.T @ (x * weights.value[:, None])))


TOOLS = {
    "PySensors QR": ("python-sensors", pysensors_qr, SECONDS),
    "PySensors TPGR": ("python-sensors", pysensors_tpgr, SECONDS),
    "pyDOE3 sequential": ("pyDOE3", partial(pydoe3, algorithms.sequential_dykstra), SECONDS),
    "pyDOE3 modified_fedorov": ("pyDOE3", partial(pydoe3, algorithms.modified_fedorov), SECONDS),
    "relaxation-cvxpy SCS": ("cvxpy", partial(relaxation, "SCS"), PATIENT_SECONDS),
    "relaxation-cvxpy CLARABEL": ("cvxpy", partial(relaxation, "CLARABEL"), SECONDS),
}


def limit(seconds):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def limited(run, x, k, seconds):
    """The objective and the CPU time. The objective is empty if the run was stopped."""

    def child():
        limit(seconds)
        warnings.simplefilter("ignore")
        start = time.process_time()
        results.put((run(x, k), time.process_time() - start))

    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    process = context.Process(target=child)
    process.start()
    process.join()
    if process.exitcode > 0:
        raise SystemExit("a tool failed")
    return ("", seconds) if results.empty() else results.get()


def algdesign(rscript, x, k):
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "x"), Path(folder, "federov.R")
        x.tofile(data)
        script.write_text(FEDEROV)
        command = [rscript, script, data, str(x.shape[1]), str(k)]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, preexec_fn=partial(limit, PATIENT_SECONDS)
        )
    if done.returncode < 0:
        return "", "", PATIENT_SECONDS
    done.check_returncode()
    release, seconds, *rows = done.stdout.decode().split()
    distinct = {int(row) for row in rows}
    return release, objective(x, distinct) if len(distinct) == k else math.inf, float(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--instances", default=",".join(INSTANCES))
    parser.add_argument("--output", type=Path, default=STORED)
    arguments = parser.parse_args()
    with arguments.output.open("w", newline="", buffering=1) as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["instance", "n", "p", "k", "tool", "version", "objective", "cpu_seconds"])
        for name in arguments.instances.split(","):
            x, k = INSTANCES[name]()
            runs = {"AlgDesign optFederov": algdesign(arguments.rscript, x, k)}
            for tool, (package, run, seconds) in TOOLS.items():
                if package != "cvxpy" or x.size * x.shape[1] < 1e7:  # or its data takes gigabytes
                    runs[tool] = (version(package), *limited(run, x, k, seconds))
            for tool, (release, value, seconds) in runs.items():
                table.writerow(
                    [name, *x.shape, k, tool, release, value and f"{value:.9g}", f"{seconds:.3g}"]
                )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
