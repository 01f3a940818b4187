"""Is it in every detector and band?"""

import numpy as np

from dephase.analysis.vetting.fits import Fit, whitened_strain
from dephase.results.vetting import Subset

#: The band is cut from either end at the frequencies below which these shares of the departure's SNR² lie.
_CUTS = (1 / 3, 2 / 3)


def subsets(gr: Fit, test: Fit) -> list[Subset]:
    """The amplitude of the test's departure from GR in each detector alone, and in the band cut from either end.

    With δ the test's mean signal less GR's, and r the data less GR's, the amplitude in a subset is (r|δ)/(δ|δ). It
    scatters by (δ|δ)^(-1/2) about 1 if the deviation is true. Something in one detector or band gives more there, and
    less elsewhere.
    """
    data, pulls, powers = gr.data, [], []
    for strain, plain, deviated in zip(whitened_strain(data), gr.mean, test.mean, strict=True):
        pulls.append(np.sum((strain - plain) * (deviated - plain).conj(), axis=0).real)
        powers.append(np.sum(np.abs(deviated - plain) ** 2, axis=0))
    pull, power = np.concatenate(pulls), np.concatenate(powers) + 1e-300
    f = np.concatenate([each.frequencies for each in data.observations])
    owners = np.concatenate([[each.detector.name] * len(each.frequencies) for each in data.observations])
    masks = {f"{name} alone": owners == name for name in dict.fromkeys(owners.tolist())}
    order = np.argsort(f)
    for cut in f[order][np.searchsorted(np.cumsum(power[order]), np.array(_CUTS) * power.sum())]:
        masks |= {f"above {cut:.3g} Hz": f > cut, f"below {cut:.3g} Hz": f <= cut}
    found = []
    for name, mask in masks.items():
        if mask.any() and not mask.all():
            (own, error), (rest, other) = (
                (pull[m].sum() / power[m].sum(), power[m].sum() ** -0.5) for m in (mask, ~mask)
            )
            found.append(Subset(name, float(own), float(error), float(abs(own - rest) / np.hypot(error, other))))
    return found
