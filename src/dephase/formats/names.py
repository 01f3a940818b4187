"""Other codes' names of parameters, translated at the file boundary."""

import re

from dephase.parameters import PARAMETERS


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).lower()


_NAMES = {_plain(spelling): name for name, row in PARAMETERS.items() for spelling in (*row.aliases, name)} | {
    "spin1z": "chi_1",
    "spin2z": "chi_2",
    "luminositydistancempc": "luminosity_distance",
    "m1detectorframemsun": "mass_1",
    "m2detectorframemsun": "mass_2",
}


def canonical_name(name: str) -> str:
    """dephase's name for a parameter, whatever its case, blanks and underscores. An unknown name stays as it is."""
    return _NAMES.get(_plain(name), name.strip())
