"""Runs the cases of a check, keeping each as it finishes so that an interrupted check resumes."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from hashlib import sha256
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import dephase
from dephase.formats.storage import to_json, write_text
from dephase.results.summary import Check, Summary

ROOT = Path(__file__).resolve().parents[1]
#: Public data and the studies that use them, which sit beside a checkout.
SHARED = ROOT.parent / "shared"
Row = dict[str, Any]


@dataclass(frozen=True)
class Validation:
    """``compute`` turns each case into numbers, and ``judge`` gets each case merged with its numbers."""

    about: str
    cases: Callable[[], Sequence[Row]]
    compute: Callable[[Row], Row]
    judge: Callable[[list[Row]], Summary]


def reference(name: str) -> Any:
    """One file of independent results."""
    return json.loads((ROOT / "validation" / "reference" / f"{name}.json").read_text(encoding="utf-8"))


def within(what: str, misses: Sequence[float], limit: float) -> Check:
    """Whether the largest of some differences is inside a limit."""
    worst = max(map(abs, misses))
    return Check(bool(all(abs(miss) <= limit for miss in misses)), f"{what}: at most {worst:.3g} (limit {limit:g}).")


def code_version() -> str:
    """A digest of everything that decides a number, so that results of other code are never reused."""
    package = Path(dephase.__file__).parent
    files = [*package.rglob("*.py"), *package.rglob("*.toml"), *package.rglob("*.txt")]
    files = [path for path in files if not {"cli", "report"} & set(path.relative_to(package).parts)]
    files += [*(ROOT / "validation").glob("*.py"), *(ROOT / "benchmarks" / "studies").glob("*.toml")]
    return sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:10]


def carry_out(validation: Validation, folder: Path, limit: int | None, workers: int) -> Summary:
    """Compute the cases that ``folder`` lacks, then judge them all. A case that failed fails the check."""
    every = validation.cases()
    cases = every if limit is None else every[:: max(len(every) // limit, 1)][:limit]
    paths = [folder / f"{sha256(to_json(case).encode()).hexdigest()[:12]}.json" for case in cases]
    missing = {path: case for path, case in zip(paths, cases, strict=True) if not path.exists()}
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        pending = {pool.submit(_attempt, validation.compute, case): path for path, case in missing.items()}
        try:
            for number, future in enumerate(as_completed(pending), start=1):
                write_text(pending[future], to_json(future.result()))
                print(f"\r{folder.name}: {number} of {len(pending)}", end="", file=sys.stderr, flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
            print(file=sys.stderr)
    rows = [json.loads(path.read_text(encoding="utf-8")) for path in paths]
    finished = [row for row in rows if "failure" not in row]
    summary = validation.judge(finished) if finished else Summary("No case finished.")
    checks = [
        Check(False, f"{json.dumps(c)} failed: {r['failure']}")
        for c, r in zip(cases, rows, strict=True)
        if "failure" in r
    ]
    seconds = sum(row["cpu_seconds"] for row in rows)
    checks.append(
        Check(None, f"{len(finished)} of {len(every)} cases, in {seconds:.0f} CPU seconds; kept in {folder}.")
    )
    return replace(summary, checks=[*summary.checks, *checks])


def _attempt(compute: Callable[[Row], Row], case: Row) -> Row:
    start = time.process_time()
    try:
        found = compute(case)
    except Exception as error:  # one bad case is a finding, and must not end the others
        found = {"failure": repr(error)}
    return case | found | {"cpu_seconds": time.process_time() - start}
