"""Names, units and labels of every parameter, and conversions between mass and spin parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, pi
from typing import Any

import numpy as np

from dephase.arrays import namespace
from dephase.cosmology import Cosmology
from dephase.errors import InputError


@dataclass(frozen=True)
class Parameter:
    """One row of the table: LaTeX label (without dollars), unit, physical range and other codes' names."""

    label: str
    unit: str = ""
    minimum: float = -inf
    maximum: float = inf
    aliases: tuple[str, ...] = ()


#: dchi name -> (n, twice the post-Newtonian order; whether the term multiplies ln v).
POST_NEWTONIAN = {
    "dchi_minus2": (-2, False),
    "dchi_minus1": (-1, False),
    **{f"dchi_{n}": (n, False) for n in range(5)},
    "dchi_5l": (5, True),
    "dchi_6": (6, False),
    "dchi_6l": (6, True),
    "dchi_7": (7, False),
}
#: The coefficients after the inspiral, of IMRPhenomD and of IMRPhenomX.
PHENOM_D = ("dbeta_2", "dbeta_3", "dalpha_2", "dalpha_3", "dalpha_4", "dalpha_5")
PHENOM_X = ("db_1", "db_2", "db_3", "db_4", "dc_1", "dc_2", "dc_4", "dc_l")
MERGER_RINGDOWN = (*PHENOM_D, *PHENOM_X)
#: ppE name -> b in δΨ = β u^b. b = 0 is a constant phase.
PPE = {f"ppe_{b}".replace("-", "minus"): b for b in range(-13, 3) if b != 0}
#: Dispersion name -> α in E² = p² + A_α p^α. α = 2 is a constant delay.
DISPERSION = {f"dispersion_{n / 2:g}".replace(".", "p").replace("-", "minus"): n / 2 for n in range(-6, 9) if n != 4}
QUADRUPOLE = ("dkappa_s", "dkappa_a")
#: The name of a harmonic's change of amplitude -> its m.
HARMONIC_AMPLITUDES = {"amplitude_21": 1, "amplitude_33": 3}
BIREFRINGENCE = ("birefringence_velocity", "birefringence_amplitude")
#: The name of a coupling -> its theory's key in ``deviations.couplings``.
COUPLINGS = {
    "dipole_b": "dipole",
    "inverse_omega": "brans_dicke",
    "sqrt_alpha_gb": "scalar_gauss_bonnet",
    "sqrt_alpha_cs": "dynamical_chern_simons",
    "gdot_over_g": "varying_g",
}
DEVIATIONS = (
    *(*POST_NEWTONIAN, *MERGER_RINGDOWN, *PPE, *DISPERSION),
    *(*QUADRUPOLE, *HARMONIC_AMPLITUDES, *BIREFRINGENCE, "acceleration", *COUPLINGS),
)
#: Parameters of effects that GR allows. An acceleration may be tested instead, as the LVK does.
EFFECTS = ("eccentricity", "acceleration", "morse_phase", "lens_mass", "lens_offset")

MASS_SCALES = ("mass_1", "mass_2", "total_mass", "chirp_mass")
MASS_RATIOS = ("mass_ratio", "inverse_mass_ratio", "symmetric_mass_ratio")
MASSES = (*MASS_SCALES, *MASS_RATIOS)
ALIGNED_SPINS = ("chi_1", "chi_2")
PRECESSING_SPINS = ("a_1", "tilt_1", "a_2", "tilt_2", "phi_12", "phi_jl")
#: LAL's components at the reference frequency, which an injection may give with ``iota`` in place of the above.
CARTESIAN_SPINS = tuple(f"spin_{body}{axis}" for body in "12" for axis in "xyz")
TIDES = ("lambda_1", "lambda_2")


def _generation_row(name: str) -> Parameter:
    family, index = name.split("_")
    symbol = {"dchi": r"\chi", "dbeta": r"\beta", "dalpha": r"\alpha", "db": " b", "dc": " c"}[family]
    aliases = (family + index, family + index.capitalize(), f"{family}_{index.capitalize()}")
    return Parameter(rf"\delta{symbol}_{{{index.replace('minus', '-')}}}", aliases=tuple(sorted(set(aliases) - {name})))


