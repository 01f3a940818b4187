"""A population on Dask: a Fisher matrix for every source, then forecasts and exact runs for those that matter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from dephase.analysis.source_widths import fisher_widths, matrix_names, posterior_width, single_matrix
from dephase.campaign.cluster import as_finished, check_cluster, connect
from dephase.data.observation import Data
from dephase.data.signal import ANGLES, count_of, take
from dephase.deviations.couplings import THEORIES
from dephase.deviations.theory import Coupling
from dephase.errors import ComputationError, InputError
from dephase.likelihood.batched_fisher import can_batch, fisher_matrices
from dephase.parameters import COUPLINGS, derived, in_source_frame
from dephase.results.population import PopulationBound, PopulationResult
from dephase.stats.survey import chosen_by_size, corrected_total
from dephase.study import Study
from dephase.study.population import PopulationStudy

#: Sources in a task, if their matrices are computed together and if they are not.
_BATCHED, _SINGLE = 8192, 32
#: A source whose Fisher ellipsoid lies well inside the prior is this much less likely to get a forecast.
_TRUSTED = 0.2
_KILLED = "every worker that tried it died, perhaps for lack of memory"
Say = Callable[[str], None]


def population(
    study: PopulationStudy, scheduler: str | None = None, workers: int | None = None, progress: Say | None = None
) -> PopulationResult:
    """The bound that the detected sources of a ``study``, from ``load_population``, set together on each deviation.

    Each source adds the information 1/σ² of its Fisher matrix. A few are drawn by their share of the total and get a
    full forecast, which corrects that total and gives its error, and a few of those get an exact run. ``scheduler`` and
    ``workers`` are as for a campaign, and change no number. ``progress`` is called with a line of text now and then.
    """
    check_cluster(scheduler, workers)
    own, say, options = study.study, progress or (lambda line: None), study.options
    size = _BATCHED if can_batch(own.model(), own.instrument().detectors) else _SINGLE
    everything = Sources(own, study.sources, study.observing)
    parts = [everything[first : first + size] for first in range(0, study.count, size)]
    with connect(scheduler, workers, max(len(parts), options.forecasts)) as client:
        columns: dict[str, np.ndarray] = {}
        for done, (index, found) in enumerate(
            as_finished(client, Sources.widths, lambda i: (parts[i],), range(len(parts)), say), 1
        ):
            if not isinstance(found, dict):
                raise InputError(found) if found else ComputationError(f"a batch of sources failed: {_KILLED}")
            for name, values in found.items():
                columns.setdefault(name, np.zeros(study.count, values.dtype))[index * size : (index + 1) * size] = (
                    values
                )
            if done == len(parts) or done % max(len(parts) // 10, 1) == 0:
                say(f"Fisher matrices: {min(done * size, study.count):,} of {study.count:,} sources")
        columns["detected"] = (columns["snr"] >= options.snr_threshold) & (columns["snr"] > 0)
        bounds = _bounds(client, study, everything, columns, say)
    table = derived(study.sources)
    table = {name: column for name, column in table.items() if name not in own.model().deviations}
    widths = {f"sigma_{name}": columns[f"sigma_{name}"] ** (1 / each.degree) for name, each in bounds.items()}
    table |= in_source_frame(table, own.cosmology) | columns | widths
    return PopulationResult(table, bounds, options.snr_threshold, options.years)


@dataclass(frozen=True, eq=False)
class Sources:
    """Some sources of a population, with all that a worker needs for them."""

    study: Study
    parameters: Mapping[str, np.ndarray]
    observing: np.ndarray  # (sources, detectors)

    def __getitem__(self, rows: slice) -> Sources:
        return Sources(self.study, take(self.parameters, rows), self.observing[rows])

    def widths(self) -> dict[str, np.ndarray] | str:
        """The ``fisher_widths`` of each, or what is wrong with the study."""
        study, model, count = self.study, self.study.model(), count_of(self.parameters)
        roles = {name: role for role, name in vars(study.frame).items()}
        sources = {roles.get(name, name): column for name, column in self.parameters.items()}
        sources["time"] = sources["time"] - study.epoch
        names, detectors = matrix_names(model, "a_1" in study.prior().distributions), study.instrument().detectors
        matrices = np.zeros((count, len(names), len(names)))
        try:
            near_gr = sources | dict.fromkeys(model.deviations, np.full(count, 1e-8))
            model.check_terms(near_gr, np.array([1e-3 if detectors[0].in_space else 30.0]))
            if can_batch(model, detectors):
                for rows, found in fisher_matrices(
                    model, cast(Any, detectors), study.band, sources, study.epoch, self.observing
                ):
                    matrices[rows] = found
            else:
                for index in np.flatnonzero(self.observing.any(axis=1)):
                    if data := self[index : index + 1].data():
                        matrices[index] = single_matrix(model, data, names)
        except InputError as error:
            return str(error)
        if not (finite := np.isfinite(matrices).all(axis=(1, 2))).all():
            values = ", ".join(f"{name} = {sources[name][finite.argmin()]:g}" for name in names if name not in ANGLES)
            return f"the waveform is not finite at {values}"
        return fisher_widths(matrices, names, sources, study.prior(), study.frame, study.tested)

    def data(self) -> Data | None:
        """The first source without noise, in the detectors that observe it; None if it never reaches their bands."""
        detectors = self.study.instrument().detectors
        source = {name: float(column[0]) for name, column in self.parameters.items()}
        source = {name: x for name, x in source.items() if not (name[:4] == "chi_" and f"a_{name[4:]}" in source)}
        study = self.study.with_values({"data.noise": "zero", "data.trigger_time": source[self.study.frame.time]})
        try:
            data = study.data(source=source)
        except InputError as error:
            if "is empty" in str(error) or "no power" in str(error):
                return None
            raise
        names = {each.name for each, on in zip(detectors, self.observing[0], strict=True) if on}
        if not (kept := tuple(each for each in data.observations if each.detector.name in names)):
            return None
        data = replace(data, observations=kept)
        snr = data.power([each.strain for each in kept]) ** 0.5
        return replace(data, injection={**(data.injection or {}), "snr": snr})

    def width(self, name: str, fisher_width: float, exact: bool) -> float | str:
        """The first source's ``posterior_width``, or the cause of its failure."""
        try:
            data, time = cast(Data, self.data()), self.study.frame.time
            low, high = np.subtract(self.study.prior().bounds(time), self.study.epoch) + data.epoch
            prior = self.study.prior().replacing({time: f"Uniform({low}, {high})" if low < high else low})
            return posterior_width(self.study.model(), data, prior, name, fisher_width, exact)
        except (InputError, ComputationError) as error:
            return str(error)


