"""The one record of what a fit can say about itself. It is the `diagnostics/` of its file."""

from typing import TypedDict

from sirenmdc.arrays import Array


class Diagnostics(TypedDict, total=False):
    """A fit has those entries that apply to its method and its sampler."""

    # Of the sampler.
    r_hat: float
    restarts: int  # how often the chains dropped draws, because they were drifting or diverging
    divergent_fraction: float
    step_size: float
    leapfrog_steps: float  # for each draw
    seconds_per_leapfrog: float
    log_evidence: float
    log_evidence_error: float

    # Of the correction from the sampled approximation to the method's own sums.
    effective_samples: Array  # for each hyperparameter
    correction_rms: float  # what was left of the difference in ln L, at fresh draws
    reweighting_efficiency: float
    pareto_k: float
    log_mean_weight: float

    # Of the guards.
    n_eff_injections: Array  # Eq. 16, at each sample
    min_n_eff_event: Array  # Eq. 14 or 15, at each sample
    injection_guard_pass_fraction: float
    injection_guard_bounds_posterior: bool
    event_guard_pass_fraction: float
    event_guard_bounds_posterior: bool

    # Of `latent`'s Gaussian mixtures.
    mixture_sizes: Array  # how many events have 0, 1, 2... components
    mixture_shift: Array  # for each hyperparameter, in units of its error
    mixture_limit: Array

    # Of the finite numbers of samples and injections, in units of each hyperparameter's error.
    shift_from_samples: Array
    shift_from_injections: Array

    # Of the check of the model. Each has a row for each of the tests in `io/model_check.py`.
    model_p_value: Array
    model_departure: Array  # the kind of the clearest departure, as ASCII
    model_place: Array  # the source-frame primary mass at which it lies, or the redshift
    model_significance: Array  # its signed size, in units of its error
    model_hubble_shift: Array  # (test, redshift): the change in ln H if it were mended
    model_hubble_shift_error: Array

    # Of the work done.
    likelihood_calls: int
    compressed_nodes: int