PARAMETERS: dict[str, Parameter] = {
    "mass_1": Parameter("m_1", "M_sun", 0, inf, ("m1", "mass1")),
    "mass_2": Parameter("m_2", "M_sun", 0, inf, ("m2", "mass2")),
    "total_mass": Parameter("M", "M_sun", 0, inf, ("mtotal",)),
    "chirp_mass": Parameter(r"\mathcal{M}", "M_sun", 0, inf, ("mc", "mchirp")),
    "mass_ratio": Parameter("q", "", 0, 1, ("q",)),
    "inverse_mass_ratio": Parameter("1/q", "", 1, inf),
    "symmetric_mass_ratio": Parameter(r"\eta", "", 0, 0.25, ("eta",)),
    "chi_1": Parameter(r"\chi_1", "", -1, 1, ("a1z", "spin1z", "chi1")),
    "chi_2": Parameter(r"\chi_2", "", -1, 1, ("a2z", "spin2z", "chi2")),
    "chi_eff": Parameter(r"\chi_\mathrm{eff}", "", -1, 1),
    "chi_p": Parameter(r"\chi_p", "", 0, 1),
    **{f"a_{body}": Parameter(f"a_{body}", "", 0, 1) for body in "12"},
    **{f"tilt_{body}": Parameter(rf"\theta_{body}", "rad", 0, pi) for body in "12"},
    "phi_12": Parameter(r"\phi_{12}", "rad"),
    "phi_jl": Parameter(r"\phi_{JL}", "rad"),
    **{name: Parameter(f"S_{{{name[-2:]}}}", "", -1, 1) for name in CARTESIAN_SPINS},
    "iota": Parameter(r"\iota", "rad", 0, pi),
    **{f"lambda_{body}": Parameter(rf"\Lambda_{body}", "", 0, inf, (f"lambda{body}",)) for body in "12"},
    "lambda_tilde": Parameter(r"\tilde\Lambda", "", 0, inf),
    "redshift": Parameter("z", "", 0, inf),
    "mass_1_source": Parameter(r"m_1^\mathrm{src}", "M_sun", 0, inf),
    "mass_2_source": Parameter(r"m_2^\mathrm{src}", "M_sun", 0, inf),
    "total_mass_source": Parameter(r"M^\mathrm{src}", "M_sun", 0, inf),
    "chirp_mass_source": Parameter(r"\mathcal{M}^\mathrm{src}", "M_sun", 0, inf),
    "final_mass": Parameter("M_f", "M_sun", 0, inf),
    "final_mass_source": Parameter(r"M_f^\mathrm{src}", "M_sun", 0, inf),
    "final_spin": Parameter(r"\chi_f", "", -1, 1),
    "luminosity_distance": Parameter("d_L", "Mpc", 0, inf, ("dist", "distance")),
    "theta_jn": Parameter(r"\theta_{JN}", "rad", 0, pi, ("inclination",)),
    "psi": Parameter(r"\psi", "rad", aliases=("polarization", "polarisation")),
    "phase": Parameter(r"\phi", "rad", aliases=("coa_phase",)),
    "ra": Parameter(r"\mathrm{RA}", "rad", aliases=("right_ascension",)),
    "dec": Parameter(r"\mathrm{Dec}", "rad", -pi / 2, pi / 2, ("declination",)),
    "geocent_time": Parameter("t_c", "s", aliases=("time", "tc")),
    "ecliptic_longitude": Parameter(r"\lambda", "rad"),
    "ecliptic_latitude": Parameter(r"\beta", "rad", -pi / 2, pi / 2),
    "barycentre_time": Parameter("t_c", "s"),
    "snr": Parameter(r"\rho", "", 0, inf),
    "log_likelihood": Parameter(r"\ln L", aliases=("logl",)),
    **{name: _generation_row(name) for name in (*POST_NEWTONIAN, *MERGER_RINGDOWN)},
    **{name: Parameter(rf"\beta_{{{b}}}") for name, b in PPE.items()},
    **{name: Parameter(rf"\delta\phi_{{{alpha:g}}}") for name, alpha in DISPERSION.items()},
    **{name: Parameter(rf"\delta\kappa_{name[-1]}", aliases=(f"dquadmon{name[-1]}",)) for name in QUADRUPOLE},
    **{name: Parameter(rf"\delta A_{{{name[-2:]}}}") for name in HARMONIC_AMPLITUDES},
    "birefringence_velocity": Parameter("k_V^{(5)}", "m", aliases=("kv5",)),
    "birefringence_amplitude": Parameter(r"\kappa"),
    "acceleration": Parameter("a/c", "1/s", aliases=("a_by_c",)),
    "dipole_b": Parameter("B"),
    "inverse_omega": Parameter(r"1/\omega", "", 0, inf),
    "sqrt_alpha_gb": Parameter(r"\sqrt{\alpha_\mathrm{GB}}", "km", 0, inf),
    "sqrt_alpha_cs": Parameter(r"\sqrt{\alpha_\mathrm{CS}}", "km", 0, inf),
    "gdot_over_g": Parameter(r"\dot G/G", "1/yr"),
    "eccentricity": Parameter("e_{10}", "", 0, 0.6),
    "morse_phase": Parameter(r"\phi_\mathrm{Morse}", "rad"),
    "lens_mass": Parameter("M_{Lz}", "M_sun", 0, inf),
    "lens_offset": Parameter("y", "", 0.01, 100),
}


