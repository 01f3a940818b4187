"""A catalogue of events from files: results of dephase, or any other code's posteriors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from dephase.analysis import catalogue
from dephase.analysis.catalogue import Catalogue
from dephase.analysis.event import Event, distinct_names, own_name
from dephase.errors import InputError
from dephase.formats.hdf5 import is_hdf5, open_hdf5
from dephase.formats.names import canonical_name
from dephase.formats.posteriors import Posterior, read_posterior
from dephase.formats.results import load_result
from dephase.priors import Distribution
from dephase.results.result import Result

Given = Result | Event | Posterior | str | PathLike[str]
_FILE_NAME = "result.hdf5"


class Inputs(NamedTuple):
    """What was read for a combination: each event's analyses, in the order given, under names that differ."""

    analyses: list[list[Event]]
    one_at_a_time: bool  # some input is a folder of ``run --each``, so each analysis must test a single term

    def checked(self, parameters: Sequence[str], *, simulated: bool) -> tuple[str, ...]:
        """The deviations that would be combined. It quickly refuses events that do not belong together."""
        if self.one_at_a_time:
            return tuple(catalogue.combinable_each(self._by_term(), parameters, simulated=simulated))
        return catalogue.combinable([event for (event,) in self.analyses], parameters, simulated=simulated)

    def combined(self, parameters: Sequence[str], *, simulated: bool) -> Catalogue:
        """The catalogue of these events."""
        if self.one_at_a_time:
            return catalogue.combine_each(self._by_term(), parameters, simulated=simulated)
        return catalogue.combine([event for (event,) in self.analyses], parameters, simulated=simulated)

    def _by_term(self) -> dict[str, dict[str, Event]]:
        for event in (event for own in self.analyses for event in own if len(event.samples) != 1):
            raise InputError(
                f"{event.label} tests {', '.join(event.samples) or 'no deviation'} in one analysis, so it cannot be "
                "combined with folders of run --each, which test one term at a time"
            )
        return {own[0].label: {name: event for event in own for name in event.samples} for own in self.analyses}


def combine(results: Iterable[Given], parameters: Sequence[str] | None = None, *, simulated: bool = False) -> Catalogue:
    """Combine independent events: their joint odds, one shared value of each deviation, and a population of values.

    Each of ``results`` is a result of ``run``, the path of its file or folder, a folder of ``run --each``, or another
    code's posterior, as a path or from ``read_posterior``. ``parameters`` names the deviations to combine (default:
    all). ``simulated`` says that other codes' posteriors are distinct even if they share a file or a merger time.
    """
    given = [results] if isinstance(results, str | PathLike | Result) else list(results)
    names = [canonical_name(name) for name in ([parameters] if isinstance(parameters, str) else parameters or ())]
    return read_inputs(given, names).combined(names, simulated=simulated)


def read_inputs(
    given: Sequence[Given], parameters: Sequence[str] = (), priors: Mapping[str, Distribution] | None = None
) -> Inputs:
    """Read events as ``read_event`` does, and name them.

    An event goes by its own label. If it has none, or shares it, it goes by the name of its folder or file.
    """
    catalogue.check_event_count(len(given))
    analyses, choices, one_at_a_time = [], [], False
    for number, each in enumerate(given, 1):
        others = []
        if isinstance(each, str | PathLike):
            terms = sorted(Path(each).glob(f"each/*/{_FILE_NAME}"))
            one_at_a_time |= bool(terms)
            own = [read_event(path, parameters, priors) for path in terms or [Path(each)]]
            others = [_short_name(Path(each)), str(each)]
        else:
            own = [_in_memory(each, f"event {number}", parameters, priors or {})]
        analyses.append(own)
        choices.append([own[0].label, *others, f"{own[0].label} ({number})"])
    named = zip(analyses, distinct_names(choices), strict=True)
    return Inputs([[replace(event, label=label) for event in own] for own, label in named], one_at_a_time)


def read_event(
    path: str | Path, parameters: Sequence[str] = (), priors: Mapping[str, Distribution] | None = None
) -> Event:
    """``parameters`` adds columns that dephase does not know as deviations; ``priors`` serve a file that has none."""
    file = Path(path, _FILE_NAME) if Path(path).is_dir() else Path(path)
    if file.is_file() and is_hdf5(file):
        with open_hdf5(file) as contents:
            ours = "meta_data/dephase" in contents
            stored = contents["label"].asstr()[()] if ours and "label" in contents else None
        if ours:
            result = load_result(file)
            # A result that was saved without a label holds its file's stem in place of one.
            return Event.from_result(result, own_name(result) or (stored != file.stem and stored) or _short_name(file))
    return _from_posterior(read_posterior(path), _short_name(Path(path)), parameters, priors or {})


def _short_name(path: Path) -> str:
    """A file's stem with any ::ANALYSIS, or the name of a run's folder."""
    text, mark, analysis = str(path).partition("::")
    place = Path(text).absolute()
    if place.name == _FILE_NAME:
        place = place.parents[2] if place.parent.parent.name == "each" else place.parent
    return (place.resolve().name if place.is_dir() else place.stem) + mark + analysis


def _in_memory(given: Any, fallback: str, parameters: Sequence[str], priors: Mapping[str, Distribution]) -> Event:
    if isinstance(given, Posterior):
        return _from_posterior(given, _short_name(given.path), parameters, priors)
    if isinstance(given, Result):
        return Event.from_result(given, own_name(given) or fallback)
    if not isinstance(given, Event):
        raise InputError(f"{fallback} is a {type(given).__name__}, and not a result, a posterior or a path")
    return given


def _from_posterior(
    posterior: Posterior, label: str, parameters: Sequence[str], priors: Mapping[str, Distribution]
) -> Event:
    names = [name for name in (*posterior.deviations, *parameters) if name in posterior.samples]
    known = {**priors, **(posterior.prior.distributions if posterior.prior else {})}
    for name in parameters or names:
        if name in posterior.unread_priors and name not in known:
            raise InputError(f"{label} has a prior of {name} in a form that dephase lacks; state it with --prior")
    return Event(
        label,
        {name: posterior.samples[name] for name in names},
        posterior.weights,
        {name: known[name] for name in names if name in known},
        time=posterior.time,
        file=posterior.path.resolve(),
    )
