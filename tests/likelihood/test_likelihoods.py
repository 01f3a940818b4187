import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import stacked

import dephase as dp
from dephase.arrays import Complex, double_precision
from dephase.data.signal import as_source, received
from dephase.detectors.ground import sidereal_angle
from dephase.likelihood.compressed import CompressedLikelihood
from dephase.likelihood.derivatives import Whitened
from dephase.likelihood.full import FullLikelihood
from dephase.likelihood.refinement import refined

ANGLES = {"ra": 1.0, "dec": 0.3, "psi": 0.7, "theta_jn": 0.9, "phase": 2.0}
LIGHT = {"mass_1": 9, "mass_2": 5, "chi_1": 0.3, "snr": 30, **ANGLES}
MASSIVE = {"total_mass": 1e6, "mass_ratio": 0.4, "chi_1": 0.3, "luminosity_distance": 5000}


def around(data, names, sizes, count, seed=0):
    """Sources scattered about the injection, by chirp mass and mass ratio."""
    rng = np.random.default_rng(seed)
    kept = {name: value for name, value in data.injection.items() if name not in ("mass_1", "mass_2")}
    return kept | {name: kept[name] + size * rng.normal(size=count) for name, size in zip(names, sizes, strict=True)}


@pytest.mark.parametrize(
    ("source", "instrument"), [(LIGHT, dp.network("H1", "V1")), (MASSIVE, dp.LISA())], ids=["ground", "space"]
)
def test_simulated_noise_whitens_to_unit_variance(source, instrument):
    clean, noisy = (dp.inject(dp.IMRPhenomD(), source, instrument, noise=kind, seed=3) for kind in ("zero", "gaussian"))
    white = (stacked(noisy, "strain") - stacked(clean, "strain")) * np.sqrt(stacked(noisy, "weights"))
    for part in (white.real, white.imag):
        np.testing.assert_allclose(part.std(axis=1), 1, atol=4 / np.sqrt(white.shape[1]))


def test_a_gps_epoch_costs_no_precision():
    model, found = dp.IMRPhenomD(), []
    for epoch in (0.0, 1126259462.0):
        source = LIGHT | {"ra": 1 + sidereal_angle(epoch), "geocent_time": epoch}
        data = dp.inject(model, source, dp.network("H1", "L1"))
        slopes = Whitened(model, data).derivatives(as_source(model, data, data.injection), ["time", "chirp_mass"])
        found.append([FullLikelihood(model, data)(data.injection | {"chi_1": 0.305}), *(slopes.T @ slopes).ravel()])
    np.testing.assert_allclose(*found, rtol=1e-6)


def test_a_shift_between_samples_is_exactly_a_linear_phase():
    data = dp.inject(dp.IMRPhenomD(), LIGHT, dp.network("H1"), duration=16)
    delay = 0.37 / 4096
    shifted = FullLikelihood(dp.IMRPhenomD(), data).signal(data.injection | {"geocent_time": delay})[0]
    match = np.sum(
        stacked(data, "weights")
        * shifted
        * np.exp(2j * np.pi * data.frequencies * delay)
        * stacked(data, "strain").conj()
    )
    assert 1 - match.real / np.sqrt(np.sum(stacked(data, "weights") * np.abs(shifted) ** 2)) / 30 < 1e-10


def test_graded_cells_give_the_likelihood_of_a_uniform_grid():
    model, source = dp.TaylorF2(), LIGHT | {"mass_1": 1.5, "mass_2": 1.3, "chi_1": 0}
    graded, uniform = (
        dp.inject(model, source, dp.network("H1", "L1"), duration=d, maximum_frequency=512) for d in (None, 256)
    )
    assert graded.observations[0].segment is None and uniform.observations[0].segment is not None
    points = around(graded, ["chirp_mass", "mass_ratio"], [1e-5, 1e-3], 5)
    np.testing.assert_allclose(*(FullLikelihood(model, data)(points) for data in (graded, uniform)), atol=0.05)


@pytest.mark.parametrize("noise", ["zero", "gaussian"])
def test_refinement_follows_a_phase_far_from_the_reference(noise):
    model = dp.TaylorF2() + dp.PostNewtonian("dchi_minus2")
    data = dp.inject(model, LIGHT, dp.network("H1"), noise=noise)
    points = around(data, ["dchi_minus2"], [0.01], 20)
    coarse, full = CompressedLikelihood(model, data, data.injection), FullLikelihood(model, data)(points)
    fine, comparison = refined(coarse, as_source(model, data, points), 0.05)
    assert comparison.error > 1
    assert len(fine.panels) > len(coarse.panels)
    assert np.abs(fine(points) - full).max() < 0.1


@given(seed=st.integers(0, 2**32 - 1))
def test_compression_invents_no_peak(seed):
    model = dp.TaylorF2()
    data = dp.inject(model, LIGHT, dp.network("H1"))
    points = around(data, ["chirp_mass", "geocent_time"], [0.3, 0.05], 2000, seed)
    values = CompressedLikelihood(model, data, data.injection)(points)
    best = {name: value[values.argmax()] if np.ndim(value) else value for name, value in points.items()}
    assert values.max() < max(FullLikelihood(model, data)(best), 0) + 5


def test_compression_is_exact_at_a_loud_reference_in_noise():
    data = dp.inject(dp.IMRPhenomD(), MASSIVE, dp.LISA(), noise="gaussian")
    fast, full = CompressedLikelihood(dp.IMRPhenomD(), data, data.injection), FullLikelihood(dp.IMRPhenomD(), data)
    assert fast(data.injection) == pytest.approx(full(data.injection), abs=1e-3)


def test_derivatives_equal_jax_forward_mode():
    import jax
    import jax.numpy as jnp

    model = dp.IMRPhenomD() + dp.PostNewtonian("dchi_4") + dp.MergerRingdown("dalpha_4") + dp.Dispersion("dispersion_0")
    data = dp.inject(model, MASSIVE | {"dchi_4": 0.1, "dispersion_0": 0.01}, dp.LISA())
    source, whitened = as_source(model, data, data.injection), Whitened(model, data)
    names = [name for name in source if name != "phase"]

    (cells,) = whitened._cells

    def strains(values):
        moved, response, f = dict(zip(names, values, strict=True)), cells.observation.response, cells.frequencies
        (harmonic,), geometry = (
            model.harmonics(moved, jnp.asarray(f), True),
            response.geometry(moved, cells.observation.orientation),
        )
        return jnp.array(
            [[(a * Complex.lagging(phase)).joined() for a, phase in received(response, geometry, harmonic, f)]]
        )

    with double_precision():
        slopes = np.moveaxis(jax.jacfwd(strains)(jnp.array([source[name] for name in names])), -1, 0)
    expected = whitened._real(cells, np.asarray(slopes) * np.exp(-2j * source["phase"])).T
    misses = np.linalg.norm(whitened.derivatives(source, names) - expected, axis=0) / np.linalg.norm(expected, axis=0)
    assert misses.max() < 1e-8
