"""bilby with LALSimulation's waveforms, on the same problems."""

import os
import time
from typing import Any

import bilby
import nautilus
import numpy as np
from bilby.gw import likelihood, prior, source

import dephase as dp
from benchmarks.measuring import EFFECTIVE_SAMPLES, EXAMPLES, cpu_per_call, rows_of

bilby.core.utils.logger.setLevel("ERROR")
PARAMETERS = ("chirp_mass", "mass_ratio", "chi_1", "chi_2", "dchi_3")
PARAMETERS += ("luminosity_distance", "theta_jn", "psi", "phase", "ra", "dec", "geocent_time")
#: bilby's sidereal time needs a date with known leap seconds.
EPOCH = 1126259462.0


def paper_study():
    return dp.load_study(EXAMPLES / "bayes-factor.toml").with_values({"data.trigger_time": EPOCH})


def _deformed(waveform):
    def model(f, mass_1, mass_2, chi_1, chi_2, dchi_3, luminosity_distance, theta_jn, phase, **options):
        spins = (abs(chi_1), np.pi * (chi_1 < 0), 0.0, abs(chi_2), np.pi * (chi_2 < 0), 0.0)
        return waveform(f, mass_1, mass_2, luminosity_distance, *spins, theta_jn, phase, NonGRDChi3=dchi_3, **options)

    return model


def _components(parameters):
    masses = bilby.gw.conversion.chirp_mass_and_mass_ratio_to_component_masses
    mass_1, mass_2 = masses(parameters["chirp_mass"], parameters["mass_ratio"])
    return {**parameters, "mass_1": mass_1, "mass_2": mass_2}, ["mass_1", "mass_2"]


def _likelihood(study, duration: float, binned: bool, **options: Any):
    """The study's injection is made again with LAL's waveform."""
    data = study.data()
    band = {"minimum_frequency": data.frequencies[0], "maximum_frequency": data.frequencies[-1]}
    start = data.epoch + 1 - duration
    timing = {"duration": duration, "sampling_frequency": 1024, "start_time": start}

    def generator(waveform):
        arguments = {"waveform_approximant": study.model().name, "reference_frequency": 0.0, **band}
        return bilby.gw.WaveformGenerator(
            **timing,
            frequency_domain_source_model=_deformed(waveform),
            parameter_conversion=_components,
            waveform_arguments=arguments,
        )

    network, everywhere = bilby.gw.detector.InterferometerList(data.instrument.channels), source.lal_binary_black_hole
    f = bilby.core.utils.create_frequency_series(1024, duration)
    for detector, observation in zip(network, data.observations, strict=True):
        detector.minimum_frequency, detector.maximum_frequency = band.values()
        detector.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
            frequency_array=f, psd_array=np.interp(f, observation.frequencies, observation.psd[0])
        )
        detector.set_strain_data_from_frequency_domain_strain(np.zeros(len(f), complex), **timing)
    injected = {name: data.injection[name] for name in PARAMETERS}
    network.inject_signal(parameters=injected, waveform_generator=generator(everywhere))
    if not binned:
        return likelihood.GravitationalWaveTransient(network, generator(everywhere), **options)
    return likelihood.RelativeBinningGravitationalWaveTransient(
        network, generator(source.lal_binary_black_hole_relative_binning), injected, epsilon=0.1, **options
    )


def relative_binning(samples: Any = None) -> dict[str, float]:
    """Seconds for one call on the paper's problem, and the largest miss of bilby's own full grid at the samples."""
    study = paper_study()
    injected = study.data().injection
    # The points differ, or bilby would reuse its last waveform.
    nearby = [{n: injected[n] for n in PARAMETERS} | {"dchi_3": 0.3 + 1e-6 * i} for i in range(200)]
    points = rows_of(samples, 200, PARAMETERS) if samples else nearby
    binned, full = (_likelihood(study, 32, binned) for binned in (True, False))
    return {
        "seconds": cpu_per_call(lambda: [binned.log_likelihood_ratio(point) for point in points]) / len(points),
        "miss": max(abs(binned.log_likelihood_ratio(point) - full.log_likelihood_ratio(point)) for point in points),
    }


def _priors(epoch: float, **own: Any):
    angles = {name: bilby.gw.prior.BBHPriorDict()[name] for name in ("theta_jn", "psi", "phase", "ra", "dec")}
    entries = angles | {"geocent_time": bilby.core.prior.Uniform(epoch - 0.1, epoch + 0.1)} | own
    return bilby.core.prior.PriorDict(entries, conversion_function=lambda sample: _components(sample)[0])


def _sampled(priors) -> tuple[float, float]:
    """CPU seconds and ln Z. The distance table is not counted, since a user makes it only once."""
    target = _likelihood(
        paper_study(), 32, True, phase_marginalization=True, distance_marginalization=True, priors=priors
    )
    priors.convert_floats_to_delta_functions()  # the likelihood has fixed what it marginalises
    free = priors.non_fixed_keys
    fixed = {name: priors[name].peak for name in priors.fixed_keys}

    def ln_likelihood(values: np.ndarray) -> float:
        point = dict(zip(free, values, strict=True)) | fixed
        return target.log_likelihood_ratio(point) if priors.evaluate_constraints(point) else -np.inf

    periodic = np.array([number for number, name in enumerate(free) if priors[name].boundary == "periodic"])
    sampler = nautilus.Sampler(
        lambda cube: np.array(priors.rescale(free, cube)), ln_likelihood, len(free), 1000, periodic=periodic, seed=1
    )
    start = time.process_time()
    sampler.run(n_eff=EFFECTIVE_SAMPLES)
    return time.process_time() - start, sampler.log_z


def sampled(folder: str) -> dict[str, Any]:
    """Both hypotheses by nautilus with 1,000 live points, with the chirp mass narrowed to where the posteriors lie."""
    os.chdir(folder)
    found = []
    for deviation in (0.0, bilby.core.prior.Uniform(-0.5, 0.5)):
        priors = _priors(
            EPOCH,
            chirp_mass=prior.UniformInComponentsChirpMass(2.10, 2.14),
            mass_ratio=prior.UniformInComponentsMassRatio(1 / 7, 1),
            mass_1=bilby.core.prior.Constraint(1, 7),
            mass_2=bilby.core.prior.Constraint(1, 7),
            chi_1=0.0,
            chi_2=0.0,
            dchi_3=deviation,
            luminosity_distance=bilby.core.prior.PowerLaw(2, 1, 1000),
        )
        found.append(_sampled(priors))
    (gr_seconds, gr), (seconds, test) = found
    return {"seconds": gr_seconds + seconds, "answer": f"ln B = {test - gr:.2f}"}
