"""Budgeted sensing: choose which k of d sensors to read, and learn from those alone."""

from typing import TYPE_CHECKING

from kofd.errors import KofdError
from kofd.lazy import lazy_names

if TYPE_CHECKING:
    from kofd.learner import Learner
    from kofd.steps import Estimate, Query

__all__ = ["Estimate", "KofdError", "Learner", "Query"]

# numba takes most of a second to import, which `kofd --help` must not pay.
__getattr__ = lazy_names(__name__, Estimate="steps", Learner="learner", Query="steps")
