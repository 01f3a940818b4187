"""Calls of LALSimulation, one source at a time. Worker processes import this module, so it imports little itself."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from math import pi, sqrt
from types import ModuleType
from typing import Any

import numpy as np

from dephase.errors import InputError

#: The columns of a table of sources. Masses are in solar masses and frequencies in hertz; the distance is 1 Mpc.
COLUMNS = (
    *("mass_1", "mass_2", "theta_jn", "phi_jl", "tilt_1", "tilt_2", "phi_12", "a_1", "a_2"),
    "reference_frequency",
)
#: The frequency sequence of IMRPhenomXAS scales even a bare phase by the factor of a face-on source, -√(5/16π).
_FACE_ON_HARMONIC = -sqrt(5 / (16 * pi))


def lalsimulation() -> ModuleType:
    """The module, or an InputError that names its absence."""
    try:
        import lal
        import lalsimulation
    except ImportError as error:
        raise InputError(
            f"this waveform needs LALSuite, which is not installed ({error}). It has wheels for Linux and macOS: pip "
            "install lalsuite. TaylorF2 and IMRPhenomD work without it"
        ) from None
    # LAL prints each error and fallback as it happens. Its errors reach the user as InputError instead.
    lal.ClobberDebugLevel(0)
    return lalsimulation


@dataclass(frozen=True)
class Call:
    """One way of calling a model: its name, its flags, the (l, m) to leave on if not all, and the orbital phase."""

    model: str
    options: tuple[tuple[str, Any], ...] = ()
    modes: tuple[tuple[int, int], ...] = ()
    phase: float = 0.0
    #: Some models have no frequency-sequence interface. They are called on multiples of this spacing, in Hz.
    spacing: float | None = None


@cache
def setter(key: str) -> Any:
    """LAL's function that sets a flag or a parameter in a dictionary, by its name in any letter case."""
    library, prefix = lalsimulation(), "SimInspiralWaveformParamsInsert"
    if hasattr(library, prefix + key):
        return getattr(library, prefix + key)
    names = [name for name in dir(library) if name.lower() == (prefix + key).lower()]
    if not names:
        raise InputError(f"LALSimulation has no flag {key!r}; its flags have names such as PhenomXPrecVersion")
    return getattr(library, names[0])


def polarisations(calls: Sequence[Call], rows: np.ndarray, keyed: Mapping[str, np.ndarray], f: np.ndarray) -> Any:
    """h₊ and h× in 1/Hz, with shape (sources, calls, 2, n), at increasing frequencies f in Hz.

    ``rows`` has one source a row, in the order of ``COLUMNS``. ``keyed`` maps LAL's names of further parameters,
    such as TidalLambda1 or NonGRDChi3, to their value for each source.
    """
    import lal

    library = lalsimulation()
    prepared = [(call, library.GetApproximantFromString(call.model), _dictionary(call)) for call in calls]
    setters = [(setter(key), values.tolist()) for key, values in keyed.items()]
    sequence = lal.CreateREAL8Sequence(len(f))
    sequence.data = f
    result, distance = np.zeros((len(rows), len(calls), 2, len(f)), complex), 1e6 * lal.PC_SI
    for index, (mass_1, mass_2, *angles, reference) in enumerate(rows.tolist()):
        masses, turned = (mass_1 * lal.MSUN_SI, mass_2 * lal.MSUN_SI), None
        if "TidalLambda1" in keyed:
            # LAL writes a star's quadrupole moment into the dictionary, and would keep it for the next star.
            prepared = [(call, model, _dictionary(call)) for call, model, _ in prepared]
        for (call, model, dictionary), both in zip(prepared, result[index], strict=True):
            for insert, values in setters:
                insert(dictionary, values[index])
            try:
                if turned != call.phase:
                    (iota, *spins), turned = _cartesian(library, angles, masses, reference, call.phase), call.phase
                if call.spacing is None:
                    series = library.SimInspiralChooseFDWaveformSequence(
                        call.phase, *masses, *spins, reference, distance, iota, dictionary, model, sequence
                    )
                    both[0], both[1] = series[0].data.data, series[1].data.data
                else:
                    band = (call.spacing, f[0], f[-1] + call.spacing, reference)
                    series = library.SimInspiralChooseFDWaveform(
                        *masses, *spins, distance, iota, call.phase, 0, 0, 0, *band, dictionary, model
                    )
                    for row, each in zip(both, series, strict=True):
                        row[:] = np.append(each.data.data, 0).take(np.rint(f / call.spacing).astype(int), mode="clip")
            except RuntimeError as error:
                values = ", ".join(f"{name} = {value:.6g}" for name, value in zip(COLUMNS, rows[index], strict=True))
                cause = re.sub(r"^Internal function call failed: ", "", str(error))
                data = " It may need data files that LAL_DATA_PATH lacks." * bool(re.search("ROM|[Ss]ur", call.model))
                raise InputError(f"LALSimulation cannot compute {call.model} at {values}: {cause}.{data}") from None
    return result


