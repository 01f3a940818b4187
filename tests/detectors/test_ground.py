import numpy as np
import pytest
from shortcuts import stacked

import dephase as dp
from dephase.likelihood.full import FullLikelihood

lal = pytest.importorskip("lal")

EPOCH = 1400000000.0
SOURCE = {"mass_1": 1.4, "mass_2": 1.3, "luminosity_distance": 200, "geocent_time": EPOCH}
SOURCE |= {"ra": 2.0, "dec": -0.4, "psi": 0.6, "theta_jn": 1.0, "phase": 0.0}


def test_an_hours_long_signal_sees_lals_turning_detectors():
    model = dp.TaylorF2()
    data = dp.inject(model, SOURCE, dp.network("ET", "CE"), minimum_frequency=5)
    assert data.observations[0].response.moves
    sites = [lal.cached_detector_by_prefix[prefix] for prefix in ("E1", "E2", "E3", "H1")]
    for index in range(0, len(data.frequencies), 1500):
        f = data.frequencies[index]
        time = lal.LIGOTimeGPS(EPOCH - float(model.duration(f, SOURCE)))
        plus, cross = model.polarisations(np.array([f]), SOURCE)
        for site, ours in zip(sites, stacked(data, "strain")[:, index], strict=True):
            antenna = lal.ComputeDetAMResponse(site.response, 2.0, -0.4, 0.6, lal.GreenwichMeanSiderealTime(time))
            delay = lal.TimeDelayFromEarthCenter(site.location, 2.0, -0.4, time)
            theirs = (antenna[0] * plus[0] + antenna[1] * cross[0]) * np.exp(-2j * np.pi * f * delay)
            assert abs(ours - theirs) < 1e-3 * abs(plus[0])


def test_the_earth_stands_still_only_where_that_costs_nothing():
    model = dp.IMRPhenomD()
    data = dp.inject(model, SOURCE | {"mass_1": 30, "mass_2": 25, "luminosity_distance": 900}, dp.network("H1", "L1"))
    assert not data.observations[0].response.moves
    assert FullLikelihood(model, data)(data.injection) == pytest.approx(data.injection["snr"] ** 2 / 2)
