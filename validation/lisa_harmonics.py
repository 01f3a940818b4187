"""IMRPhenomXHM in LISA against lisabeta: each harmonic's A, E and T, and a time series that lisabeta made."""

import tempfile
from pathlib import Path

import h5py
import numpy as np

import dephase as dp
from dephase.cosmology import SOLAR_MASS
from dephase.data.signal import as_source, envelopes_and_phases
from dephase.results.summary import Check, Summary, Table
from validation.harness import Row, Validation, within

#: lisabeta has the 2019 calibration of the higher modes. The default of LAL, and so of dephase, is that of 2022.
RELEASE = {"PhenomXHMReleaseVersion": 122019}
NAMES = {"total_mass": "M", "inverse_mass_ratio": "q", "chi_1": "chi1", "chi_2": "chi2", "barycentre_time": "Deltat"}
NAMES |= {"luminosity_distance": "dist", "theta_jn": "inc", "phase": "phi", "psi": "psi"}
NAMES |= {"ecliptic_longitude": "lambda", "ecliptic_latitude": "beta"}
MODES = {2: [(2, 2), (3, 2)], 1: [(2, 1)], 3: [(3, 3)], 4: [(4, 4)]}


def sources() -> list[Row]:
    """Random binaries whose total masses are evenly spaced in logarithm from 1e5 to 1e7 M☉."""
    ranges = {"inverse_mass_ratio": (1.1, 8), "chi_1": (-0.8, 0.8), "chi_2": (-0.8, 0.8), "theta_jn": (0.3, 2.8)}
    ranges |= {"psi": (0, 3), "phase": (0, 6), "ecliptic_longitude": (0, 6), "ecliptic_latitude": (-1.2, 1.2)}
    rng, fixed = np.random.default_rng(14), {"luminosity_distance": 1e4, "barycentre_time": 0.0}
    return [
        {"total_mass": float(mass), **fixed, **{name: rng.uniform(*ends) for name, ends in ranges.items()}}
        for mass in np.geomspace(1e5, 1e7, 12)
    ]


def theirs(source: Row, f: np.ndarray, model: str = "IMRPhenomXHM") -> dict[tuple[int, int], np.ndarray]:
    """lisabeta's A, E and T of each mode in numpy's Fourier sign, with shape (3, n), computed at each frequency."""
    from lisabeta.lisa import lisa

    parameters = {name: source[ours] for ours, name in NAMES.items()}
    settings = {"gridfreq": f, "scale_freq_hm": False, "approximant": model, "TDIrescaled": False}
    found = lisa.GenerateLISATDI_SMBH(parameters, **settings)
    return {
        mode: np.conj(
            [each[f"transferL{n}"] * each["amp"] * np.exp(1j * (each["phase"] + each["phaseRdelay"])) for n in "123"]
        )
        for mode in found["modes"]
        for each in [found[mode]]
    }


def ours(model: dp.LALModel, data, source: Row, f: np.ndarray) -> dict[int, np.ndarray]:
    """A, E and T of each harmonic, with shape (3, n)."""
    own = as_source(model, data, source)
    envelopes, phases = envelopes_and_phases(model, data.observations[0], own, f)
    strains = envelopes * np.exp(-1j * phases) * model.turns(own["phase"])[:, None]
    return dict(zip(model.waveform.orders, strains.swapaxes(0, 1) * dp.LISA().tdi_factors(f), strict=True))


def compared(source: Row) -> Row:
    model = dp.LALModel("IMRPhenomXHM", options=RELEASE)
    data, mass = dp.inject(model, source, dp.LISA()), source["total_mass"] * SOLAR_MASS
    f = np.geomspace(data.band[0], min(data.band[1], 0.25 / mass), 20_000)
    weights = np.gradient(f) * 4 / (dp.LISA().psd(f) * np.abs(dp.LISA().tdi_factors(f)) ** 2)
    modes = theirs(source, f)
    wanted = {m: sum(modes[mode] for mode in each) for m, each in MODES.items()}
    # The two codes measure time and phase from different points. Those two numbers are fitted to the m = 2 harmonic.
    own, sizes = dict(source), np.abs(wanted[2][0]) * np.sqrt(weights[0])
    for _ in range(3):
        turn = np.unwrap(np.angle(wanted[2][0] / ours(model, data, own, f)[2][0]))
        slope, offset = np.polyfit(f, turn, 1, w=sizes)
        own |= {"barycentre_time": own["barycentre_time"] - slope / (2 * np.pi), "phase": own["phase"] + offset / 2}
    if np.sum(weights * wanted[3].conj() * ours(model, data, own, f)[3]).real < 0:
        own["phase"] += np.pi
    found, misses = ours(model, data, own, f), {}
    for m, h in wanted.items():
        seen = weights * (f > dp.LISA().observed_band(data.injection["chirp_mass"] * SOLAR_MASS, m)[0])
        misses[f"m = {m}"] = np.sqrt(
            np.sum(seen * np.abs(found[m] - h) ** 2, 1) / np.sum(seen * np.abs(h) ** 2, 1)
        ).max()
        wanted[m] = h * (seen > 0)
    snr = np.sqrt(np.sum(weights * np.abs(sum(wanted.values())) ** 2))
    own["phase"] %= 2 * np.pi
    return misses | {"snr": dp.inject(model, own, dp.LISA()).injection["snr"] / snr - 1}


