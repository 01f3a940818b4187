"""Timing of whole commands and of calls, each in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
#: Public data and the studies that use them, which sit beside a checkout.
SHARED = ROOT.parent / "shared"
EXAMPLES = ROOT / "src" / "dephase" / "study" / "examples"
#: What dephase gives each hypothesis by default, and so what a peer is asked for.
EFFECTIVE_SAMPLES = 2000
_LONG = 30.0  # CPU seconds


@dataclass(frozen=True)
class Usage:
    """What one command cost, with its JSON output or, if it failed, its last words."""

    cpu: float
    wall: float
    gigabytes: float
    output: dict[str, Any]
    failure: str | None


@dataclass(frozen=True)
class Session:
    """One run of the benchmark. Its compilation cache starts empty and fills as it goes."""

    full: bool
    scratch: Path

    @property
    def cache(self) -> Path:
        return self.scratch / "cache"

    def command(self, *arguments: Any, cache: Path | None = None, cores: int | None = None) -> Usage:
        """Run ``dephase ARGUMENTS --json``, report included."""
        print("dephase", *arguments[:6], file=sys.stderr, flush=True)
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        options = [] if "--help" in arguments else ["--json", "--out", str(folder / "out")]
        words = [sys.executable, "-m", "dephase", *map(str, arguments), *options]
        if cores:
            words = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores])), *words]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache or self.cache)}
        with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
            start = time.perf_counter()
            process = subprocess.Popen(words, stdout=stdout, stderr=stderr, env=environment)
            _, status, usage = os.wait4(process.pid, 0)
            wall, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        said = {name: (folder / name).read_text(encoding="utf-8") for name in ("stdout", "stderr")}
        failure = f"exit {process.returncode}: {said['stderr'].strip().rpartition(chr(10))[2]}" if status else None
        output = {} if failure or not said["stdout"].startswith("{") else json.loads(said["stdout"])
        return Usage(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 2**20, output, failure)

    def warm(self, *arguments: Any) -> Usage:
        """A command with a filled cache: it is run again if it compiled anything.

        Full mode takes the median of three runs, unless one is long enough to average out the machine's noise.
        """
        before, usage = self.compiled(), self.command(*arguments)
        runs = [usage] if self.compiled() == before else []
        while len(runs) < (3 if self.full and usage.cpu < _LONG else 1):
            runs.append(self.command(*arguments))
        return sorted(runs, key=lambda each: each.cpu)[len(runs) // 2]

    def compiled(self) -> int:
        """The number of programs in the cache."""
        return len(list(self.cache.glob("*-cache")))

    def isolated(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function in a new process, as Linux would add the memory that it takes here to later commands'."""
        print(function.__module__, function.__name__, *arguments, file=sys.stderr, flush=True)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(self.cache)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()


def cpu_per_call(call: Callable[[], Any], seconds: float = 1.0) -> float:
    """The median CPU time, over all threads, of three or more calls after a first that is not counted."""
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return sorted(times)[len(times) // 2]


def rows_of(samples: Any, count: int, names: Sequence[str] | None = None) -> list[dict[str, float]]:
    """The first samples, one dictionary each, as the peers take them."""
    return [{name: float(samples[name][i]) for name in names or samples} for i in range(count)]


def figures(value: float) -> str:
    """Three significant figures, or every digit of a larger number."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
