"""The part of a signal that each deviation changes, and whether that part is loud enough to be tested."""

import numpy as np

from dephase.cosmology import SOLAR_MASS
from dephase.data.observation import Data
from dephase.data.signal import as_source, signal, take
from dephase.model import Model
from dephase.parameters import MERGER_RINGDOWN, POST_NEWTONIAN, PPE, QUADRUPOLE
from dephase.results.inference import Inference
from dephase.waveforms import lal_calls
from dephase.waveforms.phenom import PHASE_JOIN

_MEASURED = 15  # posterior samples


def regime_of(name: str) -> str:
    """That of a deviation: "inspiral", "post-inspiral" or "whole"."""
    if name in (*POST_NEWTONIAN, *PPE, *QUADRUPOLE, "acceleration"):
        return "inspiral"
    return "post-inspiral" if name in MERGER_RINGDOWN else "whole"


def regime_snrs(model: Model, data: Data, gr: Inference) -> dict[str, float]:
    """The optimal SNR in each regime, as a median over a few samples of GR's posterior.

    The inspiral ends where the model's post-Newtonian phase does: at the circular orbit of least energy for the
    IMRPhenomX family, and at Mf = 0.018 for any other.
    """
    samples = take(gr.samples, np.s_[:_MEASURED])
    ends = np.full(len(samples["total_mass"]), PHASE_JOIN)
    if model.name.startswith("IMRPhenomX"):
        binaries = (samples[name] for name in ("symmetric_mass_ratio", "chi_1", "chi_2"))
        ends = np.array(list(map(lal_calls.lalsimulation().SimIMRPhenomXfMECO, *binaries, strict=False)))
    ends, early, whole = ends / (samples["total_mass"] * SOLAR_MASS), np.zeros(()), np.zeros(())
    for each, strain in zip(data.observations, signal(model, data, as_source(model, data, samples)), strict=True):
        power = np.sum(each.weights * np.abs(strain) ** 2, axis=1)
        early, whole = early + np.sum(power * (each.frequencies < ends[:, None]), axis=1), whole + power.sum(axis=1)
    powers = {"inspiral": early, "post-inspiral": whole - early, "whole": whole}
    return {regime: float(np.sqrt(np.median(power))) for regime, power in powers.items()}
