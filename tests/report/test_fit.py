"""The whitened views of the data have the units that their labels claim."""

from dataclasses import replace

import numpy as np
import pytest
from shortcuts import stacked

import dephase as dp
from dephase.report.fit import band_overlaps, time_figure, whitened_series

SOURCE = {"mass_1": 36, "mass_2": 29, "snr": 25}


def injected(source=SOURCE, **options):
    return dp.inject(dp.IMRPhenomD(), source, dp.network("H1", "L1"), maximum_frequency=512, seed=1, **options)


def test_whitened_noise_has_unit_variance_in_time_and_in_bands():
    signal, data = injected(duration=16), injected(duration=16, noise="gaussian")
    noise = stacked(data, "strain") - stacked(signal, "strain")
    assert whitened_series(data.observations[0], noise, 300)[1].real.std(axis=1) == pytest.approx([1, 1], abs=0.03)
    overlaps = band_overlaps(data, noise[:, None], stacked(signal, "strain")[:, None], np.linspace(20, 300, 1000))
    assert (overlaps.real.std(), overlaps.imag.std()) == pytest.approx((1, 1), abs=0.07)


def test_the_merger_is_drawn_at_the_trigger():
    data = injected(trigger_time=1126259462.4)
    times, series = whitened_series(data.observations[0], stacked(data, "strain"), 400)
    assert times[np.abs(series).argmax(axis=1)] == pytest.approx([0, 0], abs=0.035)


def test_bands_add_up_to_the_snr_and_show_a_phase_offset():
    data = injected()
    strains = stacked(data, "strain")[:, None]
    overlaps = band_overlaps(data, strains * np.exp(0.3j), strains, np.geomspace(19, 300, 9))
    assert np.linalg.norm(overlaps) == pytest.approx(25, rel=2e-3)
    assert np.angle(overlaps) == pytest.approx([0.3] * 8)


def test_only_a_short_signal_on_a_fourier_grid_is_drawn_against_time():
    short, long = injected(), injected({"mass_1": 5, "mass_2": 3, "snr": 25})
    assert len(time_figure(short, {"fit": stacked(short, "strain")[:, None]}).axes) == 2
    assert time_figure(long, {"fit": stacked(long, "strain")[:, None]}) is None
    assert (
        time_figure(
            replace(short, observations=tuple(replace(each, segment=None) for each in short.observations)),
            {"fit": stacked(short, "strain")[:, None]},
        )
        is None
    )
