"""The data-quality and hardware-injection masks in GWOSC's strain files, as spans of time that are unfit for use."""

import re
from collections.abc import Sequence

import numpy as np

from dephase.data.checks import Flag
from dephase.data.gaps import runs

#: The name of each bit, lowest first, in all releases since O1. A bit is set where the strain is sound in that respect.
QUALITY_BITS = ("DATA", "CBC_CAT1", "CBC_CAT2", "CBC_CAT3", "BURST_CAT1", "BURST_CAT2", "BURST_CAT3")
INJECTION_BITS = ("NO_CBC_HW_INJ", "NO_BURST_HW_INJ", "NO_DETCHAR_HW_INJ", "NO_CW_HW_INJ", "NO_STOCH_HW_INJ")
#: The bits that must be set. Category 3 is a statistical veto that the LVK's searches do not apply, the burst
#: categories serve other searches, and a continuous-wave injection is one faint line that is nearly always there.
_REQUIRED = {
    r"DATA": "the detector was not observing",
    r"CBC\w*_CAT1": "it fails data-quality category 1, a known fault of the detector",
    r"CBC\w*_CAT2": "it fails data-quality category 2, a known disturbance",
    r"NO_(?!CW)\w+_HW_INJ": "it holds a hardware injection",
}


def flags_of(mask: np.ndarray, start: float, step: float, bits: Sequence[str]) -> list[Flag]:
    """The flagged spans of a ``mask`` with one integer every ``step`` s from GPS ``start``. ``bits`` are names."""
    values = np.nan_to_num(mask).astype(np.int64)
    return [
        Flag(start + first * step, start + end * step, f"{reason} ({name} is not set)")
        for bit, name in enumerate(bits)
        for pattern, reason in _REQUIRED.items()
        if re.fullmatch(pattern, name)
        for first, end in runs(values >> bit & 1 == 0).tolist()
    ]
