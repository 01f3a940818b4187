"""A waveform with its deviations: the harmonics of any batch of sources, on any increasing frequency grid."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import pi
from typing import Any

import numpy as np

from dephase.arrays import Array, Complex, namespace
from dephase.cosmology import Cosmology
from dephase.deviations.built_in import families_of
from dephase.deviations.deviation import Deviation
from dephase.errors import InputError
from dephase.parameters import ALIGNED_SPINS, TIDES, chirp_mass_and_ratio
from dephase.waveforms.binary import Binary
from dephase.waveforms.harmonics import Changes, Harmonic, Source, Waveform
from dephase.waveforms.lal_models import lal_waveform
from dephase.waveforms.native import NativeWaveform
from dephase.waveforms.phenom import InspiralMergerRingdown
from dephase.waveforms.series import added
from dephase.waveforms.taylor import Inspiral

INTRINSIC = ("chirp_mass", "mass_ratio", *ALIGNED_SPINS)
#: Relative step in frequency for the slope of a phase that is known only on a grid.
_FREQUENCY_STEP = 1e-5


@dataclass(frozen=True)
class Model:
    """Made by ``TaylorF2()``, ``IMRPhenomD()`` or ``LALModel(name)``, and extended by adding deviations with ``+``.

    Methods that take a ``source`` want the names of ``data.signal``, each a number or an array of one shape (...).
    Frequencies f are in Hz and increasing, with shape (n,), and results have shape (..., n).
    """

    waveform: Waveform
    families: tuple[Deviation, ...] = ()
    cosmology: Cosmology = field(default_factory=Cosmology)

    def __add__(self, family: Deviation) -> Model:
        names = (*self.deviations, *self.shape_names, *family.names, *family.shape_names)
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"the model has {repeated[0]} twice")
        for key, value in family.settings().items():
            if any(other.settings().get(key, value) != value for other in self.families):
                raise InputError(f"all dchi terms of a model must share one value of {key}")
        return replace(self, waveform=family.on(self.waveform), families=(*self.families, family))

    @property
    def name(self) -> str:
        """The waveform's name."""
        return self.waveform.name

    @property
    def deviations(self) -> tuple[str, ...]:
        """The names of the parameters that are zero in GR."""
        return tuple(name for family in self.families for name in family.names)

    @property
    def shape_names(self) -> tuple[str, ...]:
        """The names of the families' other parameters: the shapes of deviations, and effects that GR allows."""
        return tuple(name for family in self.families for name in family.shape_names)

    @property
    def degrees(self) -> dict[str, float]:
        """For each deviation in which the change of the signal is not linear, the power to which it enters."""
        return {name: degree for family in self.families for name, degree in family.degrees.items()}

    @property
    def dchi_scales(self) -> str:
        """The spin convention of the dchi terms."""
        return self.describe()["dchi_scales"]

    @property
    def factorises(self) -> bool:
        """Whether h₊ and h× are the face-on signal times (1 + cos²θ)/2 and -i cos θ."""
        return self.waveform.factorises and not any(family.is_birefringent for family in self.families)

    @property
    def traceable(self) -> bool:
        """Whether ``waveform.harmonics`` is the whole signal, and is written for any array library."""
        return self.waveform.traceable and not self._on_grid

    @property
    def approximation(self) -> Model:
        """The same deviations on a waveform whose phase is cheap for whole batches."""
        return replace(self, waveform=self.waveform.approximation)

    def describe(self) -> dict[str, Any]:
        """What a saved result records."""
        settings = {key: value for family in self.families for key, value in family.settings().items()}
        return {
            **self.waveform.describe(),
            "deviations": list(self.deviations),
            **({"shapes": list(self.shape_names)} if self.shape_names else {}),
            "dchi_scales": "nonspinning",
            **settings,
            "cosmology": dict(vars(self.cosmology)),
        }

    def intrinsic(self, parameters: Mapping[str, Any]) -> dict[str, Array]:
        """Chirp mass, mass ratio, spins, tides and deviations from a user's parameters. What is left out is zero."""
        xp = namespace(*parameters.values())
        chirp_mass, mass_ratio = chirp_mass_and_ratio(parameters)
        own = self.waveform.parameters
        zeroed = (*ALIGNED_SPINS, *(name for name in TIDES if name in own), *self.deviations)
        values = {name: parameters.get(name, 0.0) for name in zeroed}
        values |= {name: value for family in self.families for name, value in family.absent.items()}
        values |= {name: parameters[name] for name in (*own, *self.shape_names) if name in parameters}
        for body in "12":
            if f"a_{body}" in values:
                tilt = values.setdefault(f"tilt_{body}", 0.0)
                values[f"chi_{body}"] = values[f"a_{body}"] * np.cos(tilt)
        if "mass_1" in parameters and "mass_2" in parameters:
            # Each spin and tide follows its own body when the masses are sorted.
            swap = parameters["mass_1"] < parameters["mass_2"]
            for first, second in ((f"{name}_1", f"{name}_2") for name in ("chi", "a", "tilt", "lambda")):
                if first in values and second in values:
                    pair = values[first], values[second]
                    values[first], values[second] = xp.where(swap, *pair[::-1]), xp.where(swap, *pair)
        values = {"chirp_mass": chirp_mass, "mass_ratio": mass_ratio, **values}
        return {name: xp.asarray(value, dtype=float) for name, value in values.items()}

    def check_terms(self, sources: Source, f: np.ndarray) -> None:
        """Refuse a user's own term that makes no sense for some ``sources``, of shape (n,), at frequencies f in Hz."""
        for family in self.families:
            if family.acts_on_grid:
                family.check(sources, f, self.cosmology)

    def distance_scales(self, distance: Array) -> dict[str, Array]:
        """For each deviation whose effect grows with the luminosity distance, the factor that multiplies it."""
        return {k: s for family in self.families for k, s in family.distance_scales(distance, self.cosmology).items()}

    def at_distance(self, source: Source, distance: Array) -> dict[str, Array]:
        """Sources at another distance, with each deviation at the value that keeps its effect."""
        here, there = (self.distance_scales(d) for d in (source["luminosity_distance"], distance))
        moved = {name: source[name] * (here[name] / there[name]) for name in here}
        return {**source, **moved, "luminosity_distance": np.asarray(distance)}

    def terms(self, source: Source, amplitude: bool = True) -> Any:
        """All the waveform's work on sources that does not depend on frequency."""
        binary, families = Binary(source), self.families
        delay = {(1.0, 0): 2 * pi * source.get("time", np.zeros(()))}
        changes = Changes(
            binary,
            lambda whole: added(*(family.orders(binary, whole, source) for family in families)),
            added(*(family.inspiral(binary, source, self.cosmology) for family in families)),
            added(*(family.coefficients(source) for family in families)),
            added(delay, *(family.overall(binary, source, self.cosmology) for family in families)),
        )
        return self.waveform.terms(source, changes, amplitude)

    def phase(self, source: Source, f: Array, m: int = 2) -> Array:
        """A continuous phase in radians that harmonic m follows closely. It is Ψ itself for a native waveform."""
        return self.waveform.phase(self.terms(source, amplitude=False), f, m) + self._grid_phase(source, f, m)

    def phases(self, source: Source, frequencies: Mapping[int, np.ndarray]) -> np.ndarray:
        """``phase`` of several harmonics, each m on its own frequencies, joined along the last axis."""
        terms = self.terms(source, amplitude=False)
        parts = [self.waveform.phase(terms, f, m) + self._grid_phase(source, f, m) for m, f in frequencies.items()]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def time(self, source: Source, f: Array, m: int = 2) -> Array:
        """t_f = Ψ'(f)/2π in seconds, the time at which harmonic m passes through each frequency."""
        return self.waveform.time(self.terms(source, amplitude=False), f, m) + self._grid_time(source, f, m)

    def face_on(self, source: Source, f: Array) -> tuple[Array, Array]:
        """(a, Ψ) such that a exp(-iΨ) is the dominant harmonic's h₊ in 1/Hz for θ = 0, without precession."""
        amplitude, phase = self.waveform.face_on(self.terms(source), f)
        for family in self._on_grid:
            amplitude = amplitude * family.factors(f, source, 2, self.cosmology)[0]
        return amplitude, phase + self._grid_phase(source, f, 2)

    def harmonics(self, source: Source, f: Array, timed: bool = False) -> list[Harmonic]:
        """Every harmonic at orbital phase 0; with its t_f if ``timed``."""
        harmonics = self.waveform.harmonics(self.terms(source), f, timed)
        return [self._changed(harmonic, source, f) for harmonic in harmonics] if self._on_grid else harmonics

    def turns(self, phase: Array) -> Array:
        """The factor that an orbital phase in radians puts on each harmonic, with shape (..., harmonics)."""
        xp = namespace(phase)
        return xp.exp(1j * self.waveform.handedness * xp.asarray(phase)[..., None] * xp.asarray(self.waveform.orders))

    def polarisations(self, f: Array, parameters: Mapping[str, Any]) -> tuple[Array, Array]:
        """h₊ and h× in 1/Hz, each of shape (..., n), for a merger at t = 0. theta_jn and phase default to zero."""
        xp = namespace(f, *parameters.values())
        if "luminosity_distance" not in parameters:
            raise InputError("a waveform needs luminosity_distance")
        rest = {name: parameters.get(name, 0.0) for name in ("luminosity_distance", "theta_jn", "phase", "time")}
        source = self.intrinsic(parameters) | {name: xp.asarray(value, dtype=float) for name, value in rest.items()}
        plus, cross = Complex(0.0, 0.0), Complex(0.0, 0.0)
        for harmonic in self.harmonics(source, f):
            turn = self.waveform.handedness * harmonic.m * source["phase"][..., None]
            carrier = Complex.lagging(harmonic.phase - turn)
            plus, cross = plus + harmonic.plus * carrier, cross + harmonic.cross * carrier
        return plus.joined(), cross.joined()

    def duration(self, frequency: float, parameters: Mapping[str, Any], m: int = 2) -> Array:
        """Seconds from when harmonic m passes through a frequency in Hz to the merger."""
        distance = np.asarray(parameters.get("luminosity_distance", 1.0))
        source = self.intrinsic(parameters) | {"luminosity_distance": distance}
        return -self.time(source, np.array([float(frequency)]), m)[..., 0]

    @property
    def _on_grid(self) -> list[Deviation]:
        return [family for family in self.families if family.acts_on_grid]

    def _grid_phase(self, source: Source, f: Array, m: int) -> Array:
        return sum(family.phase(f, source, m, self.cosmology) for family in self._on_grid)

    def _grid_time(self, source: Source, f: Array, m: int) -> Array:
        above, below = (self._grid_phase(source, f * (1 + sign * _FREQUENCY_STEP), m) for sign in (1, -1))
        return (above - below) / (4 * pi * _FREQUENCY_STEP * f)

    def _changed(self, harmonic: Harmonic, source: Source, f: Array) -> Harmonic:
        """A harmonic with the deviations that act on the grid."""
        m, plus, cross, phase, time = harmonic
        right, left = (plus.joined() + 1j * cross.joined()) / 2, (plus.joined() - 1j * cross.joined()) / 2
        for family in self._on_grid:
            factors = family.factors(f, source, m, self.cosmology)
            right, left = right * factors[0], left * factors[1]
        time = None if time is None else time + self._grid_time(source, f, m)
        plus, cross = Complex.of(right + left), Complex.of(1j * (left - right))
        return Harmonic(m, plus, cross, phase + self._grid_phase(source, f, m), time)


