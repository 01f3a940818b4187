"""Whole commands, report included, as a user runs them."""

import os
from pathlib import Path
from typing import Any

from benchmarks.measuring import EXAMPLES, ROOT, SHARED, Session, Usage, figures
from dephase.results.summary import Table
from validation.harness import reference

STUDIES = ROOT / "benchmarks" / "studies"
PAPER = EXAMPLES / "bayes-factor.toml"
XPHM = SHARED / "studies" / "gw150914-xphm.toml"
INJECTIONS = 60  # of the campaign that is timed on one core and on two
EVENTS, POPULATION = (50, 500), (0.1, 0.2)  # the mean and spread behind the posteriors that are combined


def _cost(usage: Usage) -> list[str]:
    return [figures(usage.cpu), figures(usage.wall), f"{usage.gigabytes:.2f}"]


def accuracy(name: str, found: dict[str, Any]) -> str:
    if name == "bayes-factor":
        exact = next(row for row in reference(name)["cases"] if (row["dchi_3"], row["snr"]) == (0.3, 20))
        return f"ln B off by {abs(found['ln_bayes_factor'] - exact['ln_bayes_factor']):.3f}"
    if name.startswith("gw150914"):
        exact = reference(name) if name == "gw150914" else reference("precessing")["cases"][0]
        miss = max(abs(found[key]["ln_evidence"] - exact[key]["ln_evidence"]) for key in ("gr", "test"))
        return f"ln Z off by {miss:.3f}"
    exact = reference("lisa-pca")[name.removeprefix("lisa-")]["gr_injection"]
    widths = [*(found["test"]["posterior"][term]["std"] for term in found["deviations"]), *found["pca"]["std"]]
    miss = max(abs(ours / theirs - 1) for ours, theirs in zip(widths, exact["std"] + exact["pca_std"], strict=True))
    return f"16 widths within {miss:.0%}"


def _own_checks(found: dict[str, Any]) -> str:
    both = (found["gr"], found["test"])
    return (
        f"ln B = {found['ln_bayes_factor']:.2f} ± {found['ln_bayes_factor_error']:.2f}; "
        f"{min(each['effective_samples'] for each in both):,.0f} effective samples; "
        f"ln L good to {max(each['compression_error'] for each in both):.1g}"
    )


def runs(session: Session) -> Table:
    """The studies that have a peer."""
    studies = [PAPER, SHARED / "studies" / "gw150914.toml", XPHM, *sorted(EXAMPLES.glob("lisa-*.toml"))]
    rows = []
    for study in filter(Path.exists, studies):
        cache = session.scratch / f"first-{study.stem}"
        first = session.command("run", study, cache=cache)
        session.cache.mkdir(exist_ok=True)
        for program in cache.glob("*"):
            program.replace(session.cache / program.name)
        later = session.warm("run", study)
        rows.append(
            [study.stem, *_cost(later), figures(first.cpu), later.failure or accuracy(study.stem, later.output)]
        )
    header = ["study", "CPU s", "wall s", "GB", "first-ever CPU s", "accuracy"]
    return Table("`dephase run` with a filled compilation cache, and with an empty one (first-ever).", header, rows)


def others(session: Session) -> Table:
    """Every other command."""
    jobs = {"--help": ["--help"], "forecast bayes-factor": ["forecast", PAPER]}
    jobs |= {"forecast lisa-generation": ["forecast", EXAMPLES / "lisa-generation.toml"]}
    jobs |= {f"{command} multiband": [command, EXAMPLES / "multiband.toml"] for command in ("forecast", "run")}
    jobs |= {f"reproduce {paper}": ["reproduce", paper] for paper in ("bayes-factor", *["lisa-pca"] * session.full)}
    rows = []
    for title, arguments in jobs.items():
        usage = session.warm(*arguments)
        rows.append([f"`dephase {title}`", *_cost(usage), usage.failure or "finished"])
    return Table("Other commands, on the bundled examples.", ["command", "CPU s", "wall s", "GB", "outcome"], rows)


