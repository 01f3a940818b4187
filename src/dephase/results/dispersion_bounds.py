"""Bounds on modified dispersion, and their summary."""

from dataclasses import asdict, dataclass
from typing import Any

from dephase.results.summary import Check, Summary, Table


@dataclass(frozen=True)
class DispersionBound:
    """Equal-tailed intervals and one-sided limits of one term, under a prior flat in A_α."""

    alpha: float
    median: float  # of A_α for the particle velocity, eV^(2-α)
    particle_velocity: tuple[float, float]
    #: The A_α that gives the same phase for the group velocity. None for α = 1, where that phase is a constant.
    group_velocity: tuple[float, float] | None
    #: "negative" and "positive" -> upper limit on |A_α| (particle velocity) given that sign; None without samples.
    limits: dict[str, float | None]
    #: The same limits as λ_A in metres: lower limits for α < 2 and upper limits for α > 2.
    wavelengths: dict[str, float | None]
    cut_by_prior: bool


@dataclass(frozen=True)
class DispersionBounds:
    """Bounds at one credible level. False if no dispersion term is free."""

    terms: dict[str, DispersionBound]
    level: float
    graviton_mass: float | None = None  # upper limit in eV/c², with a prior flat in the mass
    graviton_mass_flat_in_amplitude: float | None = None  # the same with a prior flat in A₀ = m²
    compton_wavelength: float | None = None  # lower limit in metres, from ``graviton_mass``

    def __bool__(self) -> bool:
        return bool(self.terms)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def summary(self) -> Summary:
        if not self.terms:
            return Summary("No dispersion term is free.")
        answer = f"The dispersion terms as {self.level:.0%} bounds on A_α in E² = p² + A_α p^α."
        checks = [Check(None, "A_α is a constant times the sampled term, and has a flat prior here.")]
        if self.graviton_mass is not None:
            answer = (
                f"The graviton's mass is below {self.graviton_mass:.2g} eV/c² and its Compton wavelength above "
                f"{self.compton_wavelength:.2g} m ({self.level:.0%} credible)."
            )
            text = (
                "The mass limit keeps A₀ > 0 and has a prior flat in the mass, by the Jacobian 1/√A₀. With a prior "
                f"flat in A₀ it is {self.graviton_mass_flat_in_amplitude:.2g} eV/c²."
            )
            checks.append(Check(None, text))
        elif "dispersion_0" in self.terms:
            checks.append(Check(False, "Too few samples have A₀ > 0 to limit the graviton's mass."))
        if len(self.terms) > 1:
            checks.append(Check(None, "Each term is marginalised over the others, which weakens its bound."))
        if cut := [name for name, term in self.terms.items() if term.cut_by_prior]:
            checks.append(Check(False, f"The prior cuts {', '.join(cut)}, so the bounds reflect it."))
        rows = [
            [
                name,
                *(ends and f"{ends[0]:.2g} to {ends[1]:.2g}" for ends in (term.particle_velocity, term.group_velocity)),
                *(size and f"{'>' if term.alpha < 2 else '<'} {size:.2g}" for size in term.wavelengths.values()),
            ]
            for name, term in self.terms.items()
        ]
        header = ["term", "A, particle velocity", "A, group velocity", "λ if A < 0", "λ if A > 0"]
        caption = f"Dispersion ({self.level:.0%} credible; A in eV^(2-α), λ in m)"
        return Summary(answer, checks, [Table(caption, header, rows)])

    def __str__(self) -> str:
        return str(self.summary())
