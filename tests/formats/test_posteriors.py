import json

import h5py
import numpy as np
import pytest

from dephase.errors import InputError
from dephase.formats.posteriors import read_posterior
from dephase.priors import AlignedSpin, Uniform

RNG = np.random.default_rng(0)
COLUMNS = {
    "mass_1": RNG.uniform(30, 40, 50),
    "mass_2": RNG.uniform(20, 30, 50),
    "chi_1": RNG.uniform(-0.5, 0.5, 50),
    "dchi_3": RNG.normal(0, 0.1, 50),
}


@pytest.mark.parametrize(
    ("name", "kind", "rows", "chirp_mass"),
    [
        # Detector-frame chirp masses of the GWTC-1 catalogue, and the LALInference file's own column.
        ("GW170608_GWTC-1.hdf5", "GWTC-1", 6448, 8.5),
        ("pycbc_biwer_GW151226.hdf", "PyCBC", 8600, 9.7),
        ("bilby_GW150914_odw2024_result.json", "bilby", None, 31),
        ("lalinference_posterior_samples.dat", "table", None, 1.175),
    ],
)
def test_public_posteriors(shared, name, kind, rows, chirp_mass):
    posterior = read_posterior(shared / "data/posteriors" / name)
    samples = posterior.samples
    assert (posterior.format, posterior.weights, posterior.deviations) == (kind, None, ())
    assert rows in (None, len(samples["chirp_mass"]))
    assert np.median(samples["chirp_mass"]) == pytest.approx(chirp_mass, rel=0.01)
    np.testing.assert_allclose(samples["mass_2"] / samples["mass_1"], samples["mass_ratio"])
    assert {"luminosity_distance", "theta_jn", "ra", "dec"} <= samples.keys()


def test_gwtc1_spins_and_choice_of_analysis(shared):
    path = shared / "data/posteriors/GW170608_GWTC-1.hdf5"
    assert np.median(read_posterior(path).samples["chi_eff"]) == pytest.approx(0.03, abs=0.01)
    assert len(read_posterior(f"{path}::SEOBNRv3_posterior").samples["ra"]) == 3224


@pytest.fixture
def bilby_result(tmp_path):
    bilby, pandas = pytest.importorskip("bilby"), pytest.importorskip("pandas")
    priors = bilby.core.prior.PriorDict(
        {
            "mass_1": bilby.core.prior.Uniform(30, 40, "mass_1"),
            "mass_2": bilby.core.prior.Beta(2, 2, 20, 30),
            "chi_1": bilby.gw.prior.AlignedSpin(bilby.core.prior.Uniform(0, 0.9)),
            "dchi_3": bilby.core.prior.Uniform(-1, 1, latex_label=r"$\delta$"),
        }
    )
    frame = pandas.DataFrame(COLUMNS | {"log_likelihood": np.zeros(50), "H1_matched_filter_snr": np.full(50, 9 + 1j)})
    return bilby.core.result.Result(
        "event", str(tmp_path), "dynesty", [*COLUMNS], [], [], priors, posterior=frame, meta_data={}
    )


def assert_read_back(posterior):
    for name, column in COLUMNS.items():
        np.testing.assert_allclose(posterior.samples[name], column, rtol=1e-14)
    assert posterior.deviations == ("dchi_3",)


@pytest.mark.parametrize(("extension", "packed"), [("json", False), ("json", True), ("hdf5", False)])
def test_files_written_by_bilby(bilby_result, tmp_path, extension, packed):
    bilby_result.save_to_file(extension=extension, gzip=packed)
    posterior = read_posterior(next(tmp_path.glob("event_result*")))
    assert_read_back(posterior)
    assert posterior.prior.distributions["dchi_3"] == Uniform(-1, 1)
    assert posterior.prior.distributions["chi_1"] == AlignedSpin(Uniform(0, 0.9))
    assert posterior.unread_priors == ("mass_2",)


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize(
    ("file_format", "name", "options"),
    [
        ("pesummary", "s.h5", {"label": "one", "hdf5": True}),
        ("pesummary", "s.json", {"label": "one", "hdf5": False}),
        ("lalinference", "s.hdf5", {}),
        ("dat", "s.dat", {}),
        ("csv", "s.csv", {}),
    ],
)
def test_files_written_by_pesummary(tmp_path, monkeypatch, file_format, name, options):
    monkeypatch.chdir(tmp_path)  # its CSV writer ignores outdir
    io = pytest.importorskip("pesummary.io")
    rows = np.column_stack([*COLUMNS.values()])
    io.write([*COLUMNS], rows, package="gw", file_format=file_format, outdir=str(tmp_path), filename=name, **options)
    assert_read_back(read_posterior(tmp_path / name))


def test_a_release_of_several_analyses(tmp_path):
    with h5py.File(path := tmp_path / "release.h5", "w") as file:
        for label in ("C01:A", "C01:B"):
            file[f"{label}/posterior_samples"] = np.rec.fromarrays([*COLUMNS.values()], names=[*COLUMNS])
            file[f"{label}/priors/analytic/dchi_3"] = [b"Uniform(minimum=-2, maximum=2, name='dchi_3', unit=None)"]
    with pytest.raises(InputError, match=r"release\.h5::C01:A"):
        read_posterior(path)
    assert_read_back(posterior := read_posterior(f"{path}::C01:B"))
    assert posterior.prior.bounds("dchi_3") == (-2, 2)


def test_other_codes_names_and_weights(tmp_path):
    (path := tmp_path / "s.csv").write_text(
        ",MC,q,dchiMinus2,Dchi5l,log_weight\n0,9,2,0.1,1,-1000\n1,9,4,0.2,1,-1001\n"
    )
    posterior = read_posterior(path)
    assert posterior.deviations == ("dchi_minus2",)
    np.testing.assert_allclose(posterior.samples["mass_ratio"], [0.5, 0.25])
    np.testing.assert_allclose(posterior.weights, np.array([np.e, 1]) / (np.e + 1))
    assert {"chirp_mass", "dchi_5l"} <= posterior.samples.keys()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("s.csv", "1,2\n3,4\n", "header row"),
        ("s.csv", "a,a\n1,2\n3,4\n", "several columns named a"),
        ("s.csv", "dchi_3,weight\n1,2\n3,-4\n", "none negative"),
        ("s.csv", "a,dchi_3\n1,2\n3,nan\n", "not finite in sample 2"),
        ("s.csv", "dchi_3,dchi_4\n" + "1,NA\n" * 999 + "3,4\n", r"dchi_4 is missing .*999 of 1,000"),
        ("s.csv", "dchi_3,dchi_4\n" + "1,\n" * 9, "dchi_4 is missing"),
        ("s.csv", "dchi_3,dchi_4\n1,2\n" + "1,?\n" * 9, "line 3: .* in the column dchi_4"),
        ("s.json", '{"posterior": {"content": {"dchi_3": [null, 1, null]}}}', "dchi_3 is missing"),
        ("s.json", '{"posterior": ', "not a JSON result"),
        ("s.json", json.dumps({"posterior": {"content": {"a": [1], "b": [1, 2]}}}), "differ in length"),
        ("s.json", "{}", "holds no posterior"),
        ("s.pkl", "x", "pickle"),
    ],
)
def test_bad_files_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_posterior(tmp_path / name)


def test_an_oversized_table_is_refused_unread(tmp_path):
    with h5py.File(path := tmp_path / "huge.hdf5", "w") as file:
        file.create_dataset("posterior/dchi_3", (10**10,), "f8", chunks=True)
    with pytest.raises(InputError, match="over the limit"):
        read_posterior(path)
