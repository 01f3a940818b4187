"""Noise curves: the user's tables, and the built-in design sensitivities of ground detectors."""

from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from dephase.errors import InputError
from dephase.spelling import suggestion

CREDITS = {
    "aligo-design": "Advanced LIGO, zero detuning and high power. LIGO Scientific Collaboration, LIGO-T0900288",
    "aligo-O4": "Advanced LIGO, high projection for O4. LIGO, Virgo and KAGRA Collaborations, LIGO-T2000012",
    "aligo-A+": "LIGO A+ design. LIGO Scientific Collaboration, LIGO-T1800042",
    "virgo-design": "Advanced Virgo design. LIGO, Virgo and KAGRA Collaborations, LIGO-P1200087",
    "virgo-O4": "Advanced Virgo, projection for O4. LIGO, Virgo and KAGRA Collaborations, LIGO-T1800545",
    "virgo-O5": "Advanced Virgo+, high projection for O5. LIGO, Virgo and KAGRA Collaborations, LIGO-T2000012",
    "kagra-design": "KAGRA design. LIGO, Virgo and KAGRA Collaborations, LIGO-P1200087",
    "kagra-O4": "KAGRA, 25 Mpc projection. LIGO, Virgo and KAGRA Collaborations, LIGO-T1800545",
    "kagra-O5": "KAGRA, 128 Mpc projection. LIGO, Virgo and KAGRA Collaborations, LIGO-T1800545",
    "ET-D": "Einstein Telescope, ET-D, one interferometer. ET Science Team, ET-0000A-18",
    "CE": "Cosmic Explorer, 40 km. LIGO Scientific Collaboration, LIGO-P1600143",
    "CE-40km": "Cosmic Explorer, 40 km baseline. Cosmic Explorer project, CE-T2000017",
    "CE-20km": "Cosmic Explorer, 20 km, tuned for compact binaries. Cosmic Explorer project, CE-T2000017",
}
#: An era -> the curves of LIGO, Virgo and KAGRA in it. ET and CE keep their own curves in every era.
_ERAS = {
    "design": ("aligo-design", "virgo-design", "kagra-design"),
    "O4": ("aligo-O4", "virgo-O4", "kagra-O4"),
    "A+": ("aligo-A+", "virgo-design", "kagra-design"),
    "O5": ("aligo-A+", "virgo-O5", "kagra-O5"),
}
_OWN_CURVES = {"ET": "ET-D", "CE": "CE", "CE40": "CE-40km", "CE20": "CE-20km"}
_OTHER_NAMES = {
    "aLIGO": "aligo-design",
    "Virgo": "virgo-design",
    "KAGRA": "kagra-design",
    "ET": "ET-D",
    "aligo-O5": "aligo-A+",  # LIGO-T2000012 gives the A+ design as LIGO's curve for O5
}
#: Detectors reach an ASD of 1e-26 to 1e-18 at their best, so no ASD is mistaken for a PSD across this value.
_BETWEEN_ASD_AND_PSD = 1e-30
_LARGEST_BEST_ASD = 1e-15


@dataclass(frozen=True, eq=False)
class NoiseCurve:
    """A one-sided noise PSD, linear between the rows of its table and infinite outside it, as in bilby."""

    name: str
    frequencies: np.ndarray  # (n,) Hz, increasing
    values: np.ndarray  # (n,) PSD, 1/Hz
    credit: str = ""

    @classmethod
    def from_asd(cls, frequencies: Any, asd: Any, name: str = "ASD") -> NoiseCurve:
        """From an amplitude spectral density in 1/√Hz."""
        frequencies, asd = _usable_rows(frequencies, asd, name)
        if asd.min() < _BETWEEN_ASD_AND_PSD:
            raise InputError(f"{name} falls to {asd.min():.1e}, which looks like a PSD: give it as psd, not as asd")
        return cls(name, frequencies, asd**2)

    @classmethod
    def from_psd(cls, frequencies: Any, psd: Any, name: str = "PSD") -> NoiseCurve:
        """From a one-sided power spectral density in 1/Hz."""
        if np.asarray(psd).dtype in (np.float16, np.float32):
            raise InputError(f"{name} is stored as float32, in which a PSD underflows: use float64, or give the ASD")
        frequencies, psd = _usable_rows(frequencies, psd, name)
        if psd.min() > _BETWEEN_ASD_AND_PSD:
            raise InputError(f"{name} is {psd.min():.1e} at best, which looks like an ASD: give it as asd, not as psd")
        return cls(name, frequencies, psd)

    @property
    def band(self) -> tuple[float, float]:
        """The first and last frequency of the table, Hz."""
        return float(self.frequencies[0]), float(self.frequencies[-1])

    def psd(self, f: Any) -> np.ndarray:
        """S(f) in 1/Hz."""
        return np.interp(f, self.frequencies, self.values, left=np.inf, right=np.inf)

    def describe(self) -> dict[str, str]:
        """The name, the credit and a digest of the table, by which two curves can be told apart."""
        digest = sha256(np.array([self.frequencies, self.values], dtype=float).tobytes()).hexdigest()[:16]
        return {"name": self.name, "credit": self.credit} | ({} if self.credit else {"sha256": digest})


