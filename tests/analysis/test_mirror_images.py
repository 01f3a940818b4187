"""A binary and its mirror image send the same h₊ and opposite h×, so a posterior's modes come in pairs."""

from dataclasses import replace

import numpy as np
import pytest

import dephase as dp
from dephase.coordinates.cube import Cube
from dephase.coordinates.space import Space
from dephase.evidence.inference import infer
from dephase.evidence.preconditions import checked_prior
from dephase.evidence.probes import Probes
from dephase.evidence.summed_region import SummedRegion
from dephase.samplers.mixture import Mixture
from dephase.samplers.weights import normalised

PRIOR = {
    "chirp_mass": "Uniform(30, 50)",
    "mass_ratio": "Uniform(0.125, 1)",
    "luminosity_distance": "PowerLaw(2, 1, 5000)",
}


def problem(waveform):
    model, source = dp.LALModel(waveform), {"chirp_mass": 40, "mass_ratio": 0.3, "theta_jn": 0.7, "snr": 25}
    return model, dp.inject(model, source, dp.network("H1"), duration=4, minimum_frequency=20, maximum_frequency=256)


def space_of(**prior):
    model, data = problem("IMRPhenomXPHM")
    return Space(model, data, checked_prior(model, data, PRIOR | prior), with_inclination=True)


@pytest.mark.parametrize("phi_jl", ["Uniform(0, 2 * np.pi)", "Uniform(-np.pi, np.pi)"])
def test_lal_gives_an_image_the_opposite_cross_polarisation(phi_jl):
    space, rng = space_of(phi_jl=phi_jl), np.random.default_rng(0)
    core = {"chirp_mass": 40.0, "mass_ratio": rng.uniform(0.2, 1, 20), "luminosity_distance": 500.0}
    core |= {name: rng.uniform(-0.8, 0.8, 20) for name in ("chi_1", "chi_2")}
    z, f = rng.standard_normal((20, len(space.loose))), np.geomspace(20, 100, 8)
    (plus, cross), image = (
        space.model.polarisations(f, {k: v for k, v in space.completed(core, each)[0].items() if k[:4] != "chi_"})
        for each in (z, space.mirrored(z))
    )
    np.testing.assert_allclose(image, [plus, -cross], atol=1e-6 * np.abs(plus).max())


def test_an_image_outside_the_prior_is_marked():
    space = space_of(theta_jn="Sine(0, 1.5)")
    assert np.isnan(space.mirrored(np.zeros((1, len(space.loose))))).any()


@pytest.mark.parametrize(("own", "enlarged"), [(0.5, 0.5), (0.1, 1 / 6), (0.0, 0.0)])
def test_images_add_to_a_side_no_more_than_it_has(own, enlarged):
    """Each side gains images that weigh as much as the lighter side, so a handedness that is ruled out stays so."""
    space = space_of()
    region = SummedRegion(space, Cube(space), None, None)
    z = np.abs(np.random.default_rng(0).standard_normal((200, len(region.coordinates))))
    z[: int(200 * own), -1] *= -1
    points, ln_weights = region._with_images(z, np.zeros(200))
    assert normalised(ln_weights) @ (points[:, -1] < 0) == pytest.approx(enlarged)


def test_a_mirror_image_that_the_proposals_lack_is_found(monkeypatch):
    """One detector cannot tell the two apart, so each holds half of the evidence."""
    (model, data), broad = problem("IMRPhenomXHM"), SummedRegion.broad.func

    def one_sided(region):
        (whole,), column = broad(region), region.coordinates.index("theta_jn")
        means, factors = whole.means.copy(), whole.factors.copy()
        means[:, column], factors[:, column, column] = -1.3, 0.2
        return (Mixture(whole.weights, means, factors),)

    def found():
        return infer(model, replace(data, injection=None), dp.Prior(PRIOR), [()], effective_samples=500)[()]

    both = found()
    monkeypatch.setattr(SummedRegion, "broad", property(one_sided))
    monkeypatch.setattr(Probes, "_at_maxima", lambda *_: [])
    mended = found()
    assert np.mean(mended.samples["theta_jn"] > np.pi / 2) == pytest.approx(0.5, abs=0.1)
    assert mended.ln_evidence == pytest.approx(both.ln_evidence, abs=0.2)
