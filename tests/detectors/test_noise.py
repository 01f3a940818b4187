from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from dephase.detectors.noise import NoiseCurve, design_curve
from dephase.errors import InputError

F = np.arange(10.0, 1000.0)
ASD = 4e-24 * (1 + (40 / F) ** 4 + F / 500)


@pytest.mark.parametrize(
    ("name", "detector", "table", "tolerance"),
    [
        ("aligo-design", "H1", "aLIGO_ZERO_DET_high_P", 1e-4),
        ("o4", "L1", "aLIGO_O4_high", 3e-3),
        ("KAGRA", "K1", "KAGRA_design", 3e-3),
        ("O4", "ET", "ET_D", 3e-3),
        ("design", "CE", "CE", 3e-3),
    ],
)
def test_built_in_curves_follow_the_published_tables(name, detector, table, tolerance):
    if (bilby := find_spec("bilby")) is None:
        pytest.skip("needs bilby")
    nodes, asd = np.loadtxt(Path(bilby.origin).parent / f"gw/detector/noise_curves/{table}_asd.txt").T
    curve = design_curve(name, detector)
    assert curve.band == pytest.approx((nodes[0], nodes[-1]))
    f = np.geomspace(*curve.band, 20000)
    np.testing.assert_allclose(np.sqrt(curve.psd(f) / np.interp(f, nodes, asd**2)), 1, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "detector", "function"),
    [
        ("design", "V1", "AdVDesignSensitivityP1200087"),
        ("O4", "V1", "AdVO4T1800545"),
        ("O5", "K1", "KAGRA128MpcT1800545"),
        ("O5", "H1", "aLIGOAPlusDesignSensitivityT1800042"),
        ("O4", "K1", "KAGRA25MpcT1800545"),
        ("A+", "L1", "aLIGOAPlusDesignSensitivityT1800042"),
    ],
)
def test_built_in_curves_match_lal(name, detector, function):
    lal, lalsimulation = pytest.importorskip("lal"), pytest.importorskip("lalsimulation")
    series = lal.CreateREAL8FrequencySeries("", 0, 0, 1, lal.DimensionlessUnit, 2000)
    getattr(lalsimulation, f"SimNoisePSD{function}")(series, 15)
    f = np.arange(20, 1999, 7)
    assert np.quantile(np.abs(design_curve(name, detector).psd(f) / series.data.data[f] - 1), 0.95) < 5e-3


@pytest.mark.parametrize(
    ("name", "detector", "asd"),
    # The published tables at 100 Hz and 1 kHz.
    [
        ("virgo-design", "V1", (5.685e-24, 5.700e-24)),
        ("aligo-O5", "H1", (2.146e-24, 2.538e-24)),
        ("O5", "V1", (2.911e-24, 4.240e-24)),
        ("CE-40km", "CE", (2.155e-25, 3.571e-25)),
        ("ce-20km", "CE", (3.271e-25, 4.748e-25)),
    ],
)
def test_published_values(name, detector, asd):
    np.testing.assert_allclose(design_curve(name, detector).psd([100, 1000]) ** 0.5, asd, rtol=3e-3)


def test_psd_is_linear_inside_and_infinite_outside():
    curve = NoiseCurve.from_asd([40, 30, 20, 10, 0], [0, 3e-23, 1e-23, 0, 1])
    assert curve.band == (20, 30)
    np.testing.assert_allclose(curve.psd([19.9, 25, 30, 30.1]), [np.inf, 5e-46, 9e-46, np.inf])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: NoiseCurve.from_psd(F, ASD), "give it as asd"),
        (lambda: NoiseCurve.from_asd(F, ASD**2), "give it as psd"),
        (lambda: NoiseCurve.from_psd(F, (ASD**2).astype("f4")), "float32"),
        (lambda: NoiseCurve.from_psd(F, (ASD**2).astype("f4").astype(float)), "float32"),
        (lambda: NoiseCurve.from_psd(F, np.full(F.size, 1e-46, "f4").astype(float)), "float32"),
        (lambda: NoiseCurve.from_asd(F, np.where(F == 60, np.nan, ASD)), "nan at 60 Hz"),
        (lambda: NoiseCurve.from_asd(F.round(-1), ASD), "several values at 10 Hz"),
        (lambda: NoiseCurve.from_asd(F, F), "right column"),
        (lambda: design_curve("aligo-desing"), "did you mean 'aligo-design'"),
    ],
)
def test_bad_curves_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()
