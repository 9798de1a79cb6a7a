"""NUTS in coordinates that fit the posterior, compiled once and run on any subset of the points."""

from typing import NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
import xarray as xr

from sirenppl.data.columns import Array
from sirenppl.inference.backends.choice import STATS, Engine, Interrupted, Settings
from sirenppl.inference.backends.program import Program
from sirenppl.inference.centring import Centring
from sirenppl.inference.posterior import Posterior, Subsets
from sirenppl.inference.progress import Phase

_RIDGE = 1e-4
_NEGLIGIBLE_DEPTH = 25.0
# A step past an event's last sample, as at a sharp m_max, meets zero probability with no slope to
# warn of it. That is a plain rejection, not a failure of the integrator. This floor under the sums
# keeps it from counting as a divergence, and lies too low for a chain ever to accept.
_FLOOR = 1e-200


class Chains(NamedTuple):
    rows: Array
    """The positions of all chains, in order of draw."""
    gradients: Array
    stats: xr.Dataset
    is_whole: bool = True
    """False if the run was interrupted."""

    @property
    def positions(self) -> Array:
        return self.by_chain(self.rows)

    def without_stragglers(self) -> "Chains":
        """Without the chains that are stuck where the posterior is negligible."""
        lp = self.stats["lp"].values
        keep = lp.max(axis=1) > lp.min(axis=1).max() - _NEGLIGIBLE_DEPTH
        rows = np.tile(keep, len(self.rows) // len(keep))
        return Chains(self.rows[rows], self.gradients[rows], self.stats.isel(chain=keep))

    def by_chain(self, rows: Array) -> Array:
        """Rows in the order of `rows`, as (chain, draw, coordinate)."""
        return rows.reshape(-1, self.stats.sizes["chain"], rows.shape[1]).swapaxes(0, 1)


class Nuts:
    """Runs chains on the posterior's back end."""

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        self._posterior, self._rng, self._centring = posterior, rng, Centring(posterior)
        self._scale = pytensor.shared(np.eye(len(posterior.start)), "sirenppl_scale")
        self._options = pytensor.shared(np.ones(2), "sirenppl_options")
        white = pt.vector(shape=posterior.start.shape, dtype="float64")
        position, log_determinant = self._centring.graph(self._scale @ white)
        density = posterior.log_density(position, power=self._options[0], floor=self._options[1])
        self._program = Program(white, [density + log_determinant])
        # Each is slow to import.
        if posterior.backend == "jax":
            from sirenppl.inference.backends.on_jax import NumPyro

            self._engine: Engine = self._program.compile(NumPyro)
        else:
            from sirenppl.inference.backends.on_numba import Nutpie

            self._engine = self._program.compile(Nutpie)

    def search(self, subsets: Subsets, power: float, phase: Phase, settings: Settings) -> Chains:
        """First chains, from around the model's starting point, with the sirens tempered."""
        start = self._posterior.start
        offsets = self._rng.uniform(-1, 1, (256, len(start))) * self._rng.random((256, 1))
        # No floor, so that a start with zero probability is refused.
        self._options.set_value(np.array([power, 0.0]))
        return self._run(subsets, start + offsets[None], np.eye(len(start)), phase, settings)

    def follow(self, subsets: Subsets, earlier: Chains, phase: Phase, settings: Settings) -> Chains:
        """Chains that go on from `earlier` ones, in coordinates that fit their draws.

        Each earlier chain is followed, so that a disagreement between them reaches R-hat.
        """
        self._centring.learn(earlier.rows, earlier.gradients)
        points, gradients = self._centring.convert(earlier.rows, earlier.gradients, to_sampler=True)
        self._options.set_value(np.array([1.0, _FLOOR]))
        scale = _scale(points, gradients)
        return self._run(subsets, earlier.by_chain(points), scale, phase, settings)

    def _run(
        self, subsets: Subsets, starts: Array, scale: Array, phase: Phase, settings: Settings
    ) -> Chains:
        inverse, seed = np.linalg.inv(scale), int(self._rng.integers(2**63))
        self._scale.set_value(scale)
        with self._posterior.swapped_in(subsets):
            data = self._program.data()
        try:
            trace = self._engine.run(data, starts @ inverse.T, settings, seed, phase.update)
        except Interrupted as interrupt:
            trace = interrupt.trace
        if not trace.sizes["draw"]:
            raise KeyboardInterrupt
        white, gradients = (
            np.concatenate(trace[name].values.swapaxes(0, 1)) for name in ("position", "gradient")
        )
        found = self._centring.convert(white @ scale.T, gradients @ inverse, to_sampler=False)
        is_whole = len(white) == settings.chains * settings.draws
        return Chains(*found, trace[list(STATS)], is_whole)


def _scale(points: Array, gradients: Array) -> Array:
    """A matrix that maps a standard normal to roughly the shape of the draws' distribution.

    The covariance is the geometric mean of the draws' covariance and of the inverse of the
    gradients', which needs far fewer draws than either does alone.
    """
    x, g = points - points.mean(axis=0), gradients - gradients.mean(axis=0)
    width = np.sqrt((x.std(axis=0) + 1e-12) / (g.std(axis=0) + 1e-12))
    ridge = _RIDGE * np.eye(len(width))
    spread, pull = (a.T @ a / len(a) + ridge for a in (x / width, g * width))
    root, inverse_root = _power(pull, 0.5), _power(pull, -0.5)
    covariance = inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root
    return width[:, None] * _power(covariance, 0.5)


def _power(symmetric: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * np.maximum(values, 1e-14 * values[-1]) ** exponent @ vectors.T
