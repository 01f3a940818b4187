"""lisabeta's likelihoods on the LISA paper's source. They have no deviations, which can only make them cheaper."""

from typing import Any

import numpy as np
from lisabeta.lisa import lisa, pyLISAnoise

import dephase as dp
from benchmarks.measuring import EXAMPLES, cpu_per_call, rows_of
from validation.lisa_harmonics import NAMES


def linear_residuals(samples: Any = None) -> dict[str, float]:
    """Seconds for one call of the fastest class, and its largest miss of the accurate class at GR samples."""
    injected = dp.load_study(EXAMPLES / "lisa-generation.toml").data().injection
    samples = samples or {name: injected[name] * (1 + 1e-12 * np.arange(200)) for name in NAMES}
    source, *points = (
        lisa.pytools.complete_mass_params({theirs: row[ours] for ours, theirs in NAMES.items()})
        for row in (injected, *rows_of(samples, 200, list(NAMES)))
    )
    noise = pyLISAnoise.LISAnoiseSciRDv1 | {"WDbackground": False}
    settings = {"approximant": "IMRPhenomD", "LISAnoise": noise, "timetomerger_max": 1.0, "minf": 1e-5, "maxf": 0.5}
    fastest = lisa.LikelihoodLISASMBH_LinearResiduals(source, **settings, scale_freq_hm=False)
    accurate = lisa.LikelihoodLISASMBH(source, **settings)
    return {
        "seconds": cpu_per_call(lambda: [fastest.lnL(point) for point in points]) / len(points),
        "miss": max(abs(fastest.lnL(point) - accurate.lnL(point)) for point in points),
    }
