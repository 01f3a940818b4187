"""Runs the injections that a folder still lacks."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from dephase.campaign.cluster import as_finished, check_cluster, connect
from dephase.campaign.plan import Plan
from dephase.campaign.results import Campaign
from dephase.campaign.table import FILE_NAME, Row, Table, locked, read_rows
from dephase.errors import ComputationError
from dephase.formats.storage import check_folder, claim_folder, jsonable

if TYPE_CHECKING:
    from dephase.study import Study

#: If this many injections have failed and none has finished, the fault is the study's or the cluster's.
_HOPELESS = 20
_SECONDS_BETWEEN_LINES = 5
_KILLED = "KilledWorker: every worker that tried this injection died, perhaps for lack of memory"


def campaign(
    study: Study,
    out: Path | str,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Callable[[str], None] | None = None,
    *,
    retry_failed: bool = False,
) -> Campaign:
    """Analyse the study's injections into the folder ``out``, resuming from what it holds.

    ``scheduler`` is the address of a Dask cluster. Without it one starts here, with ``workers`` processes (default:
    one for each core); they import the calling script, which therefore needs ``if __name__ == "__main__":``.
    """
    folder, plan, say = Path(out), Plan(study), progress or (lambda line: None)
    check_cluster(scheduler, workers)
    check_folder(folder, "campaign", plan.settings, FILE_NAME)
    plan.check()
    with locked(folder):
        check_folder(folder, "campaign", plan.settings, FILE_NAME)  # another command may have had it meanwhile
        table = Table(folder)
        missing = [i for i in range(plan.injections) if i not in table.failed or (retry_failed and table.failed[i])]
        if len(missing) < plan.injections:
            say(f"{folder} already holds {plan.injections - len(missing)} of {plan.injections} injections")
        if missing:
            _compute(plan, missing, table, scheduler, workers, say)
            table.tidy()
        rows = [row for row in read_rows(folder) if row["injection"] < plan.injections]
    stored = Campaign.from_rows(folder, jsonable(plan.settings), rows)
    return replace(stored, false_alarm=study.campaign.false_alarm_probability)


def _compute(
    plan: Plan, missing: list[int], table: Table, scheduler: str | None, workers: int | None, say: Callable[[str], None]
) -> None:
    with connect(scheduler, workers, len(missing)) as client:
        count = len(client.nthreads())
        say(f"Running {len(missing)} injections on {count} worker(s)" if count else "Waiting for workers to join")
        start = last_line = time.monotonic()
        cpu_seconds = peak_bytes = 0.0
        for done, (index, outcome) in enumerate(
            as_finished(client, _measured, lambda index: (plan, index), missing, say), 1
        ):
            row, seconds, memory = outcome or ({"injection": index, "error": _KILLED}, 0, 0)
            _store(plan, table, row)
            cpu_seconds, peak_bytes = cpu_seconds + seconds, max(peak_bytes, memory)
            if row["error"]:
                say(f"Injection {index} failed: {row['error']}")
                if done >= _HOPELESS and all(table.failed.values()):
                    raise ComputationError(f"all {done} injections so far failed, the last with {row['error']}")
            now = time.monotonic()
            if done in (1, len(missing)) or now - last_line > _SECONDS_BETWEEN_LINES:
                left = timedelta(seconds=round((now - start) / done * (len(missing) - done)))
                say(
                    f"{plan.injections - len(missing) + done}/{plan.injections} injections, "
                    f"{sum(table.failed.values())} failed, {left} left "
                    f"({cpu_seconds / done:.1f} CPU s each, largest worker {peak_bytes / 1e6:.0f} MB)"
                )
                last_line, peak_bytes = now, 0


def _store(plan: Plan, table: Table, row: Row) -> None:
    try:
        if not table.failed:  # until now the folder stays free for a corrected study
            claim_folder(table.path.parent, "campaign", plan.settings, FILE_NAME)
        table.store(row)
    except OSError as error:
        raise ComputationError(
            f"cannot write to {table.path}: {error.strerror}. The {len(table.failed)} injections stored so far are "
            "safe, and the same command resumes from them"
        ) from error


def _measured(plan: Plan, index: int) -> tuple[Row, float, int]:
    """An injection's row, with the worker's CPU seconds and memory. They stay out of the table, which must repeat."""
    from psutil import Process

    start = time.process_time()
    return plan.analyse(index), time.process_time() - start, Process().memory_info().rss
