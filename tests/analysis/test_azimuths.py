"""The spins' azimuths are sampled where the signal is loudest, which must leave their prior as it is."""

import lal
import lalsimulation
import numpy as np
import pytest

import dephase as dp
from dephase.coordinates.azimuths import Azimuths
from dephase.coordinates.space import Space, normal_quantile
from dephase.data.signal import take
from dephase.evidence.preconditions import checked_prior

PRIOR = {"chirp_mass": "Uniform(5, 50)", "mass_ratio": "Uniform(0.125, 1)", "luminosity_distance": "Uniform(1, 5000)"}


@pytest.fixture(scope="module")
def data():
    source = {"chirp_mass": 30, "mass_ratio": 0.5, "snr": 20}
    return dp.inject(dp.IMRPhenomD(), source, dp.network("H1"), duration=4, minimum_frequency=20)


def space_of(data, waveform="IMRPhenomXPHM", **prior):
    model = dp.LALModel(waveform)
    return Space(model, data, checked_prior(model, data, PRIOR | prior), with_inclination=True)


def random_points(space, count):
    rng = np.random.default_rng(0)
    core = {"chirp_mass": rng.uniform(5, 50, count), "mass_ratio": rng.uniform(0.125, 1, count)}
    core |= {name: rng.uniform(-0.8, 0.8, count) for name in ("chi_1", "chi_2")}
    return core, normal_quantile(rng.uniform(0.02, 0.98, (count, len(space.loose))))


@pytest.mark.parametrize("name", ["phi_12", "phi_jl"])
def test_even_steps_of_a_coordinate_are_even_steps_around_the_circle(data, name):
    space = space_of(data)
    (core, z), angles = random_points(space, 50), []
    for unit in (np.arange(8) + 0.5) / 8:
        z[:, space.loose.index(name)] = normal_quantile(unit)
        angles.append(space.completed(core, z)[0][name])
    np.testing.assert_allclose(np.diff(angles, axis=0) % (2 * np.pi), 2 * np.pi / 8, atol=1e-9)


def test_a_source_gives_back_its_coordinates(data):
    space = space_of(data)
    core, z = random_points(space, 20)
    sources = space.completed(core, z)[0]
    np.testing.assert_allclose([space.loose_coordinates(take(sources, row)) for row in range(20)], z, atol=1e-6)


@pytest.mark.parametrize(
    ("waveform", "prior", "names"),
    [
        ("IMRPhenomXP", {"phi_12": "Uniform(0, 6.28)"}, ["phi_12", "phi_jl"]),
        ("IMRPhenomXPHM", {"phi_jl": "Uniform(1, 2)"}, ["phi_12"]),
        ("IMRPhenomXPHM", {"phi_12": 1.0}, ["phi_jl"]),
        ("IMRPhenomXHM", {}, []),
    ],
)
def test_only_a_periodic_prior_is_turned(data, waveform, prior, names):
    space = space_of(data, waveform, **prior)
    assert Azimuths(space.model, data, space.prior).names == names


def evolved_turns(masses, spins, end):
    """How far φ₁₂ and the azimuth of L about J turn from 20 Hz to ``end``, in LAL's SpinTaylorT4 equations."""
    m1, m2 = masses
    orbit = (1 / 4096, m1 * lal.MSUN_SI, m2 * lal.MSUN_SI, 20, end, *spins, 0, 0, 1, 1, 0, 0)
    series = lalsimulation.SimInspiralSpinTaylorPNEvolveOrbit(
        *orbit, 0, 0, 1, 1, 6, 0, 7, 0, lalsimulation.SpinTaylorT4
    )
    v, first, second, axis = series[0].data.data, *np.reshape([each.data.data for each in series[2:11]], (3, 3, -1))
    total = m1 * m2 / v[0] * axis[:, 0] + m1**2 * first[:, 0] + m2**2 * second[:, 0]

    def turns(a, b, about):
        sine = np.sum(np.cross(a, b, axis=0) * about, axis=0)
        cosine = np.sum(a * b, axis=0) - np.sum(a * about, axis=0) * np.sum(b * about, axis=0)
        angle = np.unwrap(np.arctan2(sine, cosine))
        return (angle[-1] - angle[0]) / (2 * np.pi)

    return turns(first, second, axis), turns(axis[:, :1], axis, total[:, None] / np.linalg.norm(total))


def test_the_advances_are_those_of_the_equations_of_precession(data):
    model, (m1, m2) = dp.LALModel("IMRPhenomXPHM"), (12.0, 5.0)
    spins = {"a_1": 0.5, "tilt_1": 1.3, "a_2": 0.2, "tilt_2": 1.7, "phi_12": 0.0}
    source = model.intrinsic({"mass_1": m1, "mass_2": m2} | spins)
    azimuths = Azimuths(model, data, space_of(data).prior)
    (observation,) = data.observations
    power = np.cumsum(observation.weights[0] * observation.frequencies ** (-7 / 3))
    components = [
        spins[f"a_{body}"] * f(spins[f"tilt_{body}"]) for body in "12" for f in (np.sin, np.zeros_like, np.cos)
    ]
    expected = evolved_turns((m1, m2), list(map(float, components)), np.interp(power[-1] / 2, power, data.frequencies))
    assert [azimuths.advance(name, source) for name in azimuths.names] == pytest.approx(expected, rel=0.2)
