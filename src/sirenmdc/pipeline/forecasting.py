"""From a config, and lists of networks, durations and cuts, to a forecast."""

import json
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from sirenmdc.audit.truths import audited_point
from sirenmdc.choices import Method
from sirenmdc.config.loading import load
from sirenmdc.config.schema import LOWEST_SNR, MAX_YEARS, Config
from sirenmdc.errors import UserError
from sirenmdc.io.consistency import network_name
from sirenmdc.pipeline.steps.detector import copy_cached, make_response
from sirenmdc.report.design import prior_in_words

if TYPE_CHECKING:
    import pandas as pd

    from sirenmdc.forecast.cases import Case
    from sirenmdc.simulate.response import Response

_MAX_VALUES = 20
"""Of networks, of durations and of cuts."""
_OVERRIDES = ("blind=false", "custodian={}", f"snr_floor={LOWEST_SNR}", "pe={}", "snr={}")
"""A forecast has no secret and no floor, and always has the calibrated measurements."""


def forecast(
    config: str | PathLike | None = None, networks: Any = (), years: Any = (), cuts: Any = (),
    settings: Mapping[str, Any] = {}, out: str | PathLike | None = None,
) -> pd.DataFrame:  # fmt: skip
    """Return the table that `sirenmdc forecast` writes; with `out`, write all that it does.

    `networks`, `years` and `cuts` are each one value or a list, and by default the config's.
    `settings` has dotted keys, as `--set` does.
    """
    from sirenmdc.forecast.page import table_of

    overrides = [f"{key}={_as_yaml(value)}" for key, value in settings.items()]
    networks = [networks] if isinstance(networks, str | Mapping) else networks
    cases = run_forecast(
        Path(config) if config else None, list(map(_as_yaml, networks)), np.ravel(years),
        np.ravel(cuts), overrides, Path(out) if out else None,
    )  # fmt: skip
    return table_of(cases)


def run_forecast(
    config_file: Path | None, networks: Sequence[str], years: Iterable[float],
    cuts: Iterable[float], overrides: Sequence[str], folder: Path | None,
) -> list[Case]:  # fmt: skip
    """Check every setting before any work. The networks are YAML, like the overrides' values."""
    choices = [[f"network={network}"] for network in networks] or [[]]
    if len(choices) > _MAX_VALUES:
        raise UserError(f"give up to {_MAX_VALUES} networks")
    loaded = [load(config_file, [*overrides, *choice, *_OVERRIDES]) for choice in choices]
    configs, first = {_label(config): config for config in loaded}, loaded[0]
    durations = _checked("years", list(years) or [first.observing_time_yr], 1e-4, MAX_YEARS)
    snr_cuts = _checked("S/N cuts", list(cuts) or first.snr_cuts, LOWEST_SNR, 1000)
    # The seed is to change the forecast's noise, and not a spline's true knots.
    truth = audited_point(first.model_copy(update={"seed": 0}))
    if folder:
        _prepare(folder)

    from sirenmdc.forecast.cases import cases_of
    from sirenmdc.forecast.page import write_forecast

    cases: list[Case] = []
    total = len(configs) * len(durations) * len(snr_cuts)
    with tqdm(desc="forecast", total=total, unit=" cases", mininterval=5, delay=5) as progress:
        for label, config in configs.items():
            response = _response(config)
            with threadpool_limits(1, "blas"):
                for case in cases_of(label, config, response, truth, durations, snr_cuts):
                    cases.append(case)
                    progress.update()
    if folder:
        write_forecast(cases, _facts(first, truth), folder)
    return cases


def _as_yaml(value: Any) -> str:
    return json.dumps(
        value, default=lambda one: one.tolist() if hasattr(one, "tolist") else str(one)
    )


def _checked(called: str, values: list[float], low: float, high: float) -> list[float]:
    distinct = sorted(set(map(float, values)))
    if len(distinct) > _MAX_VALUES or not all(low <= value <= high for value in distinct):
        raise UserError(f"give up to {_MAX_VALUES} {called}, each from {low:g} to {high:g}")
    return distinct


def _label(config: Config) -> str:
    """Return the network's name, with its duty cycles if any site has its own."""
    name = network_name(config.observatory()["network"])
    if config.duty_cycles and any(site.duty_cycle for site in config.sites):
        return f"{name} (up {' '.join(f'{share:g}' for share in config.duty_cycles)})"
    return name


def _prepare(folder: Path) -> None:
    if (folder / "index.html").exists() and not (folder / "forecast.csv").exists():
        raise UserError(f"{folder} holds another page; give the forecast a folder of its own")
    folder.mkdir(parents=True, exist_ok=True)


def _response(config: Config) -> Response:
    from sirenmdc.simulate.response import Response

    with TemporaryDirectory() as scratch:
        if not copy_cached(config, path := Path(scratch) / "response.h5"):
            make_response(config, path)
        return Response.read(path)


def _facts(config: Config, truth: Mapping[str, float]) -> dict[str, str]:
    fit, lensing = config.of_fit(Method.MC), "none"
    if config.lensing:
        treatment = "allowed for" if fit.lensing else "ignored by the fit"
        lensing = f"at scale {config.lensing_scale:g}, {treatment}"
    return {
        "duty cycle": f"{config.duty_cycle:g}, unless a site has its own",
        "lensing": lensing,
        "measurement model": "calibrated",
        "simulated model": ", ".join(config.fiducial.simulated.public().values()),
        "true values": ", ".join(f"{name} {value:.4g}" for name, value in truth.items()),
        "fitted model": ", ".join(fit.model.public().values()),
        "priors": "; ".join(
            f"{name} {prior_in_words(prior, is_smooth=False)}"
            for name, prior in fit.priors.items()
            if not fit.model.parameters[name].vector
        ),
    }