def inputs(session: Session) -> Table:
    """Studies that nothing was tuned to."""
    jobs = {study.stem: [study] for study in sorted(STUDIES.glob("*.toml"))}
    for name in ("lisa-light", "lisa-heavy"):
        jobs[f"{name}, with noise"] = [*jobs[name], "--set", "data.noise=gaussian"]
    rows = []
    for title, arguments in sorted(jobs.items()):
        before = session.compiled()
        usage = (session.warm if session.full else session.command)("run", *arguments)
        compiled = "yes" if session.compiled() > before and not session.full else "no"
        snr = usage.failure or figures(usage.output["injection"]["snr"])
        found = [None, usage.failure] if usage.failure else [snr, _own_checks(usage.output)]
        rows.append([title, *_cost(usage), compiled, *found])
    header = ["study", "CPU s", "wall s", "GB", "includes compiling", "SNR", "result and its own checks"]
    return Table("`dephase run` on the studies in `benchmarks/studies/`.", header, rows)


def vetting(session: Session) -> Table:
    """Recorded strain that seems to show a deviation."""
    jobs = {name: [SHARED / "faults" / name / "study.toml"] for name in ("blip", "edge-on", "hidden-deviation")}
    jobs["gw191109"] = [SHARED / "faults" / "gw191109.toml"]
    rows = []
    for title, arguments in jobs.items():
        usage = session.command("run", *arguments)
        rows.append([title, *_cost(usage), usage.failure or f"{usage.output['verdict']}; {_own_checks(usage.output)}"])
    return Table(
        "`dephase run` with IMRPhenomD, vetting included.",
        ["study", "CPU s", "wall s", "GB", "result and its own checks"],
        rows,
    )


def each(session: Session) -> Table:
    """All of TIGER's terms on GW150914 in one command, against a command for each."""
    from dephase.parameters import PHENOM_X, POST_NEWTONIAN

    names, study = (*POST_NEWTONIAN, *PHENOM_X), ["run", XPHM, "--no-report", "--set", "test.dchi_3="]
    together = session.command(*study, "--each", *(word for n in names for word in ("--set", f"test.{n}=auto")))
    found, apart, misses, shifts = together.output["each"], [], [], []
    for name, own in found.items():
        usage = session.command(
            *study, "--set", "test.{}=Uniform({}, {})".format(name, *own["range"]), "--set", "sampler.vet=false"
        )
        ours, theirs = own["posterior"][name], usage.output["test"]["posterior"][name]
        shifts.append(max(abs(ours[k] - theirs[k]) for k in ("q05", "median", "q95")) / (theirs["q95"] - theirs["q05"]))
        misses.append(abs(own["ln_bayes_factor"] - usage.output["ln_bayes_factor"]))
        apart.append(usage.cpu)
    row = [
        len(found),
        figures(together.cpu),
        figures(sum(apart)),
        f"{together.cpu / sum(apart):.2f}",
        f"{max(misses):.2f}",
        f"{max(shifts):.0%}",
    ]
    header = [
        "terms",
        "`--each`, CPU s",
        "separate runs, CPU s",
        "ratio",
        "ln B differs by up to",
        "quantiles, of the 90% width",
    ]
    return Table(
        "GW150914 with IMRPhenomXPHM. The separate runs are given the ranges that `--each` found.", header, [row]
    )


def populations(session: Session) -> Table:
    """Many sources, and ten times as many."""
    study, rows = ["population", SHARED / "studies" / "population.toml", "--workers", 1], []
    unchecked = ("--set", "population.forecasts=0")
    for count, changes in ((10**5, ()), (10**5, unchecked), (10**6, unchecked)):
        usage = session.command(*study, "--set", f"population.sources={count}", *changes)
        found = usage.failure or f"{usage.output['combined']['dchi_3']['bound']:.3g}"
        rows.append([f"{count:,}", "Fisher matrices alone" if changes else "default", *_cost(usage), found])
    caption = "`dephase population` for two deviations, in ET and two Cosmic Explorers, with one worker."
    return Table(caption, ["sources", "checks", "CPU s", "wall s", "GB", "limit on dchi_3"], rows)


