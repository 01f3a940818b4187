"""The stretches of strain around a segment that show the segment's own noise, and their periodograms."""

from dataclasses import dataclass

import numpy as np

from dephase.data.gaps import all_within
from dephase.data.spectrum import octaves, tukey
from dephase.errors import InputError

#: The median of fewer overlapping stretches is too noisy to divide by. More than the most would gain little.
FEWEST_STRETCHES, MOST_STRETCHES = 5, 128
_MOST_SAMPLES = 2**27  # in all stretches together
#: Stretches shorter than this (s) would merge the lines of a ground detector with the noise between them.
_SHORTEST_STRETCH = 2.0
#: A stretch with this many times the segment's power over a whole octave holds a loud glitch, such as scattered light.
_GLITCH_POWER = 4.0


@dataclass(frozen=True, eq=False)
class Stretches:
    """Strain on both sides of a segment. Periodograms are one-sided, in 1/Hz, and have the shape (stretches, n)."""

    values: np.ndarray
    rate: float  # Hz
    segment: slice  # the analysed samples
    usable: np.ndarray  # of each sample: whether it is sound, and outside the segment
    roll_off: float  # s: the length of each of the segment's tapers

    def periodograms(self, bins: np.ndarray, on_source: np.ndarray, size: int | None = None) -> np.ndarray:
        """Those of the nearest usable stretches of ``size`` samples (default: the segment's) without a loud glitch.

        ``bins`` picks frequencies of the segment's transform, and ``on_source`` is its own periodogram there. The
        stretches get the segment's tapers, so that they hold the same leakage from lines and low frequencies. Shorter
        ones are padded with zeros.
        """
        full = self.segment.stop - self.segment.start
        size = size or full
        window = tukey(size, min(2 * self.roll_off * self.rate / size, 1))
        transforms = [np.fft.rfft(self.values[i : i + size] * window, full)[bins] for i in self._starts(size)]
        power = np.abs(np.reshape(transforms, (-1, bins.size))) ** 2 * 2 / (self.rate * np.sum(window**2))
        for inside in octaves(bins):
            power = power[np.median(power[:, inside] / on_source[inside], axis=1) < _GLITCH_POWER]
        return power

    def enough_periodograms(self, name: str, bins: np.ndarray, on_source: np.ndarray) -> np.ndarray:
        """Enough of them to estimate detector ``name``'s PSD. The stretches are halved until that many fit."""
        size = self.segment.stop - self.segment.start
        while len(power := self.periodograms(bins, on_source, size)) < FEWEST_STRETCHES:
            size //= 2
            if size < _SHORTEST_STRETCH * self.rate:
                raise InputError(
                    f"{name} has too little strain around the segment to estimate its noise, once gaps, flagged times, "
                    "loud glitches and noise unlike the segment's are left out. Give strain at least four times as "
                    "long as the segment, or a noise curve as asd or psd"
                )
        return power

    def _starts(self, size: int) -> np.ndarray:
        """The first sample of each usable stretch, nearest first. Neighbours overlap by 75%."""
        before = np.arange(self.segment.start - size, -1, -(size // 4))
        after = np.arange(self.segment.stop, len(self.values) - size + 1, size // 4)
        order = np.argsort(np.concatenate([np.arange(len(before)), np.arange(len(after))]), kind="stable")
        starts = np.concatenate([before, after])[order]
        most = np.clip(_MOST_SAMPLES // size, FEWEST_STRETCHES, MOST_STRETCHES)
        return starts[all_within(self.usable, starts, size)][:most]
