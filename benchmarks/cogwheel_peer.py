"""cogwheel on GW150914. It has no deviations, so it samples GR alone: one of the two hypotheses of a test."""

import time
from typing import Any

import numpy as np
from cogwheel import data, sampling
from cogwheel.posterior import Posterior

import dephase as dp
from benchmarks.measuring import EFFECTIVE_SAMPLES, SHARED

#: The waveform of each study, and the priors for which cogwheel marginalises every extrinsic parameter.
SETTINGS = {
    "gw150914": ("IMRPhenomXAS", "IntrinsicAlignedSpinLVCPrior"),
    "gw150914-xphm": ("IMRPhenomXPHM", "IntrinsicLVCPrior"),
}


def _event(own: Any) -> data.EventData:
    """Our strain and noise on cogwheel's grid, which starts at 0 Hz and counts time from the segment's start."""
    start, end = own.observations[0].segment
    f = np.fft.rfftfreq(round(1024 * (end - start)), 1 / 1024)
    strain, whitening = np.zeros((2, len(own.observations), len(f)), complex)
    for number, each in enumerate(own.observations):
        bins = np.round(each.frequencies * (end - start)).astype(int)
        strain[number, bins] = each.strain[0] * np.exp(2j * np.pi * each.frequencies * start)
        whitening[number, bins] = each.psd[0] ** -0.5
    sites = [each.detector.name[0] for each in own.observations]
    return data.EventData("GW150914", f, strain, whitening.real, sites, own.epoch, -start)


def sampled(study: str) -> dict[str, Any]:
    """CPU seconds of nautilus with the 1,000 live points of cogwheel's README.

    The search for a reference waveform, the look-up tables and numba's compilation are not counted.
    """
    event = _event(dp.load_study(SHARED / "studies" / f"{study}.toml").data())
    ranges = {"mchirp_range": (20, 45), "q_min": 0.125}
    posterior = Posterior.from_event(event, 30, *SETTINGS[study], prior_kwargs=ranges)
    posterior.lnposterior(**posterior.prior.inverse_transform(**posterior.likelihood.par_dic_0))
    sampler = sampling.Nautilus(posterior, {"n_live": 1000, "n_eff": EFFECTIVE_SAMPLES, "seed": 1, "verbose": False})
    start = time.process_time()
    sampler._run()  # the public `run` would also profile every call, and write checkpoints
    seconds, samples = time.process_time() - start, sampler.load_samples()
    answer = f"{sampler.sampler.n_eff:,.0f} effective samples from {sampler.sampler.n_like:,} calls"
    chirp_mass = np.average(samples["mchirp"], weights=samples["weights"])
    return {"seconds": seconds, "answer": f"{answer}; mean chirp mass {chirp_mass:.1f} M☉"}
