"""The inspiral-merger-ringdown consistency test, against closed forms, PESummary and injections."""

import json

import numpy as np
import pytest
from scipy import optimize, stats

import dephase as dp
from dephase.analysis.consistency import imr_consistency, isco_frequency
from dephase.cli import main
from dephase.cosmology import SOLAR_MASS
from dephase.stats.fractional import differences

STUDY = """
[waveform]
model = "IMRPhenomD"
[data]
minimum_frequency = 20
maximum_frequency = 512
[detectors.H1]
sensitivity = "O4"
[injection]
mass_1 = 39
mass_2 = 32
snr = 40
[prior]
chirp_mass = "auto"
mass_ratio = "auto"
luminosity_distance = "auto"
[test]
dchi_3 = "auto"
[sampler]
effective_samples = 500
"""


@pytest.fixture
def study(tmp_path):
    (path := tmp_path / "study.toml").write_text(STUDY)
    return path


def consistency(path, *overrides, **options):
    loaded = dp.load_study(path, overrides)
    return imr_consistency(loaded.model(), loaded.data(), loaded.prior(), effective_samples=500, **options)


def remnants(seed, centre, widths, correlation=0.0, count=20_000):
    """Final masses and spins whose logarithms are Gaussian."""
    covariance = np.outer(widths, widths) * [[1, correlation], [correlation, 1]]
    return np.exp(np.random.default_rng(seed).multivariate_normal(np.log(centre), covariance, count)).T


@pytest.mark.parametrize("spin", [0.0, 0.7, 0.98])
def test_the_split_is_where_the_circular_orbits_energy_is_least(spin):
    def energy(r):
        return (1 - 2 / r + spin * r**-1.5) / np.sqrt(1 - 3 / r + 2 * spin * r**-1.5)

    photon_orbit = 2 * (1 + np.cos(2 / 3 * np.arccos(-spin)))
    radius = optimize.minimize_scalar(energy, bounds=(1.01 * photon_orbit, 10), options={"xatol": 1e-8}).x
    assert isco_frequency(60, spin) == pytest.approx(1 / (np.pi * 60 * SOLAR_MASS * (radius**1.5 + spin)), rel=1e-5)


def test_two_bands_that_meet_share_no_bin_and_lose_none(study):
    data = dp.load_study(study).data()
    early, late = data.within(0, 128), data.within(128, np.inf)
    assert [*early.frequencies, *late.frequencies] == list(data.frequencies)
    assert early.ln_noise_evidence + late.ln_noise_evidence == pytest.approx(data.ln_noise_evidence, rel=1e-12)
    with pytest.raises(dp.InputError, match="no frequency from 600"):
        data.within(600, 700)


@pytest.mark.parametrize(("centre", "correlation"), [((66, 0.66), 0.9), ((72, 0.6), 0.5), ((60, 0.72), 0.0)])
def test_grs_quantile_is_that_of_a_gaussian(centre, correlation):
    early, late = remnants(0, (68, 0.69), (0.08, 0.09), 0.6), remnants(1, centre, (0.07, 0.12), correlation)
    offset, covariance = np.log(early).mean(1) - np.log(late).mean(1), np.cov(np.log(early)) + np.cov(np.log(late))
    expected = stats.chi2.cdf(offset @ np.linalg.solve(covariance, offset), 2)
    assert differences(early, late).zero_quantile == pytest.approx(expected, abs=0.01)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pesummary")
