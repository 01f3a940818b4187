"""GR's evidence for the Bayes-factor paper's source on a plain grid, with LAL's waveform and none of dephase's code.

The table of independent results has GR's ln Z too low in its two loudest rows, by 0.20 and 0.64. This is the third
opinion. It agrees with that table at SNR 20.
"""

from functools import cache

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import i0e, logsumexp

F = np.arange(30.0625, 512, 0.125)
TIMES = np.linspace(-0.006, 0.006, 241)
#: The range of symmetric mass ratios that holds GR's posterior for dchi_3 = 0.263.
RATIOS = np.linspace(0.117, 0.137, 101)


def _waveform(chirp_mass: float, eta: float, dchi_3: float = 0.0) -> np.ndarray:
    """Face-on and overhead at 1 Mpc, whitened."""
    import lal
    import lalsimulation as sim

    options, grid = lal.CreateDict(), lal.CreateREAL8Vector(len(F))
    sim.SimInspiralWaveformParamsInsertNonGRDChi3(options, dchi_3)
    grid.data = F
    masses = chirp_mass * eta**-0.6 * lal.MSUN_SI * (1 + np.array([1, -1]) * np.sqrt(1 - 4 * eta)) / 2
    plus, _ = sim.SimInspiralChooseFDWaveformSequence(
        0, *masses, 0, 0, 0, 0, 0, 0, 0, 1e6 * lal.PC_SI, 0, options, sim.TaylorF2, grid
    )
    return plus.data.data * _whitening()


@cache
def _whitening() -> np.ndarray:
    from bilby.gw.detector import PowerSpectralDensity

    curve = PowerSpectralDensity(asd_file="aLIGO_ZERO_DET_high_P_asd.txt")
    return np.sqrt(4 * (F[1] - F[0]) / curve.get_power_spectral_density_array(F))


def _mean_cubed_antenna() -> float:
    """⟨Θ³⟩ over isotropic angles, where Θ is the amplitude over that of a face-on source overhead."""
    x, weights = np.polynomial.legendre.leggauss(24)
    turns = (np.arange(24) + 0.5) * np.pi / 24
    height, cosine, azimuth, psi = np.ix_(x, x, turns, turns)
    antenna = ((1 + height**2) / 2 * np.cos(2 * azimuth) + 1j * height * np.sin(2 * azimuth)) * np.exp(2j * psi)
    squared = (antenna.real * (1 + cosine**2) / 2) ** 2 + (antenna.imag * cosine) ** 2
    return float(weights @ np.mean(squared**1.5, axis=(2, 3)) @ weights / 4)


def gr_evidence(snr: float, dchi_3: float = 0.263) -> float:
    """ln Z over chirp mass, η, time and s = Θ/d. Far inside its 1000 Mpc, the prior of s is 3 ⟨Θ³⟩ s⁻⁴/1000³."""
    true = (4.5 * 1.4) ** 0.6 / 5.9**0.2
    signal = _waveform(true, 4.5 * 1.4 / 5.9**2, dchi_3)
    signal *= snr / np.linalg.norm(signal)
    shifts = np.exp(-2j * np.pi * np.outer(F, TIMES))
    amplitudes = snr + np.linspace(-8, 7, 61)
    levels = np.linspace(0, snr, 4001)[:, None]
    products = levels * amplitudes
    table = logsumexp(products + np.log(i0e(products)) - amplitudes**2 / 2 - 4 * np.log(amplitudes), axis=1, b=0.25)

    def overlaps(chirp_mass: float, eta: float, delay: float) -> tuple[np.ndarray, float]:
        h = _waveform(chirp_mass, eta)
        size = np.linalg.norm(h)
        return np.abs((signal.conj() * h * np.exp(-2j * np.pi * F * delay)) @ shifts) / size, size

    def arrival(chirp_mass: float, eta: float) -> tuple[float, float]:
        series = np.abs(np.fft.fft(signal.conj() * _waveform(chirp_mass, eta), 2**16))
        return series.max(), np.fft.fftfreq(2**16, F[1] - F[0])[series.argmax()]

    terms = []
    for eta in RATIOS:
        coarse = max(true + np.arange(0.005, 0.012, 3e-4), key=lambda mass, eta=eta: arrival(mass, eta)[0])
        bounds = (coarse - 3e-4, coarse + 3e-4)
        ridge = minimize_scalar(lambda m, eta=eta: -arrival(m, eta)[0], bounds=bounds, options={"xatol": 1e-6}).x
        step, delay = 8e-4 / snr, arrival(ridge, eta)[1]
        for chirp_mass in ridge + step * np.arange(-25, 26):
            matches, size = overlaps(chirp_mass, eta, delay)
            # Sorted masses, uniform on [1, 7]² with a total below 8, have density 1/9.
            total = chirp_mass * eta**-0.6
            jacobian = total**2 / (chirp_mass * np.sqrt(1 - 4 * eta))
            if total < 8 and total * (1 - np.sqrt(1 - 4 * eta)) / 2 > 1:
                terms.append(logsumexp(np.interp(matches, levels[:, 0], table)) + np.log(jacobian / 9 * size**3 * step))
    cell = (RATIOS[1] - RATIOS[0]) * (TIMES[1] - TIMES[0]) / 0.2
    return float(logsumexp(terms) + np.log(cell * 3 * _mean_cubed_antenna() / 1000**3))
