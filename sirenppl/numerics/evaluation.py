"""Values of graphs, without compiling them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.compile.mode import FAST_COMPILE, Mode
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.graph.traversal import explicit_graph_inputs

from sirenppl.data.columns import Array
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.threads import one_at_a_time

type Interpreted = Callable[..., list[Array]]


def interpret(inputs: list[Tensor], outputs: list[Tensor]) -> Interpreted:
    """A function that runs a graph on NumPy, for graphs too seldom used to repay compiling."""
    function = pm.compile(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")

    def run(*values: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*values)

    return run


@one_at_a_time
def evaluate_fixed(outputs: list[Tensor], what: str) -> list[Array]:
    """The values of tensors that must not depend on a random variable."""
    if pm.pytensorf.rvs_in_graph(outputs) or list(explicit_graph_inputs(outputs)):
        raise ValueError(f"{what} needs numbers for all parameters, not random variables.")
    # Rewriting would take longer than the one evaluation.
    mode = Mode(FAST_COMPILE.linker, RewriteDatabaseQuery(include=["minimum_compile", "merge"]))
    with np.errstate(all="ignore"):
        return pytensor.function([], outputs, mode=mode)()
