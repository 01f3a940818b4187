"""The same jobs on a GPU and on its host's cores. JAX picks its device once, so each side has its own process."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import numpy as np

import dephase as dp
from benchmarks.measuring import EXAMPLES, Session, figures
from dephase.campaign.sources import Sources
from dephase.results.summary import Table
from dephase.study.population import load_population

POPULATION = EXAMPLES / "population.toml"
#: Sources in a warm call, and in a whole command.
WARM, MANY = 100_000, 1_000_000


def _on(platform: str) -> AbstractContextManager[Any]:
    """Processes started in here use this device. JAX fails if it is absent, so a CPU cannot pass for a GPU."""
    return patch.dict(os.environ, JAX_PLATFORMS=platform)


def _sized(count: int) -> list[str]:
    return ["population.rate=", f"population.sources={count}"]


def _second_call(call: Callable[[], Any]) -> tuple[float, Any]:
    call()
    start = time.perf_counter()
    found = call()
    return time.perf_counter() - start, found


def _warm_calls() -> dict[str, Any]:
    import jax

    population, lisa = load_population(POPULATION, _sized(WARM)), dp.load_study(EXAMPLES / "lisa-generation.toml")
    problem = lisa.model(), lisa.data(), lisa.prior()
    return {
        "device": jax.devices()[0].device_kind,
        "widths": _second_call(Sources(population.study, population.sources, population.observing).widths),
        "run": _second_call(lambda: dp.run(*problem, seed=1).ln_bayes_factor),
    }


def gpu(session: Session) -> Table:
    calls, commands = [], []
    changes = [word for change in (*_sized(MANY), "population.forecasts=0") for word in ("--set", change)]
    for platform in ("cuda", "cpu"):
        with _on(platform):
            calls.append(session.isolated(_warm_calls))
            commands.append(session.warm("population", POPULATION, *changes))
    seconds, (on_gpu, on_cpu) = zip(*(own["widths"] for own in calls), strict=True)
    run_seconds, ln_b = zip(*(own["run"] for own in calls), strict=True)
    measured = np.isfinite(on_cpu["sigma_dipole_b"])
    snr, sigma = (np.abs(on_gpu[n][measured] / on_cpu[n][measured] - 1).max() for n in ("snr", "sigma_dipole_b"))
    if not (agreement := commands[0].failure or commands[1].failure):
        first, second = (usage.output["combined"]["dipole_b"]["bound"] for usage in commands)
        agreement = f"limits within {abs(first / second - 1):.1g}"
    rows = [
        [
            f"Fisher widths of {WARM:,} sources, warm",
            *map(figures, seconds),
            f"SNRs within {snr:.1g}, widths {sigma:.1g}",
        ],
        [f"`dephase population`, Fisher matrices of {MANY:,}", *(figures(each.wall) for each in commands), agreement],
        ["`dp.run` on lisa-generation, warm", *map(figures, run_seconds), f"ln B within {np.ptp(ln_b):.1g}"],
    ]
    caption = f"Wall seconds on one {calls[0]['device']}, and on its host's cores alone, for the bundled examples."
    return Table(caption, ["job", "GPU", "CPU", "agreement"], rows)