@pytest.mark.parametrize(("centre", "correlation"), [((72, 0.6), 0.5), ((60, 0.72), 0.0)])
def test_the_differences_are_pesummarys(centre, correlation):
    """GR lies away from the peak here. At the peak, PESummary's quantile needs a finer grid than a test can afford."""
    tgr = pytest.importorskip("pesummary.gw.conversions.tgr")
    early, late = remnants(0, (68, 0.69), (0.08, 0.09), 0.6), remnants(1, centre, (0.07, 0.12), correlation)
    theirs = tgr.imrct_deviation_parameters_from_final_mass_final_spin(
        *early, *late, N_bins=121, final_mass_deviation_lim=0.7, final_spin_deviation_lim=0.9
    )["final_mass_final_spin_deviations"]
    ours = differences(early, late)
    assert ours.zero_quantile == pytest.approx(theirs.minimum_encompassing_contour_level(0.0, 0.0)[0], abs=0.02)
    marginals = theirs.marginalize()
    for curve, own in zip(ours.marginals, (marginals.probs_x, marginals.probs_y), strict=True):
        expected = np.interp([0.05, 0.5, 0.95], (np.cumsum(own.probs) - own.probs / 2) / np.sum(own.probs), own.x)
        assert [curve.quantile(level) for level in (0.05, 0.5, 0.95)] == pytest.approx(expected, abs=0.01)


def test_dividing_out_the_prior_leaves_the_likelihood_of_the_differences():
    """In each logarithm, each side has a likelihood of width 0.02, and a prior of 0.04 pulls them together."""
    centre, offset, shrinkage = np.array([68, 0.69]), np.array([0.02, -0.015]), 0.8
    sides = [
        remnants(n, centre * np.exp(s * shrinkage * offset), [0.02 * shrinkage**0.5] * 2) for n, s in ((0, 1), (1, -1))
    ]
    prior = differences(*(remnants(n, centre, (0.04, 0.04), count=2**17) for n in (2, 3)), is_prior=True)
    found, width = differences(*sides).without_prior(prior), 0.02 * 2**0.5
    assert found.zero_quantile == pytest.approx(stats.chi2.cdf(np.sum((2 * offset / width) ** 2), 2), abs=0.015)
    for curve, mean in zip(found.marginals, 2 * offset, strict=True):
        expected = stats.norm.ppf([0.05, 0.5, 0.95], mean, width)
        assert [curve.quantile(level) for level in (0.05, 0.5, 0.95)] == pytest.approx(expected, abs=0.1 * width)


def test_a_gr_signal_passes_the_command(study, tmp_path, capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["consistency", str(study), "--json", "--out", str(tmp_path / "out")])
    values = json.loads(capsys.readouterr().out)
    assert values["consistent"] and values["gr_quantile"] < 0.5
    assert all(each["q05"] < 0 < each["q95"] for each in values["differences"].values())
    assert np.hypot(values["snr"]["inspiral"], values["snr"]["post-inspiral"]) == pytest.approx(40, rel=0.03)
    early, late = (dp.load_result(tmp_path / f"out/{part}.hdf5") for part in ("inspiral", "post-inspiral"))
    assert early.band[1] < values["split_frequency"] <= late.band[0]
    assert late.injection["snr"] == pytest.approx(values["snr"]["post-inspiral"], rel=0.03)
    assert (tmp_path / "out/figures/differences.pdf").exists()


def test_a_changed_merger_is_found(study):
    """The final spins differ by a fifth, which is 2.6σ at SNR 60: not enough for the 99% region in two dimensions."""
    found = consistency(study, "injection.snr=100", "injection.dalpha_2=3")
    assert not found.consistent
    assert "disagree" in str(found)


def test_narrow_ranges_of_mass_are_a_caution(study):
    found = consistency(study, "prior.chirp_mass=Uniform(28, 33)")
    cautions = " ".join(check.text for check in found.summary().checks if check.passed is False)
    assert "Post-inspiral band: The prior cuts the posterior of GR at chirp_mass" in cautions
    assert "Widen the masses' ranges" in cautions


@pytest.mark.parametrize(
    ("overrides", "options", "reason"),
    [
        (["injection.snr=10"], {}, r"an SNR of 6 on each side of .* the post-inspiral has \d"),
        (["waveform.model=TaylorF2"], {}, "merger and ringdown"),
        ([], {"split_frequency": 5000}, "inside the data's band"),
        (["prior.mass_ratio=0.8", "prior.chi_1=0", "prior.chi_2=0"], {}, "the prior fixes final_spin"),
    ],
)
def test_what_cannot_be_tested_is_refused(study, overrides, options, reason):
    with pytest.raises(dp.InputError, match=reason):
        consistency(study, *overrides, **options)
