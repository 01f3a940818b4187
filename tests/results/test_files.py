"""result.hdf5 and the exports, opened by the programs that they are meant for."""

import io
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import dephase as dp
from dephase.formats.bilby_priors import bilby_prior_json
from dephase.formats.exports import to_arviz, to_csv, to_latex
from dephase.formats.storage import to_json

DEVIATIONS = {"dchi_2": (0.2, 0.1), "dchi_3": (0.0, 0.05)}


@pytest.fixture(scope="module")
def result(gaussian_result):
    return gaussian_result(DEVIATIONS, subhypotheses=True, count=500, study={"seed": 1, "label": "δχ <b>"})


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    return dp.save_result(result, tmp_path_factory.mktemp("saved") / "result.hdf5")


def test_a_result_is_loaded_back_whole(result, saved):
    loaded = dp.load_result(saved.parent)
    assert to_json(loaded.to_dict()) == to_json(result.to_dict())
    assert (loaded.study, loaded.prior, loaded.band) == (result.study, result.prior, result.band)
    assert loaded.prior.cosmology.hubble_constant == 50
    assert list(loaded.hypotheses) == list(result.hypotheses)
    for key, inference in result.hypotheses.items():
        np.testing.assert_equal(loaded.hypotheses[key].samples, inference.samples)


def test_gr_alone_is_stored_too(gaussian_result, tmp_path):
    result = gaussian_result({}, count=100, injection=None)
    assert dp.load_result(dp.save_result(result, tmp_path / "gr.h5")).posterior.equals(result.posterior)


def test_the_posterior_reader_finds_the_test_hypothesis(result, saved):
    posterior = dp.read_posterior(saved)
    assert posterior.deviations == result.deviations
    np.testing.assert_array_equal(posterior.samples["dchi_3"], result.test.samples["dchi_3"])


def test_bilby_opens_it_with_evidences_and_priors(result, saved):
    import bilby

    theirs = bilby.read_in_result(str(saved))
    assert theirs.log_bayes_factor == result.test.ln_evidence
    assert theirs.log_evidence == pytest.approx(theirs.log_noise_evidence + result.test.ln_evidence)
    assert theirs.log_evidence_err == 0.03
    assert theirs.posterior.drop(columns="log_prior").equals(result.posterior)
    assert theirs.injection_parameters["dchi_2"] == 0.2
    assert (theirs.fixed_parameter_keys, theirs.constraint_parameter_keys) == (["chi_2"], ["total_mass"])
    assert theirs.search_parameter_keys == list(result.prior.distributions)


@pytest.mark.parametrize(
    "text",
    [
        "Uniform(1, 3)",
        "PowerLaw(2, 1, 3)",
        "LogUniform(1, 3)",
        "SymmetricLogUniform(0.1, 3)",
        "Sine()",
        "Cosine()",
        "Gaussian(1, 2)",
        "TruncatedGaussian(1, 2, 0, 3)",
        "UniformInComponentsChirpMass(1, 3)",
        "UniformInComponentsMassRatio(0.1, 1)",
        "AlignedSpin(Uniform(0, 0.9))",
        "UniformComovingVolume(100, 5000)",
        "UniformSourceFrame(100, 5000)",
    ],
)
def test_bilby_rebuilds_each_distribution_with_the_same_density(text):
    import bilby

    prior = dp.Prior({"x": text})
    theirs = json.loads(bilby_prior_json(prior), object_hook=bilby.core.utils.decode_bilby_json)["x"]
    points = prior.distributions["x"].quantile([0.1, 0.3, 0.8])
    assert theirs.prob(points) == pytest.approx(np.exp(prior.distributions["x"].ln_density(points)), rel=2e-3)