@dataclass(frozen=True)
class Frame:
    """The names that a kind of detector gives to the sky position and the time of merger."""

    longitude: str
    latitude: str
    time: str


GEOCENTRE = Frame("ra", "dec", "geocent_time")
BARYCENTRE = Frame("ecliptic_longitude", "ecliptic_latitude", "barycentre_time")


def per_chirp_mass(name: str, mass_ratio: Any) -> Any:
    """A mass scale in units of the chirp mass, from m₁ = Mc (1 + q)^⅕ q^-⅗ with q = m₂/m₁ ≤ 1."""
    primary = (1 + mass_ratio) ** 0.2 * mass_ratio**-0.6
    scales = {"mass_1": 1, "mass_2": mass_ratio, "total_mass": 1 + mass_ratio, "chirp_mass": 1 / primary}
    return primary * scales[name]


def derived(values: Mapping[str, Any]) -> dict[str, Any]:
    """Add every mass parameter and chi_eff to values that hold chirp_mass, mass_ratio, chi_1 and chi_2.

    Values with precessing spins also gain chi_p, and those with tides lambda_tilde.
    """
    q = values["mass_ratio"]
    combinations = {}
    if "a_1" in values or "a_2" in values:
        first, second = (values.get(f"a_{body}", 0.0) * np.sin(values.get(f"tilt_{body}", 0.0)) for body in "12")
        combinations["chi_p"] = np.maximum(first, second * q * (4 * q + 3) / (4 + 3 * q))
    if "lambda_1" in values and "lambda_2" in values:
        weighted = (1 + 12 * q) * values["lambda_1"] + (q + 12) * q**4 * values["lambda_2"]
        combinations["lambda_tilde"] = 16 / 13 * weighted / (1 + q) ** 5
    return {
        **values,
        **combinations,
        **{name: values["chirp_mass"] * per_chirp_mass(name, q) for name in ("mass_1", "mass_2", "total_mass")},
        "inverse_mass_ratio": 1 / q,
        "symmetric_mass_ratio": q / (1 + q) ** 2,
        "chi_eff": (values["chi_1"] + q * values["chi_2"]) / (1 + q),
    }


def in_source_frame(values: Mapping[str, Any], cosmology: Cosmology) -> dict[str, Any]:
    """The redshift z at the values' luminosity_distance, and each of their masses over 1 + z, as NAME_source."""
    redshift = cosmology.redshift(values["luminosity_distance"])
    masses = (name for name in (*MASS_SCALES, "final_mass") if name in values)
    return {"redshift": redshift, **{f"{name}_source": values[name] / (1 + redshift) for name in masses}}


def ratio_from(name: str, value: Any) -> Any:
    """q = m₂/m₁ ≤ 1 from any of the three mass ratios."""
    if name == "symmetric_mass_ratio":
        if np.any(np.asarray(value) > 0.25 + 1e-12):
            raise InputError(f"symmetric_mass_ratio cannot exceed 0.25, but is {np.max(value):g}")
        asymmetry = np.sqrt(np.maximum(1 - 4 * np.asarray(value), 0))
        return (1 - asymmetry) / (1 + asymmetry)
    return value if name == "mass_ratio" else 1 / value


def chirp_mass_and_ratio(values: Mapping[str, Any]) -> tuple[Any, Any]:
    """(Mc, q) from mass_1 and mass_2 in either order, or from one mass and one mass ratio."""
    scales = [name for name in MASS_SCALES if name in values]
    ratios = [name for name in MASS_RATIOS if name in values]
    if scales and ratios:
        q = ratio_from(ratios[0], values[ratios[0]])
        return values[scales[-1]] / per_chirp_mass(scales[-1], q), q
    if "mass_1" in values and "mass_2" in values:
        pair = values["mass_1"], values["mass_2"]
        xp = namespace(*pair)
        heavy, light = xp.where(pair[0] < pair[1], pair[1], pair[0]), xp.where(pair[0] < pair[1], *pair)
        return heavy / per_chirp_mass("mass_1", light / heavy), light / heavy
    raise InputError(
        "give mass_1 and mass_2, or one mass (chirp_mass, total_mass, mass_1, mass_2) and one ratio "
        f"({', '.join(MASS_RATIOS)}); found {', '.join(scales + ratios) or 'no mass'}"
    )
