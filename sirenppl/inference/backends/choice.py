"""Which back end runs a fit, and what each must offer."""

from collections.abc import Callable
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Literal, NamedTuple, Protocol

import xarray as xr

from sirenppl.data.columns import Array

type Backend = Literal["numba", "jax"]

STEP_JITTER = 0.3
"""A step size that varies lets a chain leave narrow places where a fixed one would diverge."""
STATS = ("diverging", "energy", "lp", "n_steps", "tree_depth", "step_size", "acceptance_rate")


class Settings(NamedTuple):
    chains: int
    tune: int
    draws: int
    maxdepth: int = 7
    target_accept: float = 0.8


class Interrupted(KeyboardInterrupt):
    """Carries what had been drawn."""

    def __init__(self, trace: xr.Dataset) -> None:
        self.trace = trace


class Engine(Protocol):
    def run(
        self,
        data: list[Array],
        starts: Array,
        settings: Settings,
        seed: int,
        update: Callable[[float], None],
    ) -> xr.Dataset:
        """NUTS's `position`, `gradient` and `STATS`, by chain and draw.

        Each chain starts at a random row of one of `starts`, which are taken in turn.
        """


def choose(backend: str) -> Backend:
    """For "auto", JAX where it sees a GPU."""
    has_jax = all(map(find_spec, ("jax", "numpyro")))
    if backend == "auto":
        # Without a plugin JAX sees no GPU, and need not be imported.
        if not (has_jax and entry_points(group="jax_plugins")):
            return "numba"
        import jax

        return "jax" if jax.default_backend() == "gpu" else "numba"
    if backend not in ("numba", "jax"):
        raise ValueError(f"backend must be 'auto', 'numba' or 'jax', got {backend!r}.")
    if backend == "jax" and not has_jax:
        raise ImportError("backend='jax' needs JAX and NumPyro: pip install 'sirenppl[jax]'.")
    return "jax" if backend == "jax" else "numba"
