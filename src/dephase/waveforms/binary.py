"""The intrinsic parameters of a binary and its post-Newtonian phase."""

from collections.abc import Mapping
from functools import cached_property
from math import log, pi
from typing import Any

import numpy as np

from dephase.arrays import Array, polynomial
from dephase.cosmology import SOLAR_MASS
from dephase.waveforms.series import Series, added

#: (n, whether it multiplies ln v) -> φₙ in Ψ = 3/(128η) v⁻⁵ Σ (φₙ + φₙₗ ln v) vⁿ.
Orders = Mapping[tuple[int, bool], Array]


class Binary:
    """Detector-frame masses in seconds and aligned spins, from chirp_mass, mass_ratio, chi_1 and chi_2.

    Everything is a rational function of q, never of √(1 - 4η), so that derivatives are finite at equal masses.
    """

    def __init__(self, source: Mapping[str, Array]) -> None:
        q = source["mass_ratio"]
        self.shares = (1 / (1 + q), q / (1 + q))
        self.spins = (source["chi_1"], source["chi_2"])
        self.eta = self.shares[0] * self.shares[1]
        self.asymmetry = self.shares[0] - self.shares[1]
        self.chirp_mass = source["chirp_mass"] * SOLAR_MASS
        self.total_mass = self.chirp_mass * self.eta**-0.6
        #: Results that a waveform's phase and amplitude both need.
        self.shared: dict[str, Any] = {}

    @cached_property
    def orbital_orders(self) -> Orders:
        """The coefficients without spin to 3.5PN (Buonanno et al. 2009)."""
        eta = self.eta
        third = 11583231236531 / 4694215680 - 640 * pi**2 / 3 - 6848 / 21 * (np.euler_gamma + log(4))
        tail = pi * (38645 / 756 - 65 / 9 * eta)
        return {
            (0, False): 1.0,
            (2, False): 3715 / 756 + 55 / 9 * eta,
            (3, False): -16 * pi,
            (4, False): polynomial(eta, [15293365 / 508032, 27145 / 504, 3085 / 72]),
            (5, False): tail,
            (5, True): 3 * tail,
            (6, False): polynomial(
                eta, [third, 2255 * pi**2 / 12 - 15737765635 / 3048192, 76055 / 1728, -127825 / 1296]
            ),
            (6, True): -6848 / 21,
            (7, False): pi * polynomial(eta, [77096675 / 254016, 378515 / 1512, -74045 / 756]),
        }

    def spin_orders(self, third_order_spin_spin: bool) -> Orders:
        """Spin-orbit terms to 3.5PN and spin-spin terms of black holes at 2PN and, if asked, 3PN."""
        eta, product = self.eta, self.spins[0] * self.spins[1]
        orders = {3: 0.0, 4: -395 / 4 * eta * product, 5: 0.0, 6: 0.0, 7: 0.0}
        seventh = (
            polynomial(eta, [-170978035 / 48384, 2876425 / 672, 4735 / 144]),
            polynomial(eta, [-7189233785 / 1524096, 458555 / 3024, -5345 / 72]),
        )
        for share, spin in zip(self.shares, self.spins, strict=True):
            moment = share * spin
            orders[3] += moment * (25 + 38 / 3 * share)
            orders[4] -= 405 / 8 * moment * moment
            orders[5] -= moment * (13915 / 84 - 10 / 3 * eta + share * (12760 / 81 + 170 / 9 * eta))
            orders[6] += pi * moment * (1490 / 3 + 260 * share)
            orders[7] += moment * (seventh[0] + share * seventh[1])
            if third_order_spin_spin:
                squared = polynomial(share, [-34545 / 672, 1595 / 4, -3065 / 36])
                orders[6] += moment * moment * squared + eta * product * (32675 / 112 + 5575 / 18 * eta) / 2
        return {**{(n, False): value for n, value in orders.items()}, (5, True): 3 * orders[5]}

    def tidal_orders(self, source: Mapping[str, Array]) -> Orders:
        """The 5PN and 6PN terms of bodies with deformabilities lambda_1 and lambda_2 (Vines et al. 2011)."""
        orders: list[Orders] = []
        for share, name in zip(self.shares, ("lambda_1", "lambda_2"), strict=True):
            size, sixth = source[name] * share**4, polynomial(share, [-15895 / 28, 4595 / 28, 5715 / 14, -325 / 7])
            orders.append({(10, False): size * (264 * share - 288), (12, False): size * sixth})
        return added(*orders)

    def phase_series(self, orders: Orders) -> Series:
        """3/(128η) v⁻⁵ Σ (φₙ + φₙₗ ln v) vⁿ as a series in Mf, where v = (πMf)^⅓."""
        leading = 3 / (128 * self.eta)
        terms: list[Series] = []
        for (n, logarithmic), value in orders.items():
            power = (n - 5) / 3
            size = leading * (pi**power * value)
            terms.append(
                {(power, 1): size / 3, (power, 0): size * (log(pi) / 3)} if logarithmic else {(power, 0): size}
            )
        return added(*terms)