def continuous_phase(call: Call, rows: np.ndarray, keyed: Mapping[str, np.ndarray], f: np.ndarray) -> np.ndarray:
    """Ψ of IMRPhenomXAS or a tidal version of it, not wrapped to one turn, with shape (sources, n)."""
    bare = Call(call.model, (*call.options, ("PhenomXOnlyReturnPhase", 1)))
    phase = -polarisations([bare], rows, keyed, f)[:, 0, 0].real / _FACE_ON_HARMONIC
    # Above its last frequency the model returns zeros, for which its last value stands in.
    last = np.maximum.accumulate((phase != 0) * np.arange(len(f)), axis=1)
    if version := call.model.partition("_")[2]:
        # LAL's bare phase counts the tides twice, which is tens of radians at the merger of two large stars.
        phase += _tidal_phase(version, rows, keyed, f)
    return np.take_along_axis(phase, last, axis=1)


def precession_angles(rows: np.ndarray, f: np.ndarray) -> np.ndarray:
    """α(f) - α(reference) in radians, with one f in Hz for each row, from IMRPhenomXP's multiple-scale analysis (MSA).

    α is the azimuth of the orbital angular momentum about the total. The result is 0 where that analysis breaks down.
    """
    import lal

    library, sequence, result = lalsimulation(), lal.CreateREAL8Sequence(2), np.zeros(len(rows))
    for index, (mass_1, mass_2, *angles, reference) in enumerate(rows.tolist()):
        masses, sequence.data = (mass_1 * lal.MSUN_SI, mass_2 * lal.MSUN_SI), [reference, f[index]]
        with suppress(RuntimeError):
            iota, *spins = _cartesian(library, angles, masses, reference, 0.0)
            alpha = library.SimIMRPhenomXPMSAAngles(sequence, *masses, *spins, iota, reference, 2, None)[0].data
            result[index] = alpha[1] - alpha[0]
    return np.nan_to_num(result, posinf=0, neginf=0)


def _tidal_phase(version: str, rows: np.ndarray, keyed: Mapping[str, np.ndarray], f: np.ndarray) -> np.ndarray:
    """What a version of NRTidal takes from Ψ, in radians, with shape (sources, n)."""
    import lal

    library, result = lalsimulation(), np.zeros((len(rows), len(f)))
    phase, amplitude, taper, sequence = (lal.CreateREAL8Sequence(len(f)) for _ in range(4))
    sequence.data, code = f, getattr(library, f"{version}_V")
    masses, spins = rows[:, :2] * lal.MSUN_SI, rows[:, 7:9] * np.cos(rows[:, 4:6])
    binaries = np.column_stack([masses, keyed["TidalLambda1"], keyed["TidalLambda2"], spins])
    for row, binary in zip(result, binaries.tolist(), strict=True):
        library.SimNRTunedTidesFDTidalPhaseFrequencySeries(phase, amplitude, taper, sequence, *binary, code)
        row[:] = phase.data
    return result


def _dictionary(call: Call) -> Any:
    import lal

    library, dictionary = lalsimulation(), lal.CreateDict()
    for key, value in call.options:
        try:
            setter(key)(dictionary, value)
        except TypeError, OverflowError:
            raise InputError(f"LALSimulation's flag {key} cannot take the value {value!r}") from None
    if call.modes:
        modes = library.SimInspiralCreateModeArray()
        for degree, m in call.modes:
            for sign in (1, -1):
                library.SimInspiralModeArrayActivateMode(modes, degree, sign * m)
        library.SimInspiralWaveformParamsInsertModeArray(dictionary, modes)
    return dictionary


def _cartesian(library: Any, angles: list[float], masses: tuple[float, float], reference: float, phase: float) -> Any:
    """LAL's inclination and six spin components, from bilby's angles. Aligned spins keep exactly zero in the plane."""
    theta_jn, _, tilt_1, tilt_2, _, a_1, a_2 = angles
    if (a_1 == 0 or tilt_1 in (0, pi)) and (a_2 == 0 or tilt_2 in (0, pi)):
        return theta_jn, 0.0, 0.0, -a_1 if tilt_1 == pi else a_1, 0.0, 0.0, -a_2 if tilt_2 == pi else a_2
    return library.SimInspiralTransformPrecessingNewInitialConditions(*angles, *masses, reference, phase)
