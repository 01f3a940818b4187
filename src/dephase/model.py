"""A waveform with its deviations: h = A exp(-iΨ) of the dominant harmonic, on any frequency grid.

Work is split in two. ``terms`` turns each source into a few dozen numbers, and ``phase``, ``amplitude`` and ``time``
turn those into values at frequencies. Both halves run on NumPy or JAX arrays, for sources of any shape.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import pi, sqrt
from typing import Any

import numpy as np

from dephase.arrays import Array, Complex, enable_float64, namespace
from dephase.cosmology import MEGAPARSEC, Cosmology
from dephase.deviations.phase import PPE, Deviation, Dispersion, MergerRingdown, PhaseTerm, PostNewtonian
from dephase.errors import InputError
from dephase.parameters import DEVIATIONS, chirp_mass_and_ratio, derived
from dephase.spelling import suggestion
from dephase.waveforms.binary import Binary
from dephase.waveforms.phenom import InspiralMergerRingdown
from dephase.waveforms.series import Series, added
from dephase.waveforms.taylor import Inspiral

INTRINSIC = ("chirp_mass", "mass_ratio", "chi_1", "chi_2")


@dataclass(frozen=True)
class Model:
    """Made by ``TaylorF2()`` or ``IMRPhenomD()``, and extended with ``+``."""

    shape: Inspiral | InspiralMergerRingdown
    families: tuple[Deviation, ...] = ()
    cosmology: Cosmology = field(default_factory=Cosmology)

    def __add__(self, family: Deviation) -> "Model":
        if isinstance(family, MergerRingdown) and not self.shape.has_merger:
            raise InputError(f"{family.names[0]} changes the merger, which {self.name} lacks; use IMRPhenomD")
        names = (*self.deviations, *family.names)
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"the model has {repeated[0]} twice")
        if isinstance(family, PostNewtonian) and any(f.scales != family.scales for f in self._of(PostNewtonian)):
            raise InputError("all dchi terms of a model must share one value of scales")
        if isinstance(family, PhaseTerm):
            enable_float64()
        return replace(self, families=(*self.families, family))

    @property
    def name(self) -> str:
        """TaylorF2 or IMRPhenomD."""
        return self.shape.name

    @property
    def deviations(self) -> tuple[str, ...]:
        """The names of the parameters that are zero in GR."""
        return tuple(name for family in self.families for name in family.names)

    @property
    def dchi_scales(self) -> str:
        """The spin convention of the dchi terms."""
        return next((family.scales for family in self._of(PostNewtonian)), "nonspinning")

    def describe(self) -> dict[str, Any]:
        """What a saved result records."""
        return {
            "model": self.name,
            "deviations": list(self.deviations),
            "dchi_scales": self.dchi_scales,
            "cosmology": dict(vars(self.cosmology)),
        }

    def intrinsic(self, parameters: Mapping[str, Any]) -> dict[str, Array]:
        """Chirp mass, mass ratio, spins and deviations from a user's parameters. What is left out is zero."""
        xp = namespace(*parameters.values())
        chirp_mass, mass_ratio = chirp_mass_and_ratio(parameters)
        zeroed = {name: parameters.get(name, 0.0) for name in ("chi_1", "chi_2", *self.deviations)}
        values = {"chirp_mass": chirp_mass, "mass_ratio": mass_ratio, **zeroed}
        if "mass_1" in parameters and "mass_2" in parameters:
            # Each spin follows its own body when the masses are sorted.
            swap = parameters["mass_1"] < parameters["mass_2"]
            for name, other in (("chi_1", "chi_2"), ("chi_2", "chi_1")):
                values[name] = xp.where(swap, zeroed[other], zeroed[name])
        return {name: xp.asarray(value, dtype=float) for name, value in values.items()}

    def distance_scales(self, distance: Array) -> dict[str, Array]:
        """For each deviation whose phase grows with the luminosity distance, the factor that multiplies it."""
        return {k: s for family in self._of(Dispersion) for k, s in family.scales(distance, self.cosmology).items()}

    def terms(self, source: Mapping[str, Array], amplitude: bool = True) -> dict[str, Any]:
        """The numbers that fix the waveform of sources with intrinsic parameters, luminosity_distance and time."""
        binary = Binary(source)
        orders = added(binary.orbital_orders, binary.spin_orders(self.shape.third_order_spin_spin))
        orders = added(orders, *(family.orders(binary, orders, source) for family in self._of(PostNewtonian)))
        inspiral = added(binary.phase_series(orders), *(family.series(binary, source) for family in self._of(PPE)))
        changes = {name: source[name] for family in self._of(MergerRingdown) for name in family.names}
        delay: Series = {(1.0, 0): 2 * pi * source["time"]}
        overall = added(delay, *(family.series(binary, source, self.cosmology) for family in self._of(Dispersion)))
        terms = {"phase": self.shape.phase_terms(binary, inspiral, changes, overall)}
        if self._of(PhaseTerm):
            terms["source"] = {name: source[name] for name in (*INTRINSIC, *self.deviations)}
        if amplitude:
            distance = source["luminosity_distance"] * MEGAPARSEC
            terms["scale"] = sqrt(5 / 24) * pi ** (-2 / 3) * binary.chirp_mass ** (5 / 6) / distance
            terms["amplitude"] = self.shape.amplitude_terms(binary)
        return terms

    def phase(self, terms: Mapping[str, Any], f: Array) -> Array:
        """Ψ in radians, with shape (..., n)."""
        phase = self.shape.phase(terms["phase"], f)
        return phase + self._own_phase(terms, f) if "source" in terms else phase

    def time(self, terms: Mapping[str, Any], f: Array) -> Array:
        """t_f = Ψ'(f)/2π in seconds, the time at which the signal passes through each frequency."""
        slope = self.shape.phase(terms["phase"], f, slope=True)
        if "source" in terms:
            slope = slope + (self._own_phase(terms, f * 1.0001) - self._own_phase(terms, f * 0.9999)) / (2e-4 * f)
        return slope / (2 * pi)

    def amplitude(self, terms: Mapping[str, Any], f: Array) -> Array:
        """|h₊| of a face-on source in 1/Hz, with shape (..., n)."""
        return terms["scale"][..., None] * f ** (-7 / 6) * self.shape.relative_amplitude(terms["amplitude"], f)

    def polarisations(self, f: Array, parameters: Mapping[str, Any]) -> tuple[Array, Array]:
        """h₊ and h× in 1/Hz, each of shape (..., n), for a merger at t = 0. theta_jn and phase default to zero."""
        xp = namespace(f, *parameters.values())
        if "luminosity_distance" not in parameters:
            raise InputError("a waveform needs luminosity_distance")
        rest = {name: parameters.get(name, 0.0) for name in ("luminosity_distance", "theta_jn", "phase", "time")}
        source = self.intrinsic(parameters) | {name: xp.asarray(value, dtype=float) for name, value in rest.items()}
        terms, cosine = self.terms(source), xp.cos(source["theta_jn"])[..., None]
        carrier = Complex.lagging(self.phase(terms, f) + 2 * source["phase"][..., None]) * self.amplitude(terms, f)
        return carrier.joined() * (1 + cosine**2) / 2, carrier.joined() * (-1j * cosine)

    def duration(self, frequency: float, parameters: Mapping[str, Any]) -> Array:
        """Seconds from a frequency to the merger."""
        source = self.intrinsic(parameters)
        source |= {"time": np.zeros(()), "luminosity_distance": np.asarray(parameters.get("luminosity_distance", 1.0))}
        return -self.time(self.terms(source, amplitude=False), np.array([float(frequency)]))[..., 0]

    def check_own_terms(self, parameters: Mapping[str, np.ndarray], f: np.ndarray) -> None:
        """Refuse a PhaseTerm that cannot be compiled, is not finite for these sources or does not vanish in GR."""
        for term in self._of(PhaseTerm):
            import jax

            source = derived({name: value[:, None] for name, value in self.intrinsic(parameters).items()})
            try:
                phase = np.asarray(jax.jit(term.function)(f, source)) + 0 * source["chirp_mass"]
            except jax.errors.JAXTypeError as error:
                raise InputError(
                    f"the phase term {term.name} cannot be compiled: use jax.numpy in place of numpy and math, and "
                    "jax.numpy.where in place of if"
                ) from error
            if not np.isfinite(phase).all():
                row = np.argmin(np.isfinite(phase).all(axis=1))
                values = ", ".join(f"{name} = {source[name][row, 0]:.6g}" for name in (term.name, *INTRINSIC))
                raise InputError(f"the phase term {term.name} is not finite at {values}")
            if not np.all(np.abs(term.function(f, source | {term.name: 0 * source[term.name]})) < 1e-12):
                raise InputError(f"the phase term {term.name} must vanish when {term.name} = 0, which is GR")

    def _of(self, kind: type) -> list[Any]:
        return [family for family in self.families if isinstance(family, kind)]

    def _own_phase(self, terms: Mapping[str, Any], f: Array) -> Array:
        def phase(values: Mapping[str, Array]) -> Array:
            source = derived({name: value[..., None] for name, value in values.items()})
            return sum(term.function(f, source) for term in self._of(PhaseTerm))

        if not any(map(np.iscomplexobj, terms["source"].values())):
            return namespace(f).asarray(phase(terms["source"]))
        # A user's function need not be analytic, so JAX carries a complex step through it.
        import jax

        parts = [{name: part(value) for name, value in terms["source"].items()} for part in (np.real, np.imag)]
        value, step = jax.jvp(phase, parts[:1], parts[1:])
        return np.asarray(value + 1j * step)


