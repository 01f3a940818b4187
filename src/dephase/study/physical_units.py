"""Dispersion in physical units: a study's a_alpha_… or graviton_mass, as the parameter that is sampled."""

from dephase.analysis.dispersion import amplitude
from dephase.errors import InputError
from dephase.parameters import DISPERSION
from dephase.priors import (
    DeltaFunction,
    Distribution,
    Gaussian,
    PowerLaw,
    SymmetricLogUniform,
    TruncatedGaussian,
    Uniform,
)
from dephase.priors.automatic import Automatic

#: The name of A_α, in eV^(2-α), -> that of the term.
_AMPLITUDES = {name.replace("dispersion", "a_alpha"): name for name in DISPERSION}
_SCALABLE = (Uniform, PowerLaw, SymmetricLogUniform, TruncatedGaussian, Gaussian, DeltaFunction)


def as_sampled(name: str, entry: Distribution) -> tuple[str, Distribution]:
    """An entry under the name that is sampled. Each dispersion term is a constant times its A_α, and A₀ = m²."""
    if name not in (*_AMPLITUDES, "graviton_mass"):
        return name, entry
    term = _AMPLITUDES.get(name, "dispersion_0")
    if isinstance(entry, Automatic):
        return term, entry
    if name == "graviton_mass":
        entry = _squared(entry)
    if not isinstance(entry, _SCALABLE):
        raise InputError(f"{name} cannot be {entry}; use Uniform, LogUniform, SymmetricLogUniform or a Gaussian")
    scale = 1 / amplitude(DISPERSION[term], 1.0)
    # Every argument but a power law's exponent has the parameter's unit.
    scaled = {key: getattr(entry, key) * scale for key in entry.argument_names() if key != "alpha"}
    return term, type(entry)(**{key: getattr(entry, key) for key in entry.argument_names()} | scaled)


def _squared(mass: Distribution) -> Distribution:
    """The distribution of m² for one of m. A density mᵃ becomes (m²)^((a-1)/2)."""
    if mass.minimum < 0 or not isinstance(mass, Uniform | PowerLaw | DeltaFunction):
        raise InputError(f"graviton_mass, in eV, needs a Uniform, LogUniform or PowerLaw from 0 up, not {mass}")
    if isinstance(mass, DeltaFunction):
        return DeltaFunction(mass.peak**2)
    return PowerLaw((getattr(mass, "alpha", 0.0) - 1) / 2, mass.minimum**2, mass.maximum**2)
