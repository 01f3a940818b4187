"""Forecasts of populations: Fisher widths against gwfast's, and the combined bound against exact runs."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import dephase as dp
from benchmarks.measuring import cpu_per_call
from dephase.analysis.event import Event
from dephase.campaign import population
from dephase.campaign.sources import Sources
from dephase.cosmology import SPEED_OF_LIGHT
from dephase.data.signal import take
from dephase.detectors.ground import GroundDetector
from dephase.detectors.sites import EARTH_ROTATION, sidereal_angle
from dephase.likelihood.batched_fisher import fisher_matrices
from dephase.results.summary import Check, Summary, Table
from dephase.study.population import PopulationStudy
from validation.harness import ROOT, Row, Validation, within

#: Latitude, longitude and the x arm's azimuth, in degrees, and the noise curve.
SITES = {"a": (40.5, 9.4, 0.0, "ET"), "b": (43.8, -112.8, 270.0, "CE"), "c": (-34.0, 145.0, 45.0, "CE")}
BAND, EPOCH = (5.0, 2048.0), 1.8e9
#: gwfast's name of each row of ``fisher_matrices``. The two codes count time and phase from different points.
ROWS = {"Mc": 0, "eta": 1, "chi1z": 2, "chi2z": 3, "phi": 4, "theta": 5, "iota": 6, "psi": 7, "dL": 9}
#: gwfast's own default for discarding an inversion.
SOUND = 0.05


def _sources(count: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(15)
    ranges = {"mass_ratio": (0.2, 0.95), "chi_1": (-0.8, 0.8), "chi_2": (-0.8, 0.8), "luminosity_distance": (500, 2e4)}
    ranges |= {"longitude": (0, 2 * np.pi), "psi": (0, np.pi), "phase": (0, 2 * np.pi), "time": (0, 0)}
    return {name: rng.uniform(*ends, count) for name, ends in ranges.items()} | {
        "chirp_mass": np.exp(rng.uniform(np.log(5), np.log(100), count)),
        "latitude": np.arcsin(rng.uniform(-1, 1, count)),
        "theta_jn": np.arccos(rng.uniform(-1, 1, count)),
    }


def _on_a_sphere(name: str, latitude: float, longitude: float, azimuth: float, curve: str) -> GroundDetector:
    """A detector where gwfast has it, whose Earth is a sphere of 6,371 km."""
    own = dp.detector(name, curve, site=dp.Site(latitude, longitude, azimuth, azimuth + 90))
    up = np.cross(own.interferometers[0].x_arm, own.interferometers[0].y_arm)
    vertex = tuple((up * 6371e3 / SPEED_OF_LIGHT).tolist())
    return replace(own, interferometers=(replace(own.interferometers[0], vertex=vertex),))


def _theirs(own: dict[str, np.ndarray], detectors: list) -> dict[str, np.ndarray]:
    q, f = own["mass_ratio"], np.geomspace(*BAND, 20_000)
    # gwfast drops a frequency that rounding puts outside its table of noise.
    tabulated = np.r_[0.99 * f[0], f[1:]]
    sources = {"Mc": own["chirp_mass"], "eta": q / (1 + q) ** 2, "dL": own["luminosity_distance"] / 1e3}
    sources |= {"chi1z": own["chi_1"], "chi2z": own["chi_2"], "iota": own["theta_jn"], "psi": own["psi"]}
    sources |= {"theta": np.pi / 2 - own["latitude"], "phi": own["longitude"], "Phicoal": own["phase"]}
    sources["tcoal"] = np.full(len(q), sidereal_angle(EPOCH) / (2 * np.pi))
    with tempfile.TemporaryDirectory() as folder:
        sites = {}
        for each, (latitude, longitude, azimuth, _) in zip(detectors, SITES.values(), strict=True):
            np.savetxt(path := f"{folder}/{each.name}.txt", np.transpose([tabulated, each.psd(f)[0] ** 0.5]))
            place = {"det_lat": latitude, "det_long": longitude, "det_xax": azimuth + 45}  # the arms' bisector
            sites[each.name] = place | {"psd_path": path, "fmin": BAND[0], "fmax": BAND[1]}
        asked = {"sites": sites, "sources": {name: column.tolist() for name, column in sources.items()}}
        Path(folder, "asked.json").write_text(json.dumps(asked), encoding="utf-8")
        command = [os.environ.get("GWFAST_PYTHON", sys.executable), ROOT / "benchmarks" / "gwfast_peer.py", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return dict(np.load(Path(folder, "found.npz")))


def _widths(matrices: np.ndarray) -> np.ndarray:
    scales = np.einsum("...ii->...i", matrices) ** -0.5
    return np.einsum("...ii->...i", np.linalg.inv(matrices * scales[..., None, :] * scales[..., None])) ** 0.5 * scales


def _lal_widths(source: dict[str, float], detectors: list) -> np.ndarray:
    """A third opinion, by central differences of LAL's waveform and antenna patterns, on a turning Earth."""
    import lal
    import lalsimulation

    names = ["chirp_mass", "mass_ratio", "chi_1", "chi_2", "longitude", "latitude", "theta_jn", "psi", "phase"]
    names += ["luminosity_distance", "time"]
    sequence = lal.CreateREAL8Sequence(1500)
    sequence.data = f = np.geomspace(*BAND, 1500)
    turned = sidereal_angle(EPOCH) + EARTH_ROTATION * dp.IMRPhenomD().time(
        {k: np.asarray(x) for k, x in source.items()}, f
    )

    def whitened(values: np.ndarray) -> np.ndarray:
        chirp_mass, q, chi_1, chi_2, ra, dec, tilt, psi, phase, distance, time = values
        heavier, rows = chirp_mass * (1 + q) ** 0.2 * q**-0.6 * lal.MSUN_SI, []
        binary = (heavier, heavier * q, 0, 0, chi_1, 0, 0, chi_2, 20.0, distance * 1e6 * lal.PC_SI, tilt)
        both = lalsimulation.SimInspiralChooseFDWaveformSequence(
            phase, *binary, None, lalsimulation.IMRPhenomD, sequence
        )
        towards = np.array([np.cos(dec) * np.cos(ra - turned), np.cos(dec) * np.sin(ra - turned), np.sin(dec) + 0 * f])
        for each in detectors:
            own = each.interferometers[0]
            tensor = ((np.outer(own.x_arm, own.x_arm) - np.outer(own.y_arm, own.y_arm)) / 2).astype(np.float32)
            patterns = np.transpose([lal.ComputeDetAMResponse(tensor, ra, dec, psi, angle) for angle in turned])
            strain = patterns[0] * both[0].data.data + patterns[1] * both[1].data.data
            delay = np.exp(-2j * np.pi * f * (time - own.vertex @ towards))
            rows.append(strain * delay * np.sqrt(4 * np.gradient(f) / each.psd(f)[0]))
        return np.concatenate(rows)

    centre = np.array([source[name] for name in names])
    steps = np.diag([1e-8 * centre[0], *[1e-6] * 3, *[1e-5] * 5, 1e-5 * centre[9], 1e-7])
    slopes = np.array([(whitened(centre + step) - whitened(centre - step)) / (2 * step.sum()) for step in steps])
    return _widths((slopes @ slopes.conj().T).real)


