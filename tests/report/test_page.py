"""The page, and figures checked by the geometry that they draw."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.collections import PathCollection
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


@given(st.floats(-2e9, 2e9), st.floats(-3, 5))
def test_tick_texts_say_where_the_ticks_are(low, exponent):
    scale = posteriors._Scale(low, low + 10**exponent)
    ticks, suffix = scale.ticks(3)
    offset = -float(suffix.replace("−", "-").replace(" ", "") or 0)
    assert len(ticks) >= 3
    for position, text in ticks:
        assert scale(float(text.replace("−", "-")) + offset) == pytest.approx(position, abs=1e-3)


def test_a_corner_plot_has_two_regions_for_each_pair_and_marks_gr_without_axes():
    rng = np.random.default_rng(4)
    figure = posteriors.corner({"dchi_2": rng.normal(size=500), "dchi_3": rng.normal(size=500), "chi_1": np.zeros(500)})
    (regions,) = (artist for artist in figure.artists if isinstance(artist, PathCollection))
    assert len(regions.get_paths()) == 6
    assert "GR" in [text.get_text() for text in figure.texts]
    assert not figure.axes


def test_gr_far_from_the_posterior_is_said_to_be_off_the_scale():
    figure = posteriors.corner({"dchi_3": np.random.default_rng(5).normal(100, 1, 500)})
    assert "GR (off the scale)" in [text.get_text() for text in figure.texts]
