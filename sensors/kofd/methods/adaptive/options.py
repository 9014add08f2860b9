"""How the adaptive learner's kernels are compiled. Python may call only an `entry`."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from kofd.compiled import Arguments, Entry, Result, kernel

INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # wrappers slow the compiling
LEAF = {**INNER, "_nrt": False}  # allocates nothing, so it need not count references to arrays

index = cast(Callable[[Any], int], np.int64)  # each other integer type compiles a callee again


def entry(function: Callable[Arguments, Result]) -> Entry[Arguments, Result]:
    return Entry(kernel(no_cfunc_wrapper=True)(function))
