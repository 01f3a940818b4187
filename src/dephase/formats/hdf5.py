"""Reading HDF5 files of other programs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dephase.errors import InputError


def is_hdf5(path: Path) -> bool:
    import h5py

    return h5py.is_hdf5(path)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """An h5py.File. A damaged file, or one that lacks an expected entry, becomes an InputError."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def datasets(group: Any) -> dict[str, Any]:
    """Every dataset below a group, by its path."""
    found: dict[str, Any] = {}
    group.visititems(lambda name, item: found.update({name: item}) if hasattr(item, "shape") else None)
    return found


def text(value: Any) -> str:
    """A string that h5py may have returned as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
