"""A study with a [population]: many sources, drawn from the [injection] or read from a table."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from dephase.data.injection import random_stream, redshifted, source_distributions, source_names
from dephase.errors import InputError
from dephase.formats.names import canonical_name
from dephase.formats.tables import checked_path, read_table
from dephase.parameters import MASS_RATIOS, MASS_SCALES, PARAMETERS
from dephase.priors import DeltaFunction, MadauDickinson
from dephase.priors.source_frame import SOURCE_MASSES
from dephase.study.hypotheses import path_in, source_entries
from dephase.study.loading import read_document
from dephase.study.section import Positive, Section, validated
from dephase.study.study import Study

MOST_SOURCES = 5_000_000
_MOST_BYTES, _MOST_VALUES = 2e9, 20 * MOST_SOURCES
#: The pairs of masses that a table may give, in the order in which they are looked for.
_PAIRS = [
    (first + frame, second + frame * (second in MASS_SCALES))
    for frame in ("", "_source")
    for first, second in [("mass_1", "mass_2"), *((scale, ratio) for scale in MASS_SCALES for ratio in MASS_RATIOS)]
]
_DISTANCES = ("luminosity_distance", "redshift")


class PopulationSection(Section):
    sources: Annotated[int, Field(ge=1, le=MOST_SOURCES)] | None = None
    rate: Positive | None = None
    file: str | None = None
    years: Annotated[float, Field(gt=0, le=1000)] | None = None
    duty_cycle: Annotated[float, Field(gt=0, le=1)] = 1.0
    snr_threshold: Annotated[float, Field(ge=0)] = 12.0
    minimum_mass: Positive | None = None
    forecasts: Annotated[int, Field(ge=0, le=10_000)] = 8
    exact_runs: Annotated[int, Field(ge=0, le=10_000)] = 1


class PopulationStudy:
    """The ``study`` of any one source, the ``options`` of [population], and the ``count`` of its sources."""

    def __init__(self, document: Mapping[str, Any], folder: Path, name: str) -> None:
        if "population" not in document:
            raise InputError("the section [population] is missing; `dephase init population` writes an example")
        self.options: PopulationSection = validated(PopulationSection, document["population"], "population")
        options, rest = self.options, {key: table for key, table in document.items() if key != "population"}
        if sum(x is not None for x in (options.sources, options.rate, options.file)) != 1:
            raise InputError("[population] needs exactly one of sources, rate and file")
        self._columns = _read_sources(path_in(folder, options.file)) if options.file else {}
        first = {key: float(column[0]) for key, column in self._columns.items()}
        self.study = Study(rest | {"injection": first | _unless_in(rest.get("injection", {}), first)}, folder, name)
        self._entries = source_entries(self.study.document["injection"], self.study.cosmology)
        self._check()
        self.count = options.sources or (len(next(iter(self._columns.values()))) if options.file else self._expected())

    @property
    def settings(self) -> dict[str, Any]:
        """All that fixes the answer."""
        table = b"".join(column.tobytes() for column in self._columns.values())
        digest = {"sha256": sha256(table).hexdigest()[:12]} if table else {}
        return self.study.settings | {"population": self.options.model_dump(exclude_none=True) | digest}

    @cached_property
    def sources(self) -> dict[str, np.ndarray]:
        """Every parameter of every source, with masses in the detector's frame. More sources leave the first alone."""
        study, model = self.study, self.study.model()
        distributions = source_distributions(model, self._entries, study.frame, study.epoch)
        units = {name: random_stream(study.seed, name).random(self.count) for name in distributions}
        values = {name: each.quantile(units[name]) + np.zeros(self.count) for name, each in distributions.items()}
        values |= {name: column for name, column in self._columns.items() if name != "redshift"}
        if "redshift" in self._columns:
            values["luminosity_distance"] = study.cosmology.luminosity_distance(self._columns["redshift"])
        if lightest := self.options.minimum_mass:
            ratio = distributions["mass_ratio"]
            excluded = ratio.cdf(lightest / values["mass_1_source"])
            values["mass_ratio"] = ratio.quantile(excluded + (1 - excluded) * units["mass_ratio"])
        values = redshifted(values, study.cosmology)
        others = {name: column for name, column in values.items() if name not in (*MASS_SCALES, *MASS_RATIOS)}
        return others | {name: column + np.zeros(self.count) for name, column in model.intrinsic(values).items()}

    @cached_property
    def observing(self) -> np.ndarray:
        """Whether each detector is on when each source merges, with shape (sources, detectors)."""
        names = [each.name for each in self.study.instrument().detectors]
        draws = [random_stream(self.study.seed, f"observing {name}").random(self.count) for name in names]
        return np.transpose(draws) < self.options.duty_cycle

    def _check(self) -> None:
        study, entries, model = self.study, self._entries, self.study.model()
        if study.observed or "model" in study.document["injection"] or "campaign" in study.document:
            raise InputError(
                "a population is simulated with one model: remove any strain, injection.model or [campaign]"
            )
        if "snr" in entries or "iota" in entries:
            raise InputError(
                "a population's sources need luminosity_distance or redshift, and theta_jn: not snr or iota"
            )
        if injected := [
            name for name in model.deviations if entries.get(name, DeltaFunction(0.0)) != DeltaFunction(0.0)
        ]:
            raise InputError(f"a population gives the bounds that GR sources set, so remove injection.{injected[0]}")
        if unknown := sorted(self._columns.keys() - set(source_names(model, study.frame))):
            raise InputError(f"the table of sources has {unknown[0]}, which this model and these detectors lack")
        if lightest := self.options.minimum_mass:
            if self._columns or not {"mass_1_source", "mass_ratio"} <= entries.keys():
                raise InputError(
                    "population.minimum_mass needs mass_1_source and mass_ratio in [injection], and no file"
                )
            if lightest > entries["mass_1_source"].minimum * entries["mass_ratio"].maximum:
                raise InputError(f"population.minimum_mass, {lightest:g}, leaves the lightest mass_1_source no partner")

    def _expected(self) -> int:
        """The number of mergers in the observing time, for a rate at z = 0 in Gpc⁻³ yr⁻¹."""
        redshift, options = self._entries.get("redshift"), self.options
        if not isinstance(redshift, MadauDickinson) or options.years is None:
            raise InputError('population.rate needs population.years, and injection.redshift = "MadauDickinson(0, 10)"')
        count = round((options.rate or 0) * options.years * redshift.volume)
        if not 1 <= count <= MOST_SOURCES:
            raise InputError(f"that rate gives {count:,} mergers, but a population has 1 to {MOST_SOURCES:,}")
        return count


