"""The page, and figures checked by the geometry that they draw."""

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.path import Path

from dephase.report import posteriors
from dephase.report.page import Listing, Page, Plot, Section, study_section
from dephase.results.summary import Check, Summary, Table

MARKUP = '"><script>$x^$</script>'


def page(answer):
    samples = {MARKUP: np.random.default_rng(0).normal(size=200)}
    table = Table(MARKUP, [MARKUP], [[MARKUP]])
    blocks = [MARKUP, table, Listing(MARKUP), Plot("plot", posteriors.corner(samples, legend=MARKUP), MARKUP)]
    return Page(
        MARKUP,
        Summary(answer, [Check(True, MARKUP)], [table]),
        [Section(MARKUP, blocks), study_section({"label": MARKUP})],
    )


def test_markup_stays_text_and_the_page_needs_no_other_file(tmp_path):
    html = page(MARKUP).write(tmp_path).read_text(encoding="utf-8")
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 16
    assert html.count(" src=") == html.count(' src="data:image/png;base64,iVBOR') == 1
    assert "href=" not in html
    assert (tmp_path / "figures/plot.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "figures/plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_different_report_is_kept_and_an_identical_one_is_not(tmp_path):
    for answer in ("first", "first", "second"):
        page(answer).write(tmp_path)
    assert {path.name for path in tmp_path.glob("*.html")} == {"report.html", "report-1.html"}
    assert "<strong>first" in (tmp_path / "report-1.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_contours_hold_their_share_of_fresh_samples(weighted, correlation):
    rng = np.random.default_rng(2)
    shape = 0.12 * np.linalg.cholesky([[1, correlation], [correlation, 1]])
    normal = rng.normal(size=(2, 20_000)) * (1.3 if weighted else 1)
    weights = np.exp(-0.5 * (1 - 1.3**-2) * np.sum(normal**2, axis=0)) if weighted else None
    density = posteriors._density(0.5 + shape @ normal, weights)
    fresh = (0.5 + shape @ rng.normal(size=(2, 20_000))).T
    for share in (0.5, 0.9):
        inside = sum(Path(outline).contains_points(fresh) for outline in posteriors._regions(density, share)) % 2
        assert inside.mean() == pytest.approx(share, abs=0.04)


def test_a_posterior_that_an_edge_cuts_is_drawn_high_up_to_the_edge():
    density = posteriors._density([np.random.default_rng(3).uniform(size=20_000)], None)
    assert density.min() > 0.85


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_corner_plot_has_ordinary_axes_in_the_parameters_units():
    rng = np.random.default_rng(4)
    samples = {"geocent_time": rng.normal(1e9, 1e-3, 2000), "dchi_3": rng.normal(size=2000), "chi_1": np.zeros(2000)}
    figure = posteriors.corner(samples)
    assert [len(panel.collections) for panel in figure.axes] == [0, 1, 0, 1, 1, 0]
    outer, inner = figure.axes[1].collections[0].get_paths()
    points = np.column_stack([samples["geocent_time"], samples["dchi_3"]])
    assert [region.contains_points(points).mean() for region in (outer, inner)] == pytest.approx([0.9, 0.5], abs=0.04)
    assert list(figure.axes[1].lines[0].get_ydata()) == [0, 0]
    assert legend(figure) == ["GR"]


@pytest.mark.parametrize("mathtext", [False, True], ids=["by default", "after importing gwpy"])
def test_a_gps_time_can_be_read_from_its_ticks_and_their_offset(mathtext):
    with rc_context({"axes.formatter.use_mathtext": mathtext}):
        figure = posteriors.corner({"geocent_time": np.random.default_rng(4).normal(1126259462.41, 0.003, 500)})
        figure.draw_without_rendering()
    axis = figure.axes[0].xaxis
    read = [float(axis.get_offset_text().get_text()) + float(text.get_text()) for text in axis.get_ticklabels()]
    np.testing.assert_allclose(read, axis.get_ticklocs(), rtol=0, atol=1e-6)


def test_violins_and_directions_have_ordinary_axes():
    values = np.random.default_rng(6).normal(3, 0.5, 2000)
    (panel,) = posteriors.violins({"dchi_3": values}).axes
    assert panel.lines[0].get_ydata()[[0, 1, 3]] == pytest.approx(np.quantile(values, [0.05, 0.95, 0.5]), abs=0.01)
    assert panel.get_ylim()[0] < 0
    (panel,) = posteriors.pca_directions(["a", "b"], np.array([[0.6, 0.8], [0.8, -0.6]]), [0.1, 1]).axes
    assert {text.get_position(): text.get_text() for text in panel.texts}[1, 1] == "−0.60"


def test_gr_far_from_the_posterior_is_said_to_be_off_the_scale():
    figure = posteriors.corner({"dchi_3": np.random.default_rng(5).normal(100, 1, 500)})
    assert legend(figure) == ["GR (off the scale)"]
