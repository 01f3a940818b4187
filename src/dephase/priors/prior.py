"""The joint prior of a hypothesis."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from math import log, pi
from typing import Any

import numpy as np

from dephase.cosmology import Cosmology
from dephase.errors import InputError
from dephase.parameters import (
    ALIGNED_SPINS,
    BARYCENTRE,
    DEVIATIONS,
    GEOCENTRE,
    MASS_SCALES,
    MASSES,
    PARAMETERS,
    PRECESSING_SPINS,
    TIDES,
    Frame,
    chirp_mass_and_ratio,
    derived,
)
from dephase.priors.automatic import Automatic, prior_entry
from dephase.priors.distributions import Constraint, Cosine, DeltaFunction, Distribution, Sine, Uniform
from dephase.priors.histogram import Histogram
from dephase.priors.masses import MassPrior, Range
from dephase.priors.source_frame import SOURCE_MASSES, envelope, unredshifted, with_distance
from dephase.spelling import suggestion

SPIN = Uniform(-0.99, 0.99)
SPIN_MAGNITUDE = Uniform(0, 0.99)
TIDE = Uniform(0, 5000)
TIME_HALF_WIDTH = 0.1  # s
_MASSES = (*MASSES, *SOURCE_MASSES)
_POSITIVE = (*_MASSES, "luminosity_distance", "snr")
ISOTROPIC: dict[str, Distribution] = {
    "theta_jn": Sine(),
    "psi": Uniform(0, pi),
    "phase": Uniform(0, 2 * pi),
    "ra": Uniform(0, 2 * pi),
    "dec": Cosine(),
    "ecliptic_longitude": Uniform(-pi, pi),
    "ecliptic_latitude": Cosine(),
    "tilt_1": Sine(),
    "tilt_2": Sine(),
    "phi_12": Uniform(0, 2 * pi),
    "phi_jl": Uniform(0, 2 * pi),
}


class Prior:
    """Independent distributions, cut by constraints on the masses and chi_eff and normalised again. Immutable.

    ``mapping`` gives each parameter a Distribution, its text as bilby writes it, or a number that fixes it:
    ``Prior({"mass_1": "Uniform(1, 7)", "chi_1": 0, ...})``. The chirp mass, the mass ratio, the distance and any
    deviation may be "auto", for a range found from the data. A ``redshift`` may replace the distance, and the masses
    may all be in the source's frame, as NAME_source.

    ``cosmology`` is that of any distance prior that is uniform in comoving volume. ``run`` and ``forecast`` replace it
    by the model's, and fill in the default spins, angles and time.
    """

    def __init__(self, mapping: Mapping[str, Any] | Prior, cosmology: Cosmology = Cosmology()) -> None:  # noqa: B008
        entries: Mapping[str, Any] = mapping._entries if isinstance(mapping, Prior) else mapping
        self.cosmology = cosmology
        self._entries: dict[str, Distribution] = with_distance(
            {n: prior_entry(n, v, cosmology) for n, v in entries.items()}, cosmology
        )
        #: The free parameters, as given.
        self.distributions: dict[str, Distribution] = {}
        self.fixed: dict[str, float] = {}
        self.constraints: dict[str, Range] = {}
        for name, entry in self._entries.items():
            if isinstance(entry, Constraint):
                self.constraints[name] = (entry.minimum, entry.maximum)
            elif isinstance(entry, DeltaFunction):
                self.fixed[name] = entry.peak
            else:
                self.distributions[name] = entry

    @property
    def automatic(self) -> tuple[str, ...]:
        """The parameters that are "auto"."""
        return tuple(name for name, entry in self.distributions.items() if isinstance(entry, Automatic))

    def completed(
        self,
        frame: Frame,
        epoch: float,
        deviations: Iterable[str] = (),
        parameters: Iterable[str] = (),
        waveform: str = "the waveform",
    ) -> Prior:
        """This prior, checked, with the defaults of what it leaves out.

        Those are isotropic angles, a time within 0.1 s of the ``epoch``, aligned spins within ±0.99 and, if the
        ``waveform`` has them among its further ``parameters``, isotropic spins up to 0.99 and tides up to 5000.
        ``deviations`` names the model's deviations and the parameters that shape them, which have no default.
        """
        deviations, parameters = tuple(deviations), tuple(parameters)
        defaults = {
            **self._spin_defaults("a_1" in parameters),
            **{name: TIDE for name in TIDES if name in parameters},
            **{name: ISOTROPIC[name] for name in ("theta_jn", "psi", "phase", frame.longitude, frame.latitude)},
            frame.time: Uniform(epoch - TIME_HALF_WIDTH, epoch + TIME_HALF_WIDTH),
        }
        # A deviation that the model lacks changes nothing when it is fixed at zero.
        own = (*deviations, *parameters)
        unused = {
            n for n, value in self.fixed.items() if (n in DEVIATIONS or n in TIDES) and n not in own and not value
        }
        if "phi_jl" not in defaults and "a_1" in parameters:
            unused |= {"phi_12", "phi_jl"}  # aligned spins have no azimuths
        entries = {name: entry for name, entry in self._entries.items() if name not in unused}
        for name, entry in entries.items():
            known = [*_MASSES, "chi_eff", "luminosity_distance", *defaults, *deviations]
            check_name(name, known, frame, "the prior", waveform)
            _check_role(name, entry)
            check_range(name, entry)
        for name in ("luminosity_distance", *deviations):
            if name not in entries:
                example = "PowerLaw(2, 50, 3000)" if name == "luminosity_distance" else "Uniform(-1, 1)"
                raise InputError(f'the prior needs {name}, for example {name} = "{example}"')
        prior = Prior(entries | {name: d for name, d in defaults.items() if name not in entries}, self.cosmology)
        if not prior.kept_share > 0:
            raise InputError("the prior is empty: its spins cannot meet the constraint on chi_eff")
        return prior

    def _spin_defaults(self, precessing: bool) -> dict[str, Distribution]:
        """A body's spin is aligned if the waveform has no other, or if the prior gives its chi."""
        defaults: dict[str, Distribution] = {}
        for body in "12":
            size, tilt, aligned = f"a_{body}", f"tilt_{body}", f"chi_{body}"
            if precessing and aligned not in self._entries:
                defaults |= {size: SPIN_MAGNITUDE, **{name: ISOTROPIC[name] for name in (tilt, "phi_12", "phi_jl")}}
            elif precessing and self._entries.keys() & {size, tilt}:
                raise InputError(f"the prior has {aligned}, which makes that spin aligned: remove {size} and {tilt}")
            else:
                defaults[aligned] = SPIN
        return defaults

    def aligned_spin(self, body: str) -> Distribution:
        """The distribution of chi_1 or chi_2. If that spin precesses, it is a histogram of a cos(tilt)."""
        if f"a_{body}" not in self._entries:
            return self._entries.get(f"chi_{body}", SPIN)
        return _projected_spin(self._entries[f"a_{body}"], self._entries[f"tilt_{body}"])

    def fixing(self, values: Mapping[str, float]) -> Prior:
        """This prior with some parameters fixed."""
        return self.replacing({name: float(value) for name, value in values.items()})

    def replacing(self, entries: Mapping[str, Any]) -> Prior:
        """This prior with other distributions for some parameters."""
        return Prior({**self._entries, **entries}, self.cosmology)

    def bounds(self, name: str) -> Range:
        """The lowest and highest value of a parameter, which are equal if it is fixed. For masses see ``masses``."""
        return self._entries[name].minimum, self._entries[name].maximum

    @cached_property
    def masses(self) -> MassPrior:
        """The support of the prior in chirp mass and mass ratio."""
        masses = unredshifted(self._entries)
        if self._as_emitted is not None:
            if self.automatic and self.automatic[0] in (*MASSES, "luminosity_distance"):
                raise InputError(f'with masses in the source frame, {self.automatic[0]} needs a range and not "auto"')
            masses = envelope(masses, self.cosmology.redshift(np.array(self.bounds("luminosity_distance"))))
        return _mass_prior(tuple(masses.items()))

    @cached_property
    def _as_emitted(self) -> Prior | None:
        """If the masses are in the source's frame, the prior that has the same numbers for those of the detector."""
        if not self._entries.keys() & SOURCE_MASSES:
            return None
        rest = {name: entry for name, entry in self._entries.items() if name not in _MASSES}
        return Prior(unredshifted(self._entries) | rest, self.cosmology)

    def ln_frame_weight(self, values: Mapping[str, Any]) -> Any:
        """What ``ln_constrained_density`` lacks for masses in the source's frame, which needs the distance.

        For those, ``masses`` and that density are a broad stand-in in the detector's frame, for coordinates to follow.
        """
        if self._as_emitted is None:
            return 0.0
        stretch = 1 + self.cosmology.redshift(values["luminosity_distance"])
        own = self._as_emitted.ln_constrained_density({**values, "chirp_mass": values["chirp_mass"] / stretch})
        return np.where(np.isfinite(own), own - np.log(stretch) - self.ln_constrained_density(values).clip(-1e300), own)

    @cached_property
    def kept_share(self) -> float:
        """The probability that a draw from the independent distributions meets every constraint."""
        if "chi_eff" not in self.constraints:
            return float(self.masses.weights.sum())
        spins = map(self.aligned_spin, "12")
        return _share_within_effective_spin(self.masses, self.constraints["chi_eff"], *spins)

    def ln_density(self, values: Mapping[str, Any]) -> Any:
        """The normalised log-density in d(chirp_mass) d(mass_ratio) and every other free parameter.

        With a fixed mass scale the measure of the masses is d(mass_ratio); with a fixed ratio, d(chirp_mass).
        """
        total = self.ln_constrained_density(values) + self.ln_frame_weight(values)
        for name, distribution in self.distributions.items():
            if name not in _MASSES:
                total = total + distribution.ln_density(values[name])
        return total

    def ln_constrained_density(self, values: Mapping[str, Any]) -> Any:
        """The part of ``ln_density`` that is no one-dimensional factor: masses, constraints and normalisation."""
        q = np.asarray(values["mass_ratio"], dtype=float)
        total = self.masses.ln_unnormalised_density(np.asarray(values["chirp_mass"]), q) - log(self.kept_share)
        if "chi_eff" in self.constraints:
            low, high = self.constraints["chi_eff"]
            chi_eff = derived(_with_aligned_spins({**self.fixed, **values}))["chi_eff"]
            total = np.where((chi_eff >= low) & (chi_eff <= high), total, -np.inf)
        return total

    def sample(self, rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
        """n independent draws of every free and fixed parameter, with all mass parameters and chi_eff."""
        if self._as_emitted is not None:
            emitted = self._as_emitted.sample(rng, n)
            stretch = 1 + self.cosmology.redshift(emitted["luminosity_distance"])
            own = {name: emitted[plain] for name, plain in SOURCE_MASSES.items()}
            return emitted | own | {name: emitted[name] * stretch for name in MASS_SCALES}
        drawn = {name: entry for name, entry in self._entries.items() if name not in self.constraints}
        coupled: dict[str, Distribution] = {f"chi_{body}": SPIN for body in "12" if f"a_{body}" not in drawn}
        coupled |= {name: d for name, d in drawn.items() if name in (*MASSES, *ALIGNED_SPINS, *PRECESSING_SPINS)}
        batches: list[dict[str, np.ndarray]] = []
        count = 0
        while count < n or not batches:
            size = int(min(1.1 * (n - count) / self.kept_share + 16, 2**20))
            values = _with_aligned_spins({name: entry.quantile(rng.random(size)) for name, entry in coupled.items()})
            values["chirp_mass"], values["mass_ratio"] = chirp_mass_and_ratio(values)
            keep = np.isfinite(self.ln_constrained_density(values)) & self.masses.keeps(values)
            batches.append({name: column[keep] for name, column in derived(values).items()})
            count += keep.sum()
        samples = {name: np.concatenate([batch[name] for batch in batches])[:n] for name in batches[0]}
        return samples | {name: entry.quantile(rng.random(n)) for name, entry in drawn.items() if name not in coupled}

    @cached_property
    def edges(self) -> dict[str, Range]:
        """The ranges that could cut a posterior: of every constraint and free parameter, except whole angles."""
        edges = {name: self.bounds(name) for name in (*self.distributions, *self.constraints)}
        if {"mass_1", "mass_2"} <= self.distributions.keys():
            edges |= {name: self.masses.component_range(name) for name in ("mass_1", "mass_2")}
        whole = {name: angle.maximum - angle.minimum - 1e-4 for name, angle in ISOTROPIC.items()}
        return {name: (low, high) for name, (low, high) in edges.items() if high - low < whole.get(name, np.inf)}

    def describe(self) -> dict[str, str | float]:
        """Each parameter's text or fixed value. ``Prior(prior.describe(), prior.cosmology)`` equals this prior."""
        return {name: self.fixed.get(name, str(entry)) for name, entry in self._entries.items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and self._entries == other._entries

    def __hash__(self) -> int:
        return hash(frozenset(self._entries.items()))

    def __repr__(self) -> str:
        return f"Prior({self.describe()})"


def _with_aligned_spins(values: Mapping[str, Any]) -> dict[str, Any]:
    precessing = (body for body in "12" if f"a_{body}" in values and f"chi_{body}" not in values)
    return {**values, **{f"chi_{body}": values[f"a_{body}"] * np.cos(values[f"tilt_{body}"]) for body in precessing}}


@lru_cache(maxsize=64)
def _projected_spin(size: Distribution, tilt: Distribution) -> Distribution:
    return Histogram.of_product(size, lambda unit: np.cos(tilt.quantile(unit)))


def check_name(name: str, known: list[str], frame: Frame, where: str, waveform: str = "the waveform") -> None:
    """Refuse a parameter that is not among the known ones, saying what was probably meant."""
    if name in known:
        return
    other = BARYCENTRE if frame == GEOCENTRE else GEOCENTRE
    for role, foreign in vars(other).items():
        if name == foreign:
            raise InputError(f"{where} has {name}, but for these detectors the {role} is {vars(frame)[role]}")
    if name in DEVIATIONS:
        raise InputError(f"{where} has {name}, but the model lacks that deviation")
    if name in PRECESSING_SPINS:
        raise InputError(
            f"{where} has {name}, but {waveform} has aligned spins only. Use IMRPhenomXPHM, or replace a_1, a_2, "
            "tilt_1, "
            'tilt_2, phi_12 and phi_jl by chi_1 and chi_2, for example chi_1 = "AlignedSpin(Uniform(0, 0.99))"'
        )
    if name in TIDES:
        raise InputError(f"{where} has {name}, but {waveform} has no tides. Remove it, or use IMRPhenomXP_NRTidalv3")
    if name in ("lambda_tilde", "delta_lambda_tilde"):
        raise InputError(f"{where} has {name}; give the tides of the two bodies, as lambda_1 and lambda_2")
    if name in ("alpha", "A_eff", "A_alpha"):
        raise InputError(
            f"{where} has {name}, but A_eff depends on the distance and is not sampled. Replace alpha and A_eff by "
            "one term, such as "
            'a_alpha_2p5 = "auto" in [test] for alpha = 2.5, which is A_alpha itself, in eV^(2 - alpha)'
        )
    meant = [real for real, row in PARAMETERS.items() if name.lower() in map(str.lower, row.aliases)]
    hint = f"did you mean {meant[0]!r}?" if meant else suggestion(name, [*known, *DEVIATIONS])
    raise InputError(f"{where} has an unknown parameter {name!r}; {hint}")


def check_range(name: str, entry: Distribution) -> None:
    """Refuse a value or distribution that reaches unphysical values."""
    if name not in PARAMETERS or isinstance(entry, Constraint):
        return
    row = PARAMETERS[name]
    said = f"{name} = {entry.peak:g}" if isinstance(entry, DeltaFunction) else f"{name} = {entry}"
    if entry.minimum < row.minimum or entry.maximum > row.maximum:
        unit = " radians" if row.unit == "rad" else ""
        raise InputError(f"{said} leaves the physical range, {row.minimum:.8g} to {row.maximum:.8g}{unit}")
    if (
        entry.minimum if name in (*MASS_SCALES, *SOURCE_MASSES, "luminosity_distance") else entry.maximum
    ) == 0 and name in _POSITIVE:
        raise InputError(f"{said} must stay above 0")


def _check_role(name: str, entry: Distribution) -> None:
    if isinstance(entry, Constraint) and name not in (*_MASSES, "chi_eff"):
        raise InputError(f"a Constraint applies to masses and chi_eff only; give {name} a distribution")
    if name == "chi_eff" and not isinstance(entry, Constraint):
        raise InputError("chi_eff can only take a Constraint; give distributions to chi_1 and chi_2")


@lru_cache(maxsize=64)
def _mass_prior(entries: tuple[tuple[str, Distribution], ...]) -> MassPrior:
    given = {name: entry for name, entry in entries if not isinstance(entry, Constraint)}
    return MassPrior(given, {name: (entry.minimum, entry.maximum) for name, entry in entries if name not in given})


@lru_cache(maxsize=64)
def _share_within_effective_spin(masses: MassPrior, limits: Range, chi_1: Distribution, chi_2: Distribution) -> float:
    """∫ p(q) P(low ≤ (χ₁ + q χ₂)/(1 + q) ≤ high) dq: one spin through its cdf, the other by the midpoint rule."""
    q = masses.ratios[:, None]
    shares = [1 / (1 + q), q / (1 + q)]
    spins = [chi_1, chi_2]
    if isinstance(chi_1, DeltaFunction):
        if isinstance(chi_2, DeltaFunction) and not all(limits[0] <= spin.minimum <= limits[1] for spin in spins):
            raise InputError("a Constraint on chi_eff needs a free spin")
        shares, spins = shares[::-1], spins[::-1]
    other = shares[1] * spins[1].quantile((np.arange(1024) + 0.5) / 1024)
    low, high = (spins[0].cdf((limit - other) / shares[0]) for limit in (limits[0] - 1e-15, limits[1]))
    return float(masses.weights @ (high - low).mean(axis=1))
