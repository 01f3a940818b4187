"""A catalogue's figures and table, checked by what they draw and print."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from dephase.analysis.catalogue import combine_each
from dephase.analysis.event import Event
from dephase.errors import InputError
from dephase.priors import Uniform
from dephase.report.across_terms import population_contours, term_violins, upper_bounds
from dephase.report.catalogue import catalogue_page
from dephase.report.latex import events_table

NORMAL = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
WIDTHS = {"dchi_3": 0.2, "dchi_minus2": 2e-3}
NAMES = ["_a $x^$ <script>", "[b]", "GW3", "GW4"]


@pytest.fixture(scope="module")
def catalogue():
    """Four events that each measure a term as 0 ± its width, and one term that none constrains."""
    rng, events = np.random.default_rng(0), {}
    for label in NAMES:
        events[label] = {
            name: Event(label, {name: width * rng.permutation(NORMAL)}, priors={name: Uniform(-20 * width, 20 * width)})
            for name, width in WIDTHS.items()
        }
    flat = {"dchi_7": rng.uniform(-1, 1, 500)}
    events["GW3"]["dchi_7"] = Event("GW3", flat, automatic=("dchi_7",), unconstrained=("dchi_7",))
    return combine_each(events)


def test_upper_bounds_stand_in_post_newtonian_order_on_the_callers_axes(catalogue):
    ax = Figure().subplots()
    assert upper_bounds(catalogue, ax=ax) is ax
    assert [text.get_text() for text in ax.get_xticklabels()] == ["−1", "1.5"]
    *events, shared = (line.get_ydata() for line in ax.lines)
    limits = stats.norm.ppf(0.95) * np.array([2e-3, 0.2])
    assert np.array(events) == pytest.approx(np.tile(limits, (4, 1)), rel=0.01)
    assert shared == pytest.approx(limits / 2, rel=0.01)
    assert len(ax.get_legend().get_texts()) == 5


def test_each_violin_is_in_the_unit_under_its_name(catalogue):
    ax = term_violins(catalogue)
    for text, bar, width in zip(ax.get_xticklabels(), ax.lines, (2e-3, 0.2), strict=False):
        unit = float(text.get_text().partition("×")[2])
        assert bar.get_ydata()[:2] * unit == pytest.approx(stats.norm.interval(0.9, 0, width / 2), rel=0.01)
    with pytest.raises(InputError, match="does not constrain dchi_7"):
        term_violins(catalogue, ["dchi_7"])


def test_a_populations_contour_holds_its_share_and_its_prediction_has_its_moments(catalogue):
    found = catalogue.deviations["dchi_3"].population
    (region,) = population_contours(catalogue, "dchi_3").collections[0].get_paths()
    points = np.reshape(np.meshgrid(found.mean.centres, found.spread.centres, indexing="ij"), (2, -1)).T
    assert found.masses.ravel() @ region.contains_points(points) == pytest.approx(0.9, abs=0.01)
    edges = np.linspace(-25, 25, 1001)
    variance = found.mean.masses @ found.mean.centres**2 + found.spread.masses @ found.spread.centres**2
    assert found.predicted(edges) @ ((edges[1:] + edges[:-1]) / 2) ** 2 == pytest.approx(variance, rel=0.01)


def test_the_table_gives_intervals_in_its_columns_units_and_keeps_names_as_text(catalogue):
    rows = [row.removesuffix(r" \\[2pt]").split(" & ") for row in events_table(catalogue).splitlines() if "&" in row]
    assert rows[0][1] == r"$\delta\chi_{-2}$ ($10^{-3}$)"
    assert rows[1][0] == r"\_a \$x\textasciicircum{}\$ \textless{}script\textgreater{}"
    assert rows[2] == ["{[}b]", "${0.0}^{+3.3}_{-3.3}$", "${0.00}^{+0.33}_{-0.33}$", "--"]
    assert rows[3][3] == r"\dots"
    assert rows[-1] == [r"90\% bound", "$1.6$", "$0.16$", r"\dots"]


def test_the_page_has_every_figure_and_no_markup_of_the_users(catalogue, tmp_path):
    html = catalogue_page(catalogue, catalogue.summary()).write(tmp_path).read_text(encoding="utf-8")
    assert "<script" not in html
    own = {f"{kind}-{name}" for kind in ("shared", "population") for name in WIDTHS}
    assert {path.stem for path in tmp_path.glob("figures/*.pdf")} == {"violins", "bounds", "populations", *own}
