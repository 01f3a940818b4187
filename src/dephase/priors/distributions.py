"""One-dimensional distributions, with bilby's names and order of arguments."""

from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from math import erfc, inf, isfinite, log, pi, sqrt
from typing import Any

import numpy as np

from dephase.errors import InputError


class Distribution:
    """A normalised density on the finite range from ``minimum`` to ``maximum``. Its text parses back to it."""

    minimum: float
    maximum: float

    def __post_init__(self) -> None:
        if not (isfinite(self.minimum) and isfinite(self.maximum)):
            raise InputError(f"{self} needs a finite range")
        if self.minimum >= self.maximum:
            raise InputError(f"{self} is empty: its minimum must be below its maximum")

    def ln_density(self, x: Any) -> Any:
        """ln p(x), and -inf outside the range."""
        inside = np.minimum(np.maximum(x, self.minimum), self.maximum)
        with np.errstate(divide="ignore"):
            return np.where(inside == x, self._ln_density(inside), -inf)

    def cdf(self, x: Any) -> Any:
        """The probability of a value below x."""
        return self._cdf(np.clip(x, self.minimum, self.maximum))

    def quantile(self, u: Any) -> Any:
        """The value below which a share u lies."""
        with np.errstate(divide="ignore"):
            return np.clip(self._quantile(np.asarray(u, dtype=float)), self.minimum, self.maximum)

    @classmethod
    def argument_names(cls) -> tuple[str, ...]:
        """The arguments that are written in text, in order."""
        return tuple(name for name in signature(cls).parameters if name != "cosmology")

    def __repr__(self) -> str:
        arguments = (getattr(self, name) for name in self.argument_names())
        texts = (str(a) if isinstance(a, Distribution) else repr(float(a)).removesuffix(".0") for a in arguments)
        return f"{type(self).__name__}({', '.join(texts)})"

    def _ln_density(self, x: Any) -> Any:
        raise NotImplementedError

    def _cdf(self, x: Any) -> Any:
        raise NotImplementedError

    def _quantile(self, u: Any) -> Any:
        raise NotImplementedError


def spread_of(distribution: Distribution) -> float:
    """A width from the central 68% of a distribution, scaled to equal a uniform one's standard deviation."""
    return 0.4245 * float(np.ptp(distribution.quantile(np.array([0.16, 0.84]))))


@dataclass(frozen=True, repr=False)
class Uniform(Distribution):
    """p(x) is constant."""

    minimum: float
    maximum: float

    def _ln_density(self, x: Any) -> Any:
        return -log(self.maximum - self.minimum)

    def _cdf(self, x: Any) -> Any:
        return (x - self.minimum) / (self.maximum - self.minimum)

    def _quantile(self, u: Any) -> Any:
        return self.minimum + u * (self.maximum - self.minimum)


@dataclass(frozen=True, repr=False)
class PowerLaw(Distribution):
    """p(x) ∝ x^alpha."""

    alpha: float
    minimum: float
    maximum: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minimum < 0 or (self.minimum == 0 and self.alpha <= -1):
            raise InputError(f"{self} cannot be normalised: raise its minimum above 0")
        with np.errstate(all="ignore"):
            if not 0 < self._integral < inf:
                raise InputError(f"{self} is too steep to be normalised")

    def _primitive(self, x: Any) -> Any:
        """∫ y^alpha dy in y = x/maximum, which keeps large powers in range."""
        y = np.divide(x, self.maximum)
        return np.log(y) if self.alpha == -1 else y ** (self.alpha + 1) / (self.alpha + 1)

    @cached_property
    def _integral(self) -> float:
        return self._primitive(self.maximum) - self._primitive(self.minimum)

    def _ln_density(self, x: Any) -> Any:
        return (self.alpha * np.log(x / self.maximum) if self.alpha else 0) - log(self._integral * self.maximum)

    def _cdf(self, x: Any) -> Any:
        return (self._primitive(x) - self._primitive(self.minimum)) / self._integral

    def _quantile(self, u: Any) -> Any:
        primitive, power = (1 - u) * self._primitive(self.minimum) + u * self._primitive(self.maximum), self.alpha + 1
        return self.maximum * ((primitive * power) ** (1 / power) if power else np.exp(primitive))


@dataclass(frozen=True, repr=False)
class LogUniform(PowerLaw):
    """p(x) ∝ 1/x."""

    alpha: float = field(default=-1, init=False)


