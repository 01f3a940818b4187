"""What a deviation from GR can do to a waveform. Add one to a model: ``IMRPhenomD() + PostNewtonian("dchi_3")``."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dephase.arrays import Array
from dephase.cosmology import Cosmology
from dephase.errors import InputError
from dephase.spelling import suggestion
from dephase.waveforms.binary import Binary, Orders
from dephase.waveforms.harmonics import Source, Waveform
from dephase.waveforms.series import Series


class Deviation:
    """Each method is one way to change the signal, and changes nothing unless a subclass overrides it.

    The first four act before the waveform is put on a grid. They are sums of powers, which cost almost nothing and
    can be compiled. ``phase`` and ``factors`` act on the grid, and may be any function.
    """

    #: The parameters that are zero in GR.
    names: tuple[str, ...] = ()
    #: Further parameters, which need not vanish in GR: those of a deviation's shape, or of an effect that GR allows.
    shape_names: tuple[str, ...] = ()
    #: Whether it overrides ``phase`` or ``factors``.
    acts_on_grid: ClassVar[bool] = False

    @property
    def absent(self) -> Mapping[str, float]:
        """The values of ``shape_names`` for a source that does not give them."""
        return dict.fromkeys(self.shape_names, 0.0)

    def orders(self, binary: Binary, whole: Orders, source: Source) -> Orders:
        """The change of each post-Newtonian coefficient, given GR's, in a waveform that dephase computes itself."""
        return {}

    def coefficients(self, source: Source) -> Mapping[str, Array]:
        """Values that the waveform applies to its own coefficients, by the deviation's name."""
        return {}

    def inspiral(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        """δΨ of the dominant harmonic during the inspiral, as a series in Mf. Harmonic m gains (m/2) δΨ(2f/m)."""
        return {}

    def overall(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        """δΨ of every harmonic at every frequency, as a series in f."""
        return {}

    def phase(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> Array:
        """δΨ of harmonic m in radians, with a shape that broadcasts to (..., n)."""
        return 0.0

    def factors(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> tuple[Array, Array]:
        """What multiplies the right-handed and the left-handed wave of harmonic m. They may be complex."""
        return 1.0, 1.0

    @property
    def is_birefringent(self) -> bool:
        """Whether those two factors can differ."""
        return False

    @property
    def degrees(self) -> Mapping[str, float]:
        """For each of its ``names`` in which the change is not linear, the power to which that parameter enters."""
        return {}

    def distance_scales(self, distance: Array, cosmology: Cosmology) -> dict[str, Array]:
        """For each parameter whose effect grows with the luminosity distance in Mpc, the factor that multiplies it."""
        return {}

    def on(self, waveform: Waveform) -> Waveform:
        """The waveform as this deviation needs it, or an InputError if the two do not go together."""
        return waveform

    def settings(self) -> dict[str, Any]:
        """The conventions that a saved result records. All deviations of a model must agree on them."""
        return {}

    def check(self, sources: Source, f: np.ndarray, cosmology: Cosmology) -> None:
        """Refuse a deviation that cannot be computed for these sources."""


@dataclass(frozen=True, init=False)
class Family(Deviation):
    """Some rows of one table of built-in deviations."""

    names: tuple[str, ...]
    known: ClassVar[Collection[str]]

    def __init__(self, *names: str) -> None:
        for name in names:
            if name not in self.known:
                raise InputError(f"{type(self).__name__} has no term {name!r}; {suggestion(name, list(self.known))}")
        object.__setattr__(self, "names", names)
