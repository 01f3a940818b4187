"""Deviations in how the binary emits its waves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import pi
from typing import Any

import numpy as np

from dephase.arrays import Array, polynomial
from dephase.cosmology import Cosmology
from dephase.deviations.deviation import Family
from dephase.errors import InputError
from dephase.parameters import HARMONIC_AMPLITUDES, MERGER_RINGDOWN, PHENOM_D, POST_NEWTONIAN, QUADRUPOLE
from dephase.parameters import PPE as PPE_EXPONENTS
from dephase.waveforms.binary import Binary, Orders
from dephase.waveforms.harmonics import Source, Waveform
from dephase.waveforms.series import Series, added


@dataclass(frozen=True, init=False)
class PostNewtonian(Family):
    """TIGER's inspiral terms: φₙ → φₙ (1 + dchiₙ), or φₙ = dchiₙ where GR has no such term (n = -2, -1, 1).

    ``names`` are the terms, such as "dchi_3". ``scales="nonspinning"`` changes only the part of φₙ without spin, as
    TIGER does; ``"whole"`` changes all of it. A model of LALSimulation applies them itself (Roy et al.,
    arXiv:2504.21147).
    """

    scales: str
    known = POST_NEWTONIAN

    def __init__(self, *names: str, scales: str = "nonspinning") -> None:
        if scales not in ("nonspinning", "whole"):
            raise InputError(f'dchi_scales must be "nonspinning" or "whole", not {scales!r}')
        super().__init__(*names)
        object.__setattr__(self, "scales", scales)

    def orders(self, binary: Binary, whole: Orders, source: Source) -> Orders:
        scaled = whole if self.scales == "whole" else binary.orbital_orders
        return {POST_NEWTONIAN[name]: source[name] * scaled.get(POST_NEWTONIAN[name], 1.0) for name in self.names}

    def coefficients(self, source: Source) -> Mapping[str, Array]:
        return {name: source[name] for name in self.names}

    def on(self, waveform: Any) -> Waveform:
        if waveform.traceable or self.scales != "whole":
            return waveform
        return replace(waveform, options=tuple((dict(waveform.options) | {"NonGRParameterization": 1}).items()))

    def settings(self) -> dict[str, Any]:
        return {"dchi_scales": self.scales, "parameterisation": "tiger"}


class MergerRingdown(Family):
    """Fractional changes of the coefficients after the inspiral.

    ``names`` are those of IMRPhenomD's intermediate (dbeta) and merger-ringdown (dalpha) regions, or of IMRPhenomX's
    (db and dc).
    """

    known = MERGER_RINGDOWN

    def coefficients(self, source: Source) -> Mapping[str, Array]:
        return {name: source[name] for name in self.names}

    def on(self, waveform: Waveform) -> Waveform:
        for name in self.names:
            if name not in waveform.coefficients:
                owner = "IMRPhenomD" if name in PHENOM_D else "an IMRPhenomX model"
                own = f", or test one of {', '.join(waveform.coefficients)}" * bool(waveform.coefficients)
                raise InputError(
                    f"{name} changes a coefficient of the merger that {waveform.name} lacks; use {owner}{own}"
                )
        return waveform


class PPE(Family):
    """δΨ = β uᵇ in the inspiral, with u = (π Mc f)^⅓ (Yunes and Pretorius 2009).

    ``names`` give the exponents: the parameter ``ppe_minus7`` is β for b = -7.
    """

    known = PPE_EXPONENTS

    def inspiral(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        return added(*(ppe_series(binary, PPE_EXPONENTS[name], source[name]) for name in self.names))


def ppe_series(binary: Binary, exponent: float, beta: Array) -> Series:
    """β uᵇ as a series in Mf."""
    return {(exponent / 3, 0): beta * (pi * binary.eta**0.6) ** (exponent / 3)}


class Quadrupole(Family):
    """Spin-induced quadrupoles unlike a Kerr black hole's, Q = -(1 + δκ) χ² m³ (Krishnendu et al., arXiv:1701.06318).

    ``names`` are "dkappa_s" and "dkappa_a", with δκ₁ = δκ_s + δκ_a and δκ₂ = δκ_s - δκ_a. They change the inspiral's
    phase at 2PN and 3PN, through the spins' aligned parts.
    """

    known = QUADRUPOLE

    def inspiral(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        symmetric, antisymmetric = (source[name] if name in self.names else 0.0 for name in QUADRUPOLE)
        orders = []
        for share, spin, sign in zip(binary.shares, binary.spins, (1, -1), strict=True):
            size = (symmetric + sign * antisymmetric) * (share * spin) ** 2
            orders.append({(4, False): -50 * size, (6, False): polynomial(share, [47035 / 84, 2935 / 6, -120]) * size})
        return binary.phase_series(added(*orders))


class HarmonicAmplitude(Family):
    """A factor 1 + δA on one of the higher harmonics (Puecher et al., arXiv:2205.09062).

    ``names`` are "amplitude_21" and "amplitude_33", for the harmonics with m = 1 and m = 3.
    """

    known = HARMONIC_AMPLITUDES
    acts_on_grid = True

    def factors(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> tuple[Array, Array]:
        factor = 1 + sum(np.asarray(source[name])[..., None] for name in self.names if HARMONIC_AMPLITUDES[name] == m)
        return factor, factor

    def on(self, waveform: Waveform) -> Waveform:
        for name in self.names:
            if HARMONIC_AMPLITUDES[name] not in waveform.orders:
                raise InputError(
                    f"{name} scales a harmonic that {waveform.name} lacks; use IMRPhenomXHM or IMRPhenomXPHM"
                )
        return waveform
