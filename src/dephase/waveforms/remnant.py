"""The black hole that a merger leaves, by the fits of Husa et al. (arXiv:1508.07250) to numerical relativity."""

from collections.abc import Mapping

import numpy as np

from dephase.arrays import Array, namespace, polynomial
from dephase.cosmology import SOLAR_MASS
from dephase.waveforms.binary import Binary


def aligned_remnant(binary: Binary) -> tuple[Array, Array]:
    """The final spin along the orbital axis, and the share of the total mass that is radiated."""
    eta = binary.eta
    squares = [share * share for share in binary.shares]
    spin = squares[0] * binary.spins[0] + squares[1] * binary.spins[1]
    xp = namespace(spin)
    by_power_of_spin = [
        polynomial(eta, [12**0.5, -4.399247300629289, 9.397292189321194, -13.180949901606242]),
        -0.0850917821418767 - 5.837029316602263 * eta,
        0.1014665242971878 - 2.0967746996832157 * eta,
        -1.3546806617824356 + 4.108962025369336 * eta,
        -0.8676969352555539 + 2.064046835273906 * eta,
    ]
    final_spin = xp.minimum(spin + eta * polynomial(spin, by_power_of_spin), 0.999)
    mean_spin = spin / (squares[0] + squares[1])
    radiated = (
        polynomial(eta, [0, 0.055974469826360077, 0.5809510763115132, -0.9606726679372312, 3.352411249771192])
        * (1 + polynomial(eta, [-0.0030302335878845507, -2.0066110851351073, 7.7050567802399215]) * mean_spin)
        / (1 + polynomial(eta, [-0.6714403054720589, -1.4756929437702908, 7.304676214885011]) * mean_spin)
    )
    return final_spin, radiated


def remnant(values: Mapping[str, Array]) -> dict[str, Array]:
    """final_mass in the detector's frame, in solar masses, and final_spin, from a binary's masses and spins.

    The spins' parts in the orbital plane add in quadrature, as in Johnson-McDaniel et al. (LIGO-T1600168).
    """
    binary = Binary(values)
    along, radiated = aligned_remnant(binary)
    first, second = (
        share**2 * values.get(f"a_{body}", 0.0) * np.sin(values.get(f"tilt_{body}", 0.0))
        for share, body in zip(binary.shares, "12", strict=True)
    )
    across = np.abs(first + second * np.exp(1j * values.get("phi_12", 0.0)))
    return {
        "final_mass": binary.total_mass / SOLAR_MASS * (1 - radiated),
        "final_spin": np.minimum(np.hypot(along, across), 1.0),
    }
