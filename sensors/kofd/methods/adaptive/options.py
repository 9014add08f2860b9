"""How the adaptive learner's kernels are compiled. Python may call only an `Entry`."""

from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
import numpy as np

from kofd.compiled import kernel

INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # wrappers slow the compiling
LEAF = {**INNER, "_nrt": False}  # allocates nothing, so it need not count references to arrays

index = cast(Callable[[Any], int], np.int64)  # each other integer type compiles a callee again

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Entry(Generic[Arguments, Result]):
    """A kernel whose `call` skips numba's look at the argument types, a third of a small step.

    Every call must pass contiguous arrays of the same types as the first.
    """

    call: Callable[Arguments, Result]

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        compiled: Any = kernel(no_cfunc_wrapper=True)(function)

        def first(*arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
            call: Callable[Arguments, Result] = compiled.compile(
                tuple(map(numba.typeof, arguments))
            )
            self.call = call
            return call(*arguments, **_)

        self.call = first
