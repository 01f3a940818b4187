from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import stacked

from dephase.data.conditioning import Segment, StrainSeries, condition_detector
from dephase.detectors.noise import NoiseCurve, design_curve
from dephase.errors import InputError
from dephase.formats.noise_curves import read_noise_curve
from dephase.formats.strain import observe, read_strain

RATE, START, TRIGGER = 1024, 1126259446, 1126259462.4
DESIGN = design_curve("aligo-design")
TIMES = np.arange(32 * RATE) / RATE
EVENTS = {
    "GW150914": (1126259462.4, "V2-1126259446"),
    "GW151226": (1135136350.6, "V2-1135136334"),
    "GW170104": (1167559936.6, "V1-1167559920"),
}


def noise(seed=0):
    f = np.fft.rfftfreq(TIMES.size, 1 / RATE)
    draws = np.random.default_rng(seed).standard_normal((2, f.size))
    spectrum = (draws[0] + 1j * draws[1]) * np.sqrt(DESIGN.psd(np.maximum(f, 15)) * 32 / 4)
    return StrainSeries(np.fft.irfft(spectrum) * RATE, START, RATE)


def event_files(shared, event, curves):
    trigger, tag = EVENTS[event]
    strain = {d: shared / f"data/strain/{d[0]}-{d}_LOSC_4_{tag}-32.hdf5" for d in ("H1", "L1")}
    noise = {d: read_noise_curve(shared / f"data/noise/{curves}_{d}_ASD.txt", "asd") for d in strain if curves}
    return {"strain": strain, "trigger_time": trigger, "noise": noise}


@given(st.floats(-1, 1), st.floats(0, 0.9))
def test_a_pulse_keeps_its_closed_form_transform(offset, roll_off):
    """No window factor, and the phase refers to the trigger wherever that falls between two samples."""
    t, width = TIMES - (TRIGGER - START), 0.01
    pulse = StrainSeries(np.exp(-0.5 * (t / width) ** 2) * np.cos(2 * np.pi * 150 * t), START, RATE)
    options = {"start_time": TRIGGER - 2 + offset, "window_roll_off": roll_off, "check_noise": False}
    data = observe({"H1": pulse}, TRIGGER, noise={"H1": DESIGN}, **options)
    expected = width * np.sqrt(np.pi / 2) * np.exp(-2 * (np.pi * width * (data.frequencies - 150)) ** 2)
    np.testing.assert_allclose(stacked(data, "strain")[0], expected, atol=1e-12)
    np.testing.assert_array_equal(stacked(data, "psd")[0], DESIGN.psd(data.frequencies))


@pytest.mark.parametrize(("highest", "last"), [(512, 512), (511.9, 511.75), (500, 500)])
def test_each_bin_is_counted_once(highest, last):
    data = observe({"H1": noise()}, TRIGGER, maximum_frequency=highest)
    np.testing.assert_array_equal(data.frequencies, np.arange(20, last + 0.1, 0.25))


def test_estimate_follows_the_true_psd():
    ratios = []
    for seed in range(8):
        data = observe({"H1": noise(seed)}, TRIGGER)
        ratios.append(DESIGN.psd(data.frequencies) / stacked(data, "psd")[0])
    # The mean is the factor by which an SNR² is wrong. A bin-by-bin median gives 1.2, with a scatter of 0.6.
    assert np.mean(ratios) == pytest.approx(1, abs=0.03)
    assert np.mean(np.array(ratios)[:, data.frequencies < 60]) == pytest.approx(1, abs=0.07)
    assert np.std(ratios) < 0.15


