"""The one way in which kofd compiles a kernel."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


log = logging.getLogger(__name__)


class _FirstCompile(event.Listener):  # type: ignore[misc]
    """numba sends this event only for a function that it did not find in its cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("kofd."):
            self.said = True
            log.info("Compiling for this machine. Later runs will start at once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompile())


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk. Kernels check no index: their callers must."""

    def compile_(function: Function) -> Function:
        compiled = numba.njit(error_model="numpy", **options)(function)
        with contextlib.suppress(RuntimeError):  # no writable folder: compile at every start
            compiled.enable_caching()
        return cast(Function, compiled)

    return compile_


_entry_points: dict[Any, Any] = {}


def direct(compiled: Function, *examples: Any) -> Function:
    """A kernel for arguments of just these types, without numba's look at them on each call.

    That look costs a microsecond for a few record arrays, which is more than a small step does.
    The caller answers for every later argument's type, dimensions and C order.
    """
    if compiled not in _entry_points:
        signature = tuple(numba.typeof(example) for example in examples)
        _entry_points[compiled] = cast(Any, compiled).compile(signature)
    return cast(Function, _entry_points[compiled])
