"""IMRPhenomD (Husa et al. 2016, Khan et al. 2016), with time and phase anchored at the peak of the amplitude."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import pi
from typing import Any, ClassVar

from dephase.arrays import Array, arctan, namespace, piecewise, polynomial
from dephase.parameters import PHENOM_D
from dephase.waveforms.binary import Binary
from dephase.waveforms.phenom_fits import fitted_coefficients, ringdown
from dephase.waveforms.series import Series, added, derivative, line, on_grid, rescaled, value_and_slope

PHASE_JOIN = 0.018  # Mf
AMPLITUDE_JOIN = 0.014
CUTOFF = 0.2


@dataclass(frozen=True)
class InspiralMergerRingdown:
    """The shape of IMRPhenomD: three regions, joined with continuous value and slope after any deviation."""

    name: ClassVar = "IMRPhenomD"
    #: The deviations that change its own fitted coefficients.
    coefficients: ClassVar = PHENOM_D
    has_merger: ClassVar = True
    third_order_spin_spin: ClassVar = False
    #: Mf at which a band ends by default, clear of the cut-off.
    last_frequency: ClassVar = 0.19

    def phase_terms(self, binary: Binary, inspiral: Series, changes: Mapping[str, Array]) -> Any:
        """Three series in f, their joins in Hz, and the arctangent of the ringdown."""
        fits, frequency, damping, peak = _calibration(binary)
        fits = {
            **fits,
            **{name[1:]: fits[name[1:]] * (1 + change) for name, change in changes.items() if name in PHENOM_D},
        }
        eta, mass = binary.eta, binary.total_mass
        xp = namespace(peak)
        early = added(inspiral, {((n + 2) / 3, 0): fits[f"sigma_{n}"] * (3 / (n + 2)) / eta for n in (1, 2, 3, 4)})
        # The joins fix each region's constant and linear terms, so β₁ and α₁ drop out.
        middle: Series = {(0.0, 1): fits["beta_2"] / eta, (-3.0, 0): -fits["beta_3"] / (3 * eta)}
        late: Series = {(-1.0, 0): -fits["alpha_2"] / eta, (0.75, 0): 4 / 3 * fits["alpha_3"] / eta}
        step = (fits["alpha_4"] / eta, fits["alpha_5"] * frequency, damping)

        def late_phase(x: Array) -> tuple[Array, Array]:
            value, slope = value_and_slope(late, x)
            return value + _step(step, x, False), slope + _step(step, x, True)

        def gap(left: tuple[Array, Array], right: tuple[Array, Array], x: Array) -> Series:
            return line(left[0] - right[0], left[1] - right[1], x)

        join = frequency / 2
        early = added(early, gap(value_and_slope(middle, PHASE_JOIN), value_and_slope(early, PHASE_JOIN), PHASE_JOIN))
        late = added(late, gap(value_and_slope(middle, join), late_phase(join), join))
        at_peak = zip(value_and_slope(middle, peak), late_phase(peak), strict=True)
        value, slope = (xp.where(peak < join, before, after) for before, after in at_peak)
        anchor = line(-value, -slope, peak)
        return {
            "regions": [rescaled(added(region, anchor), mass) for region in (early, middle, late)],
            "joins": (PHASE_JOIN / mass, join / mass),
            "step": (step[0], step[1] / mass, step[2] / mass),
        }

    def phase(self, terms: Any, f: Array, slope: bool = False) -> Array:
        """Ψ, or dΨ/df, with shape (..., n)."""
        early, middle, late = (derivative(series) if slope else series for series in terms["regions"])
        step = [term[..., None] for term in terms["step"]]
        regions = (
            lambda x: on_grid(early, x),
            lambda x: on_grid(middle, x),
            lambda x: on_grid(late, x) + _step(step, x, slope),
        )
        return piecewise(f, terms["joins"], regions)

    def amplitude_terms(self, binary: Binary) -> Any:
        """The inspiral's series, the quartic that bridges to the peak and the damped Lorentzian, all in f."""
        fits, frequency, damping, peak = _calibration(binary)
        mass, width = binary.total_mass, damping * fits["gamma_3"]
        early = added(_inspiral_amplitude(binary), {((n + 6) / 3, 0): fits[f"rho_{n}"] for n in (1, 2, 3)})
        height = fits["gamma_1"] / width
        start, start_slope = value_and_slope(early, AMPLITUDE_JOIN)
        end = _lorentzian((height, frequency, width, fits["gamma_2"]), peak)
        offset = (peak - frequency) / width
        end_slope = -end * (fits["gamma_2"] + 2 * offset / (1 + offset * offset)) / width
        # Hermite's cubic on u in [0, 1], plus the multiple of u²(1 - u)² that meets the fitted middle value.
        span = peak - AMPLITUDE_JOIN
        rise, left, right = end - start, start_slope * span, end_slope * span
        bump = 16 * (fits["middle"] - (start + end) / 2 - (left - right) / 8)
        return {
            "early": rescaled(early, mass),
            "bridge": (start, left, 3 * rise - 2 * left - right + bump, left + right - 2 * rise - 2 * bump, bump),
            "late": (height, frequency / mass, width / mass, fits["gamma_2"]),
            "joins": (AMPLITUDE_JOIN / mass, peak / mass, CUTOFF / mass, mass / span),
        }

    def relative_amplitude(self, terms: Any, f: Array) -> Array:
        """The amplitude over the Newtonian one, with shape (..., n)."""
        *joins, per_span = terms["joins"]
        bridge, late = ([term[..., None] for term in terms[name]] for name in ("bridge", "late"))
        regions = (
            lambda x: on_grid(terms["early"], x),
            lambda x: polynomial((x - joins[0][..., None]) * per_span[..., None], bridge),
            lambda x: _lorentzian(late, x),
            lambda x: 0.0,
        )
        return piecewise(f, joins, regions)


