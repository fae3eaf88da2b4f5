"""The half of against_bilby.py that runs in bilby's environment, with LAL's IMRPhenomHM."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import bilby
import numpy as np
from bilby.core.prior import Cosine, PowerLaw, Sine, Uniform
from bilby.gw import source
from bilby.gw.likelihood import (
    GravitationalWaveTransient,
    RelativeBinningGravitationalWaveTransient,
)
from bilby.gw.utils import greenwich_mean_sidereal_time

bilby.core.utils.setup_logger(log_level="ERROR")
question = dict(np.load(sys.argv[1]))
duration, band = float(question["duration"]), question["frequency"]
rate = 2 ** np.ceil(np.log2(2 * band[-1]))
clock = 1e6 + duration - 2  # The GPS time at which our data's clock reads 0.


def parameters(row: np.ndarray) -> dict:
    mass_1, mass_2, distance, theta, phi, iota, psi, tcoal, phase, chi_1, chi_2 = row
    when = clock + (tcoal - question["start"]) * 86400
    return {
        "chirp_mass": bilby.gw.conversion.component_masses_to_chirp_mass(mass_1, mass_2),
        "mass_ratio": mass_2 / mass_1,
        "luminosity_distance": 1000 * distance,
        "ra": (phi - 2 * np.pi * tcoal + greenwich_mean_sidereal_time(when)) % (2 * np.pi),
        "dec": np.pi / 2 - theta,
        "theta_jn": iota,
        "psi": psi,
        "geocent_time": when,
        "phase": phase,
        "chi_1": chi_1,
        "chi_2": chi_2,
    }


def waveforms(model: object) -> bilby.gw.WaveformGenerator:
    arguments = {"waveform_approximant": "IMRPhenomHM", "reference_frequency": 2.0}
    arguments["minimum_frequency"] = 2.0
    return bilby.gw.WaveformGenerator(duration, rate, 1e6, model, waveform_arguments=arguments)


def interferometer(k: int) -> bilby.gw.detector.Interferometer:
    latitude, longitude, bisector, opening = question["sites"][k]
    psd = bilby.gw.detector.PowerSpectralDensity(frequency_array=band, psd_array=question["psd"][k])
    arms = bisector - opening / 2, bisector + opening / 2
    one = bilby.gw.detector.Interferometer(
        f"E{k}", psd, 2, band[-1], 15, latitude, longitude, 0, *arms
    )
    # Our Earth is a sphere, and bilby's an ellipsoid.
    one.geometry._vertex = question["positions"][k] * 299792458.0
    one.geometry._vertex_updated = True
    noise = np.zeros(int(duration * rate / 2) + 1, complex)
    shift = np.exp(-2j * np.pi * band * (duration - 2))
    noise[np.rint(band * duration).astype(int)] = question["noise"][k] * shift
    one.set_strain_data_from_frequency_domain_strain(noise, rate, duration, 1e6)
    return one


def answer(value: object) -> None:
    Path("answer.json").write_text(json.dumps(value))


def race(truth: dict) -> None:
    """Run bilby's default sampler with half its usual live points, binned about the truth."""
    turn = {"minimum": 0, "maximum": 2 * np.pi, "boundary": "periodic"}
    priors = bilby.core.prior.PriorDict({
        "chirp_mass": Uniform(0.97 * truth["chirp_mass"], 1.03 * truth["chirp_mass"]),
        "mass_ratio": Uniform(0.125, 1),
        "luminosity_distance": PowerLaw(2, 100, 5 * truth["luminosity_distance"]),
        "ra": Uniform(**turn), "dec": Cosine(), "theta_jn": Sine(), "phase": Uniform(**turn),
        "psi": Uniform(0, np.pi, boundary="periodic"),
        "geocent_time": Uniform(clock - 0.03, clock + 0.03),
        "chi_1": Uniform(-0.99, 0.99), "chi_2": Uniform(-0.99, 0.99),
    })  # fmt: skip
    binned = waveforms(source.lal_binary_black_hole_relative_binning)
    likelihood = RelativeBinningGravitationalWaveTransient(network, binned, truth, priors=priors)
    progress, start = {"finished": False}, time.process_time()

    def note(results: object, niter: int, ncall: int, **_: object) -> None:
        progress.update(iterations=niter, calls=int(ncall), dlogz_left=float(results.delta_logz))

    def stop(*_: object) -> None:
        answer(progress | {"cpu_seconds": time.process_time() - start})
        os._exit(0)

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, float(question["seconds"]))
    bilby.run_sampler(likelihood, priors, nlive=500, print_func=note, check_point=False, save=False)
    progress["finished"] = True
    stop()


network = bilby.gw.detector.InterferometerList(
    list(map(interferometer, range(len(question["psd"]))))
)
full = waveforms(source.lal_binary_black_hole)
network.inject_signal(parameters(question["source"]), waveform_generator=full, raise_error=False)
if "samples" in question:
    plain = GravitationalWaveTransient(network, full)
    answer([float(plain.log_likelihood_ratio(parameters(row))) for row in question["samples"]])
else:
    race(parameters(question["source"]))
