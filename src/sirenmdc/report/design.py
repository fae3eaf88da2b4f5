"""What was run, as a report opens with it: the challenge's settings, its draw and the priors."""

import re
from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.io.consistency import network_name
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.marginal import Marginal
from sirenmdc.models.parameters import ordered
from sirenmdc.models.registry import STANDARD, Model
from sirenmdc.report.doubts import priors_of
from sirenmdc.report.story import Story, label

UNRECORDED = "unrecorded"
HARDLY_BLIND = 0.5
"""A posterior's deviation over the draw's, above which the public ranges gave most of it away."""
_WAVEFORMS = {"jax": "IMRPhenomHM, from ripplegw", "gwfast": "IMRPhenomHM, from GWFAST"}


class Design(NamedTuple):
    """What a challenge's public record says of how it was made."""

    settings: Mapping[str, Any] = {}
    draw_bounds: Mapping[str, tuple[float, float]] | None = None
    draw_deviations: Mapping[str, float] | None = None


def what_was_run(design: Design, story: Story) -> dict[str, Any]:
    """Return the report's first section. Fits with one model and one set of priors share a row."""
    settings, groups = design.settings, list[dict[str, Any]]()
    own = [fit for fit in story.ordered if not fit.team]
    for fit in sorted(own, key=lambda fit: fit.variant is not None):
        same = _model_and_priors(fit)
        group = next((one for one in groups if same.items() <= one.items()), None)
        if group is None:
            groups.append(group := {"fits": [], **same})
        group["fits"].append(label(fit))
    simulated = settings.get("fiducial.model", {})
    return {
        "network": network_name(settings.get("network", UNRECORDED)),
        "sites": settings["network"] if isinstance(settings.get("network"), list) else [],
        "duty_cycle": settings.get("duty_cycle"),
        "lensing_scale": settings.get("lensing_scale"),
        "observing_time_yr": story.observing_time_yr,
        "snr_floor": settings.get("snr_floor", UNRECORDED),
        "waveform": _WAVEFORMS.get(str(settings.get("snr.backend")), UNRECORDED),
        "measurement_model": settings.get("pe.model", UNRECORDED),
        "simulated_model": STANDARD.public() | (simulated if isinstance(simulated, dict) else {}),
        "fitted": groups,
    }


def _model_and_priors(fit: Posterior) -> dict[str, Any]:
    priors, model = priors_of(fit), Model.built_in(fit.model)
    if model and set(model.names) <= set(priors):
        vectors = {one.name for one in model.smoothness(priors)}
    else:  # A user's own model is never loaded, but only a smooth vector has a scale to fit.
        scales = (name for name, prior in priors.items() if not prior.is_fixed)
        vectors = {
            name.removesuffix("_log_scale") for name in scales if name.endswith("_log_scale")
        }
    words = {k: prior_in_words(v, re.sub(r"_\d+$", "", k) in vectors) for k, v in priors.items()}
    return {"model": STANDARD.public() | fit.model, "priors": words}


def prior_in_words(prior: Marginal, is_smooth: bool) -> str:
    if is_smooth:
        return f"the model's smoothness prior, in [{prior.low:g}, {prior.high:g}]"
    if prior.is_fixed:
        return f"fixed at {prior.low:g}"
    shape = "uniform" if prior.sigma == inf else f"Gaussian, {prior.mean:g} ± {prior.sigma:g},"
    return f"{shape} in [{prior.low:g}, {prior.high:g}]"


def hardly_blind(design: Design, story: Story) -> list[dict[str, Any]] | None:
    """Return the parameters whose posterior at some cut is over half as wide as the secret draw.

    Whoever knew the draw's public ranges knew such a parameter about as well as the fit does. The
    result is None if the challenge does not record its draw.
    """
    if design.draw_deviations is None:
        return None
    found = []
    for name in ordered(design.draw_deviations):
        draw = design.draw_deviations[name]
        cuts = [
            {"snr_cut": cut, "std": float(samples[name].std())}
            for cut, samples in story.pooled.items()
            if name in samples
            and np.ptp(samples[name])
            and samples[name].std() > HARDLY_BLIND * draw
        ]
        found += [{"parameter": name, "draw_std": draw, "cuts": cuts}] * bool(cuts)
    return found
