"""A prior as the JSON that bilby stores in its results and turns back into its own classes."""

import json
from typing import Any

import numpy as np

from dephase import priors
from dephase.parameters import PARAMETERS
from dephase.priors import Distribution, Prior

_GRAVITATIONAL = (priors.AlignedSpin, priors.UniformInComponentsChirpMass, priors.UniformInComponentsMassRatio)


def bilby_prior_json(prior: Prior) -> str:
    """Names only bilby's own classes, since a class that the reader lacks stops a result from loading."""
    entries = {
        **prior.distributions,
        **{name: priors.DeltaFunction(value) for name, value in prior.fixed.items()},
        **{name: priors.Constraint(*limits) for name, limits in prior.constraints.items()},
    }
    encoded = {name: _encoded(entry) for name, entry in entries.items()}
    for name, entry in encoded.items():
        entry["kwargs"] |= {"name": name, "latex_label": f"${PARAMETERS[name].label}$" if name in PARAMETERS else name}
    return json.dumps(encoded)


def _encoded(entry: Distribution) -> dict[str, Any]:
    name = type(entry).__name__
    arguments = {key.replace("smallest", "minimum"): getattr(entry, key) for key in entry.argument_names()}
    if isinstance(entry, priors.UniformComovingVolume):
        # bilby's class would take its own default cosmology, so the density goes as a table.
        distances = np.linspace(entry.minimum, entry.maximum, 1000)
        name, arguments = "Interped", {"xx": distances.tolist(), "yy": np.exp(entry.ln_density(distances)).tolist()}
    return {
        "__prior__": True,
        "__module__": "bilby.gw.prior" if isinstance(entry, _GRAVITATIONAL) else "bilby.core.prior",
        "__name__": name,
        "kwargs": {key: _encoded(x) if isinstance(x, Distribution) else x for key, x in arguments.items()},
    }
