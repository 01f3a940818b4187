"""Deviations in how the waves travel, which build up with distance."""

from math import pi

import numpy as np

from dephase.arrays import Array, namespace
from dephase.cosmology import MEGAPARSEC, SOLAR_MASS, SPEED_OF_LIGHT, Cosmology
from dephase.deviations.deviation import Family
from dephase.parameters import BIREFRINGENCE, DISPERSION
from dephase.waveforms.binary import Binary
from dephase.waveforms.harmonics import Source
from dephase.waveforms.series import Series, added

#: ln of the most that birefringence may amplify a wave. Single precision cannot hold the square of much more.
_LARGEST_GAIN = 15.0


class Dispersion(Family):
    """δΨ = δφ_α π (D_α/Gpc) [(1 + z) m f]^(α-1)/(α - 1), with m = 1e7 M_sun, on every harmonic at all frequencies.

    ``names`` give α: the parameter ``dispersion_0p5`` is δφ for α = 0.5, and α runs from -3 to 4. For α = 1 the phase
    is δφ₁ π (D₁/Gpc) ln(π Mc f). This is the particle-velocity phase of E² = p² + A_α p^α (Mirshekari, Yunes and Will
    2012); δφ₀ > 0 is a massive graviton, which delays low frequencies.
    """

    known = DISPERSION

    def distance_scales(self, distance: Array, cosmology: Cosmology) -> dict[str, Array]:
        mass = (1 + cosmology.redshift(distance)) * 1e7 * SOLAR_MASS
        alphas = {name: DISPERSION[name] for name in self.names}
        return {
            name: pi / 1e3 * cosmology.dispersion_distance(a, distance) * mass ** (a - 1) for name, a in alphas.items()
        }

    def overall(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        terms: list[Series] = []
        for name, scale in self.distance_scales(source["luminosity_distance"], cosmology).items():
            size, power = source[name] * scale, DISPERSION[name] - 1
            if power:
                terms.append({(power, 0): size / power})
            else:
                terms.append({(0.0, 1): size, (0.0, 0): size * namespace(binary.eta).log(pi * binary.chirp_mass)})
        return added(*terms)


class Birefringence(Family):
    """The two circular polarisations travel differently. ``names`` are either or both of:

    "birefringence_velocity", the coefficient k_V⁽⁵⁾ of the Standard Model Extension in metres, which turns plus into
    cross by the angle 2 π^(3/2) k f² ∫ (1 + z) dz/(c H) (Haegel et al., arXiv:2210.04481); and
    "birefringence_amplitude", κ, with which the left-handed wave gains exp(κ (d_C/Gpc)(f/100 Hz)) and the right-handed
    one loses as much (Ng et al., arXiv:2305.05844). A binary seen face-on emits a right-handed wave.
    """

    known = BIREFRINGENCE
    acts_on_grid = True

    @property
    def is_birefringent(self) -> bool:
        return True

    def distance_scales(self, distance: Array, cosmology: Cosmology) -> dict[str, Array]:
        stretch = 1 + cosmology.redshift(distance)
        path = stretch**2 * cosmology.dispersion_distance(3.0, distance) * MEGAPARSEC
        scales = (2 * pi**1.5 * path / SPEED_OF_LIGHT, distance / stretch / 1e5)
        return {name: scale for name, scale in zip(BIREFRINGENCE, scales, strict=True) if name in self.names}

    def factors(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> tuple[Array, Array]:
        scales = self.distance_scales(source["luminosity_distance"], cosmology)
        turn, gain = (np.asarray(source[n] * scales[n] if n in scales else 0.0)[..., None] for n in BIREFRINGENCE)
        right = np.exp(1j * turn * f * f - np.clip(gain * f, -_LARGEST_GAIN, _LARGEST_GAIN))
        return right, 1 / right
