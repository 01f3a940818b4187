"""Calls in a warm process: whole analyses, likelihoods and waveforms."""

from typing import Any

import dephase as dp
from benchmarks.measuring import EXAMPLES, Session, cpu_per_call, figures
from benchmarks.peers import peer_call
from dephase.results.summary import Table

BATCH, NODES = 4096, 128


def _problem(name: str, values: Any = ()) -> tuple[Any, Any, Any]:
    study = dp.load_study(EXAMPLES / f"{name}.toml").with_values(dict(values))
    return study.model(), study.data(), study.prior()


def _time_analyses() -> dict[str, tuple[float, str]]:
    problem = _problem("bayes-factor")
    result, predicted = dp.run(*problem, seed=1), dp.forecast(*problem)
    return {
        "run": (
            cpu_per_call(lambda: dp.run(*problem, seed=1), 3),
            f"{result.ln_bayes_factor:.3f} ± {result.ln_bayes_factor_error:.3f}",
        ),
        "forecast": (cpu_per_call(lambda: dp.forecast(*problem)), f"{predicted.ln_bayes_factor['best']:.3f}"),
    }


def analyses(session: Session) -> Table:
    found = session.isolated(_time_analyses)
    rows = [
        [f"`dp.{name}`", figures(seconds), figures(seconds / found["run"][0]), answer]
        for name, (seconds, answer) in found.items()
    ]
    return Table("bayes-factor in a warm process.", ["call", "CPU s", "share of a run", "ln B (exact: 3.089)"], rows)


def _time_likelihood(name: str, waveform: str | None = None) -> list[list[Any]]:
    import numpy as np

    from dephase.data.signal import as_source
    from dephase.evidence.integration import TOLERANCE
    from dephase.likelihood.compressed import CompressedLikelihood
    from dephase.likelihood.full import FullLikelihood
    from dephase.likelihood.refinement import refined

    space = name.startswith("lisa")
    values = {"waveform.model": waveform} if space else {"data.trigger_time": 1126259462.0}
    model, data, prior = _problem(name, values)
    result = dp.run(model, data, prior, effective_samples=300)
    batch = {key: np.resize(column, BATCH) for key, column in result.test.samples.items()}
    some = {key: column[:200] for key, column in batch.items()}
    others = as_source(model, data, {key: column[200:232] for key, column in batch.items()})
    likelihood, _ = refined(CompressedLikelihood(model, data, data.injection), others, TOLERANCE)
    seconds = cpu_per_call(lambda: likelihood(batch)) / BATCH
    miss = float(max(abs(likelihood(some) - FullLikelihood(model, data)(some))))
    if space:
        title, peer = (
            "lisabeta, linear residuals",
            peer_call("lisabeta", "linear_residuals", result.gr.samples, waveform),
        )
        name = f"{name}, {waveform}"
    else:
        title, peer = "bilby, relative binning", peer_call("bilby", "relative_binning", some)
    return [
        [name, f"dephase, {len(likelihood.panels.frequencies)} nodes", figures(seconds * 1e6), "1", f"{miss:.1g}"],
        [name, title, figures(peer["seconds"] * 1e6), figures(peer["seconds"] / seconds), f"{peer['miss']:.1g}"],
    ]


def likelihoods(session: Session) -> Table:
    jobs = [("bayes-factor",), ("lisa-generation", "IMRPhenomD"), ("lisa-generation", "IMRPhenomXHM")]
    return Table(
        f"One likelihood with nothing marginalised; dephase takes {BATCH:,} sources at once. The miss is the largest "
        "in ln L over 200 posterior samples, against each code's own most accurate likelihood.",
        ["study", "code", "CPU µs", "over dephase", "miss"],
        [row for job in jobs for row in session.isolated(_time_likelihood, *job)],
    )


def _time_waveforms() -> list[list[Any]]:
    import jax
    import lal
    import lalsimulation
    import numpy as np
    import ripplegw

    jax.config.update("jax_enable_x64", True)
    count, f, rng = 1024, np.linspace(20, 512, NODES), np.random.default_rng(1)
    names = ("dchi_0", "dchi_2", "dchi_3", "dchi_4", "dchi_5l", "dchi_6", "dchi_6l", "dchi_7")
    ranges = {"chirp_mass": (8, 25), "mass_ratio": (0.3, 1), "chi_1": (-0.8, 0.8), "chi_2": (-0.8, 0.8)}
    ranges |= {"luminosity_distance": (100, 1000), "theta_jn": (0, 3), "phase": (0, 6)}
    # The deviations are zero so that the waveforms can be compared. They cost the same at any value.
    sources = {name: rng.uniform(*ends, count) for name, ends in ranges.items()} | dict.fromkeys(names, np.zeros(count))
    model, q = dp.IMRPhenomD() + dp.PostNewtonian(*names), sources["mass_ratio"]
    theirs = dict(zip(("M_c", "eta", "s1_z", "s2_z", "d_L", "iota", "phase_c"), sources.values(), strict=False))
    theirs["eta"] = q / (1 + q) ** 2
    ripple = ripplegw.waveform("IMRPhenomD", f_ref=20.0)
    compiled = jax.jit(model.polarisations), jax.jit(jax.vmap(ripple, (None, 0)))
    sequence = lal.CreateREAL8Sequence(NODES)
    sequence.data = f
    heavier = sources["chirp_mass"] * (1 + q) ** 0.2 * q**-0.6 * lal.MSUN_SI
    columns = [heavier, q, *(sources[name] for name in list(ranges)[2:])]
    each = np.column_stack(columns).tolist()

    def one_by_one() -> list[np.ndarray]:
        approximant = lalsimulation.IMRPhenomD
        return [
            lalsimulation.SimInspiralChooseFDWaveformSequence(
                phase, m, m * q, 0, 0, chi_1, 0, 0, chi_2, 20.0, d * 1e6 * lal.PC_SI, tilt, None, approximant, sequence
            )[0].data.data
            for m, q, chi_1, chi_2, d, tilt, phase in each
        ]

    calls = {
        "dephase under jax.jit, 8 deviations": lambda: jax.block_until_ready(compiled[0](f, sources))[0],
        "dephase on NumPy, 8 deviations": lambda: model.polarisations(f, sources)[0],
        "ripple under jax.jit, GR": lambda: jax.block_until_ready(compiled[1](f, theirs))["p"],
        "LALSimulation, GR, one at a time": one_by_one,
    }
    exact, rows = np.array(one_by_one()), []
    for title, call in calls.items():
        seconds = cpu_per_call(call) / count
        ratio = np.asarray(call()) / exact
        # Second differences of the phase are blind to each code's origin of time and phase.
        miss = max(abs(np.angle(ratio[:, 2:] * ratio[:, :-2] / ratio[:, 1:-1] ** 2)).max(), abs(abs(ratio) - 1).max())
        rows.append([title, seconds, f"{miss:.1g}"])
    return [[title, figures(seconds * 1e6), figures(seconds / rows[0][1]), miss] for title, seconds, miss in rows]


def waveforms(session: Session) -> Table:
    return Table(
        f"Both polarisations of IMRPhenomD on {NODES} frequencies, for each of 1,024 sources. The miss is the largest "
        "against LALSimulation, in relative amplitude or in the phase's second difference (rad).",
        ["code", "CPU µs", "over dephase", "miss"],
        session.isolated(_time_waveforms),
    )