@dataclass(frozen=True, repr=False)
class SymmetricLogUniform(Distribution):
    """p(x) ∝ 1/|x| for smallest ≤ |x| ≤ maximum. bilby calls the smallest size ``minimum``."""

    smallest: float
    maximum: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "minimum", -self._size.maximum)

    @cached_property
    def _size(self) -> LogUniform:
        return LogUniform(self.smallest, self.maximum)

    def _ln_density(self, x: Any) -> Any:
        return self._size.ln_density(np.abs(x)) - log(2)

    def _cdf(self, x: Any) -> Any:
        return (1 + np.sign(x) * self._size.cdf(np.abs(x))) / 2

    def _quantile(self, u: Any) -> Any:
        return np.copysign(self._size.quantile(np.abs(2 * u - 1)), u - 0.5)


@dataclass(frozen=True, repr=False)
class Sine(Distribution):
    """p(x) ∝ sin x: an isotropic polar angle, in radians."""

    minimum: float = 0.0
    maximum: float = pi
    _pole = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minimum < self._pole or self.maximum > self._pole + pi:
            raise InputError(f"{self} must lie between {self._pole:.6f} and {self._pole + pi:.6f} radians")

    def _area(self, x: Any) -> Any:
        return np.cos(self.minimum - self._pole) - np.cos(x - self._pole)

    def _ln_density(self, x: Any) -> Any:
        return np.log(np.sin(x - self._pole) / self._area(self.maximum))

    def _cdf(self, x: Any) -> Any:
        return self._area(x) / self._area(self.maximum)

    def _quantile(self, u: Any) -> Any:
        cosine = np.cos(self.minimum - self._pole) - u * self._area(self.maximum)
        return self._pole + np.arccos(np.clip(cosine, -1, 1))


@dataclass(frozen=True, repr=False)
class Cosine(Sine):
    """p(x) ∝ cos x: an isotropic latitude, in radians."""

    minimum: float = -pi / 2
    maximum: float = pi / 2
    _pole = -pi / 2


@dataclass(frozen=True, repr=False)
class TruncatedGaussian(Distribution):
    """p(x) ∝ exp(-(x - mu)²/2 sigma²) between minimum and maximum."""

    mu: float
    sigma: float
    minimum: float
    maximum: float

    def __post_init__(self) -> None:
        if not self.sigma > 0:
            raise InputError(f"{self} needs sigma above 0")
        super().__post_init__()
        if not abs(self._tails[1] - self._tails[0]) > 0:
            raise InputError(f"{self} is empty: its range lies too far from its mean")

    @property
    def _scale(self) -> float:
        """sigma, mirrored for a range in the upper tail, where the normal cdf would round to 1."""
        return -self.sigma if self.minimum > self.mu else self.sigma

    @cached_property
    def _tails(self) -> list[float]:
        return [erfc((self.mu - x) / self._scale / sqrt(2)) / 2 for x in (self.minimum, self.maximum)]

    def _ln_density(self, x: Any) -> Any:
        low, high = self._tails
        return -0.5 * ((x - self.mu) / self.sigma) ** 2 - log(sqrt(2 * pi) * self.sigma * abs(high - low))

    def _cdf(self, x: Any) -> Any:
        from scipy.special import ndtr

        low, high = self._tails
        return (ndtr((x - self.mu) / self._scale) - low) / (high - low)

    def _quantile(self, u: Any) -> Any:
        from scipy.special import ndtri

        low, high = self._tails
        return self.mu + self._scale * ndtri((1 - u) * low + u * high)


@dataclass(frozen=True, repr=False)
class Gaussian(TruncatedGaussian):
    """A normal distribution, cut at ±10 sigma, which leaves out 2e-23 of it."""

    minimum: float = field(init=False)
    maximum: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "minimum", self.mu - 10 * self.sigma)
        object.__setattr__(self, "maximum", self.mu + 10 * self.sigma)
        super().__post_init__()


@dataclass(frozen=True, repr=False)
class DeltaFunction(Distribution):
    """A fixed value. It adds nothing to a log-density."""

    peak: float

    def __post_init__(self) -> None:
        if not isfinite(self.peak):
            raise InputError(f"a fixed value must be finite, not {self.peak}")
        object.__setattr__(self, "minimum", self.peak)
        object.__setattr__(self, "maximum", self.peak)

    def cdf(self, x: Any) -> Any:
        return np.greater_equal(x, self.peak).astype(float)

    def _ln_density(self, x: Any) -> Any:
        return 0.0

    def _quantile(self, u: Any) -> Any:
        return u


@dataclass(frozen=True, repr=False)
class Constraint(Uniform):
    """A range to which a derived parameter is confined. A Prior is renormalised to it."""
