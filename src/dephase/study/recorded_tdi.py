"""A study's recorded data from space, in a band that follows from its prior."""

from dataclasses import replace
from typing import cast

import numpy as np

from dephase.data.observation import Data
from dephase.data.tdi import TDISegment, condition_tdi
from dephase.detectors.orbits import ORBIT_RADIUS, YEAR
from dephase.detectors.space import Mission
from dephase.formats.tdi import read_tdi, tdi_span
from dephase.model import Model
from dephase.parameters import BARYCENTRE
from dephase.priors import Prior
from dephase.study.detectors import Detectors
from dephase.study.schema import DataSection
from dephase.waveforms.binary import Binary

#: The share of the untapered time that a Newtonian inspiral may fill. The true one is a few per cent longer.
_FILLED = 0.8


def recorded_tdi(detectors: Detectors, wanted: DataSection, epoch: float, model: Model, prior: Prior) -> Data:
    """Each mission's series around the ``epoch``, in barycentre seconds.

    By default the band starts where every harmonic of the prior's lightest binary is clear of the window's taper, and
    ends where that binary's waveform does.
    """
    ratios = np.linspace(*prior.masses.ratio_bounds, 34)[1:-1]
    masses = {"chirp_mass": np.broadcast_to(prior.masses.chirp_bounds(ratios)[0], ratios.shape), "mass_ratio": ratios}
    lightest, (earliest, latest) = Binary(model.intrinsic(masses)), prior.bounds(BARYCENTRE.time)
    observations = []
    for mission in cast(tuple[Mission, ...], detectors.instrument().detectors):
        path, channel = detectors.strain_file(mission.name), detectors.tables[mission.name].channel
        span = tdi_span(path, channel)
        segment = TDISegment.around(epoch, span, wanted.start_time, wanted.duration, wanted.window_roll_off)
        segment.check_inside(f"the prior of {BARYCENTRE.time}", earliest - ORBIT_RADIUS, latest + ORBIT_RADIUS)
        clear = replace(mission, years=_FILLED * (earliest - segment.untapered[0]) / YEAR, years_before_merger=0.0)
        low = clear.observed_band(float(lightest.chirp_mass.min()), max(model.waveform.orders))[0]
        last = model.waveform.last_frequency / float(lightest.total_mass.min())
        band = wanted.minimum_frequency or max(low, mission.band(None, None, last)[0]), wanted.maximum_frequency
        series = read_tdi(path, segment, channel)
        observations.append(condition_tdi(mission, series, segment, band, wanted.check_noise, last))
    return Data(tuple(observations), epoch)
