"""The Fisher matrix of an injection, for users' own algebra."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dephase.analysis.ranges import with_ranges
from dephase.data.observation import Data
from dephase.data.signal import as_source, public_name
from dephase.errors import InputError
from dephase.evidence.preconditions import checked_prior, completed_prior
from dephase.likelihood.derivatives import Whitened
from dephase.likelihood.fisher import Fisher
from dephase.model import Model
from dephase.parameters import ALIGNED_SPINS, derived
from dephase.priors import Prior, Uniform
from dephase.stats.fisher_matrix import FisherMatrix


def fisher(model: Model, data: Data, prior: Prior | Mapping[str, Any] | None = None) -> FisherMatrix:
    """Γᵢⱼ = (∂ᵢh|∂ⱼh) of a ``model``, with or without deviations, at the injection of some ``data``.

    Its parameters are chirp_mass in the detector's frame, mass_ratio, the spins and any tides, the deviations and their
    shapes, the sky position, theta_jn, psi, phase, luminosity_distance and the time. A ``prior`` only says which of
    them are free. It adds nothing to the matrix: use ``with_priors`` for that.
    """
    if data.injection is None:
        raise InputError("a Fisher matrix needs data from inject")
    source = as_source(model, data, data.injection)
    if prior is None:
        ranges: dict[str, Any] = dict.fromkeys(("chirp_mass", "mass_ratio", "luminosity_distance"), "auto")
        ranges |= {name: Uniform(0, 1) if name in model.degrees else "auto" for name in model.deviations}
        ranges |= {name: Uniform(0, max(2 * abs(float(source[name])), 1e-3)) for name in model.shape_names}
        # Aligned spins have no tilts to vary. The ranges set only the steps of differences, so none is checked.
        aligned = {} if derived(source).get("chi_p") else dict.fromkeys(ALIGNED_SPINS, Uniform(-1, 1))
        plain = Prior({name: x for name, x in ranges.items() if name not in model.shape_names} | aligned)
        own = plain.completed(data.frame, data.epoch, model.deviations, model.waveform.parameters, model.name)
        ranged = with_ranges(model, data, own.replacing({name: ranges[name] for name in model.shape_names}))
    else:
        ranged = checked_prior(model, data, with_ranges(model, data, completed_prior(model, data, prior)))
    found = Fisher.at(Whitened(model, data, source), ranged, source).matrix
    return replace(found, names=tuple(public_name(name, data) for name in found.names))
