"""Any frequency-domain model of LALSimulation, split into harmonics.

With bilby's spin angles held fixed, the orbital phase φ is a factor exp(imφ) on each harmonic of the co-precessing
frame. IMRPhenomXHM and IMRPhenomXPHM can be asked for one m at a time. Any other model is called at several phases,
which takes longer, and the harmonics are solved for.
"""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache
from math import floor, log2, pi
from typing import Any, ClassVar

import numpy as np

from dephase.arrays import Array, Complex
from dephase.cosmology import SOLAR_MASS
from dephase.errors import InputError
from dephase.parameters import MERGER_RINGDOWN, PHENOM_D, PHENOM_X, POST_NEWTONIAN, PRECESSING_SPINS, TIDES
from dephase.parameters import per_chirp_mass as per_chirp
from dephase.spelling import suggestion
from dephase.waveforms import lal_calls
from dephase.waveforms.harmonics import Changes, Harmonic, Source
from dephase.waveforms.lal_calls import Call
from dephase.waveforms.native import NativeWaveform
from dephase.waveforms.phenom import PHASE_JOIN, InspiralMergerRingdown
from dephase.waveforms.series import added, line, on_grid, rescaled, value_and_slope
from dephase.waveforms.taylor import Inspiral

#: Our name of a parameter -> its key in LAL's dictionary.
_KEYS = {name: "NonGR" + name.replace("_", "") for name in (*POST_NEWTONIAN, *MERGER_RINGDOWN)}
_KEYS |= {"lambda_1": "TidalLambda1", "lambda_2": "TidalLambda2"}
_MODES = {2: ((2, 2), (3, 2)), 1: ((2, 1),), 3: ((3, 3),), 4: ((4, 4),)}
_ONE_ORDER_AT_A_TIME = ("IMRPhenomXHM", "IMRPhenomXPHM")
_INTEGRATED = ("IMRPhenomXO4a", "IMRPhenomXPNR")
#: Mf at which the IMRPhenomX models end. LAL raises an error if the first frequency lies above it.
_CUTOFF = 0.3
#: Mf above which a reference frequency is lowered, as it must be for the masses of a source in space.
_LATEST_REFERENCE = 0.1
#: Hz. The tidal models put t = 0 where their frequencies end, if that is before the merger, so this one is always
#: added.
_PAST_TIDAL_MERGER = 8192.0
_TRIAL_PHASES = 16
_TIMES_PER_OCTAVE, _FREQUENCY_STEPS = 6, np.array([-1e-5, 1e-5])
#: The first is a hook for other code. The others crash the interpreter when called as any other model is.
_UNUSABLE = ("ExternalPython", "SpinTaylorT4Fourier", "SpinTaylorT5Fourier")
#: Below this many frequencies in all, sending a batch to another process costs more than computing it.
_SMALLEST_SHIPMENT = 2048


