"""TaylorF2: the stationary-phase inspiral to 3.5PN in phase, with the Newtonian amplitude."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import pi
from typing import Any, ClassVar

from dephase.arrays import Array
from dephase.waveforms.binary import Binary
from dephase.waveforms.series import Series, added, derivative, on_grid, rescaled


@dataclass(frozen=True)
class Inspiral:
    """The shape of TaylorF2. It has no end of its own: the analysed band sets one."""

    name: ClassVar = "TaylorF2"
    coefficients: ClassVar = ()
    has_merger: ClassVar = False
    third_order_spin_spin: ClassVar = True
    #: Mf at which a band ends by default, the innermost stable circular orbit.
    last_frequency: ClassVar = 6**-1.5 / pi

    def phase_terms(self, binary: Binary, inspiral: Series, changes: Mapping[str, Array]) -> Any:
        """One series in f."""
        return added(rescaled(inspiral, binary.total_mass), {(0.0, 0): -pi / 4})

    def amplitude_terms(self, binary: Binary) -> Any:
        """Nothing: the amplitude is Newtonian."""
        return {}

    def phase(self, terms: Any, f: Array, slope: bool = False) -> Array:
        """Ψ, or dΨ/df, with shape (..., n)."""
        return on_grid(derivative(terms) if slope else terms, f)

    def relative_amplitude(self, terms: Any, f: Array) -> Array:
        """The amplitude over the Newtonian one."""
        return 1.0
