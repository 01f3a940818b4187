"""Holding a folder for one command while it computes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from dephase.errors import InputError


class FolderBusy(InputError):
    """Another process holds the folder."""


@contextmanager
def held(folder: Path, command: str) -> Iterator[None]:
    """Create ``folder``, prove that it can be written, and keep a second ``command`` out of it.

    The system lifts the lock however this process ends. Folders that were created here and stay empty are removed.
    """
    from locket import LockError, lock_file

    created = [place for place in (folder, *folder.parents) if not place.exists()]
    marker = folder.resolve() / f".{command}.lock"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another folder with --out") from None
    lock = lock_file(str(marker), timeout=0)
    try:
        lock.acquire()
    except LockError:
        raise FolderBusy(f"another {command} is running in {folder}; wait for it, or choose another --out") from None
    except OSError:
        lock = None  # some clusters' file systems have no locks; the record of the settings still protects results
    try:
        yield
    finally:
        with suppress(OSError):
            marker.unlink()
            for place in created:
                place.rmdir()
        if lock:
            lock.release()
