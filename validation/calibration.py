"""The long checks of dephase's calibration. Each is a campaign, so the same command resumes or extends it.

    python validation/calibration.py [ground] [near] [lisa] [xphm] [wrong] [nested] [--injections N] [--out DIR]

ground   P-P test of 1,000 hidden IMRPhenomD injections in two detectors, a fifth of them too faint to detect
near     the same with 200 other injections, three times nearer
lisa     P-P test of 100 LISA injections
xphm     P-P test of 100 hidden precessing injections with IMRPhenomXPHM
wrong    the first 100 of `ground` with a PSD four times too small in the likelihood, which must fail its P-P test
nested   20 injections near SNR 10, whose default evidences must agree with those of nested sampling

Verdicts go to stdout, and a figure and the numbers of each check to DIR. The exit code is 1 if any check fails.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import chi2

from dephase.campaign import Campaign, campaign
from dephase.cli.output import progress
from dephase.data.observation import Data
from dephase.formats.storage import to_json, write_text
from dephase.report.campaign import pp_plot
from dephase.report.figures import GR_COLOUR, new_figure
from dephase.report.page import Plot
from dephase.stats.calibration import PASS_LEVEL
from dephase.study import Study, load_study

STUDIES = Path(__file__).parent / "studies"
Runner = Callable[..., Campaign]


class Overconfident(Study):
    """A study whose likelihood weighs the data four times too heavily, so that its posteriors are half as wide."""

    def data(self, *arguments: Any, **options: Any) -> Data:
        return super().data(*arguments, **options).with_noise_scaled(1 / 4)


def pp_check(run: Runner, study: str, changes: Any = (), wrong: bool = False) -> tuple[dict[str, Any], Any]:
    found = run(study, changes, Overconfident if wrong else Study)
    if found.calibration is None:
        return {"passed": False, "failed": found.failed}, None
    # The control must fail through its ranks; any other check must also have lost no injection.
    passed = not found.calibration.passed if wrong else found.calibration.passed and not found.failed
    numbers = {**found.calibration.to_dict(), "passed": passed, "failed": found.failed}
    return numbers, pp_plot(found.ranks, found.calibration)


def nested_check(run: Runner) -> tuple[dict[str, Any], Any]:
    default, nested = (run("quiet", [f"sampler.method={name}"], part=name) for name in ("importance", "nested"))
    figure, panel = new_figure(height=3.4)
    differences, errors = [], []
    for shift, name in ((-0.12, "gr"), (0.12, "dchi_3")):
        differences.append(default.columns[f"ln_evidence.{name}"] - nested.columns[f"ln_evidence.{name}"])
        errors.append(np.hypot(*(each.columns[f"ln_evidence_error.{name}"] for each in (default, nested))))
        panel.errorbar(default.columns["injection"] + shift, differences[-1], errors[-1], fmt="o", ms=3, label=name)
    panel.axhline(0, color=GR_COLOUR, linewidth=0.8)
    panel.set(xlabel="Injection", ylabel="ln Z, default − nested")
    panel.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 0.98))
    pulls = np.divide(differences, errors).ravel()
    p_value = chi2.sf(np.sum(pulls**2), pulls.size)
    return {
        "passed": bool(p_value > PASS_LEVEL),  # a failed injection makes it NaN, which does not pass
        "injections": default.injections,
        "failed": default.failed + nested.failed,
        "chi_squared_p": p_value,
        "mean_difference": np.nanmean(differences),
        "largest_difference": np.nanmax(np.abs(differences)),
        "rms_pull": np.sqrt(np.nanmean(pulls**2)),
        "largest_pull": np.nanmax(np.abs(pulls)),
    }, figure


CHECKS: dict[str, Callable[[Runner], tuple[dict[str, Any], Any]]] = {
    "ground": partial(pp_check, study="pp-ground"),
    "near": partial(
        pp_check,
        study="pp-ground",
        changes=["seed=21", "campaign.injections=200", "prior.luminosity_distance=PowerLaw(2, 100, 500)"],
    ),
    "lisa": partial(pp_check, study="pp-lisa"),
    "xphm": partial(pp_check, study="pp-xphm"),
    "wrong": partial(pp_check, study="pp-ground", changes=["campaign.injections=100"], wrong=True),
    "nested": nested_check,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help="default: all")
    parser.add_argument("--injections", type=int, help="instead of each check's own number")
    parser.add_argument("--out", type=Path, default=Path("results/calibration"))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scheduler")
    parser.add_argument("--retry-failed", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.checks) - CHECKS.keys():
        parser.error(f"unknown check {', '.join(unknown)}; choose from {', '.join(CHECKS)}")

    def run(check: str, name: str, overrides: Any = (), kind: type[Study] = Study, part: str = "") -> Campaign:
        count = [f"campaign.injections={options.injections}"] if options.injections else []
        study = load_study(STUDIES / f"{name}.toml", [*overrides, *count])
        study.__class__ = kind
        folder = options.out / check / part
        return campaign(study, folder, options.scheduler, options.workers, progress, retry_failed=options.retry_failed)

    verdicts = []
    for check in options.checks or CHECKS:
        numbers, figure = CHECKS[check](partial(run, check))
        write_text(options.out / f"{check}.json", to_json(numbers))
        if figure is not None:
            Plot(check, figure, "").save(options.out)
        print(f"{check}: {'as required' if numbers['passed'] else 'NOT as required'}\n{to_json(numbers)}", flush=True)
        verdicts.append(numbers["passed"])
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
