"""How the kernels that only other kernels call are compiled. Python must not call them."""

INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # wrappers double the compile time
LEAF = {**INNER, "_nrt": False}  # allocates nothing, so it need not count references to arrays
