"""Damaged strain is refused or avoided, and sound strain passes however loud its signal is."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from shortcuts import stacked

import dephase as dp
from dephase.data.conditioning import StrainSeries
from dephase.detectors.noise import NoiseCurve, design_curve
from dephase.errors import InputError
from dephase.formats.strain import observe, read_strain

RATE, START, TRIGGER = 1024, 1126259446, 1126259462.4
DESIGN = design_curve("aligo-design")
TIMES = np.arange(32 * RATE) / RATE


@pytest.fixture(params=["simulated", "GW150914"])
def series(request):
    if request.param == "GW150914":
        return read_strain(request.getfixturevalue("shared") / "data/strain/H-H1_LOSC_4_V2-1126259446-32.hdf5")
    return noise()


def noise(seed=0):
    f = np.fft.rfftfreq(TIMES.size, 1 / RATE)
    draws = np.random.default_rng(seed).standard_normal((2, f.size))
    spectrum = (draws[0] + 1j * draws[1]) * np.sqrt(DESIGN.psd(np.maximum(f, 15)) * 32 / 4)
    return StrainSeries(np.fft.irfft(spectrum) * RATE, START, RATE)


def damaged(series, kind, first, last):
    """The series with a gap between two times, in seconds from its start."""
    t = np.arange(series.values.size) / series.rate
    inside, values = (t >= first) & (t < last), series.values
    if kind in ("gate", "filtered gate"):
        values = values * np.sin(np.pi / 2 * np.clip(np.maximum(first - t, t - last) / 0.25, 0, 1)) ** 2
        if kind == "filtered gate":
            values = signal.sosfiltfilt(signal.butter(4, 10, "high", fs=series.rate, output="sos"), values)
        return replace(series, values=values)
    line = np.interp(t, t[~inside], values[~inside])
    fill = {"zero": 0, "constant": 3e-21, "line": line, "faint": 1e-4 * values, "quiet": 0.1 * values}[kind]
    return replace(series, values=np.where(inside, fill, values))


def with_chirp(series, trigger, curve, chirp_mass, snr):
    """The series with a Newtonian chirp that ends near the last stable orbit."""
    duration, mass = series.values.size / series.rate, chirp_mass * 4.925e-6
    f = np.maximum(np.fft.rfftfreq(series.values.size, 1 / series.rate), 1)
    amplitude = f ** (-7 / 6) * np.clip((f - 16) / 4, 0, 1) ** 2 / (1 + (f * mass / 0.03) ** 8)
    amplitude *= snr / np.sqrt(4 / duration * np.sum(amplitude**2 / curve.psd(f)))
    phase = 2 * np.pi * f * (trigger - series.start) + 3 / 128 * (np.pi * mass * f) ** (-5 / 3)
    return replace(series, values=series.values + np.fft.irfft(amplitude * np.exp(-1j * phase)) * series.rate)


def whitened_power(data):
    return (
        stacked(data, "weights")
        * np.abs(stacked(data, "strain")) ** 2
        / 2
        / (1 - 0.5 * data.observations[0].bandwidths)
    )


KINDS = ["zero", "constant", "line", "faint", "quiet", "gate", "filtered gate"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("span", [(0, 15.6), (15.5, 15.75), (16, 32), (14, 19)])
def test_a_gap_in_the_segment_is_refused(series, kind, span):
    with pytest.raises(InputError, match=r"H1 has .* gap"):
        observe({"H1": damaged(series, kind, *span)}, TRIGGER)


@pytest.mark.parametrize("span", [(15.5, 15.501), (14.5, 14.6)], ids=["a millisecond", "under the taper"])
def test_any_zeros_are_a_gap_with_a_given_curve_too(span):
    with pytest.raises(InputError, match=f"H1 has a gap .* from {START + span[0]:.1f}"):
        observe({"H1": damaged(noise(), "zero", *span)}, TRIGGER, noise={"H1": DESIGN})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("span", [(0, 14), (7, 7.25), (21, 32)])
def test_the_psd_is_estimated_beside_a_gap(series, kind, span):
    data, sound = (observe({"H1": each}, TRIGGER) for each in (damaged(series, kind, *span), series))
    assert np.median(stacked(data, "psd") / stacked(sound, "psd")) == pytest.approx(1, abs=0.07)


def test_shorter_stretches_serve_where_few_seconds_are_sound():
    ratios = []
    for seed in range(8):
        data = observe({"H1": damaged(noise(seed), "faint", 0, 17.5)}, START + 24, duration=8)
        ratios.append(DESIGN.psd(data.frequencies) / stacked(data, "psd")[0])
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)
    assert np.std(ratios) < 0.2
    with pytest.raises(InputError, match="H1 has too little strain"):
        observe({"H1": damaged(damaged(noise(), "zero", 0, 13), "quiet", 20, 32)}, TRIGGER)


@pytest.mark.parametrize("curves", [{}, {"H1": DESIGN}])
@pytest.mark.parametrize("factor", [5.9e20, 1e200, 1e6, 300, 1e-2, 1e-21, 1e-200])
def test_a_wrong_scale_is_named(series, curves, factor):
    with pytest.raises(InputError, match=r"H1.* scale"):
        observe({"H1": replace(series, values=factor * series.values)}, TRIGGER, noise=curves)


def test_whitened_or_filtered_strain_and_a_curve_rescaled_with_its_strain_are_refused():
    whitened = StrainSeries(np.random.default_rng(0).standard_normal(TIMES.size), START, RATE)
    with pytest.raises(InputError, match=r"wrong scale.* whitened"):
        observe({"H1": whitened}, TRIGGER)
    passed = signal.sosfiltfilt(signal.butter(4, [35, 250], "band", fs=RATE, output="sos"), noise().values)
    with pytest.raises(InputError, match=r"less noise from 20 to .* filtered"):
        observe({"H1": replace(noise(), values=passed)}, TRIGGER)
    curve = NoiseCurve("scaled", DESIGN.frequencies, 1e8 * DESIGN.values)
    with pytest.raises(InputError, match="wrong scale"):
        observe({"H1": replace(noise(), values=1e4 * noise().values)}, TRIGGER, noise={"H1": curve})


def test_an_estimate_that_does_not_whiten_the_segment_is_refused():
    rumble = signal.sosfiltfilt(signal.butter(4, [20, 45], "band", fs=RATE, output="sos"), noise(1).values)
    values = noise().values + 10 * rumble * np.exp(-(((TIMES - 16.4) / 2.5) ** 8))
    with pytest.raises(InputError, match=r"H1 \(estimated .* does not whiten .* from 20 to 39.75 Hz"):
        observe({"H1": replace(noise(), values=values)}, TRIGGER)


@pytest.mark.parametrize("chirp_mass", [10, 30, 80])
def test_a_very_loud_signal_passes_even_without_strain_around_it(chirp_mass):
    loud = with_chirp(noise(), TRIGGER, DESIGN, chirp_mass, 300)
    data = observe({"H1": loud}, TRIGGER, duration=8)
    assert np.median(stacked(data, "psd")[0] / DESIGN.psd(data.frequencies)) == pytest.approx(1, abs=0.1)
    alone = StrainSeries(loud.values[10 * RATE : 19 * RATE], START + 10, RATE)
    np.testing.assert_allclose(
        stacked(observe({"H1": alone}, TRIGGER, duration=8, noise={"H1": DESIGN}), "strain"), stacked(data, "strain")
    )


@pytest.mark.parametrize("duration", [4, 8])
def test_every_open_event_is_whitened_and_passes_with_a_loud_signal(shared, duration):
    with (shared / "data/events/events.csv").open() as file:
        events = list(csv.DictReader(file))
    for event in events:
        for name in event["detectors"].split():
            series, trigger = read_strain(shared / f"data/events/{event['event']}/{name}.hdf5"), event["trigger_time"]
            data = observe({name: series}, float(trigger), duration=duration)
            beyond_signal = whitened_power(data)[:, data.frequencies > 200]
            assert np.median(beyond_signal) / np.log(2) == pytest.approx(1, abs=0.2), (event, name)
            loud = with_chirp(series, float(trigger), data.observations[0].detector.curve, 160 / duration - 10, 50)
            louder = observe({name: loud}, float(trigger), duration=duration)
            assert np.median(stacked(louder, "psd") / stacked(data, "psd")) == pytest.approx(1, abs=0.1), (event, name)


@pytest.mark.parametrize(
    "study",
    ["dead-detector.toml", *(f"{name}/study.toml" for name in ("blip", "edge-on", "hidden-deviation", "sky-modes"))],
)
def test_studies_with_a_half_dead_file_or_loud_transients_get_a_sound_psd(shared, study):
    power = whitened_power(dp.load_study(shared / "faults" / study).data())
    np.testing.assert_allclose(np.median(power, axis=1) / np.log(2), 1, atol=0.2)
