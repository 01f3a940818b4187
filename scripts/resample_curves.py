"""Rebuild src/dephase/detectors/curves from the detector teams' tables, as bilby and LALSuite distribute them.

Nodes are added at the worst point until power laws between them follow the table to the tolerance in ASD.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from dephase.detectors.noise import CREDITS, joined_by_power_laws

SITE = Path(find_spec("bilby").origin).parents[1]
BILBY, LAL = SITE / "bilby/gw/detector/noise_curves", SITE / "_lalsuite/data"
SOURCES = {
    "aligo-design": (BILBY / "aLIGO_ZERO_DET_high_P_asd.txt", 9e-5),
    "aligo-O4": (BILBY / "aLIGO_O4_high_asd.txt", 2e-3),
    "aligo-A+": (LAL / "LIGO-T1800042-v5-aLIGO_APLUS.txt.gz", 2e-3),
    "virgo-design": (BILBY / "AdV_asd.txt", 2e-3),
    "virgo-O4": (LAL / "LIGO-T1800545-v1-AdV_O4.txt.gz", 2e-3),
    "kagra-design": (BILBY / "KAGRA_design_asd.txt", 2e-3),
    "kagra-O4": (LAL / "LIGO-T1800545-v1-KAGRA_25Mpc.txt.gz", 2e-3),
    "ET-D": (BILBY / "ET_D_asd.txt", 2e-3),
    "CE": (BILBY / "CE_asd.txt", 2e-3),
}

for name, (source, tolerance) in SOURCES.items():
    f, asd = np.loadtxt(source, usecols=(0, 1)).T
    checked = np.interp(np.arange(8 * len(f) - 7) / 8, np.arange(len(f)), f)
    published = np.interp(checked, f, asd**2)
    nodes = [0, len(f) - 1]
    while True:
        ours = np.interp(checked, *joined_by_power_laws(f[nodes], asd[nodes] ** 2))
        errors = np.abs(np.sqrt(ours / published) - 1)
        if errors.max() < tolerance:
            break
        nearest_first = np.argsort(np.abs(np.arange(len(f)) - errors.argmax() / 8))
        nodes = sorted([*nodes, next(row for row in nearest_first if row not in nodes)])
    np.savetxt(
        Path(__file__).parents[1] / "src/dephase/detectors/curves" / f"{name}.txt",
        np.column_stack([f[nodes], asd[nodes]]),
        fmt=["%.10g", "%.5e"],
        header=f"{CREDITS[name]}\nResampled: the ASD is good to {tolerance:g}.\nf (Hz), ASD (1/sqrt(Hz))",
    )
    print(name, len(nodes), "nodes", f[0], f[-1])
