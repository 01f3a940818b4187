"""Our likelihood and priors as objects that bilby's samplers take. Importing this module needs the bilby extra."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from dephase.data.observation import Data
from dephase.evidence.preconditions import checked_prior
from dephase.formats.bilby_priors import bilby_prior_json
from dephase.formats.extras import import_extra
from dephase.likelihood.compressed import CompressedLikelihood
from dephase.likelihood.full import FullLikelihood
from dephase.model import Model
from dephase.parameters import chirp_mass_and_ratio, derived
from dephase.priors import Prior

bilby: Any = import_extra("bilby", "bilby", "Sampling with bilby")


class BilbyLikelihood(bilby.Likelihood):
    """ln L on the full frequency grid or, given a ``reference`` point near the peak, on the compressed grid.

    The compressed one is exact only near its reference, and nothing here checks it as ``run`` does.
    """

    def __init__(self, model: Model, data: Data, reference: Mapping[str, float] | None = None) -> None:
        super().__init__()
        self._likelihood = (
            FullLikelihood(model, data) if reference is None else CompressedLikelihood(model, data, reference)
        )
        self._ln_noise = data.ln_noise_evidence

    def log_likelihood_ratio(self, parameters: Mapping[str, float] | None = None) -> float:
        # bilby before 2.7 keeps the parameters on the likelihood instead of passing them.
        return float(np.squeeze(self._likelihood(self.parameters if parameters is None else parameters)))

    def noise_log_likelihood(self) -> float:
        return self._ln_noise

    def log_likelihood(self, parameters: Mapping[str, float] | None = None) -> float:
        return self.log_likelihood_ratio(parameters) + self._ln_noise


def bilby_priors(model: Model, data: Data, prior: Prior | Mapping[str, Any]) -> Any:
    """The test's prior, with our defaults and constraints, as a bilby PriorDict."""
    completed = checked_prior(model, data, Prior(prior))
    entries = json.loads(bilby_prior_json(completed), object_hook=bilby.core.utils.decode_bilby_json)
    return bilby.core.prior.PriorDict(entries, conversion_function=partial(_with_derived, completed))


def _with_derived(prior: Prior, values: Mapping[str, Any]) -> dict[str, Any]:
    """What bilby checks its constraints on. It passes only the free parameters."""
    values = {**prior.fixed, **values}
    chirp_mass, mass_ratio = chirp_mass_and_ratio(values)
    spins = {
        f"chi_{body}": values[f"a_{body}"] * np.cos(values[f"tilt_{body}"]) for body in "12" if f"a_{body}" in values
    }
    kept = prior.masses.keeps(values)
    values = derived({**spins, **values, "chirp_mass": chirp_mass, "mass_ratio": mass_ratio})
    # Masses that a constraint on their ratio cuts, rather than sorts, get ratios that no constraint allows.
    return values | {name: np.where(kept, values[name], np.inf) for name in ("mass_ratio", "inverse_mass_ratio")}
