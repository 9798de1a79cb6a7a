"""Coordinates in which a GP's posterior has the same width at any length scale and amplitude.

The model's coefficients have unit priors and are multiplied by the spectrum. Combinations that the
data pin down then narrow as the spectrum grows, a funnel in which NUTS diverges. Here they are
rotated into directions that are each either pinned or free, and divided by their width given the
hyperparameters. It is an exact change of variables: a poor choice costs only speed.
"""

from typing import NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph
from scipy.linalg import eigh

from sirenppl.data.columns import Array
from sirenppl.inference.posterior import Posterior
from sirenppl.numerics.evaluation import Interpreted, interpret
from sirenppl.numerics.parameters import Tensor

_LARGEST_LOG_CHANGE = 8.0


class _Process(NamedTuple):
    coefficients: slice
    log_scales: Tensor
    shared: Tensor
    """Rows of typical log scales, of each direction's information, and then of the directions."""


class Centring:
    """Maps between the model's positions and the sampler's coordinates. At first they are equal."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior, self._processes = posterior, []
        processes = [gp for siren in posterior.sirens for gp in siren.population.processes]
        for process in dict.fromkeys(processes):
            if place := posterior.places.get(process.coefficients_name):
                start = np.vstack([np.zeros((2, process.basis)), np.eye(process.basis)])
                shared = pytensor.shared(start, f"{process.coefficients_name}_centring")
                self._processes.append(_Process(place, process.log_scales(posterior.model), shared))
        if self._processes:
            self._log_scales = posterior.function([p.log_scales for p in self._processes])
            self._maps = {inverse: self._with_pullback(inverse) for inverse in (False, True)}

    def graph(self, point: Tensor, inverse: bool = False) -> tuple[Tensor, Tensor]:
        """The position at these coordinates, or the reverse, and ln of the map's determinant.

        The determinant leaves out a constant factor.
        """
        mapped, log_determinant = point, pt.constant(0.0)
        for place, log_scales, shared in self._processes:
            (log_scales,) = self._posterior.at_position([log_scales], point)
            typical, information, directions = shared[0], shared[1], shared[2:]
            change = pt.clip(log_scales - typical, -_LARGEST_LOG_CHANGE, _LARGEST_LOG_CHANGE)
            shrink = pt.exp(-change)
            widths = (shrink**2 @ directions**2 + information) ** -0.5
            if inverse:
                values = pt.linalg.inv(directions) @ (point[place] / shrink) / widths
            else:
                values = shrink * (directions @ (widths * point[place]))
            mapped = mapped[place].set(values)
            log_determinant += pt.sum(pt.log(widths) - change)
        return mapped, -log_determinant if inverse else log_determinant

    def convert(self, points: Array, gradients: Array, *, to_sampler: bool) -> tuple[Array, Array]:
        """Rows of points and of the log-density's gradients, in the other coordinates."""
        if not self._processes:
            return points, gradients
        mapped = self._maps[to_sampler](points, gradients)[0]
        return mapped, self._maps[not to_sampler](mapped, gradients)[1]

    def learn(self, positions: Array, gradients: Array) -> None:
        """Find the directions from posterior draws, as rows, and the log-density's gradients."""
        for index, (place, _, shared) in enumerate(self._processes):
            log_scales = self._log_scales(positions)[index]
            typical = log_scales.mean(axis=0)
            change = np.clip(log_scales - typical, -_LARGEST_LOG_CHANGE, _LARGEST_LOG_CHANGE)
            # The scatter of the likelihood's gradient estimates its information.
            scores = (gradients[:, place] + positions[:, place]) * np.exp(-change)
            information = np.atleast_2d(np.cov(scores.T))
            # Free directions stay apart if their scales respond differently to the hyperparameters.
            response = np.diag(change.var(axis=0) + 1e-6 * np.arange(1, len(typical) + 1))
            directions = eigh(response, information + np.eye(len(typical)))[1]
            pinned = np.sum(directions * (information @ directions), axis=0).clip(0)
            shared.set_value(np.vstack([typical, pinned, directions]))

    def _with_pullback(self, inverse: bool) -> Interpreted:
        """A function of points and of gradients at their images, to images and gradients."""
        point, gradient = pt.dvectors(2)
        mapped, log_determinant = self.graph(point, inverse)
        pulled = pt.grad(gradient @ mapped + log_determinant, point)
        batches = {point: pt.dmatrix(), gradient: pt.dmatrix()}
        return interpret(list(batches.values()), vectorize_graph([mapped, pulled], batches))