def load_population(path: str | Path, overrides: Iterable[str] = ()) -> PopulationStudy:
    """The checked study with a [population] in a TOML file, after ``overrides`` as for ``load_study``."""
    path, document = read_document(path, overrides)
    try:
        return PopulationStudy(document, path.parent.resolve(), path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _unless_in(injection: Any, columns: Mapping[str, float]) -> dict[str, Any]:
    """The [injection], which must not give again what a table does."""
    if not isinstance(injection, Mapping):
        raise InputError("[injection] must be a table of keys")
    if both := sorted(injection.keys() & columns.keys()):
        raise InputError(f"{both[0]} is in both [injection] and the table of sources")
    return dict(injection)


def _read_sources(path: Path) -> dict[str, np.ndarray]:
    """The columns of a table that are parameters of a source, with one pair of masses and one measure of distance."""
    table = read_table(checked_path(path, _MOST_BYTES), _MOST_VALUES, lambda name: canonical_name(name) in PARAMETERS)
    names = [{"z": "redshift", "iota": "theta_jn"}.get(n.lower(), n) for n in map(canonical_name, table.names or ())]
    columns = {name: column for name, column in zip(names, table.values.T, strict=False) if name in PARAMETERS}
    pair = next((pair for pair in _PAIRS if columns.keys() >= set(pair)), None)
    if pair is None or len(table.values) > MOST_SOURCES:
        raise InputError(
            f"{path} needs up to {MOST_SOURCES:,} rows below a header that names two masses, such as mass_1_source and "
            f"mass_ratio; its columns are {', '.join(names) or 'unnamed'}"
        )
    kept = (*pair, *[name for name in _DISTANCES if name in columns][:1])
    derived = {*MASS_SCALES, *MASS_RATIOS, *SOURCE_MASSES, *_DISTANCES, "snr", "chi_eff", "chi_p", "log_likelihood"}
    columns = {name: column for name, column in columns.items() if name in kept or name not in derived}
    for name, column in columns.items():
        row = PARAMETERS[name]
        sound = (
            np.isfinite(column)
            & (column >= row.minimum)
            & (column <= row.maximum)
            & ((column > 0) | (name not in kept))
        )
        if not sound.all():
            raise InputError(
                f"{path}: source {sound.argmin() + 1} has {name} = {column[sound.argmin()]:g}, which is unphysical"
            )
    return columns