def _write_posteriors(folder: Path) -> None:
    """A million correlated rows whose components have widths 1, 2, 4, …, and events from a known population."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(1)
    names = ["dchi_0", "dchi_2", "dchi_3", "dchi_4", "dchi_5l", "dchi_6", "dchi_6l", "dchi_7"]
    rotation = np.linalg.qr(rng.standard_normal((8, 8)))[0]
    table = pd.DataFrame(rng.standard_normal((10**6, 8)) * 2.0 ** np.arange(8) @ rotation, columns=names)
    table.to_csv(folder / "million.csv", index=False, float_format="%.8g")
    for number in range(max(EVENTS)):
        width = rng.uniform(0.05, 0.3)
        centre = rng.normal(*POPULATION) + rng.normal(0, width)
        pd.DataFrame({"dchi_3": rng.normal(centre, width, 10_000)}).to_csv(folder / f"event-{number}.csv", index=False)


def files(session: Session) -> Table:
    """Large posteriors and many of them."""
    session.isolated(_write_posteriors, session.scratch)
    pca = session.warm("pca", session.scratch / "million.csv")
    events = sorted(session.scratch.glob("event-*.csv"))

    def widths() -> str:
        return f"widths within {max(abs(std / 2**i - 1) for i, std in enumerate(pca.output['pca']['std'])):.2%}"

    def population(combined: Usage) -> str:
        found = combined.output["deviations"]["dchi_3"]["population"]
        pairs = zip(("mean", "spread"), POPULATION, strict=True)
        return "; ".join(f"{key} {found[key]['q05']:.3f} to {found[key]['q95']:.3f} (true: {x})" for key, x in pairs)

    rows = [["`dephase pca`, a CSV file of a million rows", *_cost(pca), pca.failure or widths()]]
    for count in EVENTS:
        usage = session.warm("combine", "--prior", "dchi_3=Uniform(-4, 4)", *events[:count])
        rows.append(
            [f"`dephase combine`, {count} events of 10,000 rows", *_cost(usage), usage.failure or population(usage)]
        )
    return Table("Posterior files.", ["job", "CPU s", "wall s", "GB", "accuracy"], rows)


def scaling(session: Session) -> Table:
    """What a change of the input or of the machine costs."""

    def compared(title: str, base: Usage, changed: Usage, measure: str) -> list[Any]:
        before, after = getattr(base, measure), getattr(changed, measure)
        ratio = base.failure or changed.failure or figures(after / before)
        return [title, f"{'CPU' if measure == 'cpu' else 'wall'} s", figures(before), figures(after), ratio]

    base = session.warm("run", PAPER)
    # The duration goes as the lowest frequency to the power -8/3.
    longer = session.warm("run", PAPER, "--set", f"data.minimum_frequency={30 * 10 ** (-3 / 8):.3f}")
    rows = [compared("bayes-factor, then a signal ten times longer", base, longer, "cpu")]
    if len(os.sched_getaffinity(0)) > 1:
        jobs = {
            **({"gw150914-xphm": ["run", XPHM]} if XPHM.exists() else {}),
            "lisa-generation": ["run", EXAMPLES / "lisa-generation.toml"],
            f"a campaign of {INJECTIONS}": [
                "campaign",
                EXAMPLES / "background.toml",
                "--set",
                f"campaign.injections={INJECTIONS}",
            ],
        }
        for title, arguments in jobs.items():
            before, two = session.compiled(), session.command(*arguments, cores=2)
            two = two if session.compiled() == before else session.command(*arguments, cores=2)
            rows.append(
                compared(f"{title} on two cores, then on one", two, session.command(*arguments, cores=1), "wall")
            )
    before = session.compiled()
    changes = ("seed=7", "injection.mass_1=3.9", "injection.snr=27", "test.dchi_3=Uniform(-0.6, 0.7)")
    changed = session.command("run", PAPER, *(word for change in changes for word in ("--set", change)))
    title = "bayes-factor, then another seed, source and prior"
    rows.append([title, "programs compiled", before, session.compiled(), changed.failure])
    return Table("Scaling.", ["change", "measure", "before", "after", "after / before"], rows)
