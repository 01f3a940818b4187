"""``dephase forecast``."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dephase.cli.options import Json, NoReport, Out, Overrides, StudyFile
from dephase.cli.output import Output, claimed_folder, progress, study_settings
from dephase.errors import ComputationError, InputError
from dephase.formats.storage import write_text

if TYPE_CHECKING:
    from dephase.data.observation import Data
    from dephase.report.page import Page
    from dephase.study import Study

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
_RANGE = re.compile(rf"{_NUMBER}:{_NUMBER}:{_NUMBER}(:log)?")


def forecast(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    limits: Annotated[
        bool,
        typer.Option(
            "--limits", help="Also find the SNR needed and the smallest visible deviation (some 30 forecasts)."
        ),
    ] = False,
    false_alarm: Annotated[
        float | None, typer.Option(metavar="P", help="False-alarm probability of a detection (default: 0.01).")
    ] = None,
    scan: Annotated[
        str | None,
        typer.Option(metavar="SECTION.KEY=VALUES", help="Repeat for each of A,B,C or of FIRST:LAST:COUNT[:log]."),
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="With --scan: also run each value exactly.")] = False,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Predict whether the injected deviation would be seen.

    It gives the fitting factor of GR, the bias from assuming GR, Fisher widths, principal components, ln B and its
    spread in noise, the detection probability, and bounds on the theories that the deviations map to.

    \b
      dephase forecast study.toml
      dephase forecast study.toml --limits --false-alarm 0.001
      dephase forecast study.toml --scan injection.dchi_3=-0.5:0.5:11
      dephase forecast study.toml --scan injection.snr=10,20,40 --exact
    """
    from dephase.study import load_study

    if exact and scan is None:
        raise InputError("--exact goes with --scan. For one study, use: dephase run STUDY --forecast")
    if limits and scan is not None:
        raise InputError("--limits applies to one study, and cannot go with --scan")
    chosen = [f"forecast.false_alarm_probability={false_alarm}"] * (false_alarm is not None)
    loaded = load_study(study, [*(overrides or ()), *chosen])
    if loaded.observed:
        raise InputError("a forecast needs an [injection]; for recorded strain, use `dephase run`")
    if not loaded.tested:
        raise InputError('a forecast needs a deviation under [test], such as dchi_3 = "Uniform(-0.5, 0.5)"')
    data = loaded.data()
    settings = study_settings(loaded, data)
    if scan is None:
        # --limits only adds to a forecast, so its own file keeps it from being lost to a later one without.
        name = "forecast-limits.json" if limits else "forecast.json"
        with claimed_folder(out, loaded.name, "forecast", settings, name) as output:
            _one(loaded, data, output, limits, as_json, no_report)
    else:
        key, points = parse_scan(scan)
        settings["scan"] = {"key": key, "values": points, "exact": exact}
        with claimed_folder(out, loaded.name, "scan", settings, "scan.csv") as output:
            _scan(loaded, output, key, points, exact, as_json, no_report)


def _one(study: Study, data: Data, output: Output, limits: bool, as_json: bool, no_report: bool) -> None:
    from dephase.analysis.detection import detectability
    from dephase.analysis.dispersion import dispersion_bounds
    from dephase.analysis.forecast import forecast
    from dephase.analysis.forecast_summary import summarise_forecast
    from dephase.analysis.theories import theory_bounds
    from dephase.results.summary import Summary

    model, prior = study.model(), study.prior()
    progress("Forecasting")
    predicted = forecast(model, data, prior)
    progress("Finding the limits of visibility" if limits else "Finding the spread in noise")
    detection = detectability(
        model, data, prior, predicted, false_alarm=study.forecast.false_alarm_probability, limits=limits
    )
    nodes = {**predicted.injection, **predicted.test_nodes}
    bounds: dict[str, Any] = {
        "dispersion": dispersion_bounds(nodes, prior=prior),
        "theories": theory_bounds(nodes, prior=prior, cosmology=model.cosmology, dchi_scales=model.dchi_scales),
    }
    first, noise = summarise_forecast(predicted), detection.summary()
    parts = [each.summary() for each in bounds.values() if each]
    answer, checks = f"{first.answer} {noise.answer}", [*first.checks, *noise.checks]
    summary = Summary(answer, checks, [*first.tables, *noise.tables], parts)
    values = {
        **predicted.to_dict(),
        "detection": detection.to_dict(),
        **{k: b.to_dict() for k, b in bounds.items() if b},
    }

    def page() -> Page:
        from dephase.report.forecast import forecast_page

        return forecast_page(predicted, detection, summary, study.settings, title=f"Forecast: {study.label}")

    output.finish(summary, values, as_json=as_json, page=None if no_report else page)


def _scan(
    study: Study, output: Output, key: str, points: list[Any], exact: bool, as_json: bool, no_report: bool
) -> None:
    from dephase.formats.exports import csv_text
    from dephase.study.scan import scan

    found = scan(study, key, points, exact=exact, detection=True, progress=progress)

    def store() -> None:
        names = list({name: None for row in found.rows for name in row})
        rows = [[row.get(name) for name in names] for row in found.rows]
        write_text(output.folder / "scan.csv", csv_text([key, *names[1:]], rows))

    def page() -> Page:
        from dephase.report.forecast import scan_page

        return scan_page(found, output.settings, title=f"Scan: {study.label}")

    output.finish(found.summary(), found.to_dict(), as_json=as_json, page=None if no_report else page, store=store)
    if found.failed == len(points):
        raise ComputationError(f"every value of {key} failed")


def parse_scan(text: str) -> tuple[str, list[Any]]:
    """The key and values of ``key=A,B,C``, with values as in TOML, or of ``key=FIRST:LAST:COUNT[:log]``."""
    import numpy as np

    from dephase.study.overrides import parse_override
    from dephase.study.scan import MOST_VALUES

    key, _, listed = (part.strip() for part in text.partition("="))
    if match := _RANGE.fullmatch(listed):
        first, last, count = float(match[1]), float(match[2]), float(match[3])
        if not (2 <= count <= MOST_VALUES and count.is_integer()):
            raise InputError(f"a scan's range takes 2 to {MOST_VALUES} values, not {match[3]}")
        if match[4] and first * last <= 0:
            raise InputError(f"a logarithmic scan cannot reach zero, as {first:g} to {last:g} does")
        # Rounding gives 0.1 for 0.10000000000000009, and exactly zero, which is GR, for 1e-17.
        values = (np.geomspace if match[4] else np.linspace)(first, last, int(count))
        values[(np.abs(values) < 1e-12 * abs(last - first)) & (not match[4])] = 0
        return key, [float(f"{value:.14g}") for value in values]
    # Commas inside brackets, as in Uniform(-1, 1), do not separate values.
    items = [item for item in re.split(r",(?![^()]*\))", listed.removeprefix("[").removesuffix("]")) if item.strip()]
    if not key or not items or ":" in listed:
        raise InputError(f"cannot read --scan {text!r}: write injection.snr=10,20,40 or injection.snr=10:40:7")
    return key, [parse_override(f"{key}={item}")[1] for item in items]
