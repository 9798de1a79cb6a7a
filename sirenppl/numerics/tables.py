"""Functions tabulated on uniform grids."""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from sirenppl.numerics.parameters import Tensor


class Table(NamedTuple):
    """`values[k]` at `origin + k * step`, joined by straight lines, and zero beyond the ends."""

    values: Any
    origin: Any
    step: Any

    def at(self, x: Tensor, row: Any = 0.0) -> Tensor:
        """`row` is a fractional index into `values` that have two dimensions."""
        position, size = (x - self.origin) / self.step, self.values.shape[-1]
        inside = (position >= 0) & (position < size - 1)
        position = pt.where(inside, position, 0.0)
        if self.values.ndim == 1:
            return pt.where(inside, interpolate(self.values, position), 0.0)
        last, flat = self.values.shape[0] - 1, self.values.ravel()
        below = clip(pt.floor(row), 0, pt.maximum(last - 1, 0))
        lower, upper = (
            interpolate(flat, position + k * size) for k in (below, pt.minimum(below + 1, last))
        )
        return pt.where(inside, lower + (row - below) * (upper - lower), 0.0)


class Cells:
    """`count` equal cells from `low` to `high`, and an empty one beyond each end.

    A density tabulated at their centres falls to zero across one cell's width, centred on each
    end. So it is continuous in `low` and `high`, and a sampler sees a gradient there.
    """

    def __init__(self, low: Tensor, high: Tensor, count: int) -> None:
        centres = np.arange(count + 2) - 0.5
        self.width = (high - low) / count
        self.origin = low - self.width / 2
        self.filled = ((centres > 0) & (centres < count)).astype(float)
        # The empty cells repeat their neighbours, so that no formula is evaluated out of range.
        self.centres = low + self.width * centres.clip(0.5, count - 0.5)

    def integral(self, values: Tensor) -> Tensor:
        return pt.sum(values * self.filled, axis=-1) * self.width

    def running_integral(self, values: Tensor) -> Tensor:
        """The integral up to each centre. It is positive in the empty cells, to divide by."""
        masses = values * self.filled * self.width
        return pt.cumsum(masses) - masses / 2 + (1 - self.filled)

    def table(self, values: Tensor) -> Table:
        return Table(values * self.filled, self.origin, self.width)


def share_below(edge: Any, centre: Tensor, width: Any) -> Tensor:
    """The share of a cell that lies below `edge`. A width of None asks for a sharp step."""
    if width is None:
        return pt.le(centre, edge)
    return clip((edge - centre) / width + 0.5, 0.0, 1.0)


def clip(x: Tensor, low: Any, high: Any) -> Tensor:
    """`pt.clip`, which an interpreted graph would run one element at a time."""
    return pt.minimum(pt.maximum(x, low), high)


def interpolate(values: Tensor, position: Tensor) -> Tensor:
    """`values` at a fractional index, continued in a straight line beyond the ends.

    The gradient of `pt.interp` would take memory of points x nodes.
    """
    values = pt.as_tensor(values)
    cell = clip(pt.floor(position).astype("int64"), 0, values.shape[0] - 2)
    return values[cell] + (position - cell) * (values[cell + 1] - values[cell])


def locate(values: Tensor, target: Tensor) -> Tensor:
    """The fractional index at which rising `values` reach `target`."""
    above = pt.searchsorted(disconnected_grad(values), disconnected_grad(target))
    cell = clip(above - 1, 0, values.shape[0] - 2)
    return cell + (target - values[cell]) / (values[cell + 1] - values[cell])