def TaylorF2(cosmology: Cosmology | None = None) -> Model:
    """The inspiral to 3.5PN with aligned spins."""
    return Model(Inspiral(), cosmology=cosmology or Cosmology())


def IMRPhenomD(cosmology: Cosmology | None = None) -> Model:
    """Inspiral, merger and ringdown of black holes with aligned spins."""
    return Model(InspiralMergerRingdown(), cosmology=cosmology or Cosmology())


WAVEFORMS = {"TaylorF2": TaylorF2, "IMRPhenomD": IMRPhenomD}


def named_model(
    name: str, deviations: Iterable[str] = (), dchi_scales: str = "nonspinning", cosmology: Cosmology | None = None
) -> Model:
    """The model of a study: a waveform and built-in deviations, by name."""
    if name not in WAVEFORMS:
        raise InputError(f"unknown waveform {name!r}; {suggestion(name, list(WAVEFORMS))}")
    model, deviations = WAVEFORMS[name](cosmology), tuple(deviations)
    for deviation in deviations:
        if deviation not in DEVIATIONS:
            raise InputError(f"unknown deviation {deviation!r}; {suggestion(deviation, list(DEVIATIONS))}")
    for kind in (PostNewtonian, MergerRingdown, PPE, Dispersion):
        if names := [deviation for deviation in deviations if deviation in kind.known]:
            model += PostNewtonian(*names, scales=dchi_scales) if kind is PostNewtonian else kind(*names)
    return model
