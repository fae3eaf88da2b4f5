"""The likelihood as the Python interface gives it: checked arguments, and plain arrays back."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sirenmdc.arrays import Array, Scalar
from sirenmdc.choices import MAX_LENSING_SCALE, Method
from sirenmdc.errors import UserError
from sirenmdc.io import catalogs
from sirenmdc.io.catalogs import Draws, Events, Injections
from sirenmdc.io.consistency import check_distinct, check_pair, numbered
from sirenmdc.io.events import EventsFile
from sirenmdc.io.injections import read_injections
from sirenmdc.models.registry import STANDARD, Model
from sirenmdc.report.results import Posterior

if TYPE_CHECKING:
    from sirenmdc.inference.likelihood.estimator import Estimate, Estimator
    from sirenmdc.inference.prior import RatePrior, ScaleFreeRate

Points = Mapping[str, Any] | Array
"""Values or arrays by name; or a row, or rows, in the order of `Likelihood.names`."""


class Likelihood:
    """ln L of the hyperparameters on every sample and injection, by `mc` or `kde`."""

    def __init__(
        self, events: Events | EventsFile, injections: Injections, method: str, model: Model,
        memory_gb: float = np.inf,
    ) -> None:  # fmt: skip
        from sirenmdc.inference.fit import METHODS

        if method not in list(Method):
            raise UserError(f"there is no method {method!r}; choose from {', '.join(Method)}")
        try:
            self.method, self.model, self.names = method, model, model.names
        except ValueError as error:
            raise UserError(str(error)) from None
        self._event_names = getattr(events, "names", None) or numbered(len(events.offsets) - 1)
        self._full = METHODS[method].estimator.of(
            events, injections, model=model, memory_gb=memory_gb
        )
        self._rate: RatePrior | ScaleFreeRate | None = None  # that R0 is integrated over

    @classmethod
    def from_files(
        cls, events: str | PathLike, injections: str | PathLike, method: str = "mc",
        model: Model = STANDARD, memory_gb: float = 8.0,
    ) -> Likelihood:  # fmt: skip
        stored = EventsFile(Path(events))
        found = read_injections(Path(injections), stored.snr_cut)
        check_pair(stored, Path(injections))
        return cls(stored, found, method, model, memory_gb)

    @classmethod
    def from_arrays(
        cls, events: Sequence[Mapping[str, Array]], injections: Mapping[str, Array],
        total_generated: float, observing_time_yr: float, method: str = "mc",
        model: Model = STANDARD, lensing_scale: float = 0.0,
    ) -> Likelihood:  # fmt: skip
        """Each event, and the found injections, has the datasets of its file as its keys.

        With a `lensing_scale`, the distances are apparent ones.
        """
        if not 0 <= lensing_scale <= MAX_LENSING_SCALE:
            raise UserError(f"keep lensing_scale in 0 to {MAX_LENSING_SCALE:g}")
        samples = [_draws(one, "log_prior", f"event {i}") for i, one in enumerate(events)]
        found = _draws(injections, "log_draw_density", "the injections")
        if not (samples and total_generated >= len(found[0]) and 0 < observing_time_yr < np.inf):
            raise UserError("give some events, a positive time, and no fewer generated than found")
        check_distinct(samples, numbered(len(samples)))
        offsets = np.cumsum([0, *(len(one[0]) for one in samples)])
        whole = Events(
            Draws(*np.hstack(samples)), offsets, observing_time_yr, 0.0, "", lensing_scale
        )
        return cls(whole, Injections(found, total_generated), method, model)

    def __call__(self, points: Points) -> Array:
        """ln L. It is -inf outside the model's range, and where the injections fail their guard."""
        rows, is_one = self._rows(points)
        values = self._guarded(rows, differentiate=False)[0]
        return float(values[0]) if is_one else values

    def estimate(self, points: Points) -> Estimate:
        """The columns of `sirenmdc loglike`, with one value for each point."""
        rows = self._rows(points)[0]
        estimate = self._estimator(rows)(self._whole(rows))
        return estimate._replace(log_likelihood=self._log_likelihood(estimate))

    def gradient(self, points: Points) -> Array:
        """The gradient of ln L without its guards, in the order of `names`."""
        rows, is_one = self._rows(points)
        sums = self._estimator(rows).evaluate(self._whole(rows), self._count_slope)
        return sums.gradient[0 if is_one else slice(None), : len(self.names)]

    def event_terms(self, points: Points) -> Array:
        """Each event's ln(T I_i). Their sum, less the expected count, is ln L."""
        rows, is_one = self._rows(points)
        terms = self._estimator(rows).evaluate(self._whole(rows)).event_terms
        return terms[0] if is_one else terms

    def variance(self, points: Points) -> Array:
        """The variance of ln L over other draws of the posterior samples and of the injections.

        It is sum_i (1 / N_eff,i - 1 / N_i) + N_exp^2 / N_eff, for events of N_i samples (Talbot and
        Golomb 2023). With R0 integrated out, N_exp is its mean over R0.
        """
        rows, is_one = self._rows(points)
        full = self._estimator(rows)
        estimate, _, event_n_eff, _ = full.without_smoothing().evaluate(self._whole(rows))
        count = self._count_slope(estimate.n_expected) * estimate.n_expected
        with np.errstate(divide="ignore"):
            of_events = np.maximum(1 / event_n_eff - 1 / full.events.counts, 0).sum(axis=1)
            variance = of_events + count**2 / estimate.n_eff_injections
        return float(variance[0]) if is_one else variance

    def marginalised(self, R0: Any = None) -> Likelihood:
        """This likelihood with R0 integrated out, and left out of its `names`.

        `R0` is its prior as a config gives it, or "scale-free" for 1 / R0. By default it is the
        one that a fit has.
        """
        from sirenmdc.config.fits import FitSettings
        from sirenmdc.inference.prior import RatePrior, ScaleFreeRate

        marginal = copy(self)
        marginal.names = self.model.names[:-1]
        if isinstance(R0, str) and R0.lower() == "scale-free":
            marginal._rate = ScaleFreeRate()
        else:
            marginal._rate = RatePrior(FitSettings.prior_of_rate(R0))
        return marginal

    def ignoring_lensing(self) -> Likelihood:
        """This likelihood with the apparent distances taken for true ones, to measure the harm."""
        other = copy(self)
        other._full = self._full.ignoring_lensing()
        return other

    def jax(self) -> Callable[[Array], Scalar]:
        """ln L as a function of one row, for `jax.jit`, `jax.grad`, `jax.vmap` and NumPyro.

        Where ln L is -inf, its gradient is zero. The sums run on the CPU.
        """
        import jax
        import jax.numpy as jnp

        from sirenmdc.inference.likelihood.callback import as_jax_function, spare_device

        on_host = copy(self)
        on_host._full = self._estimator(np.empty((0, len(self.names)))).on_the_cpu()

        def evaluate(rows: Array, differentiate: bool = True) -> tuple[Array, Array]:
            with jax.default_device(spare_device()):
                return on_host._guarded(rows, differentiate=differentiate)

        function = as_jax_function(lambda rows: evaluate(rows, False)[0], evaluate)

        def log_likelihood(row: Array) -> Scalar:
            row = jnp.asarray(row, float)
            if row.shape != (len(self.names),):
                raise UserError(f"give one row of {', '.join(self.names)}, or use jax.vmap")
            return function(row)

        return log_likelihood

    def fit(self, priors: Mapping[str, Any] = {}, seed: int = 0, **options: Any) -> Posterior:
        """`priors` and the options are as under `priors` and `fit` in a config."""
        from sirenmdc.config.fits import FitSettings
        from sirenmdc.inference.checkpoints import Run
        from sirenmdc.inference.diagnostics.assessment import assessed_fit
        from sirenmdc.inference.target import FitError
        from sirenmdc.pipeline.steps.fit import attributes_in_memory

        if self._rate is not None:
            raise UserError(
                "a fit integrates R0 out itself; give its prior to the whole likelihood's"
            )
        settings = FitSettings.given(self.method, self.model, dict(priors), options, seed)
        try:
            posterior = assessed_fit(self._full, settings, Run.start(seed), self._event_names)
        except (FitError, np.linalg.LinAlgError) as error:
            raise UserError(f"the fit failed: {error}") from None
        attributes = attributes_in_memory(settings) | posterior.attributes
        return Posterior(*posterior._replace(attributes=attributes))

    def _guarded(self, rows: Array, *, differentiate: bool) -> tuple[Array, Array]:
        """ln L as a call gives it; and its gradient, which is zeros unless it is asked for."""
        values, gradients = np.full(len(rows), -np.inf), np.zeros(rows.shape)
        if len(inside := np.flatnonzero(self._inside(rows).all(axis=1))):
            full, whole = self._estimator(rows[inside]), self._whole(rows[inside])
            if differentiate:
                estimate, _, _, gradient = full.evaluate(whole, self._count_slope)
                gradients[inside] = gradient[:, : len(self.names)]
            else:
                estimate = full(whole)
            values[inside] = np.where(
                estimate.passes_guards, self._log_likelihood(estimate), -np.inf
            )
        return values, np.where(values[:, None] > -np.inf, gradients, 0)

    def _log_likelihood(self, estimate: Estimate) -> Array:
        from sirenmdc.inference.prior import log_marginal

        if self._rate is None:
            return estimate.log_likelihood
        return log_marginal(self._rate, estimate, self._full.n_events)

    def _count_slope(self, count: Array) -> Array:
        """The derivative of ln L in the expected count."""
        if self._rate is None:
            return -np.ones(len(count))
        return -self._rate.moments(count, self._full.n_events)[0]

    def _estimator(self, rows: Array) -> Estimator:
        """The one for these rows, which must lie in the model's range."""
        if self.method == Method.LATENT:
            raise UserError("latent never evaluates its event integrals; use mc or kde, or `fit`")
        for column in np.flatnonzero(~self._inside(rows).all(axis=0)):
            low, high = self.model.parameters[self.names[column]].valid
            raise UserError(f"keep {self.names[column]} in {low:g} to {high:g}")
        return self._full.one_at_a_time() if len(rows) == 1 else self._full

    def _whole(self, rows: Array) -> Array:
        """With R0 = 1, if it is integrated out."""
        return rows if self._rate is None else np.column_stack([rows, np.ones(len(rows))])

    def _rows(self, points: Points) -> tuple[Array, bool]:
        if hasattr(points, "keys"):
            if odd := set(points.keys()) ^ set(self.names):
                raise UserError(f"{', '.join(sorted(odd))}: give exactly {', '.join(self.names)}")
            points = np.stack(np.broadcast_arrays(*(points[name] for name in self.names)), axis=-1)
        rows = np.asarray(points, float)
        if rows.ndim not in (1, 2) or rows.shape[-1] != len(self.names):
            raise UserError(f"give a row, or rows, of {', '.join(self.names)}")
        return np.atleast_2d(rows), rows.ndim == 1

    def _inside(self, rows: Array) -> Array:
        low, high = np.array([self.model.parameters[name].valid for name in self.names]).T
        return (rows >= low) & (rows <= high)


def _draws(columns: Mapping[str, Array], density: str, called: str) -> Draws:
    names = *catalogs.COORDINATES, density
    try:
        table = np.array([columns[name] for name in names], np.float32)
    except KeyError, ValueError:
        table = np.empty(0, np.float32)
    if table.ndim != 2 or not table.size:
        raise UserError(f"{called}: give {', '.join(names)} as arrays of one length")
    if fault := catalogs.first_fault(Draws(*table)):
        raise UserError(f"{called}: row {fault[0]} has {fault[1]}; mend or remove it")
    return Draws(*table)