def _bounds(
    client: Any, study: PopulationStudy, sources: Sources, columns: Mapping[str, np.ndarray], say: Say
) -> dict[str, PopulationBound]:
    own, options, model = study.study, study.options, study.study.model()
    information = {name: columns["detected"] * columns[f"sigma_{name}"] ** -2.0 for name in own.tested}
    order, rng = np.argsort(study.sources["mass_ratio"]), np.random.default_rng(own.seed)
    doubt = np.where(columns["gaussian"], _TRUSTED, 1.0)
    picks = {name: chosen_by_size(x * doubt, options.forecasts, order, rng.random()) for name, x in information.items()}
    jobs = [(name, int(index), False) for name, (indices, _) in picks.items() for index in indices]
    for name, (indices, _) in picks.items():
        jobs += [(name, int(index), True) for index in rng.permutation(indices)[: options.exact_runs]]

    def arguments(number: int) -> tuple[Any, ...]:
        name, index, exact = jobs[number]
        return sources[index : index + 1], name, float(columns[f"sigma_{name}"][index]), exact

    found: dict[tuple[str, int, bool], float | str] = {}
    for number, outcome in as_finished(client, Sources.width, arguments, range(len(jobs)), say):
        found[jobs[number]] = _KILLED if outcome is None else outcome
        if len(found) % 8 == 0 or len(found) == len(jobs):
            say(f"Forecasts and exact runs: {len(found)} of {len(jobs)}")
    bounds = {}
    for name, (indices, chances) in picks.items():
        outcomes = {(index, exact): found[term, index, exact] for term, index, exact in jobs if term == name}
        forecasts, runs = (
            {i: x for (i, e), x in outcomes.items() if e == kind and not isinstance(x, str)} for kind in (False, True)
        )
        kept = np.isin(indices, list(forecasts))
        costly = np.array([forecasts[index] ** -2.0 for index in indices[kept]])
        bounds[name] = PopulationBound(
            name,
            model.degrees.get(name, 1.0),
            information[name],
            *corrected_total(information[name], indices[kept], chances[kept], costly),
            forecasts,
            {index: width for index, width in runs.items() if index in forecasts},
            {index: x for (index, _), x in outcomes.items() if isinstance(x, str)},
            np.inf if name in own.prior().automatic else max(map(abs, own.prior().bounds(name))),
            _expansion(study, name, information[name]),
        )
    return bounds


def _expansion(study: PopulationStudy, name: str, information: np.ndarray) -> float | None:
    """Per unit of a coupling, what its theory takes to be small: the mean over sources, by their information."""
    model = study.study.model()
    if name not in COUPLINGS or not information.any():
        return None
    family = next(each for each in model.families if isinstance(each, Coupling))
    sizes = THEORIES[COUPLINGS[name]].expansion(family.bodies_of(study.sources, model.cosmology))
    return float(np.average(np.broadcast_to(sizes, information.shape), weights=information))
