"""A density that is close to a cloud of points, and that can be drawn from."""

import warnings
from math import lgamma, log, pi

import numpy as np
from scipy.special import log_softmax

from sirenmdc.arrays import Array
from sirenmdc.inference.samplers.transport import Box, Transport

DEGREES = 10.0
_POINTS_PER_COMPONENT, _MAX_COMPONENTS = 500, 20


class Mixture:
    """A mixture of Student's t distributions, in the coordinates that straighten the cloud."""

    def __init__(self, cloud: Array, box: Box, rng: np.random.Generator) -> None:
        self.transport, self._outside = Transport(cloud, box), box.high + 1
        white, size = self.transport.whiten(cloud)[0], cloud.shape[1]
        shares, self._means, covariances = _gaussians(white, rng)
        self._roots = np.linalg.cholesky(covariances)
        self._inverse_roots = np.linalg.inv(self._roots)
        # Flattened, so that rare corners are proposed more often than they were seen.
        self.log_shares = log_softmax(np.log(shares) / 2)[:, None]
        log_norm = lgamma((DEGREES + size) / 2) - lgamma(DEGREES / 2) - size / 2 * log(DEGREES * pi)
        self._log_peaks = self.log_shares + log_norm - np.linalg.slogdet(self._roots)[1][:, None]

    def log_density(self, position: Array) -> Array:
        """Normalised over all space. A little of it can lie outside the box."""
        white, log_jacobian = self.transport.whiten(position)
        in_white = np.logaddexp.reduce(self.components(white)[1])
        return in_white + log_jacobian - self.transport.log_volume

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        owner = rng.choice(len(self._means), count, p=np.exp(self.log_shares[:, 0]))
        normal = rng.normal(size=(count, self._means.shape[1]))
        return self.place(owner, normal * np.sqrt(DEGREES / rng.chisquare(DEGREES, (count, 1))))

    def components(self, white: Array) -> tuple[Array, Array]:
        """For each component, the points in its own coordinates and their weighted log density."""
        local = (white - self._means[:, None]) @ self._inverse_roots.mT
        falloff = (DEGREES + white.shape[1]) / 2 * np.log1p(np.sum(local**2, axis=2) / DEGREES)
        return local, self._log_peaks - falloff

    def place(self, owner: Array, local: Array) -> Array:
        """The positions of points that are each given in the coordinates of its own component."""
        white = self._means[owner] + np.einsum("nij,nj->ni", self._roots[owner], local)
        position, log_jacobian = self.transport.restore(white)
        # One that is too close to the box to be told from it counts as outside.
        return np.where(np.isfinite(log_jacobian)[:, None], position, self._outside)


def _gaussians(white: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """The weights, means and covariances of a Gaussian mixture with a size that suits the cloud."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    size = int(np.clip(len(white) // _POINTS_PER_COMPONENT, 1, _MAX_COMPONENTS))
    mixture = GaussianMixture(size, reg_covar=0.01, tol=0.005, max_iter=40)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.set_params(random_state=rng.integers(2**32)).fit(white)
    return mixture.weights_, mixture.means_, mixture.covariances_
