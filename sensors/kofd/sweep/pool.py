"""Workers for a sweep, on this machine or on a Dask cluster, behind one standard `Executor`."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, as_completed
from contextlib import contextmanager
from typing import Any

from kofd.errors import KofdError
from kofd.sweep.contenders import Run
from kofd.sweep.scoring import Score, score
from kofd.sweep.trial import Trial

PATIENCE = 30  # seconds for a scheduler to answer, and for its first worker to come
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

Pool = Iterator[tuple[Executor, Any]]  # with what stands for the trial in a call to `submit`


def score_all(
    trial: Trial,
    runs: Sequence[Run],
    jobs: int | None,
    scheduler: str | None,
    progress: Callable[[float], object] | None,
) -> list[Score]:
    """A run depends on nothing but its arguments, so it scores the same wherever it lands."""
    pool = _cluster(trial, scheduler) if scheduler else _cores(trial, jobs, len(runs))
    with pool as (executor, shared):
        futures = [executor.submit(score, shared, run) for run in runs]
        for done, future in enumerate(as_completed(futures), 1):
            future.result()  # a failure ends the sweep at once
            if progress:
                progress(done / len(runs))
        return [future.result() for future in futures]


@contextmanager
def _cores(trial: Trial, jobs: int | None, runs: int) -> Pool:
    import loky  # unlike multiprocessing's, its workers do not run the user's script again

    executor = loky.ProcessPoolExecutor(min(jobs or loky.cpu_count(), runs), env=_ONE_THREAD)
    try:
        yield executor, trial
    except BrokenExecutor:
        raise KofdError("a worker was killed, perhaps for its memory; try fewer --jobs") from None
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(trial: Trial, scheduler: str) -> Pool:
    try:
        import distributed
    except ImportError:
        raise KofdError("--scheduler needs Dask: pip install 'kofd[dask]'") from None
    dask: Any = distributed
    try:
        client = dask.Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise KofdError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise KofdError(f"the Dask scheduler at {scheduler} has no worker") from None
        _check_workers(client)
        # Scattered data, which Dask advises above 10 MB, dies with its worker. A task runs again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(_same, trial, pure=False)
        try:
            yield client.get_executor(pure=False), shared
        except (dask.KilledWorker, CancelledError) as error:
            why = str(error) or "the link to it was lost"
            raise KofdError(f"the Dask scheduler at {scheduler} did not finish: {why}") from None


def _check_workers(client: Any) -> None:
    from importlib.metadata import version

    for worker, theirs in client.run(version, "kofd", on_error="return").items():
        if theirs != (ours := version("kofd")):
            raise KofdError(f"install kofd {ours} on the Dask worker at {worker}: {theirs}")


def _same(trial: Trial) -> Trial:
    return trial
