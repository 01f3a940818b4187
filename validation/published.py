"""Published bounds on theories beside dephase's, from the same strain or from a simulated source like theirs."""

import dephase as dp
from dephase.results.summary import Summary, Table
from dephase.study import example_path
from validation.harness import SHARED, Row, Validation, within

#: Each event's trigger time, the version and start of its file, its segment's length, and a range of chirp mass.
RECORDED = {
    "GW150914": (1126259462.4, "V2-1126259446", 4, (20, 45)),
    "GW151226": (1135136350.6, "V2-1135136334", 8, (8, 12)),
    "GW170104": (1167559936.6, "V1-1167559920", 4, (15, 35)),
}
#: Masses in the detector's frame, the SNR, the detectors and their curves' era, and a range of chirp mass.
SIMULATED = {
    "GW230529": ((3.75, 1.46), 11.6, ["L1"], "O4", (1.9, 2.15)),
    "GW200115": ((6.3, 1.55), 11.3, ["H1", "L1", "V1"], "O4", (2.5, 2.7)),
}
#: What is bounded, in which event, the deviation's prior, and the published 90% limit.
CASES = [
    ("sqrt_alpha_gb", "GW151226", "Uniform(0, 15)", 5.6),
    ("√α from dchi_minus2", "GW151226", "Uniform(-0.05, 0.05)", 5.6),
    ("sqrt_alpha_gb", "GW200115", "Uniform(0, 5)", 1.33),
    ("sqrt_alpha_gb", "GW230529", "Uniform(0, 2)", 0.28),
    ("dchi_minus2", "GW200115", "Uniform(-0.005, 0.005)", 17 * 8e-5),
    ("dchi_minus2", "GW230529", "Uniform(-0.002, 0.002)", 8e-5),
    ("graviton_mass", "the first three events", "Uniform(-3e5, 3e5)", 7.7e-23),
    ("gain on the dipole", "LISA and ET over GW150914", "Uniform(-0.2, 0.2)", 1e7),
]


def _tested(event: str, deviation, distribution: str):
    """The run of one deviation with IMRPhenomD. The lighter body of a simulated source is a neutron star."""
    model = dp.IMRPhenomD() + deviation
    prior = {"mass_ratio": "UniformInComponentsMassRatio(0.1, 1)", deviation.names[0]: distribution}
    if event in RECORDED:
        trigger, version, duration, chirp_masses = RECORDED[event]
        files = {
            site: SHARED / "data" / "strain" / f"{site[0]}-{site}_LOSC_4_{version}-32.hdf5" for site in ("H1", "L1")
        }
        data = dp.observe(files, trigger, duration=duration, minimum_frequency=20 if duration == 4 else 25)
        prior |= {"chi_1": "AlignedSpin(Uniform(0, 0.99))", "chi_2": "AlignedSpin(Uniform(0, 0.99))"}
    else:
        masses, snr, names, era, chirp_masses = SIMULATED[event]
        source = {"mass_1": masses[0], "mass_2": masses[1], "snr": snr, "theta_jn": 0.6}
        data = dp.inject(model, source, dp.network(*names, sensitivity=era), seed=1)
        prior |= {"chi_1": "AlignedSpin(Uniform(0, 0.99))", "chi_2": "Uniform(-0.05, 0.05)"}
    prior |= {
        "chirp_mass": f"UniformInComponentsChirpMass{chirp_masses}",
        "luminosity_distance": "PowerLaw(2, 10, 3000)",
    }
    return dp.run(model, data, dp.Prior(prior), seed=1, vet=False)


def ours(case: Row) -> Row:
    name, event, distribution = case["quantity"], case["event"], case["prior"]
    if name == "graviton_mass":
        results = [_tested(each, dp.Dispersion("dispersion_0"), distribution) for each in RECORDED]
        found = dp.combine(results).to_dict()["dispersion"]
        return {"ours": found["lal_sign"]["graviton_mass"], "note": f"{found['graviton_mass']:.2g} with our sign"}
    if name == "gain on the dipole":
        study = dp.load_study(example_path("multiband"), ["test.dchi_3="])
        future = dp.run(study.model(), study.data(), study.prior(), seed=1).bound("dchi_minus2")
        past = _tested("GW150914", dp.PostNewtonian("dchi_minus2"), distribution).bound("dchi_minus2")
        return {"ours": past / future, "note": f"|dchi_minus2| from {past:.2g} to {future:.2g}"}
    if name == "√α from dchi_minus2":
        bound = _tested(event, dp.PostNewtonian("dchi_minus2"), distribution).theory_bounds["scalar_gauss_bonnet"]
        return {"ours": bound.interval_as_sampled and bound.interval_as_sampled[1], "note": " ".join(bound.caveats)}
    holes = [1, 2] if event in RECORDED else [1]
    deviation = dp.PostNewtonian(name) if name == "dchi_minus2" else dp.Coupling(name, black_holes=holes)
    result = _tested(event, deviation, distribution)
    return {"ours": result.bound(name), "note": " ".join(check.text for check in result.cautions)}


def judge(rows: list[Row]) -> Summary:
    columns = ["quantity", "event", "published", "ours", "note"]
    factors = [max(x := (row["ours"] or float("inf")) / row["published"], 1 / x) for row in rows]
    table = Table("90% limits", columns, [[row[name] for name in columns] for row in rows])
    return Summary("Published bounds.", [within("Factor from the published value", factors, 3)], [table])


VALIDATIONS = {
    "published": Validation(
        "bounds on theories beside published ones",
        lambda: [dict(zip(("quantity", "event", "prior", "published"), case, strict=True)) for case in CASES],
        ours,
        judge,
    )
}
