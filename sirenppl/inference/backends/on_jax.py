"""NumPyro's NUTS, and batches of positions, on JAX's devices and in double precision."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import pymc as pm
import xarray as xr
from numpyro.infer import hmc_util

from sirenppl.data.columns import Array
from sirenppl.inference.backends.choice import STATS, STEP_JITTER, Interrupted, Settings
from sirenppl.inference.backends.program import Program
from sirenppl.numerics.evaluation import Interpreted
from sirenppl.numerics.parameters import Tensor

_MOST_ROWS, _ROWS_TIMES_POINTS = 128, 2**24
# One compilation then serves the search, the pilots and the default four chains.
_FEWEST_CHAINS, _DEEPEST = 4, 10
# A GPU moves this many chains in two or three times the time of four.
_CHAINS_PER_GPU = 32
_SHORTEST_LEG = 100
_UNKNOWN = 1e300
_START_ATTEMPTS = 100
_FIRST_STEP = 0.5
_RESCALE_AT = (0.1, 0.2, 0.35, 0.5)


def batched(program: Program) -> Interpreted:
    """A function from rows of positions to each output's rows, in blocks that fit the device."""
    function = program.compile(_by_row)

    def evaluate(rows: Array) -> list[Array]:
        data = program.data()
        points = max((len(values) for values in data if values.ndim), default=1)
        size = int(np.clip(_ROWS_TIMES_POINTS // max(points, 1), 1, _MOST_ROWS))
        blocks = np.resize(rows, (-(-len(rows) // size), size, rows.shape[1]))
        on_device = jax.device_put(data)
        parts = jax.device_get([function(block, on_device) for block in blocks])
        return [np.concatenate(part)[: len(rows)] for part in zip(*parts, strict=True)]

    return evaluate


def _in_jax(inputs: list[Tensor], outputs: list[Tensor]) -> Callable:
    return pm.compile(inputs, outputs, mode="JAX", on_unused_input="ignore").vm.jit_fn


def _by_row(inputs: list[Tensor], outputs: list[Tensor]) -> Callable:
    function = _in_jax(inputs, outputs)
    return jax.jit(jax.vmap(lambda row, data: function(row, *data), (0, None)))


class NumPyro:
    """An `Engine` whose chains move together, shared out over the devices.

    Only one transition is compiled. Its data and settings are arguments, and it is tuned here.
    Where there is room, a long chain is made of independent legs, which are drawn side by side.
    """

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        density, kinetic = _in_jax(inputs, outputs), hmc_util.euclidean_kinetic_energy

        def transition(state: Any, seed: Any, step: Any, shared: Any) -> tuple[Any, Any]:
            variances, depth, data = shared
            _, leap = hmc_util.velocity_verlet(lambda x: -density(x, *data)[0], kinetic)
            key, kick = jax.random.split(jax.random.key(seed))
            momentum = jax.random.normal(kick, variances.shape) / variances**0.5
            start = hmc_util.IntegratorState(state[0], momentum, *state[1:])
            tree = hmc_util.build_tree(
                leap, kinetic, start, variances, step, key, max_tree_depth=(depth, _DEEPEST)
            )
            steps, potential = tree.num_proposals, tree.z_proposal_pe
            stats = tree.diverging, tree.z_proposal_energy, -potential, steps, tree.depth, step
            state = tree.z_proposal, potential, tree.z_proposal_grad
            return state, (*stats, tree.sum_accept_probs / steps)

        self._is_gpu = jax.default_backend() == "gpu"
        # PyMC's own JAX samplers split a CPU into 100 devices.
        devices = jax.devices()[: None if self._is_gpu else _FEWEST_CHAINS]
        self._mesh, by_chain = jax.sharding.Mesh(devices, "chain"), jax.P("chain")
        self._transition = jax.jit(
            jax.shard_map(
                jax.vmap(transition, (0, 0, 0, None)),
                mesh=self._mesh,
                in_specs=(by_chain, by_chain, by_chain, jax.P()),
                out_specs=by_chain,
                check_vma=False,
            )
        )

    def run(
        self,
        data: list[Array],
        starts: Array,
        settings: Settings,
        seed: int,
        update: Callable[[float], None],
    ) -> xr.Dataset:
        rng, devices = np.random.default_rng(seed), self._mesh.size
        room = _CHAINS_PER_GPU * devices if self._is_gpu else _FEWEST_CHAINS
        width = math.ceil(max(settings.chains, room) / devices) * devices
        legs = max(min(width // settings.chains, settings.draws // _SHORTEST_LEG), 1)
        data = jax.device_put(data, jax.NamedSharding(self._mesh, jax.P()))
        variances = np.ones(starts.shape[2])

        def move(state: Any, steps: Array, depth: int) -> Any:
            seeds = rng.integers(2**62, size=width)
            return jax.device_get(self._transition(state, seeds, steps, (variances, depth, data)))

        state = _first_state(move, starts[np.arange(width) // legs % len(starts)], rng)
        restart, adapt = hmc_util.dual_averaging()
        tuning = jax.device_get(restart(math.log(_FIRST_STEP)))
        history: list[Any] = []
        try:
            for done in range(1, (total := settings.tune - (-settings.draws // legs)) + 1):
                is_tuning = done <= settings.tune
                log_steps = tuning[0 if is_tuning else 1] if tuning[3] else tuning[4]
                steps = np.exp(log_steps) * (1 + STEP_JITTER * rng.uniform(-1, 1, width))
                state, stats = move(state, steps, settings.maxdepth)
                history.append((state[0], -state[2], *stats))
                if is_tuning:
                    tuning = adapt(settings.target_accept - stats[-1], tuning)
                if done > 5 and done in [round(share * settings.tune) for share in _RESCALE_AT]:
                    variances = _variances(history[done // 2 :])
                    tuning = jax.device_get(restart(tuning[1]))
                update(done / total)
        except KeyboardInterrupt:
            if len(history) <= settings.tune:
                raise
            raise Interrupted(_trace(history[settings.tune :], settings, legs)) from None
        return _trace(history[settings.tune :], settings, legs)


def _first_state(move: Callable, starts: Array, rng: np.random.Generator) -> Any:
    """A step of no length, from a huge potential, gives the true one with no code of its own."""
    count = len(starts)
    state = starts[:, 0], np.full(count, _UNKNOWN), np.zeros_like(starts[:, 0])
    for _ in range(_START_ATTEMPTS):
        fresh = starts[np.arange(count), rng.integers(starts.shape[1], size=count)]
        positions = np.where(state[1][:, None] < _UNKNOWN, state[0], fresh)
        state, _ = move((positions, *state[1:]), np.zeros(count), 1)
        if (state[1] < _UNKNOWN).all():
            return state
    raise RuntimeError("No start has a finite density and gradient: give initvals.")


def _variances(history: list[Any]) -> Array:
    """The spread of the positions over that of the gradients, which is exact for a Gaussian."""
    x, g = (np.var([row[k] for row in history], axis=0).mean(axis=0) + 1e-20 for k in (0, 1))
    return np.sqrt(x / g)


def _trace(history: list[Any], settings: Settings, legs: int) -> xr.Dataset:
    def joined(column: Any) -> Array:
        values = np.stack(column, axis=1)[: settings.chains * legs]
        return values.reshape(settings.chains, -1, *values.shape[2:])[:, : settings.draws]

    columns = map(joined, zip(*history, strict=True))
    named = zip(("position", "gradient", *STATS), columns, strict=True)
    return xr.Dataset({k: (("chain", "draw", "coordinate")[: v.ndim], v) for k, v in named})
