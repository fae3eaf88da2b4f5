"""Metropolis moves for many chains at once, shaped by a cloud of earlier points."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import State
from sirenmdc.inference.samplers.transport import Box, Transport

LogDensity = Callable[[Array], Array]
_DEGREES = 10.0
_POINTS_PER_COMPONENT = 500
_MAX_COMPONENTS = 20
_STRIDES = np.array([1, 1, 1, 1, 0.7, 0.3])
"""1 proposes an independent point; the short ones get a chain out of a corner."""
_JUMPS = 0.1
SWEEP = 4


def start_at(position: Array, log_density: LogDensity) -> State:
    """The state of one chain for each row."""
    return {"position": position, "log_density": log_density(position)}


class Moves:
    """Crank-Nicolson steps under a Student-t, as in pocoMC, here one of a mixture fitted to the
    straightened cloud; and differences between points of the cloud, which can cross between modes.
    """

    def __init__(self, cloud: Array, box: Box, rng: np.random.Generator) -> None:
        self._cloud, self._transport = cloud, Transport(cloud, box)
        white, self._outside = self._transport.whiten(cloud)[0], box.high + 1
        size = int(np.clip(len(cloud) // _POINTS_PER_COMPONENT, 1, _MAX_COMPONENTS))
        mixture = GaussianMixture(size, reg_covar=0.01, tol=0.005, max_iter=40)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.set_params(random_state=rng.integers(2**32)).fit(white)
        self._means, self._roots = mixture.means_, np.linalg.cholesky(mixture.covariances_)
        self._inverse_roots = np.linalg.inv(self._roots)
        # Flattened, so that rare corners are proposed more often than they were seen.
        self._log_shares = np.log(mixture.weights_)[:, None] / 2
        self._log_peaks = self._log_shares - np.linalg.slogdet(self._roots)[1][:, None]

    def step(self, state: State, log_density: LogDensity, rng: np.random.Generator) -> State:
        strides = rng.choice(_STRIDES, (1, len(state["position"])))
        return self._steps(state, log_density, rng, strides)[0]

    def sweep(self, state: State, log_density: LogDensity, rng: np.random.Generator) -> list[State]:
        """For a few chains: a step that starts from where each is, and then some that do not."""
        strides = np.ones((SWEEP, len(state["position"])))
        strides[0] = rng.choice(_STRIDES[_STRIDES < 1], strides.shape[1])
        return self._steps(state, log_density, rng, strides)

    def _steps(
        self, state: State, log_density: LogDensity, rng: np.random.Generator, strides: Array
    ) -> list[State]:
        """All but the first row of strides must be 1, so that all can be evaluated at once."""
        position, (n_steps, n_chains) = state["position"], strides.shape
        proposal = self._crank_nicolson(np.tile(position, (n_steps, 1)), strides.ravel(), rng)
        jumps = rng.random(n_chains) < _JUMPS * n_steps
        first, second = self._cloud[rng.integers(len(self._cloud), size=(2, jumps.sum()))]
        reach = rng.choice([0.03, 0.1, 0.3, 1.0], (jumps.sum(), 1))
        proposal[:n_chains][jumps] = position[jumps] + reach * (first - second)

        densities = log_density(proposal).reshape(strides.shape)
        offered, *offers = self._log_offer(np.vstack([position, proposal])).reshape(-1, n_chains)
        states: list[State] = []
        for new, density, offer in zip(np.split(proposal, n_steps), densities, offers, strict=True):
            bias = np.where(jumps & (not states), 0, offered - offer)
            accept = density + bias + rng.exponential(size=n_chains) > state["log_density"]
            offered = np.where(accept, offer, offered)
            state = state | {
                "position": np.where(accept[:, None], new, state["position"]),
                "log_density": np.where(accept, density, state["log_density"]),
            }
            states.append(state)
        return states

    def _log_offer(self, position: Array) -> Array:
        """The mixture's density, under which the proposals are reversible."""
        white, log_jacobian = self._transport.whiten(position)
        return np.logaddexp.reduce(self._components(white)[1]) + log_jacobian

    def _crank_nicolson(self, position: Array, stride: Array, rng: np.random.Generator) -> Array:
        n_chains, dimension = position.shape
        local, log_parts = self._components(self._transport.whiten(position)[0])
        # A full stride forgets the start: its component, and its distance from the centre.
        remembers = stride < 1
        odds = np.where(remembers, log_parts, self._log_shares)
        owner = np.argmax(odds + rng.gumbel(size=odds.shape), axis=0)
        start = local[owner, np.arange(n_chains)]
        radius = _DEGREES + remembers * np.sum(start**2, axis=1)
        spread = stride * np.sqrt(radius / rng.chisquare(_DEGREES + remembers * dimension))
        end = np.sqrt(1 - stride**2) * start.T + spread * rng.normal(size=start.T.shape)
        white = self._means[owner] + np.einsum("nij,jn->ni", self._roots[owner], end)
        proposal, log_jacobian = self._transport.restore(white)
        # One that is too close to the box to be told from it counts as outside.
        return np.where(np.isfinite(log_jacobian)[:, None], proposal, self._outside)

    def _components(self, white: Array) -> tuple[Array, Array]:
        """For each component, the points in its own coordinates and their weighted log density."""
        local = (white - self._means[:, None]) @ self._inverse_roots.mT
        falloff = (_DEGREES + white.shape[1]) / 2 * np.log1p(np.sum(local**2, axis=2) / _DEGREES)
        return local, self._log_peaks - falloff