def _matrices(sources: dict[str, np.ndarray], detectors: list) -> np.ndarray:
    count = len(sources["psi"])
    matrices, observing = np.zeros((count, 11, 11)), np.ones((count, len(detectors)), bool)
    for rows, found in fisher_matrices(dp.IMRPhenomD(), detectors, BAND, sources, EPOCH, observing):
        matrices[rows] = found
    return matrices


def beside_gwfast(case: Row) -> Row:
    """Each code's CPU seconds for a source, and the relative differences of the SNRs and widths."""
    count, detectors = case["sources"], [_on_a_sphere(name, *site) for name, site in SITES.items()]
    sources = _sources(count)
    seconds, matrices = cpu_per_call(lambda: _matrices(sources, detectors)), _matrices(sources, detectors)
    theirs, q, widths = _theirs(sources, detectors), sources["mass_ratio"], _widths(matrices)
    ours = {name: widths[:, row] for name, row in ROWS.items()}
    ours |= {"eta": ours["eta"] * (1 - q) / (1 + q) ** 3, "dL": ours["dL"] / 1e3}
    ours["snr"] = np.sqrt(matrices[:, 9, 9]) * sources["luminosity_distance"]
    sound = theirs["inversion_error"] < SOUND
    misses = {name: (x / theirs[name] - 1)[sound | (name == "snr")].tolist() for name, x in ours.items()}
    return {
        "misses": misses,
        "sound": sound.tolist(),
        "seconds": seconds / count,
        "their_seconds": float(theirs["seconds"]) / count,
    }