def TaylorF2(cosmology: Cosmology | None = None) -> Model:
    """The inspiral to 3.5PN with aligned spins. ``cosmology`` turns distances into redshifts; Planck's by default."""
    return Model(NativeWaveform(Inspiral()), cosmology=cosmology or Cosmology())


def IMRPhenomD(cosmology: Cosmology | None = None) -> Model:
    """Inspiral, merger and ringdown of black holes with aligned spins. ``cosmology`` is Planck's by default."""
    return Model(NativeWaveform(InspiralMergerRingdown()), cosmology=cosmology or Cosmology())


def LALModel(
    name: str,
    cosmology: Cosmology | None = None,
    *,
    reference_frequency: float = 20.0,
    options: Mapping[str, Any] | None = None,
) -> Model:
    """Any frequency-domain model of LALSimulation, such as ``LALModel("IMRPhenomXPHM")``.

    Spins and the orbital phase are defined at ``reference_frequency``, in Hz, or at Mf = 0.1 if that is lower.
    ``options`` holds LAL's flags, such as ``{"PhenomXPrecVersion": 320}``. ``cosmology`` is Planck's by default.
    """
    return Model(lal_waveform(name, reference_frequency, options), cosmology=cosmology or Cosmology())


NATIVE = {"TaylorF2": TaylorF2, "IMRPhenomD": IMRPhenomD}


def named_model(
    name: str,
    deviations: Iterable[str] = (),
    dchi_scales: str = "nonspinning",
    cosmology: Cosmology | None = None,
    *,
    effects: Iterable[str] = (),
    fti: dict[str, Any] | None = None,
    bodies: dict[str, Any] | None = None,
    **lal_settings: Any,
) -> Model:
    """The model of a study: a waveform with the ``families_of`` some names. ``lal_settings`` go to ``LALModel``."""
    native = [make for known, make in NATIVE.items() if known.lower() == name.strip().lower()]
    model = native[0](cosmology) if native else LALModel(name, cosmology, **lal_settings)
    for family in families_of(deviations, effects, dchi_scales, fti, bodies):
        model += family
    return model