def test_estimate_takes_in_lines_but_not_glitches_gaps_or_the_signal():
    clean = noise()
    values = clean.values + 3e-22 * np.sin(2 * np.pi * 60.1 * TIMES)
    values[5 * RATE] += 1e-19
    values[-RATE:] = np.nan
    values[int(16.4 * RATE)] += 5e-21
    data = observe({"H1": replace(clean, values=values)}, TRIGGER)
    ratio = stacked(data, "psd")[0] / DESIGN.psd(data.frequencies)
    assert ratio[data.frequencies == 60] > 1000
    assert np.median(ratio) < 1.7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trigger_time": TRIGGER + 100}, "trigger_time .* is outside H1's strain"),
        ({"start_time": TRIGGER - 3.9}, "outside the untapered part"),
        ({"trigger_time": START + 1}, "reaches outside"),
        ({"maximum_frequency": 513}, "Nyquist"),
        ({"minimum_frequency": 5, "noise": {"H1": DESIGN}}, "outside the noise curve of H1"),
        ({"duration": 1e6}, "up to 2048 s"),
        ({"duration": 28, "start_time": START + 2}, "too little strain"),
        ({"duration": 4.0001}, "whole number"),
        ({"noise": {"L1": DESIGN}}, "no strain for L1"),
        ({"noise": {"H1": NoiseCurve("x", DESIGN.frequencies, DESIGN.values / 5)}}, "H1 .* from 20 to 39.75 Hz"),
        ({"strain": {"H1": replace(noise(), detector="L1")}}, "recorded by L1"),
        ({"strain": {"H1": StrainSeries(np.where(TIMES == 16, np.nan, 1), START, RATE)}}, "NaN.*1126259462.000"),
        ({"strain": {"H1": StrainSeries(0 * TIMES, START, RATE)}}, "constant"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(InputError, match=message):
        observe(**{"strain": {"H1": noise()}, "trigger_time": TRIGGER} | change)


def test_each_detector_can_be_conditioned_on_its_own_band():
    short = NoiseCurve("short", DESIGN.frequencies[DESIGN.frequencies < 300], DESIGN.values[DESIGN.frequencies < 300])
    wide, narrow = (condition_detector("H1", noise(), curve, Segment.around(TRIGGER)) for curve in (None, short))
    assert (wide.frequencies[-1], narrow.curve) == (409.5, short)
    both = observe({"H1": noise(), "L1": noise()}, TRIGGER, noise={"L1": short})
    for observation, alone in zip(both.observations, (wide, narrow), strict=True):
        np.testing.assert_array_equal(observation.frequencies, alone.frequencies)
        np.testing.assert_array_equal(observation.strain[0], alone.transform)


def test_times_may_be_those_of_lal():
    lal = pytest.importorskip("lal")
    series = replace(noise(), start=lal.LIGOTimeGPS(START))
    data = observe({"H1": series}, lal.LIGOTimeGPS(TRIGGER), start_time=lal.LIGOTimeGPS(START + 14))
    np.testing.assert_array_equal(
        stacked(data, "strain"), stacked(observe({"H1": noise()}, TRIGGER, start_time=START + 14), "strain")
    )
    with pytest.raises(InputError, match="trigger_time must be a GPS time"):
        observe({"H1": series}, "14 September 2015")


def test_gw150914_is_conditioned_as_by_bilby(shared):
    bilby = pytest.importorskip("bilby")
    files = event_files(shared, "GW150914", "GW150914")
    data = observe(**files, start_time=1126259460, maximum_frequency=500)
    theirs = bilby.gw.detector.get_empty_interferometer("H1")
    theirs.minimum_frequency, theirs.maximum_frequency, theirs.strain_data.roll_off = 20, 500, 0.4
    theirs.strain_data.set_from_time_domain_strain(
        read_strain(files["strain"]["H1"]).values[14 * 4096 : 18 * 4096], 4096, 4, 1126259460
    )
    theirs.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
        asd_file=str(shared / "data/noise/GW150914_H1_ASD.txt")
    )
    strain, band = theirs.frequency_domain_strain, theirs.frequency_mask
    shift = np.exp(2j * np.pi * data.frequencies * (TRIGGER - 1126259460))
    np.testing.assert_allclose(stacked(data, "strain")[0], strain[band] * shift, rtol=1e-7)
    np.testing.assert_allclose(stacked(data, "psd")[0], theirs.power_spectral_density_array[band], rtol=1e-12)


@pytest.mark.parametrize("duration", [4, 8])
@pytest.mark.parametrize(
    ("event", "curves"), [("GW150914", "GW150914"), ("GW151226", "GW151226"), *((event, None) for event in EVENTS)]
)
def test_real_strain_is_whitened(shared, event, curves, duration):
    data = observe(**event_files(shared, event, curves), duration=duration)
    power = stacked(data, "weights") * np.abs(stacked(data, "strain")) ** 2 / 2 / (1 - 1.25 * 0.4 / duration)
    assert np.median(power, axis=1) / np.log(2) == pytest.approx([1, 1], abs=0.2)
    assert curves or power.mean(axis=1) == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize("curves", ["GW170104", "GW150914"])
@pytest.mark.parametrize(("detector", "line"), [("H1", r"3[56]\.\d Hz"), ("L1", r"2[34]\.\d Hz")])
def test_gw170104_with_mismatched_curves_is_refused(shared, curves, detector, line):
    files = event_files(shared, "GW170104", curves)
    with pytest.raises(InputError, match=f"curve of {detector} .* does not whiten .* {line}"):
        observe(
            {detector: files["strain"][detector]},
            files["trigger_time"],
            noise={detector: files["noise"][detector]},
            maximum_frequency=500,
        )