def judge_gwfast(rows: list[Row]) -> Summary:
    misses = {name: np.abs(x) for name, x in rows[0]["misses"].items()}
    cells = [
        [name, np.median(x), np.quantile(x, 0.99), max(x), int(np.sum(np.array(x) > 0.01))]
        for name, x in misses.items()
    ]
    table = Table("Relative differences", ["quantity", "median", "99%", "largest", "above 1%"], cells)
    checks = [within(f"Relative difference of {name}", x, 0.01) for name, x in misses.items()]
    sources, detectors = _sources(rows[0]["sources"]), [_on_a_sphere(name, *site) for name, site in SITES.items()]
    disputed = np.flatnonzero(rows[0]["sound"])[np.max([misses[name] for name in ROWS], axis=0) > 0.01]
    ours, kept = _widths(_matrices(sources, detectors)), list(ROWS.values())
    third = [np.abs(ours[i] / _lal_widths(take(sources, i), detectors) - 1)[kept].max() for i in disputed]
    checks.append(within(f"In the {len(disputed)} disputed sources, the difference from LAL's", third or [0], 0.01))
    return Summary(f"gwfast's inversion is sound for {len(misses['Mc']):,} of {len(misses['snr']):,}.", checks, [table])


#: Sources near enough to be loud in today's detectors, but not so loud that every Fisher matrix is right.
DOCUMENT = {
    "seed": 15,
    "waveform": {"model": "IMRPhenomD"},
    "population": {"sources": 200, "snr_threshold": 10},
    "detectors": {"H1": {}, "L1": {}, "V1": {}},
    "injection": {
        "mass_1_source": "PowerLaw(-2.3, 8, 50)",
        "mass_ratio": "PowerLaw(1.1, 0.4, 1)",
        "chi_1": "TruncatedGaussian(0.05, 0.2, -0.9, 0.9)",
        "chi_2": "TruncatedGaussian(0.05, 0.2, -0.9, 0.9)",
        "luminosity_distance": "UniformSourceFrame(100, 700)",
    },
    "test": {"dchi_3": "Uniform(-2, 2)"},
}


@cache
def _study() -> PopulationStudy:
    return PopulationStudy(DOCUMENT, ROOT, "two-hundred")


def exact_run(case: Row) -> Row:
    """The posterior of dchi_3 for one source without noise, if it is detected."""
    study = _study()
    data = Sources(study.study, study.sources, study.observing)[case["source"] : case["source"] + 1].data()
    if data.injection["snr"] < study.options.snr_threshold:
        return {"samples": None}
    return {"samples": dp.run(study.study.model(), data, study.study.prior(), seed=1).test.samples["dchi_3"].tolist()}


def judge_bound(rows: list[Row]) -> Summary:
    events = [Event(str(row["source"]), {"dchi_3": np.array(row["samples"])}) for row in rows if row["samples"]]
    shared = dp.combine(events).to_dict()["deviations"]["dchi_3"]["shared"]
    bound = population(_study(), workers=1).combined["dchi_3"]
    ratio = bound.bound / ((shared["q95"] - shared["q05"]) / 2)
    fisher = f"Fisher matrices alone give {bound.to_dict()['fisher_sigma'] / bound.sigma * ratio:.2f} times it."
    checks = [within("Relative difference from `combine`", [ratio - 1], 0.15), Check(None, fisher)]
    return Summary(f"{len(events)} are detected. The bound, {bound.bound:.3g}, is {ratio:.2f} times theirs.", checks)


VALIDATIONS = {
    "gwfast": Validation(
        "SNRs and Fisher widths of 1,000 sources against gwfast",
        lambda: [{"sources": 1000}],
        beside_gwfast,
        judge_gwfast,
    ),
    "population": Validation(
        "a population's bound against `combine` over exact runs on its 200 sources",
        lambda: [{"source": number} for number in range(200)],
        exact_run,
        judge_bound,
    ),
}
