import numpy as np
import pytest

from dephase.detectors.noise import design_curve
from dephase.errors import InputError
from dephase.formats.noise_curves import read_noise_curve
from dephase.formats.prior_files import read_prior_file
from dephase.parameters import GEOCENTRE
from dephase.priors import AlignedSpin, DeltaFunction, Prior, Uniform

F = np.geomspace(30, 900, 40)


@pytest.mark.parametrize("event", ["GW150914", "GW151226", "GW170104"])
@pytest.mark.parametrize("detector", ["H1", "L1"])
def test_event_curves(shared, event, detector):
    path = shared / f"data/noise/{event}_{detector}_ASD.txt"
    frequencies, asd = np.loadtxt(path).T
    np.testing.assert_array_equal(read_noise_curve(path, "asd").psd(frequencies), asd**2)
    with pytest.raises(InputError, match="looks like an ASD"):
        read_noise_curve(path, "psd")


@pytest.mark.parametrize(
    ("name", "column", "built_in", "tolerance"),
    [
        ("aligo_O4high.txt", None, "aligo-O4", 0.005),
        ("aligo_O4high.csv", None, "aligo-O4", 0.02),
        ("ET-0000A-18_ETDSensitivityCurveTxtFile.txt", 3, "ET-D", 0.005),
        ("curves.csv", 10, "ET-D", 0.3),  # another edition of ET-D
    ],
)
def test_design_tables(shared, name, column, built_in, tolerance):
    curve = read_noise_curve(shared / "data/noise" / name, "asd", column)
    assert np.median(np.abs(curve.psd(F) / design_curve(built_in).psd(F) - 1)) < tolerance


def test_awkward_tables(shared):
    folder = shared / "data/noise"
    released = read_noise_curve(folder / "GWTC1_GW150914_PSDs_H1.dat", "psd")
    np.testing.assert_allclose(released.values, read_noise_curve(folder / "GW150914_H1_ASD.txt", "asd").values, 1e-5)
    assert read_noise_curve(folder / "O3-V1_sensitivity_strain_asd.txt", "asd").band == (0.5, 8192)
    with pytest.raises(InputError, match=r"column = N.*1 \(strain\(/rtHz\).*5 \(quantum"):
        read_noise_curve(folder / "kagra_10Mpc.txt", "asd")
    assert read_noise_curve(folder / "kagra_10Mpc.txt", "asd", "Strain(/rtHz)").psd(1) == pytest.approx(
        16e-24, abs=1e-30
    )


@pytest.mark.parametrize(("name", "deviations"), [("aligned_spins_bbh", []), ("fti_GW170814_dchi0", ["dchi_0"])])
def test_aligned_prior_files(shared, name, deviations):
    prior = Prior(read_prior_file(shared / f"data/priors/{name}.prior")).completed(GEOCENTRE, 0, deviations)
    assert prior.distributions["chi_1"] == AlignedSpin(Uniform(0, 0.99))
    assert not prior.fixed


def test_share_kept_by_constraints_matches_bilby(shared):
    bilby = pytest.importorskip("bilby")
    path = shared / "data/priors/aligned_spins_bbh.prior"
    bilby.core.utils.random.seed(1)
    theirs = bilby.gw.prior.BBHPriorDict(str(path))
    draws = theirs.sample_subset(["chirp_mass", "mass_ratio"], 200_000)
    assert Prior(read_prior_file(path)).kept_share == pytest.approx(
        np.mean(theirs.evaluate_constraints(draws)), abs=4e-3
    )


@pytest.mark.parametrize("name", ["GW150914", "mdr", "tiger_dchi1"])
def test_precessing_prior_files_are_refused_with_a_remedy(shared, name):
    with pytest.raises(InputError, match=r"has a_1.*chi_1 = "):
        Prior(read_prior_file(shared / f"data/priors/{name}.prior")).completed(GEOCENTRE, 0, ["dchi_1"])


def test_prior_file_from_windows_with_idle_parameters(tmp_path):
    lines = [
        "\ufeff# spins",
        "",
        "a_1 = 0",
        "tilt_1 = Sine()",
        "a_2=Uniform(0, 1) # aligned",
        "tilt_2 = 0.0",
        "phi_jl = 1",
    ]
    (path := tmp_path / "a.prior").write_bytes(
        "\r\n".join([*lines, "lambda_1 = 0", " Dchi_Minus2 = uniform(0, 2)"]).encode()
    )
    assert read_prior_file(path) == {"chi_1": DeltaFunction(0), "chi_2": Uniform(0, 1), "dchi_minus2": Uniform(0, 2)}


@pytest.mark.parametrize(
    ("line", "message"), [("psi = 1", "twice"), ("My priors", "expected name ="), ("ra = U(0)", "'U'")]
)
def test_a_faulty_line_is_named(tmp_path, line, message):
    (path := tmp_path / "a.prior").write_text(f"psi = 0\n{line}\n")
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_prior_file(path)