@dataclass(frozen=True)
class LALWaveform:
    """See ``Waveform`` for each method. ``lal_waveform`` makes one from a model's name."""

    name: str
    reference_frequency: float
    options: tuple[tuple[str, Any], ...]
    parameters: tuple[str, ...]
    orders: tuple[int, ...]
    has_sequence: bool
    #: Worker processes. LAL holds Python's interpreter lock, so threads cannot share its calls.
    workers: Executor | None = field(default=None, compare=False, repr=False)

    handedness: ClassVar = 1
    traceable: ClassVar = False

    @property
    def coefficients(self) -> tuple[str, ...]:
        return PHENOM_X if self.name.startswith("IMRPhenomX") else PHENOM_D

    @property
    def factorises(self) -> bool:
        return self.orders == (2,) and "a_1" not in self.parameters

    @property
    def last_frequency(self) -> float:
        return _CUTOFF if len(self.orders) > 1 else self.approximation.last_frequency

    @property
    def approximation(self) -> NativeWaveform:
        shape = Inspiral() if "Taylor" in self.name or self.name == "EccentricFD" else InspiralMergerRingdown()
        return NativeWaveform(shape, TIDES if "lambda_1" in self.parameters else ())

    def terms(self, source: Source, changes: Changes, amplitude: bool) -> Any:
        # A phase that ends with the inspiral meets zero with zero slope where IMRPhenomD's inspiral ends.
        value, slope = value_and_slope(changes.inspiral, PHASE_JOIN)
        joined = added(changes.inspiral, line(-value, -slope, PHASE_JOIN))
        return {
            "source": source,
            "changes": changes,
            "inspiral": rescaled(joined, changes.binary.total_mass) if changes.inspiral else {},
        }

    def phase(self, terms: Any, f: Array, m: int) -> Array:
        if not self.name.startswith("IMRPhenomX"):
            return self.approximation.phase(self._approximate(terms), f, m)
        own = self._computed(lal_calls.continuous_phase, self._dominant, terms, f * (2 / m), aligned=True)
        return own * (m / 2) + self._added_phase(terms, f, m)

    def time(self, terms: Any, f: Array, m: int) -> Array:
        return self._times(terms, f, (m,))[0]

    def face_on(self, terms: Any, f: Array) -> tuple[Array, Array]:
        if self.name.startswith("IMRPhenomX"):
            plus = self._computed(lal_calls.polarisations, [self._dominant], terms, f, aligned=True)[..., 0, 0, :]
        elif self.factorises:
            plus = self._split(terms, f, aligned=True)[..., 0, 0, :]
        else:
            return self.approximation.face_on(self._approximate(terms, amplitude=True), f)
        return plus / terms["source"]["luminosity_distance"][..., None], self._added_phase(terms, f, 2)

    def harmonics(self, terms: Any, f: Array, timed: bool) -> list[Harmonic]:
        split = self._split(terms, f, aligned=False) / terms["source"]["luminosity_distance"][..., None, None, None]
        times = self._times(terms, f, self.orders) if timed else [None] * len(self.orders)
        return [
            Harmonic(
                m,
                Complex.of(split[..., index, 0, :]),
                Complex.of(split[..., index, 1, :]),
                self._added_phase(terms, f, m),
                times[index],
            )
            for index, m in enumerate(self.orders)
        ]

    def describe(self) -> dict[str, Any]:
        return {"model": self.name, "reference_frequency": self.reference_frequency, "options": dict(self.options)}

    def bilby_spins(self, values: Mapping[str, float]) -> dict[str, float]:
        """theta_jn and ``PRECESSING_SPINS`` of one source given by its masses, phase, iota and spin_1x to spin_2z."""
        spins = [values.get(f"spin_{body}{axis}", 0.0) for body in "12" for axis in "xyz"]
        masses = values["mass_1"], values["mass_2"]
        angles = lalsimulation_angles(values["iota"], spins, masses, self.reference_at(sum(masses)), values["phase"])
        return dict(zip(lal_calls.COLUMNS[2:9], angles, strict=True))

    def reference_at(self, total_mass: Array) -> Array:
        """The frequency in Hz at which the spins of a binary of this many solar masses are given."""
        return np.minimum(self.reference_frequency, _LATEST_REFERENCE / (total_mass * SOLAR_MASS))

    @property
    def has_msa_angles(self) -> bool:
        """Whether the model precesses, and nearly as ``precession`` says."""
        return self.name.startswith("IMRPhenomX") and "a_1" in self.parameters

    def precession(self, source: Source, f: Array) -> np.ndarray:
        """The radians by which the orbit precesses from the reference frequency to each source's own f, in Hz."""
        # The view does not change that angle. It is held fixed so that not even rounding depends on it.
        spins = {name: source[name] for name in PRECESSING_SPINS if name in source}
        columns = self._columns(source) | spins | {"theta_jn": 1.0, "phi_jl": 0.0}
        *table, f = np.broadcast_arrays(*(columns.get(name, 0.0) for name in lal_calls.COLUMNS), f)
        rows = np.stack([column.ravel() for column in table], axis=1)
        return lal_calls.precession_angles(rows, f.ravel()).reshape(f.shape)

    @property
    def _dominant(self) -> Call:
        """The aligned, dominant harmonic of this member of the IMRPhenomX family."""
        _, underscore, tides = self.name.partition("_")
        shared = tuple(option for option in self.options if option[0].lower().startswith("nongr"))
        return Call(f"IMRPhenomXAS{underscore}{tides}", self.options if self.factorises else shared)

    def _approximate(self, terms: Any, amplitude: bool = False) -> Any:
        return self.approximation.terms(terms["source"], terms["changes"], amplitude)

    def _times(self, terms: Any, f: Array, orders: tuple[int, ...]) -> list[Array]:
        """t_f of some harmonics. IMRPhenomX defines its deviations in its own way, so its own phase is differenced."""
        if not self.name.startswith("IMRPhenomX"):
            approximate = self._approximate(terms)
            return [self.approximation.time(approximate, f, m) for m in orders]
        # t f^(8/3) varies slowly, so it is interpolated from a few fixed frequencies in each octave.
        places = [np.log2(f * (2 / m)) * _TIMES_PER_OCTAVE for m in orders]
        first = floor(np.min(places)) - 1
        nodes, steps = 2 ** (np.arange(first, np.max(places) + 3) / _TIMES_PER_OCTAVE), 1 + _FREQUENCY_STEPS
        own = self._computed(lal_calls.continuous_phase, self._dominant, terms, np.outer(nodes, steps).ravel(), True)
        slow, span = (own[..., 1::2] - own[..., ::2]) * nodes ** (5 / 3), 2 * pi * np.ptp(steps)
        return [
            _cubic(slow, place - first) * (f * (2 / m)) ** (-8 / 3) / span
            + (self._added_phase(terms, f * steps[1], m) - self._added_phase(terms, f * steps[0], m)) / (span * f)
            for m, place in zip(orders, places, strict=True)
        ]

    def _added_phase(self, terms: Any, f: Array, m: int) -> Array:
        """The part of Ψₘ that LAL does not compute: the time of merger, and deviations that it lacks."""
        phase, emitted = on_grid(terms["changes"].overall, f), f * (2 / m)
        if not terms["inspiral"]:
            return phase
        inspiral = emitted * terms["changes"].binary.total_mass[..., None] < PHASE_JOIN
        return phase + inspiral * on_grid(terms["inspiral"], emitted) * (m / 2)

    def _split(self, terms: Any, f: np.ndarray, aligned: bool) -> np.ndarray:
        """h₊ and h× of each harmonic at 1 Mpc, with shape (..., harmonics, 2, n)."""
        if self.name in _ONE_ORDER_AT_A_TIME:
            calls = [Call(self.name, self.options, _MODES[m]) for m in self.orders]
            return self._computed(lal_calls.polarisations, calls, terms, f, aligned)
        spacing = None if self.has_sequence else 2.0 ** floor(log2(f[0] / 128))
        grid = f if spacing is None else np.arange(floor(f[0] / spacing), f[-1] / spacing + 3) * spacing
        phases = 2 * pi * np.arange(len(self.orders)) / (np.ptp(self.orders) + 1)
        calls = [Call(self.name, self.options, phase=float(phase), spacing=spacing) for phase in phases]
        turned = self._computed(lal_calls.polarisations, calls, terms, grid, aligned)
        split = np.einsum("mk,...kpn->...mpn", np.linalg.inv(np.exp(1j * np.outer(phases, self.orders))), turned)
        return split if spacing is None else self._interpolated(terms, split, grid, f)

    def _interpolated(self, terms: Any, split: np.ndarray, grid: np.ndarray, f: np.ndarray) -> np.ndarray:
        """Harmonics on a uniform grid, moved to f by cubic interpolation once their fast oscillation is divided out."""
        changes = terms["changes"]
        bare = self.approximation.terms(terms["source"], changes._replace(inspiral={}, overall={(0.0, 0): 0.0}), False)
        before, after = (np.stack([self.approximation.phase(bare, x, m) for m in self.orders], -2) for x in (grid, f))
        slow, place = split * np.exp(1j * before)[..., None, :], (f - grid[0]) / (grid[1] - grid[0])
        return _cubic(slow, place) * np.exp(-1j * after)[..., None, :]

    def _columns(self, source: Source) -> dict[str, Array]:
        """Those of ``lal_calls.COLUMNS`` that are not zero when the spins are taken to be aligned."""
        masses = [source["chirp_mass"] * per_chirp(name, source["mass_ratio"]) for name in ("mass_1", "mass_2")]
        columns = {"mass_1": masses[0], "mass_2": masses[1], "reference_frequency": self.reference_at(sum(masses))}
        for body in "12":
            chi = source[f"chi_{body}"]
            columns |= {f"a_{body}": np.abs(chi), f"tilt_{body}": np.where(chi < 0, pi, 0.0)}
        return columns

    def _computed(self, function: Any, calls: Any, terms: Any, f: np.ndarray, aligned: bool) -> np.ndarray:
        """``function`` of ``lal_calls`` for sources of any shape. ``aligned`` makes them face-on and aligned."""
        source = terms["source"]
        columns = self._columns(source)
        if not aligned:
            columns |= {name: source[name] for name in ("theta_jn", *PRECESSING_SPINS) if name in source}
        keyed = {**terms["changes"].coefficients, **{name: source[name] for name in TIDES if name in self.parameters}}
        table = np.broadcast_arrays(*(columns.get(name, 0.0) for name in lal_calls.COLUMNS), *keyed.values())
        shape, rows = table[0].shape, np.stack([column.ravel() for column in table], axis=1)
        # A source that merges below the band has no signal in it. A first frequency below its merger tells LAL so.
        lowest = _CUTOFF / 2 / (np.max(columns["mass_1"] + columns["mass_2"]) * SOLAR_MASS)
        # Models that integrate their precession need the reference frequency within the frequencies asked for.
        lowest = min(lowest, self.reference_frequency) if self.name in _INTEGRATED else lowest
        before = [lowest] * int(f[0] >= lowest)
        after = [_PAST_TIDAL_MERGER] * int(self.has_sequence and "lambda_1" in keyed and f[-1] < _PAST_TIDAL_MERGER)
        values = dict(zip(map(_KEYS.get, keyed), rows.T[len(lal_calls.COLUMNS) :], strict=True))
        arguments = (calls, rows[:, : len(lal_calls.COLUMNS)], values, np.concatenate([before, f, after]))
        if self.workers is None or len(rows) * len(f) < _SMALLEST_SHIPMENT:
            result = function(*arguments)
        else:
            result = self.workers.submit(function, *arguments).result()
        return result[..., len(before) : len(before) + len(f)].reshape(*shape, *result.shape[1:-1], len(f))


