"""The one way in which kofd compiles a kernel."""

import contextlib
import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


log = logging.getLogger(__name__)


class _FirstCompile(event.Listener):  # type: ignore[misc]
    """numba sends this event only for a function that it did not find in its cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("kofd."):
            self.said = True
            log.info("Compiling for this machine, which each job needs only once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompile())


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk. Kernels check no index: their callers must."""

    def compile_(function: Function) -> Function:
        compiled = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        with contextlib.suppress(RuntimeError):  # no writable folder: compile at every start
            compiled.enable_caching()
            compiled._cache._cache_file._source_stamp = _stamp(function)
        return cast(Function, compiled)

    return compile_


def _stamp(function: Callable[..., Any]) -> bytes:
    """A digest of a kernel's file, and of those of its package that it imports, directly or not.

    Machine code holds the callees and the constants too, but numba looks at the one file alone.
    """
    file, module = Path(function.__code__.co_filename), function.__module__.split(".")
    return _digest(file, file.parents[len(module) - 1], module[0])


@functools.cache
def _digest(file: Path, root: Path, package: str) -> bytes:
    source = file.read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for module, names in re.findall(rf"(?m)^from ({package}\b\S*) import (\([^)]*|.*)", source):
        path = root.joinpath(*module.split("."))
        for imported in (path, *(path / name for name in re.findall(r"\w+", names))):
            if imported.with_suffix(".py").is_file():
                digest.update(_digest(imported.with_suffix(".py"), root, package))
    return digest.digest()


class Entry(Generic[Arguments, Result]):
    """A way into a kernel whose `call` skips numba's look at the argument types.

    That look costs a microsecond for a few record arrays, which is more than a small step does.
    Every call must pass contiguous arrays of the same types as the first.
    """

    call: Callable[Arguments, Result]

    def __init__(self, compiled: Callable[Arguments, Result]) -> None:
        def first(*arguments: Arguments.args, **none: Arguments.kwargs) -> Result:
            entry_point = cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))
            self.call = call = cast(Callable[Arguments, Result], entry_point)
            return call(*arguments, **none)

        self.call = first
