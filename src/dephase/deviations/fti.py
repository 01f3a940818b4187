"""The flexible theory-independent test of the inspiral (Mehta et al., arXiv:2203.13937), for any waveform."""

from dataclasses import dataclass
from math import pi
from typing import Any

import numpy as np

from dephase.arrays import Array
from dephase.cosmology import Cosmology
from dephase.deviations.deviation import Family
from dephase.errors import InputError
from dephase.parameters import POST_NEWTONIAN
from dephase.waveforms.binary import Binary
from dephase.waveforms.harmonics import Source
from dephase.waveforms.series import Series, added, value_and_slope

#: The taper is a logistic function of v, which is summed at these multiples of its width.
_STEP = 0.5
_JOINS = np.arange(-12, 12.1, _STEP)
_SHARES = 1 / np.cosh(_JOINS / 2) ** 2 / np.sum(1 / np.cosh(_JOINS / 2) ** 2)
_SLOWEST = 0.02  # v, below which no taper reaches


@dataclass(frozen=True, init=False)
class FTI(Family):
    """Each post-Newtonian coefficient φₙ, spins included, becomes φₙ (1 + dchiₙ), and the change fades at the merger.

    ``names`` are the terms, as for ``PostNewtonian``. The second derivative of δΨ is multiplied by
    1/(1 + exp((v - v_w)/w)) and integrated twice. v_w is v at ``taper`` times the peak frequency of the dominant
    harmonic, and w is such that the fading takes about ``cycles`` cycles. Harmonic m gains (m/2) δΨ(2f/m), with a slope
    of zero at that peak frequency and a value of zero at m/2 times the ``reference_frequency``, in Hz.
    """

    taper: float
    cycles: float
    reference_frequency: float
    known = POST_NEWTONIAN
    acts_on_grid = True

    def __init__(self, *names: str, taper: float = 1.0, cycles: float = 1.0, reference_frequency: float = 20.0) -> None:
        if not (0 < taper <= 2 and 0 < cycles <= 10):
            raise InputError(
                f"FTI needs a taper of up to 2 and up to 10 cycles, both above 0, not {taper} and {cycles}"
            )
        super().__init__(*names)
        vars(self).update(taper=taper, cycles=cycles, reference_frequency=reference_frequency)

    def phase(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> Array:
        names = ("chirp_mass", "mass_ratio", "chi_1", "chi_2", *self.names)
        values = dict(zip(names, np.broadcast_arrays(*(np.asarray(source[n])[..., None] for n in names)), strict=True))
        binary = Binary(values)
        whole = added(binary.orbital_orders, binary.spin_orders(third_order_spin_spin=True))
        change = {POST_NEWTONIAN[name]: values[name] * whole.get(POST_NEWTONIAN[name], 1.0) for name in self.names}
        peak, reference = peak_frequency(binary), self.reference_frequency * binary.total_mass
        x = np.concatenate([2 / m * f * binary.total_mass, np.minimum(reference, peak), 2 / m * peak], axis=-1)
        phase, slope = self._tapered(binary.phase_series(change), x, binary, peak)
        return m / 2 * (phase - phase[..., -2:-1] - slope[..., -1:] * (x - x[..., -2:-1]))[..., :-2]

    def settings(self) -> dict[str, Any]:
        return {"dchi_scales": "whole", "parameterisation": "fti", "taper": self.taper, "cycles": self.cycles}

    def _tapered(self, series: Series, x: np.ndarray, binary: Binary, peak: Array) -> tuple[np.ndarray, np.ndarray]:
        """δΨ and its slope at Mf = x.

        A taper is a weighted mean of sharp ends. Below an end, the phase is the series less its tangent there.
        """
        centre = np.cbrt(pi * self.taper * peak)
        width = 128 * binary.eta / 3 * pi * self.cycles * centre**6 / 50
        joins = np.maximum(centre + width * _JOINS, _SLOWEST) ** 3 / pi
        values, slopes = value_and_slope(series, joins)
        passed = np.clip(np.ceil(((np.cbrt(pi * x) - centre) / width - _JOINS[0]) / _STEP), 0, len(_JOINS)).astype(int)

        def mean_over_later_ends(terms: Array) -> np.ndarray:
            tails = np.cumsum((_SHARES * terms)[..., ::-1], axis=-1)[..., ::-1]
            return np.take_along_axis(np.concatenate([tails, 0 * tails[..., :1]], axis=-1), passed, axis=-1)

        share, intercept, tangent = map(mean_over_later_ends, (np.ones(joins.shape), values - slopes * joins, slopes))
        value, slope = value_and_slope(series, x)
        return share * value - intercept - tangent * x, share * slope - tangent


def peak_frequency(binary: Binary) -> Array:
    """Mf of the dominant harmonic at its peak, by the fit of Bohé et al. (arXiv:1611.03703)."""
    first, second = binary.spins
    spin, eta = (first + second) / 2 + (first - second) / 2 * binary.asymmetry / (1 - 2 * binary.eta), binary.eta - 0.25
    argument = 10.26207326082448 - spin * (7.629921628648589 - 72.75949266353584 * eta) - 62.353217004599784 * eta
    return (0.5626787200433265 + (0.0017434519312586804 * spin - 0.08706198756945482) * np.log(argument)) / (2 * pi)
