"""Packages that only some formats need."""

from importlib import import_module
from types import ModuleType

from dephase.errors import InputError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs the {extra} extra ({error}). In the dephase folder, run: pip install ".[{extra}]"'
        ) from None
