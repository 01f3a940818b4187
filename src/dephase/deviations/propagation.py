"""Deviations in how the waves travel, which build up with distance."""

from math import pi

from dephase.arrays import Array, namespace
from dephase.cosmology import SOLAR_MASS, Cosmology
from dephase.deviations.deviation import Family
from dephase.parameters import DISPERSION
from dephase.waveforms.binary import Binary
from dephase.waveforms.harmonics import Source
from dephase.waveforms.series import Series, added


class Dispersion(Family):
    """δΨ = δφ_α π (D_α/Gpc) [(1 + z) m f]^(α-1)/(α - 1), with m = 1e7 M_sun, on every harmonic at all frequencies.

    ``names`` give α: the parameter ``dispersion_0p5`` is δφ for α = 0.5. For α = 1 the phase is
    δφ₁ π (D₁/Gpc) ln(π Mc f). This is the particle-velocity phase of E² = p² + A_α p^α (Mirshekari, Yunes and Will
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
