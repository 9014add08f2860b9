"""The learning methods, one to a module, behind the interface in `base`."""

from importlib import import_module

from kofd.methods.base import Method
from kofd.settings import Settings


def build(settings: Settings) -> Method:
    """Method "name" is the class `Name` of `kofd.methods.name`, imported only when it is used."""
    module = import_module(f"{__name__}.{settings.method}")
    method: Method = getattr(module, settings.method.capitalize())(settings)
    return method
