"""Rebuild src/dephase/detectors/curves from the detector teams' tables, as bilby and LALSuite distribute them.

Nodes are added at the worst point until straight lines in ln f and ln ASD follow the table, with its PSD interpolated
linearly, to the tolerance.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from dephase.detectors.noise import CREDITS

SITE = Path(find_spec("bilby").origin).parents[1]
BILBY, LAL = SITE / "bilby/gw/detector/noise_curves", SITE / "_lalsuite/data"
SOURCES = {
    "aligo-design": (BILBY / "aLIGO_ZERO_DET_high_P_asd.txt", 5e-5),
    "aligo-O4": (BILBY / "aLIGO_O4_high_asd.txt", 2e-3),
    "aligo-A+": (BILBY / "Aplus_asd.txt", 2e-3),
    "virgo-design": (BILBY / "AdV_asd.txt", 2e-3),
    "virgo-O4": (LAL / "LIGO-T1800545-v1-AdV_O4.txt.gz", 2e-3),
    "kagra-design": (BILBY / "KAGRA_design_asd.txt", 2e-3),
    "kagra-O4": (LAL / "LIGO-T1800545-v1-KAGRA_25Mpc.txt.gz", 2e-3),
    "ET-D": (BILBY / "ET_D_asd.txt", 2e-3),
    "CE": (BILBY / "CE_asd.txt", 2e-3),
}

for name, (source, tolerance) in SOURCES.items():
    table = np.loadtxt(source)
    f = np.interp(np.arange(4 * len(table) - 3) / 4, np.arange(len(table)), table[:, 0])
    x, y = np.log(f), np.log(np.interp(f, table[:, 0], table[:, 1] ** 2)) / 2
    nodes = [0, len(f) - 1]
    while (errors := np.abs(np.interp(x, x[nodes], y[nodes]) - y)).max() > tolerance:
        nodes = sorted([*nodes, errors.argmax()])
    np.savetxt(
        Path(__file__).parents[1] / "src/dephase/detectors/curves" / f"{name}.txt",
        np.column_stack([f[nodes], np.exp(y[nodes])]),
        fmt=["%.10g", "%.5e"],
        header=f"{CREDITS[name]}\nResampled: log-log interpolation is good to {tolerance:g}.\nf (Hz), ASD (1/sqrt(Hz))",
    )
    print(name, len(nodes), "nodes", f[0], f[-1])
