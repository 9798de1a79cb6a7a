"""nutpie's NUTS, compiled once and run on any subset of the points."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import xarray as xr

from sirenppl.data.columns import Array
from sirenppl.inference.centring import Centring
from sirenppl.inference.posterior import Posterior, Subsets
from sirenppl.inference.progress import Phase

_RIDGE = 1e-4
# A step size that varies lets a chain leave narrow places where a fixed one would diverge.
_STEP_JITTER = 0.3
# A step past an event's last sample, as at a sharp m_max, meets zero probability with no slope to
# warn of it. That is a plain rejection, not a failure of the integrator. This floor under the sums
# keeps it from counting as a divergence, and lies too low for a chain ever to accept.
_FLOOR = 1e-200


class Chains(NamedTuple):
    rows: Array
    """The positions of all chains, in order of draw."""
    gradients: Array
    stats: xr.Dataset

    @property
    def positions(self) -> Array:
        return self.by_chain(self.rows)

    def by_chain(self, rows: Array) -> Array:
        """Rows in the order of `rows`, as (chain, draw, coordinate)."""
        return rows.reshape(-1, self.stats.sizes["chain"], rows.shape[1]).swapaxes(0, 1)


class Nuts:
    """Runs chains. The `settings` of its methods go to nutpie."""

    def __init__(self, posterior: Posterior, cores: int, rng: np.random.Generator) -> None:
        import nutpie  # Slow to import, and only sampling needs it.

        self._sample, self._cores, self._rng = nutpie.sample, cores, rng
        self._start, self._centring = posterior.start, Centring(posterior)
        scale = pytensor.shared(np.eye(len(self._start)), "sirenppl_scale")
        options = pytensor.shared(np.ones(2), "sirenppl_options")
        with pm.Model(model=None) as flat:
            white = pm.Flat("white", shape=self._start.shape)
            position, log_determinant = self._centring.graph(scale @ white)
            density = posterior.log_density(position, power=options[0], floor=options[1])
            pm.Potential("density", density + log_determinant)
        # nutpie copies the points that it finds into the compiled code, so it gets few. The
        # interpreted mode spares it from compiling its helpers.
        few = {points: points.points[:1] for points in posterior.point_sets}
        with posterior.swapped_in(few), pytensor.config.change_flags(mode="FAST_COMPILE"):
            self._compiled = nutpie.compile_pymc_model(flat)

    def search(self, subsets: Subsets, power: float, phase: Phase, **settings: Any) -> Chains:
        """First chains, from around the model's starting point, with the sirens tempered."""
        offsets = self._rng.uniform(-1, 1, (256, len(self._start))) * self._rng.random((256, 1))
        scale = np.eye(len(self._start))
        # No floor, so that a start with zero probability is refused.
        return self._run(subsets, self._start + offsets[None], scale, (power, 0.0), phase, settings)

    def follow(self, subsets: Subsets, earlier: Chains, phase: Phase, **settings: Any) -> Chains:
        """Chains that go on from `earlier` ones, in coordinates that fit their draws.

        Every earlier chain is followed, so that a disagreement between them reaches R-hat.
        """
        self._centring.learn(earlier.rows, earlier.gradients)
        points, gradients = self._centring.convert(earlier.rows, earlier.gradients, to_sampler=True)
        scale = _scale(points, gradients)
        return self._run(subsets, earlier.by_chain(points), scale, (1.0, _FLOOR), phase, settings)

    def _run(
        self,
        subsets: Subsets,
        starts: Array,
        scale: Array,
        options: tuple[float, float],
        phase: Phase,
        settings: dict[str, Any],
    ) -> Chains:
        """Each chain starts at a random row of one of `starts`, which are taken in turn."""
        inverse, seed = np.linalg.inv(scale), int(self._rng.integers(2**63))
        requests: set[int] = set()

        def any_start(request: int) -> Array:
            requests.add(request)
            return inverse @ np.random.default_rng(request).choice(np.concatenate(starts))

        def own_start(request: int) -> Array:
            turn = sorted(requests).index(request) if request in requests else request
            return inverse @ np.random.default_rng(request).choice(starts[turn % len(starts)])

        def report(chains: list[Any]) -> None:
            phase.update(sum(c.finished_draws for c in chains) / sum(c.total_draws for c in chains))

        data = {points.name: subset for points, subset in subsets.items()} | self._centring.data
        data |= {"sirenppl_scale": scale, "sirenppl_options": np.array(options)}
        used = {variable.name for variable in self._compiled.shared_var_keys}
        compiled = self._compiled.with_data(**{name: data[name] for name in used & set(data)})
        # nutpie asks for a start by a random number, not by chain. A very short run shows which.
        chains = settings["chains"]
        rehearsal = {"chains": chains, "tune": chains, "draws": chains, "maxdepth": 1}
        self._trace(compiled, any_start, seed=seed, **rehearsal)
        trace = self._trace(compiled, own_start, seed=seed, progress_callback=report, **settings)
        stats = trace.sample_stats.to_dataset()
        white, gradients = (
            np.concatenate(values.values.swapaxes(0, 1))
            for values in (trace.posterior["white"], stats["gradient"])
        )
        found = self._centring.convert(white @ scale.T, gradients @ inverse, to_sampler=False)
        return Chains(*found, stats)

    def _trace(self, compiled: Any, start: Callable[[int], Array], **settings: Any) -> xr.DataTree:
        # A blocking call would swallow an interrupt and return unfinished chains.
        running = self._sample(
            dataclasses.replace(compiled, initial_point_func=start),
            **settings,
            blocking=False,
            cores=self._cores,
            progress_bar=False,
            save_warmup=False,
            step_size_jitter=_STEP_JITTER,
            store_gradient=True,
        )
        try:
            return running.wait()
        except KeyboardInterrupt:
            running.cancel()
            raise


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
