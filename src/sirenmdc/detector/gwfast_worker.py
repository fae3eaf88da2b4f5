"""Runs in GWFAST's own environment, so it imports nothing of sirenmdc.

One request comes as JSON on standard input, and one array leaves on standard output. Sources may
be secret: they touch no file, and an error is reported by its type alone.
"""

import json
import sys
from io import BytesIO
from typing import Any

import numpy as np

N_FREQUENCIES = {"snr": 2000, "fisher": 1000}
BATCH = {"snr": 128, "fisher": 48}


def signals(network: list[dict[str, Any]], *, tuned: bool = True) -> list[Any]:
    """One GWSignal for each interferometer. Untuned, they are GWFAST exactly as it ships."""
    import jax
    from gwfast import signal, waveforms

    class Tuned(signal.GWSignal):
        def _init_jax(self) -> None:
            """Without the trial Fisher matrix, which costs as much as a whole batch."""
            self._SignalDerivatives_use = self._SignalDerivatives

    # The same derivatives, in one pass for each parameter and not one for each frequency.
    signal.jacrev = jax.jacfwd if tuned else jax.jacrev
    result = []
    for site in network:
        detector = (Tuned if tuned else signal.GWSignal)(
            waveforms.IMRPhenomHM(),
            psd_path=site["noise"],
            is_ASD=False,
            detector_shape="L",
            det_lat=site["latitude"],
            det_long=site["longitude"],
            det_xax=site["bisector"],
            useEarthMotion=True,
            fmin=site["f_min"],
            verbose=False,
        )
        detector.angbtwArms = np.radians(site["opening"])
        result.append(detector)
    return result


def snr(detectors: list[Any], sources: dict[str, Any]) -> Any:
    """The norm of the strain. GWFAST's own S/N drops the cross term of the polarisations."""
    first = detectors[0]
    top = np.maximum(first.wf_model.fcut(**sources), first.fmin)
    frequency = np.geomspace(first.fmin, top, N_FREQUENCIES["snr"])
    unused = [np.zeros_like(top)] * 7  # In-plane spins, tides and eccentricity.
    total = 0
    for detector in detectors:
        strain = detector.GWstrain(frequency, *sources.values(), *unused, is_chi1chi2=True)
        psd = np.interp(frequency, detector.strainFreq, detector.noiseCurve, left=1, right=1)
        power = 4 * np.abs(np.asarray(strain)) ** 2 / psd
        total += np.sum((power[1:] + power[:-1]) / 2 * np.diff(frequency, axis=0), axis=0)
    return np.sqrt(total)


def fisher(detectors: list[Any], sources: dict[str, Any]) -> Any:
    parts = [one.FisherMatr(dict(sources), res=N_FREQUENCIES["fisher"]) for one in detectors]
    return np.moveaxis(np.sum(parts, axis=0), -1, 0)


def main() -> None:
    answer, sys.stdout = sys.stdout.buffer, sys.stderr  # GWFAST prints as it loads.
    request = json.load(sys.stdin)
    task, detectors = request["task"], signals(request["network"])
    columns = {name: np.array(values) for name, values in request["sources"].items()}
    count = len(columns["Mc"])
    # Every batch has one size, since JAX compiles each of GWFAST's operations for each shape.
    size = -(-count // -(-count // BATCH[task]))
    parts = []
    for start in range(0, count, size):
        rows = np.minimum(np.arange(start, start + size), count - 1)
        batch = {name: values[rows] for name, values in columns.items()}
        parts.append({"snr": snr, "fisher": fisher}[task](detectors, batch))
    np.save(buffer := BytesIO(), np.concatenate(parts)[:count])
    answer.write(buffer.getvalue())


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        sys.exit(f"{type(error).__name__} {getattr(error, 'name', None) or ''}")
