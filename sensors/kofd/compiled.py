"""The one way in which kofd compiles a kernel."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk. Kernels check no index: their callers must."""

    def compile_(function: Function) -> Function:
        compiled = numba.njit(error_model="numpy", **options)(function)
        with contextlib.suppress(RuntimeError):  # no writable folder: compile at every start
            compiled.enable_caching()
        return cast(Function, compiled)

    return compile_