def _usable_rows(frequencies: Any, values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The table in increasing order, without 0 Hz and without the zeros that pad a curve outside its band."""
    single = np.asarray(values).dtype == np.float32
    frequencies, values = np.asarray(frequencies, dtype=float), np.asarray(values, dtype=float)
    if frequencies.ndim != 1 or frequencies.shape != values.shape:
        raise InputError(f"{name} needs one value for each frequency")
    if not np.all((frequencies >= 0) & (frequencies < np.inf)):
        raise InputError(f"{name} has negative or missing frequencies")
    frequencies, values = np.unique(np.column_stack([frequencies, values])[frequencies > 0], axis=0).T
    if (repeated := frequencies[1:][np.diff(frequencies) == 0]).size:
        raise InputError(f"{name} has several values at {repeated[0]:g} Hz; were the frequencies rounded?")
    usable = np.flatnonzero((values > 0) & np.isfinite(values))
    underflow = "A PSD that was once stored as float32 underflows to zero"
    if usable.size < 2:
        raise InputError(f"{name} needs at least two positive values. {underflow}")
    frequencies, values = frequencies[usable[0] : usable[-1] + 1], values[usable[0] : usable[-1] + 1]
    if (bad := ~(values > 0)).any():
        raise InputError(f"{name} is {values[bad][0]:g} at {frequencies[bad][0]:g} Hz. {underflow}")
    # Just above zero, float32 has only the multiples of 2⁻¹⁴⁹ = 1.4e-45.
    steps = np.unique(values)[:8] / 2.0**-149
    if not single and 0.99 < steps[0] < 100 and np.all(np.abs(steps / np.maximum(steps.round(), 1) - 1) < 1e-4):
        raise InputError(f"{name} was once stored as float32, in which a PSD underflows: export it again as float64")
    if values.min() > _LARGEST_BEST_ASD:
        raise InputError(f"{name} is {values.min():.1e} at best, far above any strain noise; is it the right column?")
    return frequencies, values


def check_band(name: str, curve: NoiseCurve, low: float | None, high: float | None) -> None:
    """Refuse a band that a curve does not cover. Tables often stop one row short of a round frequency."""
    first, last = curve.band
    steps = np.diff(curve.frequencies[[0, 1, -2, -1]])[::2]
    below, above = first - min(steps[0], 0.05 * first), last + min(steps[1], 0.05 * last)
    for key, frequency in (("minimum_frequency", low), ("maximum_frequency", high)):
        if frequency is not None and not below <= frequency <= above:
            raise InputError(
                f"{key} = {frequency:g} Hz is outside the noise curve of {name} ({curve.name}), "
                f"which covers {first:g} to {last:g} Hz"
            )


def design_curve(name: str, detector: str = "H1") -> NoiseCurve:
    """A built-in curve by its name, or a detector's curve in an era: "design", "O4", "A+" or "O5"."""
    site = detector.upper()[:2]
    own = _OWN_CURVES.get(detector.upper()) or _OWN_CURVES.get(site)
    eras = {era: own or curves[{"V1": 1, "K1": 2}.get(site, 0)] for era, curves in _ERAS.items()}
    choices = eras | {curve: curve for curve in CREDITS} | _OTHER_NAMES
    for choice, curve in choices.items():
        if choice.lower() == name.strip().lower():
            return _built_in(curve)
    raise InputError(f"unknown sensitivity {name!r} for {detector}; {suggestion(name, choices)}")


@cache
def _built_in(name: str) -> NoiseCurve:
    nodes, asd = np.loadtxt(Path(__file__).parent / "curves" / f"{name}.txt").T
    return NoiseCurve(name, *joined_by_power_laws(nodes, asd**2), CREDITS[name])


def joined_by_power_laws(frequencies: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A table with rows added, on power laws, wherever two frequencies are over 0.31% apart."""
    rows = np.concatenate([[0], np.cumsum(np.ceil(np.diff(np.log(frequencies)) / 0.0031))])
    f, filled = (np.exp(np.interp(np.arange(rows[-1] + 1), rows, np.log(column))) for column in (frequencies, values))
    f[rows.astype(int)] = frequencies
    return f, filled