def _calibration(binary: Binary) -> tuple[dict[str, Array], Array, Array, Array]:
    """The fitted coefficients, M f_RD, M f_damp and M f_peak. Phase and amplitude share them."""
    if "calibration" not in binary.shared:
        fits = fitted_coefficients(binary)
        frequency, damping = ringdown(binary)
        xp = namespace(frequency)
        root = xp.sqrt(xp.maximum(1 - fits["gamma_2"] ** 2, 1e-30))
        peak = frequency + damping * fits["gamma_3"] * (root - 1) / fits["gamma_2"]
        peak = xp.where(peak < 0, -peak, peak)
        binary.shared["calibration"] = fits, frequency, damping, peak
    return binary.shared["calibration"]


def _step(terms: Any, x: Array, slope: bool) -> Array:
    """height · arctan((x - centre)/width), or its derivative."""
    height, centre, width = terms
    offset = (x - centre) * (1 / width)
    return height / width / (1 + offset * offset) if slope else height * arctan(offset)


def _lorentzian(terms: Any, x: Array) -> Array:
    """height · exp(-decay · u)/(1 + u²), where u = (x - centre)/width."""
    height, centre, width, decay = terms
    offset = (x - centre) * (1 / width)
    xp = namespace(offset)
    return height * xp.exp(xp.minimum(-decay * offset, 50)) / (1 + offset * offset)


def _inspiral_amplitude(binary: Binary) -> Series:
    """The re-expanded post-Newtonian amplitude, Σ Aₙ (πMf)^(n/3), of Khan et al. 2016, appendix B."""
    eta, (chi_1, chi_2) = binary.eta, binary.spins
    cross = chi_1 * chi_2
    orders = {
        0: 1.0,
        2: (1804 * eta - 969) / 672,
        3: 0.0,
        4: polynomial(eta, [-27312085, -24 * (1975055 + 994896 * cross), 35371056]) / 8128512,
        5: 42840 * pi * (4 * eta - 1) / 32256,
        6: polynomial(
            eta,
            [
                -7 * 177520268561,
                12 * (545384828789 + 176491177632 * cross - 21384760320 * pi**2),
                -336 * (3248849057 + 3339284256 * cross),
                324322727232,
            ],
        )
        / 60085960704,
    }
    for share, spin, sign in zip(binary.shares, binary.spins, (1, -1), strict=True):
        lead, square = sign * binary.asymmetry, spin * spin
        orders[3] += spin * (162 * share - 44 * eta) / 48
        orders[4] += square * (eta - share) * (20575296 / 8128512)
        orders[5] += spin * polynomial(eta, [570394 * share, -4 * (91902 + 1579 * lead), -35632]) / 32256
        quadratic = [14 * 107414046432 * share, -12 * 77616 * (2610335 + 995766 * lead), 336 * 2943675504]
        linear = pi * (14 * 11087290368 * share - 12 * 5841690624 * eta)
        orders[6] += (square * polynomial(eta, quadratic) + spin * linear) / 60085960704
    return {(n / 3, 0): pi ** (n / 3) * value for n, value in orders.items()}
