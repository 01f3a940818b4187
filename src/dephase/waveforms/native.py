"""The waveforms that dephase computes itself, for whole batches at once: the dominant harmonic with aligned spins."""

from dataclasses import dataclass
from math import pi, sqrt
from typing import Any, ClassVar

from dephase.arrays import Array, Complex, cos_sin
from dephase.cosmology import MEGAPARSEC
from dephase.waveforms.harmonics import Changes, Harmonic, Source
from dephase.waveforms.phenom import InspiralMergerRingdown
from dephase.waveforms.series import added, derivative, on_grid
from dephase.waveforms.taylor import Inspiral


@dataclass(frozen=True)
class NativeWaveform:
    """h = A exp(-iΨ), with the phase and relative amplitude of a ``shape``. See ``Waveform`` for each method.

    ``terms`` turns each source into a few dozen numbers, and the other methods turn those into values at frequencies.
    Both halves run on NumPy or JAX arrays, for sources of any shape.
    """

    shape: Inspiral | InspiralMergerRingdown
    #: With ("lambda_1", "lambda_2") it has the leading tidal phase, as the approximation to a tidal model of LAL.
    parameters: tuple[str, ...] = ()

    orders: ClassVar = (2,)
    handedness: ClassVar = -1
    factorises: ClassVar = True
    traceable: ClassVar = True

    @property
    def name(self) -> str:
        return self.shape.name

    @property
    def coefficients(self) -> tuple[str, ...]:
        return self.shape.coefficients

    @property
    def last_frequency(self) -> float:
        return self.shape.last_frequency

    @property
    def approximation(self) -> NativeWaveform:
        return self

    def terms(self, source: Source, changes: Changes, amplitude: bool) -> Any:
        binary = changes.binary
        orders = added(binary.orbital_orders, binary.spin_orders(self.shape.third_order_spin_spin))
        orders = added(orders, changes.orders(orders), binary.tidal_orders(source) if self.parameters else {})
        inspiral = added(binary.phase_series(orders), changes.inspiral)
        terms = {"emitted": self.shape.phase_terms(binary, inspiral, changes.coefficients), "overall": changes.overall}
        if amplitude:
            distance = source["luminosity_distance"] * MEGAPARSEC
            terms["scale"] = sqrt(5 / 24) * pi ** (-2 / 3) * binary.chirp_mass ** (5 / 6) / distance
            terms["amplitude"] = self.shape.amplitude_terms(binary)
            terms["cosine"] = cos_sin(source["theta_jn"])[0] if "theta_jn" in source else 1 + 0 * distance
        return terms

    def phase(self, terms: Any, f: Array, m: int) -> Array:
        return self._of_harmonic(terms, f, m, slope=False)

    def time(self, terms: Any, f: Array, m: int) -> Array:
        return self._of_harmonic(terms, f, m, slope=True) / (2 * pi)

    def face_on(self, terms: Any, f: Array) -> tuple[Array, Array]:
        amplitude = terms["scale"][..., None] * f ** (-7 / 6) * self.shape.relative_amplitude(terms["amplitude"], f)
        return amplitude, self.phase(terms, f, 2)

    def harmonics(self, terms: Any, f: Array, timed: bool) -> list[Harmonic]:
        (amplitude, phase), cosine = self.face_on(terms, f), terms["cosine"][..., None]
        plus, cross = Complex(amplitude * ((1 + cosine * cosine) / 2), 0.0), Complex(0.0, amplitude * -cosine)
        return [Harmonic(2, plus, cross, phase, self.time(terms, f, 2) if timed else None)]

    def describe(self) -> dict[str, Any]:
        return {"model": self.name}

    def _of_harmonic(self, terms: Any, f: Array, m: int, slope: bool) -> Array:
        """Ψₘ(f) = (m/2) Ψ₂(2f/m) for what the source emits, plus the phase that all harmonics share; or its slope."""
        emitted, shared = self.shape.phase(terms["emitted"], f * (2 / m), slope), terms["overall"]
        return (emitted if slope or m == 2 else emitted * (m / 2)) + on_grid(derivative(shared) if slope else shared, f)
