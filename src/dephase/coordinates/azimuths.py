"""The azimuths of precessing spins, counted where the signal is loudest and not at the reference frequency.

The data measure where the orbit points while the signal is loud. By then it has precessed through an angle that depends
on the masses and spins, so the posterior of the azimuths at the reference frequency is a set of thin, winding stripes.
Adding that angle straightens them. It is a rotation by an amount that the angle itself does not affect, so its Jacobian
is 1, and an error in it costs speed but not accuracy.
"""

from math import pi

import numpy as np

from dephase.cosmology import SOLAR_MASS
from dephase.data.observation import Data
from dephase.model import Model
from dephase.parameters import per_chirp_mass
from dephase.priors import Prior, Uniform
from dephase.waveforms.harmonics import Source
from dephase.waveforms.lal_models import LALWaveform

#: Mf of a typical ringdown, above which a signal has little power.
_RINGDOWN = 0.08
#: A prior that spans a turn to within this many radians is periodic, however its 2π was typed.
_ROUNDING = 0.02


class Azimuths:
    """The turns through which φ₁₂ and φ_JL advance between the reference frequency and the middle of the signal.

    ``names`` has those whose prior is uniform over a whole turn. φ_JL's advance depends on φ₁₂, which comes first.
    """

    def __init__(self, model: Model, data: Data, prior: Prior) -> None:
        self.names: list[str] = []
        if not isinstance(model.waveform, LALWaveform) or not model.waveform.has_msa_angles:
            return
        self._waveform, self._f = model.waveform, data.frequencies
        for name in ("phi_12", "phi_jl"):
            own = prior.distributions.get(name)
            if isinstance(own, Uniform) and abs(own.maximum - own.minimum - 2 * pi) < _ROUNDING:
                self.names.append(name)
        weights = sum(data.on_common_grid(each, each.weights.sum(axis=0)) for each in data.observations)
        self._power_below = np.cumsum(weights * self._f ** (-7 / 3))

    def advance(self, name: str, source: Source) -> np.ndarray:
        """In turns, for sources with masses and aligned spins. φ_JL's needs the spins' tilts and φ₁₂ too."""
        q = source["mass_ratio"]
        total_mass = source["chirp_mass"] * per_chirp_mass("total_mass", q)
        # Half of an inspiral's SNR² lies below this frequency.
        power = np.interp(_RINGDOWN / (total_mass * SOLAR_MASS), self._f, self._power_below)
        middle = np.interp(power / 2, self._power_below, self._f)
        if name == "phi_jl":
            return self._waveform.precession(source, middle) / (2 * pi)
        # The two spins precess about the orbit at rates that differ by 3(1/q - q)L/(2r³), here to next-to-leading
        # order in the velocity v.
        start, end = (
            np.cbrt(pi * total_mass * SOLAR_MASS * f) for f in (self._waveform.reference_at(total_mass), middle)
        )
        effective_spin = (source["chi_1"] + q * source["chi_2"]) / (1 + q)
        integral = 5 / 96 * (start**-3 - end**-3) - 5 / 64 * effective_spin * (start**-2 - end**-2)
        return 1.5 * (1 / q - q) * integral / (2 * pi)
