"""How the adaptive learner's kernels are compiled, so that a first run and a small step are quick.

Python calls an `entry`, which calls `inner` kernels. Two rules hold, and nothing checks the second:

- Neither kind counts references to arrays, so neither can allocate. A short vector comes from
  `local_floats` or `local_indices`, and anything larger from Python.
- The elements that an inner kernel writes through one argument, it must not use through another.
"""

import functools
from collections.abc import Callable, Set
from typing import Any, Self, cast

from numba import types
from numba.core import cgutils, codegen, compiler
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, type_callable
from numba.np.arrayobj import populate_array

from kofd.arrays import Array
from kofd.compiled import Arguments, Entry, Function, Result, kernel

CACHE_LINE = 64  # bytes; vector loops over an array that starts within one take half as long again


def entry(function: Callable[Arguments, Result]) -> Entry[Arguments, Result]:
    return Entry(kernel(_nrt=False, no_rewrites=True)(function))


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only linked into its callers.

    numba would optimise it and make machine code of it, and do so again at every level of calls.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Flags(compiler.Flags):  # type: ignore[misc]
    """Known by identity. numba compares flags whenever it types an operation, option by option."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def copy(self) -> Self:
        return self


@functools.cache
def _flags(fastmath: frozenset[str]) -> _Flags:
    flags = _Flags()
    flags.error_model, flags.fastmath = "numpy", set(fastmath)
    flags.nrt, flags.noalias, flags.no_rewrites = False, True, True
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    return flags


def inner(fastmath: Set[str] = frozenset()) -> Callable[[Function], Function]:
    """Let kernels call a function. It is compiled and cached as part of each entry that does."""
    flags = _flags(frozenset(fastmath))

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def signature(*arguments: Any) -> Any:
            kinds = (types.int64 if k == types.int32 else types.unliteral(k) for k in arguments)
            return _translated(function, tuple(kinds), flags).signature

        def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            callee = _translated(function, signature.args, flags)
            context.add_linking_libs([callee.library])
            return context.call_internal(builder, callee.fndesc, signature, values)

        type_callable(function)(lambda context: signature)
        lower_builtin(function, types.VarArg(types.Any))(call)
        return function

    return register


@functools.cache
def _translated(function: Any, arguments: tuple[Any, ...], flags: _Flags) -> Any:
    target = cpu_target.target_context
    library = _Unfinished(target.codegen(), function.__name__)
    return compiler.compile_extra(
        target.typing_context, target, function, arguments, None, flags, {}, library
    )


def _zeros_on_stack(dtype: Any) -> Callable[[int], Array]:
    kind, size = types.Array(dtype, 1, "C"), dtype.bitwidth // 8

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        length, stride = values[0], context.get_constant(types.intp, size)
        data = builder.alloca(context.get_data_type(dtype), length)
        data.align = CACHE_LINE
        cgutils.memset(builder, data, builder.mul(length, stride), 0)
        array = context.make_array(kind)(context, builder)
        return populate_array(array, data, [length], [stride], stride, meminfo=None)._getvalue()

    def zeros(context: Any, length: Any) -> Any:
        return kind(types.intp), build

    return cast(Callable[[int], Array], intrinsic(zeros))


# So many zeros, which stay on the stack until the kernel returns: never ask for them in a loop.
local_floats, local_indices = _zeros_on_stack(types.float64), _zeros_on_stack(types.int32)
