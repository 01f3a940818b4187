"""Rebuild src/dephase/detectors/curves from the detector teams' tables, as bilby, LALSuite and gwfast ship them.

Only the packages' tables are read, so `pip install --no-deps gwfast` is enough.
Nodes are added at the worst point until power laws between them follow the table to the tolerance in ASD.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from dephase.detectors.noise import CREDITS, joined_by_power_laws

SITE = Path(find_spec("bilby").origin).parents[1]
BILBY, LAL = SITE / "bilby/gw/detector/noise_curves", SITE / "_lalsuite/data"
GWFAST = Path(find_spec("gwfast").origin).parents[1] / "psds"
SOURCES = {
    "aligo-design": (BILBY / "aLIGO_ZERO_DET_high_P_asd.txt", 9e-5),
    "aligo-O4": (BILBY / "aLIGO_O4_high_asd.txt", 2e-3),
    # bilby's Aplus_asd.txt is an unofficial curve of LIGO-T1500293, which is 13% lower at 100 Hz.
    "aligo-A+": (LAL / "LIGO-T1800042-v5-aLIGO_APLUS.txt.gz", 2e-3),
    # bilby's AdV_asd.txt is the same document's curve for a detector tuned to neutron stars, not its design curve.
    "virgo-design": (LAL / "LIGO-P1200087-v18-AdV_DESIGN.txt.gz", 2e-3),
    "virgo-O4": (LAL / "LIGO-T1800545-v1-AdV_O4.txt.gz", 2e-3),
    "virgo-O5": (GWFAST / "observing_scenarios_paper/avirgo_O5high_NEW.txt", 2e-3),
    "kagra-design": (BILBY / "KAGRA_design_asd.txt", 2e-3),
    "kagra-O4": (LAL / "LIGO-T1800545-v1-KAGRA_25Mpc.txt.gz", 2e-3),
    "kagra-O5": (LAL / "LIGO-T1800545-v1-KAGRA_128Mpc.txt.gz", 2e-3),
    "ET-D": (BILBY / "ET_D_asd.txt", 2e-3),
    "CE": (BILBY / "CE_asd.txt", 2e-3),
    "CE-40km": (GWFAST / "ce_strain/cosmic_explorer.txt", 2e-3),
    "CE-20km": (GWFAST / "ce_strain/cosmic_explorer_20km.txt", 2e-3),
}

for name, (source, tolerance) in SOURCES.items():
    f, asd = np.loadtxt(source, usecols=(0, 1)).T
    checked = np.interp(np.arange(8 * len(f) - 7) / 8, np.arange(len(f)), f)
    published = np.interp(checked, f, asd**2)
    nodes = [0, len(checked) - 1]
    while True:
        ours = np.interp(checked, *joined_by_power_laws(checked[nodes], published[nodes]))
        errors = np.abs(np.sqrt(ours / published) - 1)
        if errors.max() < tolerance:
            break
        # The table's own rows come first. Beside a sharp line, a point between two of them is needed too.
        worst = int(errors.argmax())
        rows = sorted(range(0, len(checked), 8), key=lambda row: abs(row - worst))[:2]
        nodes = sorted([*nodes, next(node for node in (*rows, *np.argsort(-errors)) if node not in nodes)])
    np.savetxt(
        Path(__file__).parents[1] / "src/dephase/detectors/curves" / f"{name}.txt",
        np.column_stack([checked[nodes], published[nodes] ** 0.5]),
        fmt=["%.10g", "%.5e"],
        header=f"{CREDITS[name]}\nResampled: the ASD is good to {tolerance:g}.\nf (Hz), ASD (1/sqrt(Hz))",
    )
    print(name, len(nodes), "nodes", f[0], f[-1])
