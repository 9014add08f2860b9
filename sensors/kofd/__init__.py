"""Budgeted sensing: choose which k of d sensors to read, and learn from those alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kofd.errors import KofdError

if TYPE_CHECKING:
    from kofd.learner import Learner
    from kofd.steps import Estimate, Query

__all__ = ["Estimate", "KofdError", "Learner", "Query"]

# numba takes most of a second to import, which `kofd --help` must not pay.
_HOMES = {"Estimate": "steps", "Learner": "learner", "Query": "steps"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kofd' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"kofd.{_HOMES[name]}"), name)
    return value
