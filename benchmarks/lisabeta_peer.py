"""lisabeta's likelihoods on the LISA paper's source. They have no deviations, which can only make them cheaper."""

import json
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from lisabeta.inference import inference
from lisabeta.lisa import lisa, pyLISAnoise

import dephase as dp
from benchmarks.measuring import EFFECTIVE_SAMPLES, EXAMPLES, cpu_per_call, rows_of
from validation.lisa_harmonics import NAMES

#: Ranges in lisabeta's names that hold those of the study. An empty one is the whole circle or sphere.
RANGES = {"Mchirp": [2.5e5, 3.2e5], "q": [1.5, 2.5], "chi1": [-1, 1], "chi2": [-1, 1], "Deltat": [-600, 600]}
RANGES |= {"dist": [1000, 5000], "inc": [], "phi": [], "lambda": [], "beta": [], "psi": []}
WALKERS, STEPS = 64, 8000


def linear_residuals(samples: Any = None, model: str = "IMRPhenomD") -> dict[str, float]:
    """Seconds for one call of the fastest class, and its largest miss of the accurate class at GR samples."""
    injected = dp.load_study(EXAMPLES / "lisa-generation.toml").data().injection
    samples = samples or {name: injected[name] * (1 + 1e-12 * np.arange(200)) for name in NAMES}
    source, *points = (
        lisa.pytools.complete_mass_params({theirs: row[ours] for ours, theirs in NAMES.items()})
        for row in (injected, *rows_of(samples, 200, list(NAMES)))
    )
    noise = pyLISAnoise.LISAnoiseSciRDv1 | {"WDbackground": False}
    settings = {"approximant": model, "LISAnoise": noise, "timetomerger_max": 1.0, "minf": 1e-5, "maxf": 0.5}
    fastest = lisa.LikelihoodLISASMBH_LinearResiduals(source, **settings, scale_freq_hm=False)
    accurate = lisa.LikelihoodLISASMBH(source, **settings)
    return {
        "seconds": cpu_per_call(lambda: [fastest.lnL(point) for point in points]) / len(points),
        "miss": max(abs(fastest.lnL(point) - accurate.lnL(point)) for point in points),
    }


def sampled(folder: str) -> dict[str, Any]:
    """CPU seconds of lisabeta's own tempered ensemble sampler, for GR's 11 parameters and with no evidence.

    It starts at the true source, in the Fisher matrix's ellipsoid, and jumps between the sky's eight modes. The first
    quarter of each chain is dropped, and the rest is worth its length over the longest autocorrelation. The cost is
    that of 2,000 of those samples.
    """
    injected = dp.load_study(EXAMPLES / "lisa-generation.toml").data().injection
    kinds = [{"inc": "sin", "beta": "cos"}.get(name, "uniform") for name in RANGES]
    run = {"out_dir": f"{folder}/", "out_name": "chain", "seed": 1, "print_info": False, "output_raw": False}
    run |= {"likelihood_method": "residuals", "likelihood_residuals_ngrid": 128, "init_method": "fisher"}
    run |= {"multimodal": True, "multimodal_pattern": "8modes", "p_jump": 0.1, "init_scale_cov": 100.0}
    settings = {
        "source_params": {theirs: float(injected[ours]) for ours, theirs in NAMES.items()},
        "waveform_params": {"LISAnoise": {"InstrumentalNoise": "SciRDv1", "WDbackground": False, "WDduration": 0.0}},
        "prior_params": {"infer_params": list(RANGES), "params_range": list(RANGES.values()), "prior_type": kinds},
        "run_params": run | {"n_walkers": WALKERS, "n_iter": STEPS, "burn_in": STEPS // 4},
    }
    Path(folder, "chain.json").write_text(json.dumps(settings), encoding="utf-8")
    command = [sys.executable, "-m", "lisabeta.inference.ptemcee_smbh", f"{folder}/chain.json"]
    subprocess.run(command, check=True, stdout=sys.stderr)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    with h5py.File(Path(folder, "chain.h5")) as file:
        chains = [file[name][:].reshape(-1, WALKERS).T for name in RANGES]
    effective = chains[0].size / max(inference.get_autocor(chain, method="autocor_new") for chain in chains)
    seconds = usage.ru_utime + usage.ru_stime
    answer = f"{effective:,.0f} effective samples in {seconds:,.0f} s"
    return {"seconds": seconds * EFFECTIVE_SAMPLES / effective, "answer": answer}
