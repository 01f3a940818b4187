"""The segment of recorded strain that holds a signal whose masses are found from the data."""

from dataclasses import replace
from math import ceil, exp, log2

import numpy as np

from dephase.analysis.ranges import chirp_mass_reach, located
from dephase.data.conditioning import Segment
from dephase.data.observation import Data
from dephase.model import IMRPhenomD, Model
from dephase.priors import Prior

#: The strain must be this many segments long, so that the rest can give the noise.
_SEGMENTS = 3
#: The signal is measured at a chirp mass this far towards the lower end of its range, in ln Mc.
_TOWARDS_LIGHTER = 0.4


def fitted_segment(first: Segment, data: Data, model: Model, prior: Prior, may_cut_band: bool) -> Segment:
    """The ``first`` segment, lengthened to a power of two if the signal in its ``data`` would reach into the taper.

    If the strain is too short for that, and if it ``may_cut_band``, the lowest frequency rises instead.
    """
    source = located(model, data, prior)
    source["chirp_mass"] *= exp(-_TOWARDS_LIGHTER * chirp_mass_reach(data, source))
    end = first.start_time + first.duration
    spare = end - first.trigger_time + first.window_roll_off
    frequencies = first.minimum_frequency + np.arange(200.0)
    needed = float(IMRPhenomD().duration(first.minimum_frequency, source)) + spare
    strain = [each.recording.series for each in data.observations]
    longest = min(min((each.end - each.start) / _SEGMENTS, end - each.start) for each in strain)
    duration = max(2.0 ** min(ceil(log2(needed)), int(log2(longest))), first.duration)
    fitting = (f for f in frequencies if IMRPhenomD().duration(f, source) + spare <= duration)
    lowest = next(fitting, frequencies[-1]) if may_cut_band else first.minimum_frequency
    return replace(first, start_time=end - duration, duration=duration, minimum_frequency=float(lowest))
