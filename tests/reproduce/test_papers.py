import json
from types import SimpleNamespace

import numpy as np
import pytest

from dephase.cli import main
from dephase.reproduce import bayes_factor, bayes_factor_comparisons, lisa_harmonics, lisa_pca
from dephase.stats.pca import principal_components


def command(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["reproduce", *map(str, arguments)])
    return stopped.value.code


def test_power_law_recovers_its_parameters():
    snr = np.array([10.0, 20, 30, 40])
    best, errors = bayes_factor.power_law(snr, 0.004 * snr**2.2 - 0.3, np.full(4, 0.02))
    assert best == pytest.approx([0.004, 2.2, -0.3], rel=1e-4)
    assert 0.005 < errors[1] < 0.05


@pytest.mark.slow
def test_bayes_factor_paper(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(bayes_factor, "DEVIATIONS", (-0.5, 0.2, 0.5))
    monkeypatch.setattr(bayes_factor_comparisons, "FITTING_FACTORS", (0.992,))
    monkeypatch.setattr(bayes_factor_comparisons, "REALISATIONS", 4)
    assert command("bayes-factor", "--out", tmp_path, "--json") == 0
    found = json.loads(capsys.readouterr().out)
    # By quadrature.
    assert found["by_snr"]["dchi_3"] == pytest.approx(0.266, abs=0.003)
    assert found["power_law"]["beta"] == pytest.approx(2.12, abs=0.1)
    assert [found["largest_error"][key] for key in ("linear", "quadratic", "extended")] == pytest.approx(
        [37.64, 7.26, 2.81], abs=0.25
    )
    (signs,), scatter = found["both_signs"], found["noise_scatter"]
    assert signs["dchi_3_negative"] < 0 < signs["dchi_3_positive"] == pytest.approx(0.266, abs=0.003)
    assert scatter["formula"] == pytest.approx(20 * 0.016**0.5, rel=0.01)
    assert len(set(scatter["ln_bayes_factors"])) == 4
    assert len(list(tmp_path.glob("figures/figure-*.pdf"))) == 4


def test_lisa_tables_and_figures_report_what_was_sampled(tmp_path, capsys, monkeypatch):
    """Uncorrelated stand-ins for the posteriors, three times wider than the paper's, must not bear its claim out."""

    def recover(study, progress):
        paper, injected = lisa_pca.PAPER[study.name.removeprefix("lisa-")], study.settings["injection"]
        draws = np.random.default_rng(1).standard_normal((8, 4000))
        samples = {n: injected[n] + 3 * std * x for n, std, x in zip(study.tested, paper.std, draws, strict=True)}
        return lisa_pca.Recovery({name: injected[name] for name in samples}, samples, principal_components(samples))

    def forecast(model, *_):
        width = 1.0 if model.name == lisa_harmonics.DOMINANT else 0.5
        return SimpleNamespace(pca_std=np.full(8, width), pca_directions=np.eye(8))

    monkeypatch.setattr(lisa_pca, "recover", recover)
    monkeypatch.setattr(lisa_harmonics, "forecast", forecast)
    monkeypatch.setattr(lisa_harmonics, "_MOST_STEPS", 8)
    assert command("LISA-PCA", "--out", tmp_path) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "does not fully hold" in text and "0 of the first five" in text
    stored = json.loads((tmp_path / "reproduction.json").read_text())["propagation"]
    assert np.divide(stored["gr_injection"]["std"], stored["paper"]["std"]) == pytest.approx(3, rel=0.05)
    assert stored["non_gr_injection"]["injected"]["dispersion_3"] == 1.8
    assert "multiply the components' widths by 0.50 to 0.50" in text
    assert stored["higher_harmonics"]["ln_gain"] > 100
    numbers = {int(path.stem.removeprefix("figure-").rstrip("ab")) for path in tmp_path.glob("figures/*.png")}
    assert numbers == set(range(1, 11))


def test_unknown_paper(capsys):
    assert command("lisa") == 2
    assert "lisa-pca" in capsys.readouterr().err
