"""What every waveform gives, and how deviations from GR reach it."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, Protocol

from dephase.arrays import Array, Complex
from dephase.waveforms.binary import Binary, Orders
from dephase.waveforms.series import Series

#: Parameter -> a number, or an array over a batch of sources. ``data.signal`` lists the names.
Source = Mapping[str, Array]


class Harmonic(NamedTuple):
    """The part of a signal that turns m times with each orbit: (h₊, h×) = (plus, cross) exp(-iΨ), at phase 0.

    Each array has shape (..., n) for n frequencies, or broadcasts to it. ``plus`` and ``cross`` are in 1/Hz.
    """

    m: int
    plus: Complex
    cross: Complex
    phase: Array  # Ψ, radians
    time: Array  # t_f, the seconds after the epoch at which the harmonic passes through each frequency; None if unused


class Changes(NamedTuple):
    """All that a model's deviations do to a batch of sources before the waveform is put on a frequency grid."""

    binary: Binary
    orders: Callable[[Orders], Orders]  # GR's post-Newtonian coefficients -> their changes
    inspiral: Series  # in Mf: a phase of the dominant harmonic that ends with the inspiral
    coefficients: Mapping[str, Array]  # deviation -> its value, for those that change the waveform's own coefficients
    overall: Series  # in f: a phase that is the same for every harmonic, such as the time of merger or dispersion


class Waveform(Hashable, Protocol):
    """A model of the GR signal. It declares its symmetries, which the likelihood uses as fast paths."""

    @property
    def name(self) -> str:
        """Its name in a study."""

    @property
    def parameters(self) -> tuple[str, ...]:
        """What it takes beyond masses and aligned spins: precessing spins, tides, or nothing."""

    @property
    def coefficients(self) -> tuple[str, ...]:
        """The deviations that change its own coefficients after the inspiral."""

    @property
    def orders(self) -> tuple[int, ...]:
        """The m of its harmonics, with the dominant m = 2 first."""

    @property
    def handedness(self) -> int:
        """s in the factor exp(i s m φ) that the orbital phase φ puts on each harmonic."""

    @property
    def factorises(self) -> bool:
        """Whether h₊ and h× are the face-on signal times (1 + cos²θ)/2 and -i cos θ."""

    @property
    def traceable(self) -> bool:
        """Whether it is written for any array library, so that JAX can compile it and complex steps pass through."""

    @property
    def last_frequency(self) -> float:
        """Mf at which a band ends by default."""

    @property
    def approximation(self) -> Waveform:
        """A traceable waveform with nearly the same dominant harmonic, which shapes coordinates cheaply."""

    def terms(self, source: Source, changes: Changes, amplitude: bool) -> Any:
        """All the work on a batch of sources that does not depend on frequency."""

    def phase(self, terms: Any, f: Array, m: int) -> Array:
        """A continuous phase in radians that harmonic m follows closely, with shape (..., n)."""

    def time(self, terms: Any, f: Array, m: int) -> Array:
        """That phase's derivative over 2π, in seconds."""

    def face_on(self, terms: Any, f: Array) -> tuple[Array, Array]:
        """(a, Ψ) such that a exp(-iΨ) is the dominant harmonic's h₊ for θ = 0, with the spins' aligned parts alone."""

    def harmonics(self, terms: Any, f: Array, timed: bool) -> list[Harmonic]:
        """Each harmonic, in the order of ``orders``; with its t_f if ``timed``."""

    def describe(self) -> dict[str, Any]:
        """What a saved result records."""