def _cubic(values: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Values on an even grid along their last axis, interpolated to fractional indices."""
    first = np.clip(place.astype(int) - 1, 0, values.shape[-1] - 4)
    weights = np.vander(place - first, 4) @ np.linalg.inv(np.vander(np.arange(4.0)))
    return sum((values[..., first + tap] * weights[:, tap] for tap in range(4)), np.zeros(()))


def lalsimulation_angles(iota: float, spins: list[float], masses: Any, reference: float, phase: float) -> list[float]:
    """theta_jn, phi_jl, tilt_1, tilt_2, phi_12, a_1 and a_2 from LAL's inclination and spins, at an orbital phase."""
    if not any(spins[:2] + spins[3:5]):
        return [iota, 0.0, pi * (spins[2] < 0), pi * (spins[5] < 0), 0.0, abs(spins[2]), abs(spins[5])]
    convert = lal_calls.lalsimulation().SimInspiralTransformPrecessingWvf2PE
    return list(convert(iota, *spins, *masses, float(reference), phase))


@cache
def model_names() -> tuple[str, ...]:
    """LALSimulation's frequency-domain models."""
    library = lal_calls.lalsimulation()
    numbers = filter(library.SimInspiralImplementedFDApproximants, range(library.NumApproximants))
    return tuple(name for name in map(library.GetStringFromApproximant, numbers) if name not in _UNUSABLE)


def lal_waveform(name: str, reference_frequency: float = 20.0, options: Mapping[str, Any] | None = None) -> LALWaveform:
    """A model by its name in LALSimulation, in any letter case, with a reference frequency in Hz and LAL's flags."""
    known = {each.lower(): each for each in model_names()}
    if name.strip().lower() not in known:
        raise InputError(f"unknown waveform {name!r}; {suggestion(name, model_names())}")
    if not 0 < reference_frequency < np.inf:
        raise InputError(f"reference_frequency must be above 0, but is {reference_frequency}")
    return _examined(known[name.strip().lower()], float(reference_frequency), tuple(sorted((options or {}).items())))


@cache
def _examined(name: str, reference_frequency: float, options: tuple[tuple[str, Any], ...]) -> LALWaveform:
    """Find by trial calls whether a model takes any frequencies, and which harmonics it has."""
    library = lal_calls.lalsimulation()
    support = library.SimInspiralGetSpinSupportFromApproximant(library.GetApproximantFromString(name))
    precessing = support in (library.SIM_INSPIRAL_PRECESSINGSPIN, library.SIM_INSPIRAL_SINGLESPIN)
    tidal = any(word in name for word in ("Tid", "NSBH", "4T_"))
    waveform = LALWaveform(
        name, reference_frequency, options, PRECESSING_SPINS * precessing + TIDES * tidal, (2,), True
    )
    tilt, spin = 1.0 * precessing, 0.0 if support == library.SIM_INSPIRAL_SPINLESS else 0.3
    rows, f = np.array([[7.0, 2.0, 1.0, 0.5, tilt, 0.0, 0.0, spin, 0.0, 20.0]]), np.arange(20.0, 200.0, 4)
    calls = [Call(name, options, phase=2 * pi * k / _TRIAL_PHASES) for k in range(_TRIAL_PHASES)]
    try:
        turned = lal_calls.polarisations(calls, rows, {}, f)
    except InputError:
        waveform = replace(waveform, has_sequence=False)
        turned = lal_calls.polarisations([replace(call, spacing=0.25) for call in calls], rows, {}, f)
    if not np.isfinite(turned).all():
        raise InputError(f"{name} is not finite for a plain binary; it may need some of LAL's flags, as options")
    sizes = np.linalg.norm(np.fft.fft(turned[0], axis=0), axis=(1, 2))
    orders = [int(m) for m in np.fft.fftfreq(_TRIAL_PHASES, 1 / _TRIAL_PHASES)[sizes > 1e-7 * sizes.max()]]
    if 2 not in orders or min(orders) < 1 or len(orders) > _TRIAL_PHASES // 2 - 2:
        raise InputError(f"{name} does not depend on the orbital phase as a sum of harmonics with m from 1 to 6 does")
    return replace(waveform, orders=tuple(sorted(orders, key=lambda m: m != 2)))
