"""TDI series in the layouts of the LISA Data Challenges. `python -m validation lisa-series` reads lisabeta's."""

import h5py
import numpy as np
import pytest

import dephase as dp
from dephase.data.signal import as_source, envelopes_and_phases
from dephase.likelihood.full import FullLikelihood

STEP, SIZE, MERGER = 15.0, 2**16, 8e5
SOURCE = {"total_mass": 3e6, "mass_ratio": 0.5, "luminosity_distance": 4e4, "theta_jn": 0.7, "psi": 0.4, "phase": 1.0}
SOURCE |= {"ecliptic_longitude": 1.0, "ecliptic_latitude": 0.3, "barycentre_time": MERGER}
MODEL = dp.IMRPhenomD()


def series(mission, noisy=True):
    """The times, and X, Y and Z. The signal fades in from 0.15 to 0.2 mHz."""
    f = np.fft.rfftfreq(SIZE, STEP)[1:]
    data = dp.inject(MODEL, SOURCE, mission)
    source = as_source(MODEL, data, SOURCE)
    envelopes, phases = envelopes_and_phases(MODEL, data.observations[0], source, f)
    h = (envelopes * np.exp(-1j * phases))[:, 0] * MODEL.turns(source["phase"]) * np.exp(-2j * np.pi * f * MERGER)
    h *= np.sin(np.pi / 2 * np.clip((f - 1.5e-4) / 5e-5, 0, 1)) ** 2
    real, imag = np.random.default_rng(1).standard_normal((2, 3, len(f)))
    h += noisy * (real + 1j * imag) * np.sqrt(mission.psd(np.maximum(f, 1e-4)) * SIZE * STEP / 4)
    A, E, T = np.fft.irfft(np.pad(h * mission.tdi_factors(f), ((0, 0), (1, 0)))) / STEP
    X, Y = T / 3**0.5 - A / 2**0.5 + E / 6**0.5, T / 3**0.5 - 2 * E / 6**0.5
    return np.array([STEP * np.arange(SIZE), X, Y, X + A * 2**0.5])


def observed(folder, mission, columns, radler=False, **options):
    with h5py.File(folder / "ldc.h5", "w") as file:
        if radler:
            file["H5LISA/PreProcess/TDIdata"] = columns.T
        else:
            file["obs/tdi"] = np.rec.fromarrays(columns, names=list("tXYZ"))[:, None]
    return dp.observe_tdi({mission: folder / "ldc.h5"}, MERGER, minimum_frequency=3e-4, **options)


@pytest.mark.parametrize(("generation", "radler"), [(1, True), (1, False), (2, False)])
def test_a_series_holds_its_source(tmp_path, generation, radler):
    mission = dp.LISA(tdi_generation=generation)
    power = dp.inject(MODEL, SOURCE, mission, minimum_frequency=3e-4).injection["snr"] ** 2
    clean = observed(tmp_path, mission, series(mission, noisy=False), radler, check_noise=False)
    assert FullLikelihood(MODEL, clean)(SOURCE) == pytest.approx(power / 2, rel=1e-3)
    assert FullLikelihood(MODEL, clean)(SOURCE) + clean.ln_noise_evidence == pytest.approx(0, abs=0.05)
    noisy = observed(tmp_path, mission, series(mission), radler)
    assert FullLikelihood(MODEL, noisy)(SOURCE) == pytest.approx(power / 2, abs=3 * power**0.5)


@pytest.mark.parametrize(("fill", "cause"), [(np.nan, "not finite"), (0.0, "constant"), (None, "samples are missing")])
def test_a_gap_is_refused_with_its_time(tmp_path, fill, cause):
    columns = series(dp.LISA())
    if fill is None:
        columns = np.delete(columns, np.s_[40000:40100], axis=1)
    else:
        columns[1:, 40000:40100] = fill
    with pytest.raises(dp.InputError, match=rf"has a gap: .*{cause} from (599985|600000)"):
        observed(tmp_path, dp.LISA(), columns)


def test_the_wrong_generation_is_refused(tmp_path):
    with pytest.raises(dp.InputError, match="tdi_generation"):
        observed(tmp_path, dp.LISA(), series(dp.LISA(tdi_generation=2)))
