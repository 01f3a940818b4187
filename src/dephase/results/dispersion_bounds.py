"""Bounds on modified dispersion, and their summary."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from dephase.results.summary import Check, Summary, Table
from dephase.results.theory_bounds import with_error


@dataclass(frozen=True)
class DispersionBound:
    """Equal-tailed intervals and one-sided limits of one term, under a prior flat in A_α.

    Each is None where an edge of the prior would set it, or too few samples do. With a prior of one sign, and a
    posterior that reaches GR, the intervals start at zero.
    """

    alpha: float
    median: float | None  # of A_α for the particle velocity, eV^(2-α)
    particle_velocity: tuple[float, float] | None
    #: The A_α that gives the same phase for the group velocity. None for α = 1, where that phase is a constant.
    group_velocity: tuple[float, float] | None
    #: "negative" and "positive" -> upper limit on |A_α| (particle velocity) given that sign.
    limits: dict[str, float | None]
    #: The same limits as λ_A in metres: lower limits for α < 2 and upper limits for α > 2.
    wavelengths: dict[str, float | None]
    cut_by_prior: bool
    limiting_prior: str | None = None  # the parameter whose prior cuts this term: itself, or one that trades against it
    particle_velocity_error: tuple[float, float] | None = None  # of each end: Monte Carlo, or over events

    def mirrored(self) -> DispersionBound:
        """The same bound on -A_α."""

        def negated(ends: tuple[float, float] | None) -> tuple[float, float] | None:
            return (0.0 - ends[1], 0.0 - ends[0]) if ends else None

        def swapped(sides: dict[str, float | None]) -> dict[str, float | None]:
            return {"negative": sides["positive"], "positive": sides["negative"]}

        errors = self.particle_velocity_error
        return replace(
            self,
            median=None if self.median is None else -self.median,
            particle_velocity=negated(self.particle_velocity),
            particle_velocity_error=(errors[1], errors[0]) if errors else None,
            group_velocity=negated(self.group_velocity),
            limits=swapped(self.limits),
            wavelengths=swapped(self.wavelengths),
        )


@dataclass(frozen=True)
class DispersionBounds:
    """Bounds at one credible level. False if no dispersion term is free."""

    terms: dict[str, DispersionBound]
    level: float
    graviton_mass: float | None = None  # upper limit in eV/c², with a prior flat in the mass
    graviton_mass_flat_in_amplitude: float | None = None  # the same with a prior flat in A₀ = m²
    compton_wavelength: float | None = None  # lower limit in metres, from ``graviton_mass``
    graviton_mass_error: float | None = None  # eV/c²: Monte Carlo for one event, and over events for a catalogue
    #: The same bounds for LALSimulation's and bilby_tgr's A_α, which is minus ours. Set these beside their results.
    lal_sign: DispersionBounds | None = None
    alone: bool = False  # each term comes from a test in which it alone was free

    def __bool__(self) -> bool:
        return bool(self.terms)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def summary(self) -> Summary:
        if not self.terms:
            return Summary("No dispersion term is free.")
        answer = f"The dispersion terms as {self.level:.0%} bounds on A_α in E² = p² + A_α p^α."
        if not any(term.particle_velocity or any(term.limits.values()) for term in self.terms.values()):
            answer = "No dispersion term is bounded."
        checks = [Check(None, "A_α is a constant times the sampled term, and has a flat prior here.")]
        if self.graviton_mass is not None:
            answer = (
                f"The graviton's mass is below {with_error(self.graviton_mass, self.graviton_mass_error or 0)} eV/c² "
                f"and its Compton wavelength above {self.compton_wavelength:.2g} m ({self.level:.0%} credible)."
            )
            text = (
                "The mass limit keeps A₀ > 0 and has a prior flat in the mass, by the Jacobian 1/√A₀. With a prior "
                f"flat in A₀ it is {self.graviton_mass_flat_in_amplitude:.2g} eV/c²."
            )
            checks.append(Check(None, text))
        elif "dispersion_0" in self.terms and not self.terms["dispersion_0"].cut_by_prior:
            checks.append(Check(False, "Too few samples have A₀ > 0 to limit the graviton's mass."))
        if self.lal_sign:
            mass = self.lal_sign.graviton_mass
            text = "LALSimulation's A_α is minus ours, so compare results made with it to the bounds in LAL's sign."
            limit = f" In that sign the graviton's mass is below {mass:.2g} eV/c²." if mass else ""
            checks.append(Check(None, text + limit))
        if len(self.terms) > 1 and not self.alone:
            checks.append(Check(None, "Each term is marginalised over the others, which weakens its bound."))
        checks += [
            Check(False, f"A limit on {name} is left out, since the prior on {edge} would set it. Widen that prior.")
            for name, term in self.terms.items()
            if (edge := term.limiting_prior)
        ]
        tables = [self._table("Dispersion")]
        if self.lal_sign:
            tables.append(self.lal_sign._table("Dispersion in LAL's sign"))
        return Summary(answer, checks, tables)

    def _table(self, title: str) -> Table:
        rows = [
            [
                name,
                *(ends and f"{ends[0]:.2g} to {ends[1]:.2g}" for ends in (term.particle_velocity, term.group_velocity)),
                *(size and f"{'>' if term.alpha < 2 else '<'} {size:.2g}" for size in term.wavelengths.values()),
            ]
            for name, term in self.terms.items()
        ]
        header = ["term", "A, particle velocity", "A, group velocity", "λ if A < 0", "λ if A > 0"]
        return Table(f"{title} ({self.level:.0%} credible; A in eV^(2-α), λ in m)", header, rows)

    def __str__(self) -> str:
        return str(self.summary())
