"""A total over many sources from a cheap value for each, corrected by a costly value for a few (Hájek 1971)."""

import numpy as np


def chosen_by_size(sizes: np.ndarray, count: int, order: np.ndarray, offset: float) -> tuple[np.ndarray, np.ndarray]:
    """The indices of ``count`` items, each drawn with a probability that follows its size, and those probabilities.

    The largest are taken for certain. The others are drawn at even steps through their sizes in the given ``order``,
    from an ``offset`` between 0 and 1, so that they span whatever that order sorts by.
    """
    count, chances = min(count, int(np.count_nonzero(sizes))), np.zeros(len(sizes))
    for _ in range(count):
        if not (uncertain := sizes * (chances < 1)).any():
            break
        chances = np.minimum(np.where(chances < 1, uncertain * (count - np.sum(chances >= 1)) / uncertain.sum(), 1), 1)
    ends = np.cumsum(chances[order])
    picks = (
        order[np.searchsorted(ends * count / (ends[-1] + 1e-300), np.arange(count) + offset, "right")]
        if count
        else order[:0]
    )
    return picks, chances[picks]


def corrected_total(
    cheap: np.ndarray, picks: np.ndarray, chances: np.ndarray, costly: np.ndarray
) -> tuple[float, float]:
    """The sum that the ``costly`` values would have over all items, and its standard error from the ``picks``.

    Items that were taken for certain count by their costly value, and all others by their cheap one times the drawn
    items' mean ratio. The error is infinite if too few were drawn to tell it.
    """
    drawn = chances < 1
    certain, rest = float(costly[~drawn].sum()), float(np.delete(cheap, picks[~drawn]).sum())
    if drawn.sum() < 2:
        return certain + rest, np.inf if rest else 0.0
    ratios, weights = costly[drawn] / cheap[picks[drawn]], cheap[picks[drawn]] / chances[drawn]
    mean, shares = np.average(ratios, weights=weights), weights / weights.sum()
    variance = np.sum((1 - chances[drawn]) * (shares * (ratios - mean)) ** 2) * len(ratios) / (len(ratios) - 1)
    return certain + rest * float(mean), rest * float(variance) ** 0.5
