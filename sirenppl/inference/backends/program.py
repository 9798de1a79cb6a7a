"""Graphs apart from their data, so that one compilation serves every data set."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from cachetools import LRUCache
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, graph_replace
from pytensor.graph.traversal import graph_inputs, toposort

from sirenppl.data.columns import Array
from sirenppl.numerics.parameters import Tensor

_compiled: LRUCache = LRUCache(64)


class Program:
    """`outputs` as a function of `variable` and of the shared variables in them."""

    def __init__(self, variable: Tensor, outputs: Sequence[Tensor]) -> None:
        shared = [value for value in graph_inputs(outputs) if isinstance(value, SharedVariable)]
        self._shared = [value for value in shared if value.dtype.startswith("float")]
        # Integers may be sizes, which JAX has to know.
        inputs = {value: pt.constant(value.get_value()) for value in {*shared} - {*self._shared}}
        inputs |= {value: value.type() for value in self._shared}
        self._inputs = [variable, *(inputs[value] for value in self._shared)]
        self._outputs = graph_replace(list(outputs), inputs)

    def data(self) -> list[Array]:
        """What the shared variables hold now."""
        return [np.asarray(value.get_value(borrow=True)) for value in self._shared]

    def compile[T](self, compiler: Callable[[list[Tensor], list[Tensor]], T]) -> T:
        """`compiler(inputs, outputs)`, or what it lately gave for an equal graph."""
        if (key := (compiler, self._structure())) not in _compiled:
            _compiled[key] = compiler(self._inputs, self._outputs)
        return _compiled[key]

    def _structure(self) -> Hashable:
        labels: dict[Tensor, Any] = {value: (k, value.type) for k, value in enumerate(self._inputs)}

        def label(value: Tensor) -> Hashable:
            if isinstance(value, Constant):
                is_array = isinstance(value.data, np.ndarray)
                return value.type, value.data.tobytes() if is_array else repr(value.data)
            return labels[value]

        steps = []
        for node in toposort(self._outputs):
            steps.append((node.op, *map(label, node.inputs)))
            labels |= {value: (len(steps), value.index) for value in node.outputs}
        return tuple(map(label, self._inputs)), tuple(steps), tuple(map(label, self._outputs))
