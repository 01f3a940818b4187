"""Tables 2-5 and Figures 1-10 of the LISA paper."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dephase.evidence.inference import infer
from dephase.reproduce.lisa_harmonics import Harmonics
from dephase.reproduce.reproduction import Reproduction
from dephase.results.summary import Check, Summary, Table
from dephase.stats.pca import PCA, principal_components
from dephase.stats.summary import summarise
from dephase.study import Study, example_path, load_study

if TYPE_CHECKING:
    from dephase.report.page import Section

TITLE = (
    "Multi-parameter Tests of General Relativity Using Bayesian Parameter Estimation "
    "with Principal Component Analysis for LISA"
)


@dataclass(frozen=True)
class Printed:
    """What the paper prints for one test, in the order of the study's deviations and of the components."""

    injected: Sequence[float]  # Table 1
    width_table: int
    std: Sequence[float]
    pca_std: Sequence[float]
    distance_table: int
    distance: Sequence[float]
    pca_distance: Sequence[float]
    #: The numbers of the figures: corner plots for GR, the violins, and corner plots for the injected deviations.
    figures: tuple[int, int, int, int, int]


PAPER = {
    "generation": Printed(
        injected=(0.0008, 0.1, 0.6, 5.0, 8.0, 10.0, 15.0, 16.0),
        width_table=2,
        std=(0.00246, 0.372, 1.62, 31.5, 33.2, 32.7, 59.8, 62.5),
        pca_std=(0.000841, 0.00207, 0.00747, 0.0834, 0.369, 6.14, 57.9, 85.1),
        distance_table=4,
        distance=(0.348, 0.307, 0.395, 0.156, 0.316, 0.286, 0.291, 0.445),
        pca_distance=(151, -172, 205, -21.3, 48.7, -2.68, 0.0232, 0.132),
        figures=(1, 2, 5, 7, 8),
    ),
    "propagation": Printed(
        injected=(0.005, 0.03, 0.2, 0.3, 1.2, 1.8, 1.6, 0.2),
        width_table=3,
        std=(0.00687, 0.0661, 0.284, 0.546, 1.76, 2.59, 1.71, 0.429),
        pca_std=(0.000370, 0.000828, 0.00210, 0.0203, 0.0348, 0.440, 0.563, 3.58),
        distance_table=5,
        distance=(0.246, 0.903, 0.217, 0.970, 0.258, 0.962, 0.473, 0.708),
        pca_distance=(28.2, -8.65, 161, -35.9, 55.4, -1.28, -0.920, 0.361),
        figures=(3, 4, 6, 9, 10),
    ),
}


@dataclass(frozen=True, eq=False)
class Recovery:
    """The posterior of the eight deviations for one injection."""

    injected: Mapping[str, float]
    samples: Mapping[str, np.ndarray]
    pca: PCA

    @property
    def std(self) -> np.ndarray:
        return np.array([summarise(column)["std"] for column in self.samples.values()])

    @property
    def distance_from_gr(self) -> np.ndarray:
        return np.array([summarise(column)["median"] for column in self.samples.values()]) / self.std

    def to_dict(self) -> dict[str, Any]:
        own = {"injected": dict(self.injected), "std": self.std, "distance_from_gr": self.distance_from_gr}
        return own | {"pca": self.pca.to_dict()}


def study_of(test: str, violated: bool, seed: int) -> Study:
    """The paper's study of "generation" or "propagation", with a GR source or with the deviations of its Table 1."""
    study = load_study(example_path(f"lisa-{test}"))
    injected = zip(study.tested, PAPER[test].injected, strict=True)
    return study.with_values({"seed": seed} | {f"injection.{name}": violated * value for name, value in injected})


def recover(study: Study, progress: Callable[[str], None] | None = None) -> Recovery:
    """Sample the test hypothesis alone: the paper has no Bayes factors."""
    data = study.data()
    found = infer(study.model(), data, study.prior(), [study.tested], seed=study.seed, progress=progress)[study.tested]
    samples = {name: found.samples[name] for name in study.tested}
    injected = {name: (data.injection or {})[name] for name in study.tested}
    return Recovery(injected, samples, principal_components(samples, effective_samples=found.effective_samples))


