"""The ``dephase`` command: arguments in, exit code out. Commands import what they need when they run."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dephase.errors import ComputationError, InputError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit with 0, with 2 for bad input, or with 1 for a failed computation."""
    # The matrices here are small: idle BLAS threads would spin and cost CPU. They read this once, when NumPy loads.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    # The command owns its process, so it may tell JAX to keep what it compiles. A user's program sets that itself.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dephase"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # Sweeping the imported libraries' objects at exit would be a tenth of a short command.
    atexit.register(gc.freeze)
    # They hold next to no garbage, so frequent collections while they load are wasted.
    gc.set_threshold(50_000)
    # Once glibc has freed a block this large it keeps smaller ones for reuse, and arrays stop faulting in fresh pages.
    bytes(30 * 2**20)
    from dephase.cli.app import app

    try:
        app(args=arguments, prog_name="dephase")
    except Exception as error:
        if os.environ.get("DEPHASE_TRACEBACK"):
            raise
        expected = isinstance(error, InputError | ComputationError | OSError)
        message = error if expected else f"{error!r} (unexpected: set DEPHASE_TRACEBACK=1 to see where)"
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