def judge_harmonics(rows: list[Row]) -> Summary:
    names = [f"m = {m}" for m in MODES]
    cells = [[f"{row['total_mass']:.2g}", *(f"{row[name]:.1e}" for name in (*names, "snr"))] for row in rows]
    checks = [
        within("Relative error of a harmonic in A, E or T", [row[name] for row in rows for name in names], 2e-3),
        within("Relative error of the SNR", [row["snr"] for row in rows], 1e-3),
    ]
    return Summary("IMRPhenomXHM in LISA against lisabeta.", checks, [Table("Errors", ["mass", *names, "snr"], cells)])


#: A merger 20 days into the series. With noise, it is analysed as recorded data are, from the file alone.
HIDDEN = {"total_mass": 2e6, "inverse_mass_ratio": 3.0, "chi_1": 0.4, "chi_2": -0.2, "luminosity_distance": 4e4}
HIDDEN |= {"theta_jn": 0.9, "psi": 0.4, "phase": 1.0, "ecliptic_longitude": 2.0, "ecliptic_latitude": 0.6}
HIDDEN |= {"barycentre_time": 1728000.0}
STUDY = """
[waveform]
model = "IMRPhenomD"
[data]
trigger_time = 1728000
duration = 864000
[detectors.LISA]
strain = "lisabeta.h5"
tdi_generation = {generation}
[prior]
chirp_mass = "Uniform(6e5, 9e5)"
mass_ratio = "Uniform(0.15, 1)"
luminosity_distance = "Uniform(5e3, 1e5)"
barycentre_time = "Uniform(1727000, 1729000)"
[test]
dchi_3 = "Uniform(-0.5, 0.5)"
"""


def recovered(case: Row) -> Row:
    """How many standard deviations each parameter of lisabeta's source lies from the posterior's median."""
    from lisabeta.lisa import lisa, pyLISAnoise

    from dephase.study.running import run_study

    settings = {"dt": 10.0, "tdilist": ["TDIA", "TDIE", "TDIT"], "tmin": 0.0, "tmax": 0.07, "TDIrescaled": False}
    settings |= {"TDI": ("TDIAET", "TDI2AET")[case["generation"] - 1], "t0": 0.0, "minf": 2e-5, "maxf": 0.049}
    settings |= {"LISAnoise": pyLISAnoise.LISAnoiseSciRDv1 | {"WDbackground": False}}
    signal = lisa.GenerateLISATDI_TD_IFFT_SMBH({name: HIDDEN[own] for own, name in NAMES.items()}, **settings)
    noise = lisa.DrawLISATDINoise_TD_IFFT(seed=case["generation"], lowf_extend="zero", **settings)
    columns = [signal["t"], *(signal[name] + noise[name] for name in settings["tdilist"])]
    with tempfile.TemporaryDirectory() as folder:
        with h5py.File(Path(folder, "lisabeta.h5"), "w") as file:
            file["obs/tdi"] = np.rec.fromarrays(columns, names=list("tAET"))
        (path := Path(folder, "study.toml")).write_text(STUDY.format(**case), encoding="utf-8")
        study = dp.load_study(path)
        result = run_study(study, study.data())
    samples, true = result.test.samples, HIDDEN | {"dchi_3": 0.0}
    names = ("total_mass", "inverse_mass_ratio", "chi_1", "chi_2", "luminosity_distance", "dchi_3")
    pulls = {name: (true[name] - np.median(samples[name])) / np.std(samples[name]) for name in names}
    return {"pulls": pulls, "verdict": result.verdict, "snr": np.median(samples["snr"])}


def judge_series(rows: list[Row]) -> Summary:
    pulls = [pull for row in rows for pull in row["pulls"].values()]
    checks = [within("Standard deviations from the truth", pulls, 3)]
    checks.append(Check(all(row["verdict"] == "gr" for row in rows), f"Verdicts: {[row['verdict'] for row in rows]}."))
    return Summary(f"Series made by lisabeta, with an SNR of {rows[0]['snr']:.0f}.", checks)


VALIDATIONS = {
    "lisa-harmonics": Validation("each harmonic in A, E and T against lisabeta", sources, compared, judge_harmonics),
    "lisa-series": Validation(
        "lisabeta's time series, read and analysed",
        lambda: [{"generation": 1}, {"generation": 2}],
        recovered,
        judge_series,
    ),
}
