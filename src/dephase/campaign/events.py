"""The tests of every event of a catalogue, each as one task on Dask, and their combination."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from time import process_time
from typing import Any

from dephase.campaign.cluster import as_finished, check_cluster, connect
from dephase.campaign.event_results import CatalogueResult
from dephase.errors import ComputationError, InputError
from dephase.formats import each
from dephase.formats.each import INDEX, load_each, save_each
from dephase.formats.locks import held
from dephase.formats.storage import check_folder, claim_folder
from dephase.results.each import EachResult
from dephase.study.events import CatalogueStudy
from dephase.study.running import run_study_each
from dephase.study.writing import write_analysed

FILES = ("catalogue.json", "events.tex", "events")
_KILLED = "every worker that tried it died, perhaps for lack of memory"


def catalogue(
    study: CatalogueStudy,
    out: Path | str,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> CatalogueResult:
    """Test each deviation alone on each event, and combine the events. ``study`` comes from ``load_catalogue``.

    Each event is stored in ``out``/events/NAME as it finishes, and only those that are missing are computed. An event
    that fails is listed with its cause, and tried again next time. ``scheduler`` and ``workers`` are as for a campaign;
    the workers must be able to read the strain's files.
    """
    check_cluster(scheduler, workers)
    check_folder(Path(out), "catalogue", study.settings, *FILES)
    with held(Path(out), "catalogue"):
        return completed(study, Path(out), scheduler, workers, progress or (lambda line: None))


def completed(
    study: CatalogueStudy, folder: Path, scheduler: str | None, workers: int | None, say: Callable[[str], None]
) -> CatalogueResult:
    """``catalogue``, in a folder that is already held."""
    names, failed, found = list(study.rows), {}, {}
    for name in (name for name in names if (folder / "events" / name / INDEX).exists()):
        # A row that has changed since must not pass for the one that was computed.
        check_folder(folder / "events" / name, "event", study.rows[name], *each.FILES)
        found[name] = load_each(folder / "events" / name)
    if found:
        say(f"{folder} already holds {len(found)} of {len(names)} events")
    if missing := [index for index, name in enumerate(names) if name not in found]:
        with connect(scheduler, workers, len(missing)) as client:
            say(f"Running {len(missing)} events on {len(client.nthreads())} worker(s)")
            for index, outcome in as_finished(client, _analysed, lambda index: (study, index), missing, say):
                name, outcome = names[index], outcome or _Outcome(None, _KILLED, 0.0)
                if outcome.result is None:
                    failed[name] = outcome.cause
                else:
                    claim_folder(folder, "catalogue", study.settings, *FILES)
                    claim_folder(folder / "events" / name, "event", study.rows[name], *each.FILES)
                    write_analysed(study.study(name), folder / "events" / name)
                    save_each(outcome.result, folder / "events" / name, name)
                    # What is read back is what a resumed catalogue would get.
                    found[name] = load_each(folder / "events" / name)
                said = f"failed: {outcome.cause}" if outcome.result is None else outcome.result.summary().answer
                say(f"{len(found) + len(failed)}/{len(names)} {name} ({outcome.cpu_seconds:.0f} CPU s): {said}")
    if not found:
        raise ComputationError("every event failed. " + " ".join(f"{n}: {c}." for n, c in list(failed.items())[:3]))
    return CatalogueResult.of(_in_order(found, names), _in_order(failed, names))


@dataclass(frozen=True)
class _Outcome:
    result: EachResult | None
    cause: str
    cpu_seconds: float


def _analysed(catalogue: CatalogueStudy, index: int) -> _Outcome:
    start = process_time()
    try:
        study = catalogue.study(list(catalogue.rows)[index])
        data = study.data()
        result = run_study_each(study, data, minimum_snr=catalogue.minimum_snr, threads=1)
        return _Outcome(result, "", process_time() - start)
    except Exception as error:  # one event's fault must not end the others
        kind = "" if isinstance(error, InputError | ComputationError) else f"{type(error).__name__}: "
        return _Outcome(None, " ".join(f"{kind}{error}".split())[:1000], process_time() - start)


def _in_order(values: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: values[name] for name in names if name in values}
