"""A checked study, and the model, prior and data that it describes."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dephase.cosmology import Cosmology
from dephase.data.conditioning import Segment, StrainSeries, condition
from dephase.data.injection import inject
from dephase.data.observation import Data
from dephase.detectors.network import Instrument
from dephase.errors import InputError
from dephase.formats.events import check_event_name, check_trigger, event_time, fetch_strain, is_dated
from dephase.formats.strain import read_strain
from dephase.model import NATIVE, Model, named_model
from dephase.parameters import DEVIATIONS, EFFECTS, GEOCENTRE, MASSES
from dephase.priors import DeltaFunction, Prior
from dephase.priors.source_frame import SOURCE_MASSES
from dephase.stats.odds import subhypotheses
from dephase.study.detector_schema import SpaceSection, frame_of
from dephase.study.detectors import Detectors
from dephase.study.hypotheses import check_source, fti_settings, path_in, prior_entries, source_entries
from dephase.study.overrides import lowered, replaced
from dephase.study.recorded_tdi import recorded_tdi
from dephase.study.schema import Document
from dephase.study.section import validated

_ONLY_FOR_STRAIN = ("start_time", "window_roll_off", "check_noise")
_TRIGGER_STREAM = 3  # of an injection's random numbers


class Study:
    """One question. It pickles; with simulated data it then needs no file, as noise curves are read on loading.

    ``document`` has the sections of a study file, its paths start at ``folder``, and ``name`` is its default label.
    Unless it ``tests``, it needs no deviation.
    """

    def __init__(
        self, document: Mapping[str, Any], folder: Path = Path(), name: str = "study", *, tests: bool = True
    ) -> None:
        self.document, self.folder, self.name = lowered(document), folder, name
        self._spec: Document = validated(Document, self.document)
        spec = self._spec
        self.seed, self.label = spec.seed, spec.label or name
        self.sampler, self.campaign, self.forecast = spec.sampler, spec.campaign, spec.forecast
        self.cosmology = Cosmology(spec.cosmology.hubble_constant, spec.cosmology.matter_density)
        self.frame = frame_of(spec.detectors)
        #: Whether the data are recorded strain rather than a simulation.
        self.observed = spec.data.event is not None or any(getattr(d, "strain", None) for d in spec.detectors.values())
        self._source = source_entries(spec.injection, self.cosmology)
        self._check_kind_of_data()

        self._own = [table.family(str(name)) for name, table in (spec.deviations or {}).items()]
        known = (*DEVIATIONS, *(name for family in self._own for name in family.names))
        general_relativity, tested = prior_entries(spec.prior, spec.test, folder, self.cosmology, self._own)
        if tests and not tested:
            raise InputError(
                'there is nothing to test: add a [test] section with a line like dchi_3 = "Uniform(-1, 1)"'
            )
        self._fti = fti_settings(spec.waveform, spec.prior, folder)
        #: The names of the deviations under test.
        self.tested = tuple(tested)
        if spec.sampler.subhypotheses or ("campaign" in self.document and spec.campaign.subhypotheses):
            subhypotheses(self.tested)  # refuses too many
        # Another model's deviations are its own affair. This model's are held at zero unless they are tested.
        hidden = {n: 0.0 for n in self._source if n in known and n not in tested and "model" not in spec.injection}
        for family in self._own:
            if not (tested.keys() | general_relativity.keys() | hidden.keys()) & set(family.names):
                general_relativity = {n: d for n, d in general_relativity.items() if n not in family.shape_names}
                continue
            hidden |= {name: 0.0 for name in family.names if name not in tested}
            # A shape means nothing in a source that obeys GR, so there it need not be given.
            if self._source and not self._source.keys() & set(family.names):
                shapes = {n: general_relativity[n] for n in family.shape_names if n in general_relativity}
                self._source = {n: DeltaFunction(float(d.quantile(0.5))) for n, d in shapes.items()} | self._source
        prior = Prior(general_relativity | tested | {n: general_relativity.get(n, 0.0) for n in hidden}, self.cosmology)
        named = (*prior.distributions, *prior.fixed)
        #: Effects that GR allows. One that could be tested is such an effect only if it is free in [prior].
        self._effects = tuple(
            n for n in named if n in EFFECTS and (n not in DEVIATIONS or n in prior.distributions.keys() - tested)
        )
        self._deviations = tuple(name for name in named if name in known and name not in self._effects)
        model = self.model()
        if self._source:
            check_source(self._source, self.injected_model(), self.frame)
        self._detectors = Detectors(spec.detectors, spec.data, folder, self.observed)
        own = ((*model.deviations, *model.shape_names), model.waveform.parameters, model.name)
        prior.completed(self.frame, 0.0, *own)  # before the epoch, which may need a connection
        #: The time to which phases and the default time prior refer, s.
        self.epoch = self._epoch(prior)
        self._prior = prior.completed(self.frame, self.epoch, *own)
        self._first_segment = self._checked_segment() if self.observed and self.frame == GEOCENTRE else None
        if not self.observed:
            self.instrument()

    @property
    def is_injected(self) -> bool:
        """Whether the signal is simulated, in any noise."""
        return bool(self._source) or self.campaign.from_prior

    @property
    def moves_along_strain(self) -> bool:
        """Whether each injection into recorded strain takes a segment of its own, around its drawn time."""
        return self.observed and self._spec.data.trigger_time is None and self._spec.data.event is None

    @property
    def settings(self) -> dict[str, Any]:
        """The study as plain values with its defaults filled in, and a checksum of each noise file."""
        settings = self._spec.model_dump(exclude_none=True)
        unused = ("noise",) if self.observed else _ONLY_FOR_STRAIN
        data = settings["data"] | {"trigger_time": self.epoch} | (vars(self._segment) if self._segment else {})
        settings["data"] = {key: value for key, value in data.items() if key not in unused and value is not None}
        for name, table in settings["detectors"].items():
            table |= self._detectors.noise_settings(name)
        settings["waveform"] |= {} if self._fti is None else {"parameterisation": "fti", "fti": self._fti}
        settings["waveform"] |= {key: value for key, value in self.model().waveform.describe().items() if value}
        other = {"model": self.injected_model().name} if "model" in self._spec.injection else {}
        prior = self._prior.describe()
        return settings | {
            "injection": other
            | {
                name: each.peak if isinstance(each, DeltaFunction) else str(each) for name, each in self._source.items()
            },
            "prior": {name: entry for name, entry in prior.items() if name not in self.tested},
            "test": {name: prior[name] for name in self.tested},
        }

    @property
    def band(self) -> tuple[float | None, float | None]:
        """The frequencies of [data] in Hz, with None for an end that is left to each detector."""
        return self._spec.data.minimum_frequency, self._spec.data.maximum_frequency

    def model(self) -> Model:
        """The waveform with every deviation that is tested, injected or fixed away from zero."""
        return self._named(self._spec.waveform.model, self._deviations, self._effects)

    def injected_model(self) -> Model:
        """The model that makes the injection: ``model()``, but with injection.model and with the effects injected."""
        effects = tuple(name for name in self._source if name in EFFECTS)
        if "model" not in self._spec.injection:
            return self._named(
                self._spec.waveform.model, self._deviations, self._effects if self.campaign.from_prior else effects
            )
        return self._named(str(self._spec.injection["model"]), tuple(self._source), effects)

    def prior(self) -> Prior:
        """The complete prior of the test. Fixing the tested deviations at zero gives that of GR."""
        return self._prior

    def instrument(self) -> Instrument:
        """The detectors with their noise."""
        return self.data().instrument if self.observed else self._detectors.instrument()

    def data(self, seed: int | tuple[int, ...] | None = None, source: Mapping[str, Any] | None = None) -> Data:
        """The conditioned strain or the simulated data, with any injection.

        ``seed`` and the values in ``source`` replace the study's.
        """
        wanted, seed = self._spec.data, self.seed if seed is None else seed
        if self._segment:
            data = self._recorded(self._segment, seed, source)
        elif self.observed:
            data = self._with_injection(
                recorded_tdi(self._detectors, wanted, self.epoch, self.model(), self._prior), seed, source
            )
        else:
            data = inject(
                self.injected_model(),
                self._source_with(source or {}),
                self.instrument(),
                noise=wanted.noise,
                seed=seed,
                minimum_frequency=wanted.minimum_frequency,
                maximum_frequency=wanted.maximum_frequency,
                duration=wanted.duration,
                trigger_time=self.epoch,
                analysed_with=self.model(),
            )
        return self._detectors.with_artefacts(data).with_calibration(self._detectors.envelopes)

    def at_drawn_time(self, seed: tuple[int, ...]) -> Study:
        """The study of one injection of a campaign: if it ``moves_along_strain``, triggered at its drawn time."""
        if not self.moves_along_strain:
            return self
        time = float(self._source[self.frame.time].quantile(np.random.default_rng((*seed, _TRIGGER_STREAM)).random()))
        return self.with_values({"data.trigger_time": time, f"injection.{self.frame.time}": time})

    def with_values(self, values: Mapping[str, Any]) -> Study:
        """The study with some values replaced, as in ``{"injection.dchi_3": 0.1}``. None removes a key."""
        return Study(replaced(self.document, values), self.folder, self.name, tests=bool(self.tested))

    def __repr__(self) -> str:
        return f"Study({self.label!r}: {', '.join(self.tested)} in {', '.join(self._spec.detectors)})"

    @cached_property
    def _segment(self) -> Segment | None:
        """That of recorded strain. If the masses are "auto" and its length is not given, it suits the signal found."""
        first, given = self._first_segment, self._spec.data.model_fields_set
        if first is None or "chirp_mass" not in self._prior.automatic or given & {"duration", "start_time"}:
            return first
        from dephase.study.segment import fitted_segment

        data = self._recorded(first, self.seed, None)
        return fitted_segment(first, data, self.model(), self._prior, "minimum_frequency" not in given)

    def _recorded(self, segment: Segment, seed: int | tuple[int, ...], source: Mapping[str, Any] | None) -> Data:
        detectors, check = self._detectors, self._spec.data.check_noise
        data = condition(self._strain(segment), detectors.curves, segment, check, detectors.bands, detectors.sites)
        return self._with_injection(data, seed, source)

    def _with_injection(self, data: Data, seed: int | tuple[int, ...], source: Mapping[str, Any] | None) -> Data:
        if source or self._source:
            return inject(self.injected_model(), self._source_with(source or {}), data, seed=seed)
        return data

    def _named(self, name: str, deviations: tuple[str, ...], effects: tuple[str, ...]) -> Model:
        waveform = self._spec.waveform
        settings = waveform.model_dump(include={"reference_frequency", "options"}, exclude_none=True)
        names = {waveform.model.strip().lower(), str(self._spec.injection.get("model", waveform.model)).strip().lower()}
        if "options" in settings and names <= set(map(str.lower, NATIVE)):
            raise InputError(f"waveform.options are flags of LALSimulation, but dephase computes {name} itself")
        settings |= {"bodies": self._spec.bodies.model_dump(exclude_none=True)} if self._spec.bodies else {}
        built_in = [each for each in deviations if each in DEVIATIONS]
        model = named_model(
            name, built_in, waveform.dchi_scales, self.cosmology, effects=effects, fti=self._fti, **settings
        )
        return sum((each for each in self._own if {*each.names, *each.shape_names} & set(deviations)), model)

    def _strain(self, segment: Segment) -> dict[str, StrainSeries]:
        """Each detector's file, or else its open data. A study with files and a dated name needs no connection."""
        event, host, tables = self._spec.data.event, self._spec.data.host, self._spec.detectors
        if event is not None and not (is_dated(event) and all(table.strain for table in tables.values())):
            check_trigger(event, self.epoch, host)
        return {
            name: read_strain(path_in(self.folder, table.strain), table.channel, segment.wanted)
            if table.strain
            else fetch_strain(str(event), name, segment, host)
            for name, table in tables.items()
        }

    def _source_with(self, values: Mapping[str, Any]) -> dict[str, Any]:
        displaced: set[str] = set()
        if len(values.keys() & (masses := {*MASSES, *SOURCE_MASSES})) >= 2:
            displaced |= masses
        if values.keys() & (loudness := {"snr", "luminosity_distance", "redshift"}):
            displaced |= loudness
        own = {n: d.peak if isinstance(d, DeltaFunction) else d for n, d in self._source.items() if n not in displaced}
        if not own and not values:
            raise InputError("the study has no [injection]: only a campaign draws its sources from the prior")
        return own | dict(values)

    def _check_kind_of_data(self) -> None:
        spec, given = self._spec, self._spec.data.model_fields_set
        if (spec.data.maximum_frequency or float("inf")) <= (spec.data.minimum_frequency or 0):
            raise InputError("data.minimum_frequency must be below data.maximum_frequency")
        if not self.observed:
            if misplaced := sorted(given & {*_ONLY_FOR_STRAIN, "host"}):
                raise InputError(f"data.{misplaced[0]} applies to recorded strain, but no detector has any")
            if not spec.injection and not spec.campaign.from_prior:
                raise InputError("there are no data: add an [injection], a strain file for each detector or data.event")
            return
        if "noise" in given:
            raise InputError("recorded strain has its own noise: remove data.noise")
        if spec.data.event is not None:
            check_event_name(spec.data.event, spec.data.trigger_time)
        elif spec.data.trigger_time is None and self.frame.time not in self._source:
            raise InputError("recorded strain needs data.trigger_time, the GPS time of the merger")
        for name, table in spec.detectors.items():
            if name == "ET" or (isinstance(table, SpaceSection) and (self.frame == GEOCENTRE or spec.data.event)):
                raise InputError(f"{name} can only be simulated here, so it cannot take strain or an event")
            if spec.data.event is None and not table.strain:
                raise InputError(f"detectors.{name} needs a strain file, like the other detectors")
            if table.strain and not (path := path_in(self.folder, table.strain)).is_file():
                raise InputError(f"detectors.{name}.strain: there is no file {path}")

    def _epoch(self, prior: Prior) -> float:
        data, time = self._spec.data, self.frame.time
        if data.trigger_time is not None:
            return data.trigger_time
        if data.event is not None:
            return event_time(data.event, data.host)
        for entry in (self._source.get(time), prior.distributions.get(time)):
            if entry is not None:
                return float(entry.quantile(0.5))
        return prior.fixed.get(time, 0.0)

    def _checked_segment(self) -> Segment:
        keys = {"start_time", "duration", "window_roll_off", "minimum_frequency", "maximum_frequency"}
        segment = Segment.around(self.epoch, **self._spec.data.model_dump(include=keys))
        earliest, latest = self._prior.bounds(self.frame.time)
        if earliest < segment.start_time or latest > segment.start_time + segment.duration:
            raise InputError(
                f"the prior of {self.frame.time}, {earliest:.3f} to {latest:.3f}, reaches outside the segment that "
                f"starts at {segment.start_time:.3f}; it is in GPS seconds, not relative to the trigger"
            )
        return segment