def reproduce(seed: int = 1, progress: Callable[[str], None] | None = None) -> Reproduction:
    """Recover the paper's four injections, and add higher harmonics to its GR source."""
    found, harmonics = {}, {}
    for test in PAPER:
        for violated in (False, True):
            if progress:
                progress(f"Test of {test}, with {'the deviations of Table 1' if violated else 'a GR source'}")
            found[test, violated] = recover(study_of(test, violated, seed), progress)
        if progress:
            progress(f"Test of {test}, with higher harmonics")
        harmonics[test] = Harmonics.of(test, study_of(test, False, seed))
    claims = [_claim(test, found[test, True]) for test in PAPER]
    summary = Summary(
        f"The paper's main claim {'holds' if all(claim.passed for claim in claims) else 'does not fully hold'}: "
        "deviations within 1σ of GR in every original parameter stand far from it in the leading principal components. "
        "Single entries of its tables differ, as stated below.",
        [
            *claims,
            *(_agreement(test, found[test, False]) for test in PAPER),
            *(each.check() for each in harmonics.values()),
            Check(
                None,
                "A component's sign is a convention, and its distance from GR changes greatly with a slight turn of "
                "its direction, so Tables 4 and 5 are not expected to match entry by entry. The paper does not give "
                "the constellation's phase or the observing time, which are 0 and one year here. Its upper limit of "
                "7.5e6 on the total mass is taken to be 7.5e5, and its Eqs. 8, 12, 13 and 16 are corrected.",
            ),
        ],
        [
            *(_widths(test, found[test, False]) for test in PAPER),
            *(_distances(t, found[t, True]) for t in PAPER),
            *(each.table() for each in harmonics.values()),
        ],
    )
    values = {
        test: {"gr_injection": found[test, False].to_dict(), "non_gr_injection": found[test, True].to_dict()}
        | {"paper": vars(PAPER[test]), "higher_harmonics": harmonics[test].to_dict()}
        for test in PAPER
    }
    return Reproduction(f"Reproduction of “{TITLE}”", summary, values, lambda: _sections(found, seed))


def _claim(test: str, found: Recovery) -> Check:
    largest, beyond = max(abs(found.distance_from_gr)), int(sum(abs(found.pca.distance_from_gr[:5]) > 10))
    printed = sum(abs(distance) > 10 for distance in PAPER[test].pca_distance[:5])
    return Check(
        bool(largest < 1 and beyond >= 4),
        f"Table {PAPER[test].distance_table} ({test}): the original parameters are within {largest:.2f}σ of GR, and "
        f"{beyond} of the first five components are beyond 10σ (paper: {printed}).",
    )


def _agreement(test: str, found: Recovery) -> Check:
    ratios, pca_ratios = found.std / PAPER[test].std, found.pca.std / PAPER[test].pca_std
    apart = [f"component {i} by {ratio:.2g}" for i, ratio in enumerate(pca_ratios) if abs(ratio - 1) > 0.3]
    return Check(
        not apart and bool(max(abs(ratios - 1)) <= 0.3),
        f"Table {PAPER[test].width_table} ({test}): the original widths are {min(ratios):.2f} to {max(ratios):.2f} "
        f"times the paper's. {8 - len(apart)} of the 8 components agree within 30%"
        + (f"; the paper's width is multiplied for {', '.join(apart)}." if apart else "."),
    )


def _widths(test: str, found: Recovery) -> Table:
    paper, pca = PAPER[test], found.pca
    columns = [
        found.std,
        paper.std,
        found.std / paper.std,
        pca.std,
        pca.std_error,
        paper.pca_std,
        pca.std / paper.pca_std,
    ]
    header = ["term", "here", "paper", "ratio", "component", "here", "±", "paper", "ratio"]
    return Table(f"Table {paper.width_table}: widths for a GR source, {test}", header, _rows(found, columns, 3))


def _distances(test: str, found: Recovery) -> Table:
    paper, pca = PAPER[test], found.pca
    columns = [found.distance_from_gr, paper.distance, pca.distance_from_gr, pca.distance_error, paper.pca_distance]
    header = ["term", "here", "paper", "component", "here", "±", "paper"]
    caption = f"Table {paper.distance_table}: distance from GR in σ for Table 1's deviations, {test}"
    return Table(caption, header, _rows(found, columns, 2))


def _rows(found: Recovery, columns: Sequence[Any], split: int) -> list[list[Any]]:
    """Each term with its first columns, then the component of the same rank with the others."""
    texts = [[f"{value:.3g}" for value in row] for row in zip(*columns, strict=True)]
    return [[name, *texts[i][:split], i, *texts[i][split:]] for i, name in enumerate(found.samples)]


def _sections(found: Mapping[tuple[str, bool], Recovery], seed: int) -> list[Section]:
    from dephase.report.page import Plot, Section, study_section
    from dephase.report.posteriors import corner, violins

    plots = []
    for (test, violated), each in found.items():
        names = [f"PC {i}" for i in range(len(each.samples))]
        components = dict(zip(names, each.pca.project(each.samples).T, strict=True))
        projected = dict(zip(names, each.pca.project(each.injected), strict=True))
        source = f"in the test of {test}, for {'the deviations of Table 1' if violated else 'a GR source'}"
        truths = (each.injected, projected) if violated else (None, None)
        numbers = PAPER[test].figures
        first, second = numbers[3:] if violated else numbers[:2]
        plots.append((first, "", corner(each.samples, truth=truths[0]), f"The original parameters {source}."))
        plots.append((second, "", corner(components, truth=truths[1], gr=names), f"The components {source}."))
        if violated:
            plots.append(
                (numbers[2], "a", violins(each.samples, truth=truths[0]), f"The original parameters {source}.")
            )
            plots.append((numbers[2], "b", violins(components, truth=truths[1]), f"The components {source}."))
    plots.sort(key=lambda plot: plot[:2])
    figures = [Plot(f"figure-{n}{part}", figure, f"Figure {n}{part}. {text}") for n, part, figure, text in plots]
    settings = {test: study_of(test, True, seed).settings for test in PAPER}
    return [Section("Figures", figures), study_section(settings)]
