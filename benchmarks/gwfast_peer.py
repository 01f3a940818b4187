"""``python gwfast_peer.py FOLDER``: gwfast's SNRs and Fisher widths for the sources and sites in FOLDER/asked.json.

gwfast 1.1.2 needs older releases of JAX and NumPy than dephase does, so this script runs in an environment of its own.
"""

import json
import sys
import time
from pathlib import Path

import jax
import numpy as np
from gwfast import fisherTools, network, signal, waveforms

#: Sources in one call, and frequencies for each.
BATCH, FREQUENCIES = 500, 1000


def main(folder: Path) -> None:
    asked, model = json.loads((folder / "asked.json").read_text(encoding="utf-8")), waveforms.IMRPhenomD()
    # Forward differentiation gives the same numbers at a cost that grows with the frequencies, and not their square.
    signal.jacrev = jax.jacfwd
    # Its option to compile the derivatives takes minutes for each detector, longer than all the sources do without it.
    settings = {"detector_shape": "L", "useEarthMotion": True, "verbose": False, "jitCompileDerivs": False}
    detectors = network.DetNet(
        {name: signal.GWSignal(model, **site, **settings) for name, site in asked["sites"].items()}, verbose=False
    )
    batches = [
        {name: np.array(column[first : first + BATCH]) for name, column in asked["sources"].items()}
        for first in range(0, len(asked["sources"]["Mc"]), BATCH)
    ]
    detectors.FisherMatr(dict(batches[0]), res=FREQUENCIES)  # compiles
    start = time.process_time()
    matrices = np.concatenate([detectors.FisherMatr(dict(batch), res=FREQUENCIES) for batch in batches], axis=-1)
    seconds = time.process_time() - start
    covariance, error = fisherTools.CovMatr(matrices)
    widths = {name: np.sqrt(covariance[n, n]).astype(float) for name, n in model.ParNums.items()}
    snr = np.concatenate([detectors.SNR(dict(batch)) for batch in batches])
    np.savez(folder / "found.npz", **widths, snr=snr, inversion_error=np.array(error, float), seconds=seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
