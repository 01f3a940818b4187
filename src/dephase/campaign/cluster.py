"""Dask: a private cluster on this machine's cores or a client of an existing one, and a bounded stream of tasks."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

from dephase.errors import ComputationError, InputError

_LOOPBACK = "127.0.0.1"
#: Seconds between looks for a result, and between questions to the scheduler. A local worker restarts within that time.
_POLL, _BETWEEN_COUNTS = 0.02, 5.0
_NO_WORKERS = (
    "The cluster has lost all its workers; waiting for others to join. What has finished is stored, so it is safe "
    "to stop, and the same command resumes"
)
#: Tasks last seconds, so Dask's millisecond timers and profiler would only burn CPU. No HTTP page is served.
_QUIET = {
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.cycle": "10s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.log-length": 10,
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.low-level-log-length": 10,
    "distributed.client.scheduler-info-interval": "1h",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}
#: Ctrl-C reaches every process of a terminal. The command closes its workers, which need not each print a traceback.
_IGNORE_INTERRUPT = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
_WORKER_ENVIRONMENT = {
    # XLA sizes its thread pools from PJRT_NPROC.
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC"), "1"),
    # Dask's default makes glibc hand every large array back to the kernel, and fault it in again.
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    # Otherwise the first worker to start takes three quarters of a GPU's memory.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def check_cluster(scheduler: str | None, workers: int | None) -> None:
    """Refuse options that contradict each other or would swamp the machine."""
    if scheduler is not None and workers is not None:
        raise InputError("--workers sizes a local cluster, so it cannot be used with --scheduler")
    if scheduler is not None and not re.fullmatch(r"((tcp|tls|wss?|ucx)://)?[^/\s]+:\d+", scheduler):
        raise InputError(f"{scheduler!r} is not a scheduler's address, which looks like tcp://HOST:8786")
    limit = 4 * (os.cpu_count() or 1)
    if workers is not None and not 1 <= workers <= limit:
        raise InputError(f"workers must be between 1 and {limit} (four for each core), but is {workers}")


@contextmanager
def connect(scheduler: str | None, workers: int | None, tasks: int) -> Iterator[Any]:
    """A client of ``scheduler``, or of a new cluster on loopback with one single-threaded process for each core."""
    import dask.config
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_QUIET))
        if scheduler is None:
            stack.enter_context(_environment(_WORKER_ENVIRONMENT))
            cluster = LocalCluster(
                n_workers=min(workers or CPU_COUNT, tasks),
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                scheduler_sync_interval=3600,
                memory_limit=0,  # results are a few numbers, so there is nothing to spill
                silence_logs=logging.CRITICAL,
                preload=[_IGNORE_INTERRUPT],
            )
            stack.enter_context(cluster)
        try:
            client = Client(scheduler or cluster, set_as_default=False, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {scheduler!r}: {error}") from error
        yield stack.enter_context(client)


def as_finished(
    client: Any,
    task: Callable[..., Any],
    arguments: Callable[[int], tuple[Any, ...]],
    indices: Iterable[int],
    say: Callable[[str], None],
) -> Iterator[tuple[int, Any | None]]:
    """Yield (index, task(*arguments(index))) as each finishes, or (index, None) if it killed each worker it had.

    Only a few tasks exist at a time, so memory does not grow with their number. ``say`` is told when the cluster
    has lost all its workers. The wait goes on, since a batch system may be about to start others.
    """
    from distributed import KilledWorker, as_completed

    waiting, stream = iter(indices), as_completed(loop=client.loop)
    running: dict[str, int] = {}
    # A cluster that grows on demand must see a backlog. Our own needs none, and then a crash blames no waiting task.
    own = len(client.cluster.workers) if client.cluster else 0
    watch = _Watch(client, say)
    while True:
        window = own or max(64, 2 * sum(client.nthreads().values()))
        for index in islice(waiting, max(0, window - len(running))):
            future = client.submit(task, *arguments(index), pure=False, priority=-index)
            running[future.key] = index
            stream.add(future)
        if not running:
            return
        while not stream.has_ready():
            watch.pause()
        future = next(stream)
        try:
            result = future.result()
        except KilledWorker:
            result = None
        except Exception as error:
            raise ComputationError(f"the cluster could not run a task: {error!r}") from error
        future.release()
        yield running.pop(future.key), result


class _Watch:
    """Counts a cluster's workers while results are awaited, and says when the last has left or one has returned."""

    def __init__(self, client: Any, say: Callable[[str], None]) -> None:
        self._client, self._say = client, say
        self._has_workers, self._counted = bool(client.nthreads()), time.monotonic()

    def pause(self) -> None:
        time.sleep(_POLL)
        if time.monotonic() - self._counted < _BETWEEN_COUNTS:
            return
        try:
            count = len(self._client.nthreads())
        except (OSError, RuntimeError) as error:
            raise ComputationError(f"the scheduler is gone ({error}). The same command resumes") from error
        if bool(count) != self._has_workers:
            self._say(f"Running on {count} worker(s)" if count else _NO_WORKERS)
        self._has_workers, self._counted = bool(count), time.monotonic()


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    """Set variables for the workers to inherit, whenever they start or restart, and restore the caller's afterwards."""
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
