"""Does GR explain it with more physics? The richer models, each with its prior, cheapest first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import pi
from typing import Any

import numpy as np

from dephase.analysis.vetting.fits import Fit
from dephase.deviations.built_in import families_of
from dephase.model import LALModel, Model
from dephase.parameters import ALIGNED_SPINS, PRECESSING_SPINS, TIDES
from dephase.priors import Prior

#: In solar masses: a lighter body may be a neutron star.
_HEAVIEST_STAR = 3.0
#: The eccentricity at 10 Hz reaches the first number, or the second below a chirp mass of the third, where it is
#: measured far better and a wide range would only lengthen the search.
_ECCENTRICITY, _LIGHT_ECCENTRICITY, _LIGHT = 0.4, 0.15, 8.0
#: In units of c per second: that of a binary seven Schwarzschild radii from a black hole of a million solar masses.
_ACCELERATION = 1e-3
_LENS = {"lens_mass": "LogUniform(10, 1000)", "lens_offset": "PowerLaw(1, 0.1, 3)"}
#: LAL's flags for precession angles from the post-Newtonian equations of motion, as in GWTC-4.
_SPIN_TAYLOR = {"PhenomXPrecVersion": 320, "PhenomXPFinalSpinMod": 2}


@dataclass(frozen=True)
class Physics:
    """What one alternative changes in a GR hypothesis."""

    cause: str
    description: str
    priors: Mapping[str, Any]  # further entries; None removes one
    waveform: str | None = None
    options: Mapping[str, Any] | None = None
    #: Whether its evidence can take a quarter of an hour, and so is worth it only while no cause is known.
    is_slow: bool = False

    def applied(self, gr: Fit) -> tuple[Model, Prior]:
        """The model and the prior."""
        model = replace(gr.model, families=tuple(each for each in gr.model.families if not each.names))
        if self.waveform:
            reference = model.describe().get("reference_frequency", 20.0)
            waveform = LALModel(self.waveform, reference_frequency=reference, options=self.options).waveform
            model = replace(model, waveform=waveform)
        for family in families_of((), self.priors.keys() - set(model.shape_names), "nonspinning", None):
            model += family
        dropped = {*gr.model.deviations, *gr.model.shape_names} - set(model.shape_names)
        entries = {name: entry for name, entry in gr.prior.describe().items() if name not in dropped} | dict(
            self.priors
        )
        return model, Prior({name: entry for name, entry in entries.items() if entry is not None}, model.cosmology)

    def remedy(self, gr: Fit) -> dict[str, Any]:
        """The same as keys of a study."""
        keys = {f"prior.{name}": x for name, x in self.priors.items() if x is not None or name in gr.prior.describe()}
        return (
            keys
            | ({"waveform.model": self.waveform} if self.waveform else {})
            | ({"waveform.options": self.options} if self.options else {})
        )


def further_physics(gr: Fit) -> Iterator[Physics]:
    """Each effect that the GR hypothesis lacks and that could matter for its source."""
    model, samples = gr.model, gr.inference.samples
    own, precessing = (*model.shape_names, *model.waveform.parameters), "a_1" in gr.prior.distributions
    stars = [
        n
        for n, body in zip(TIDES, "12", strict=True)
        if np.quantile(samples[f"mass_{body}_source"], 0.05) < _HEAVIEST_STAR
    ]
    if stars and "lambda_2" not in own:
        waveform = f"IMRPhenomX{'P' if precessing else 'AS'}_NRTidalv2"
        yield Physics(
            "tides",
            f"tides, with {waveform}",
            dict.fromkeys(TIDES, 0.0) | dict.fromkeys(stars, "Uniform(0, 5000)"),
            waveform,
        )
    is_light = bool(np.median(samples["chirp_mass"]) < _LIGHT)
    most = _LIGHT_ECCENTRICITY if is_light else _ECCENTRICITY
    effects = (
        Physics("eccentricity", f"an eccentricity of up to {most:g} at 10 Hz", {"eccentricity": f"Uniform(0, {most})"}),
        Physics(
            "acceleration",
            f"an acceleration of up to {_ACCELERATION:g} c/s",
            {"acceleration": f"Uniform({-_ACCELERATION}, {_ACCELERATION})"},
        ),
        Physics("lensing", "a point lens of 10 to 1000 M☉", _LENS),
    )
    yield from (each for each in effects if not each.priors.keys() & set(own))
    if "lambda_2" not in own:
        yield from (replace(each, is_slow=is_light) for each in _with_precession(gr))


def _with_precession(gr: Fit) -> Iterator[Physics]:
    model, precessing = gr.model, "a_1" in gr.prior.distributions
    richest = model.name == "IMRPhenomXPHM" and precessing
    spins = {} if precessing else dict.fromkeys((*ALIGNED_SPINS, *PRECESSING_SPINS))
    if not richest:
        yield Physics("waveform", "precession and higher harmonics, with IMRPhenomXPHM", spins, "IMRPhenomXPHM")
    elif model.describe()["options"] != _SPIN_TAYLOR:
        yield Physics("waveform", "IMRPhenomXPHM with SpinTaylor angles", {}, "IMRPhenomXPHM", _SPIN_TAYLOR)
    if "morse_phase" not in model.shape_names:
        # Only higher harmonics can show this phase.
        yield Physics(
            "lensing",
            "a lensed image of type II",
            spins | {"morse_phase": pi / 2},
            None if richest else "IMRPhenomXPHM",
        )