def test_pesummary_opens_it_with_evidences(result, saved):
    import matplotlib

    # Importing PESummary restyles every later figure.
    with matplotlib.rc_context():
        from pesummary.io import read

        theirs = read(str(saved), disable_prior=True)
    np.testing.assert_array_equal(theirs.samples_dict["dchi_3"], result.test.samples["dchi_3"])
    assert theirs.extra_kwargs["sampler"]["ln_bayes_factor"] == round(result.test.ln_evidence, 2)
    assert theirs.extra_kwargs["sampler"]["ln_evidence"] == round(result.test.ln_evidence - 200, 2)
    assert theirs.extra_kwargs["meta_data"]["approximant"] == "IMRPhenomD"


def test_nothing_is_overwritten_unasked_and_a_failed_write_keeps_the_old_file(result, saved, tmp_path):
    path = Path(shutil.copy(saved, tmp_path))
    with pytest.raises(dp.InputError, match="overwrite=True"):
        dp.save_result(result, path)
    with pytest.raises(TypeError):
        dp.save_result(replace(result, study={"seed": object()}), path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == saved.read_bytes()


def test_files_that_are_not_ours_or_not_whole_are_refused(saved, tmp_path):
    newer, foreign, cut = (Path(shutil.copy(saved, tmp_path / name)) for name in "abc")
    with h5py.File(newer, "r+") as file:
        file["meta_data/dephase/format_version"][()] = 3
    with h5py.File(foreign, "r+") as file:
        del file["meta_data/dephase"]
    cut.write_bytes(saved.read_bytes()[:5000])
    causes = {
        newer: "format version 3",
        foreign: "not written by dephase",
        cut: "cannot read",
        tmp_path / "d": "No such",
    }
    for path, cause in causes.items():
        with pytest.raises(dp.InputError, match=cause):
            dp.load_result(path)


def test_csv_keeps_every_digit(result):
    table = pd.read_csv(io.StringIO(to_csv(result)), dtype=str).map(float)
    assert table.equals(result.posterior)


def test_arviz_gets_one_chain(result):
    draws = to_arviz(result)["posterior"]["dchi_3"]
    assert draws.dims == ("chain", "draw")
    np.testing.assert_array_equal(draws[0], result.test.samples["dchi_3"])


def test_a_missing_extra_is_named_with_its_command(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz_base", None)
    with pytest.raises(dp.InputError, match=r"pip install .*\[arviz\]"):
        to_arviz(result)


def test_latex_gives_intervals_and_the_bayes_factor(gaussian_result):
    table = to_latex(gaussian_result({"dchi_3": (0.2, 0.1)}, count=40_000))
    assert r"$\delta\chi_{3}$ & $0$ & ${0.20}^{+0.16}_{-0.16}$ \\" in table
    assert r"$\ln B$ &  & $-0.077 \pm 0.042$ \\" in table
    assert table.isascii()


def test_a_name_stays_text_in_latex_and_in_a_spreadsheet(gaussian_result):
    result = gaussian_result({r"=\input{x}&_": (0.0, 1e-9)}, count=100)
    assert r"=\textbackslash{}input\{x\}\&\_ & $0$" in to_latex(result)
    assert r"\times 10^{-9}" in to_latex(result)
    assert to_csv(result).splitlines()[0].endswith(r",'=\input{x}&_")


def test_bilby_reweights_it_to_another_prior(result, saved):
    import bilby

    theirs = bilby.read_in_result(str(saved))
    assert len(bilby.core.result.reweight(theirs).posterior) == len(result.posterior)
    # bilby wants a prior for every column, as it does in its own results.
    theirs.posterior = theirs.posterior[[*theirs.search_parameter_keys, "log_likelihood", "log_prior"]]
    narrow = bilby.core.prior.PriorDict({name: theirs.priors[name] for name in theirs.search_parameter_keys})
    narrow["dchi_3"] = bilby.core.prior.Uniform(0, narrow["dchi_3"].maximum)
    weights = np.exp(bilby.core.result.get_weights_for_reweighting(theirs, new_prior=narrow)[0])
    kept = theirs.posterior["dchi_3"] > 0
    assert np.ptp(weights[kept]) < 0.02 * weights[kept].mean() and not weights[theirs.posterior["dchi_3"] < 0].any()
