import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dephase.model import named_model
from dephase.waveforms.binary import Binary

lal = pytest.importorskip("lal")
lalsimulation = pytest.importorskip("lalsimulation")

DCHI = ["dchi_0", "dchi_1", "dchi_2", "dchi_3", "dchi_4", "dchi_5l", "dchi_6", "dchi_6l", "dchi_7"]
LATE = ["dbeta_2", "dbeta_3", "dalpha_2", "dalpha_3", "dalpha_4", "dalpha_5"]


def lal_polarisations(name, f, source):
    options = lal.CreateDict()
    for key in set(source) & {*DCHI, *LATE}:
        family, index = key.split("_")
        setter = f"SimInspiralWaveformParamsInsertNonGRD{family[1:].capitalize()}{index.upper()}"
        getattr(lalsimulation, setter)(options, source[key])
    grid = lal.CreateREAL8Vector(len(f))
    grid.data = f
    plus, cross = lalsimulation.SimInspiralChooseFDWaveformSequence(
        *(0.0, source["mass_1"] * lal.MSUN_SI, source["mass_2"] * lal.MSUN_SI),
        *(0, 0, source["chi_1"], 0, 0, source["chi_2"]),
        *(f[0], source["luminosity_distance"] * 1e6 * lal.PC_SI, source["theta_jn"]),
        *(options, lalsimulation.GetApproximantFromString(name), grid),
    )
    return plus.data.data, cross.data.data


def mismatch(f, a, b):
    """After the best time and phase, weighting all frequencies' amplitudes as white noise does."""
    weights = np.abs(a * b) * f
    phase = np.unwrap(np.angle(a * b.conj()))
    phase -= np.polyval(np.polyfit(f, phase, 1, w=np.sqrt(weights / weights.max())), f)
    return 1 - np.sum(weights * np.cos(phase)) / np.sqrt(np.sum(np.abs(a) ** 2 * f) * np.sum(np.abs(b) ** 2 * f))


def lal_third_order_quirk(f, source):
    """The phase that LAL's IMRPhenomD keeps of the 3PN spin-spin term once dchi_0 or dchi_6 is on."""
    binary = Binary(named_model("IMRPhenomD").intrinsic(source))
    spin_spin = binary.spin_orders(True)[6, False] - binary.spin_orders(False)[6, False]
    size = -spin_spin * ((1 + source["dchi_0"]) * (1 + source["dchi_6"]) - 1) * 3 / (128 * binary.eta)
    x = np.minimum(f * binary.total_mass, 0.018)
    return size * np.cbrt(np.pi * x) * (1 + (f * binary.total_mass - x) / (3 * x))


@pytest.mark.parametrize("name", ["TaylorF2", "IMRPhenomD"])
@given(seed=st.integers(0, 2**32 - 1))
def test_random_sources_and_deviations(name, seed):
    rng = np.random.default_rng(seed)
    deviations = DCHI + LATE * (name == "IMRPhenomD")
    mass = np.exp(rng.uniform(np.log(2), np.log(60)))
    source = {
        "mass_1": mass,
        "mass_2": mass * rng.uniform(0.08, 1),
        "chi_1": rng.uniform(-0.99, 0.99),
        "chi_2": rng.uniform(-0.99, 0.99),
        "luminosity_distance": 400.0,
        "theta_jn": rng.uniform(0, 1.5),
        **{key: rng.uniform(-0.3, 0.3) * rng.integers(2) for key in deviations},
    }
    model = named_model(name, deviations)
    total = float(Binary(model.intrinsic(source)).total_mass)
    f = np.geomspace(0.004, model.waveform.last_frequency, 6000) / total
    ours, theirs = model.polarisations(f, source), lal_polarisations(name, f, source)
    quirk = np.exp(-1j * lal_third_order_quirk(f, source)) if name == "IMRPhenomD" else 1
    assert mismatch(f, ours[0] * quirk, theirs[0]) < 1e-8
    np.testing.assert_allclose(np.abs(ours[0]), np.abs(theirs[0]), rtol=2e-3, atol=1e-6 * np.abs(ours[0]).max())
    np.testing.assert_allclose(ours[1] / ours[0], theirs[1] / theirs[0], atol=1e-9)
