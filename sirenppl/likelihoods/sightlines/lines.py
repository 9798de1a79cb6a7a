"""Points along a line of sight, and their layout for `LineSums`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pytensor

from sirenppl.cosmology import DistanceLadder
from sirenppl.data.columns import Array
from sirenppl.likelihoods.ops.line_kernels import (
    END,
    FAR,
    FIRST,
    LINE,
    LOG_WEIGHT,
    NEAR,
    RUNG,
    SCALE,
    choose_by_draw,
)
from sirenppl.likelihoods.ops.line_sums import LineSums
from sirenppl.numerics.parameters import Tensor

NODES_PER_WIDTH = 4
WIDEST_CELL = 0.12
_WINDOW_DEPTH, _LIGHT = 18.0, 10.0
_SHARPEST_BEND = 1.0
_LEAST_SHARE = 1e-4
_TINY = 1e-280


class Line(NamedTuple):
    """Weighted points at rising redshifts, each with one of the `log_profiles`."""

    z: Array
    weight: Array
    profile: Array
    log_profiles: Array
    """ln of the event's likelihood, as (profile, node)."""
    log_distance: Array
    """The nodes, which are evenly spaced."""

    @classmethod
    def sharing(cls, z: Array, weight: Array, log_profile: Array, log_distance: Array) -> "Line":
        """Points that all have one profile."""
        z, weight = z[weight > 0], weight[weight > 0]
        return cls(z, weight, np.zeros(len(z), int), log_profile[None], log_distance)

    @classmethod
    def of_profiles(
        cls, z: Array, weight: Array, profile: Array, profiles: Array, log_distance: Array
    ) -> "Line":
        """From profiles that are not logarithms, and may be zero."""
        peaks = profiles.max(axis=1, initial=0)
        keep = weight * peaks[profile] > 0
        used, profile = np.unique(profile[keep], return_inverse=True)
        logs = np.log(np.maximum(profiles[used] / peaks[used, None], _TINY))
        return cls(z[keep], weight[keep] * peaks[used][profile], profile, logs, log_distance)

    @classmethod
    def of_pairs(cls, z: Array, lower: Array, upper: Array, log_distance: Array) -> "Line":
        """From the (cell, node) profiles of each cell's two points. One may dip below zero."""
        total = (lower + upper).clip(0)
        upper = upper.clip(_LEAST_SHARE * total * (np.diff(z) > 0), (1 - _LEAST_SHARE) * total)
        profiles = np.stack([total - upper, upper], axis=1).reshape(z.size, len(log_distance))
        return cls.of_profiles(
            z.ravel(), np.ones(z.size), np.arange(z.size), profiles, log_distance
        )

    def scaled(self, factors: Array) -> "Line":
        """With each point's weight multiplied."""
        keep = self.weight * factors > 0
        return self._replace(
            z=self.z[keep], weight=(self.weight * factors)[keep], profile=self.profile[keep]
        )

    def window(self) -> tuple[float, float]:
        """The ln(distances) outside which every profile is negligible, even times the volume."""
        nodes = self.log_distance
        heights = self.log_profiles - self.log_profiles.max(axis=1, keepdims=True)
        # A profile whose points weigh next to nothing needs less room.
        weights = np.bincount(self.profile, self.weight / self.weight.max(), len(heights))
        heights = (heights + (np.log(weights + _TINY) + _LIGHT).clip(max=0)[:, None]).max(axis=0)
        heights = heights + 3 * (nodes - nodes[heights.argmax()]).clip(0)
        large = np.flatnonzero(heights > -_WINDOW_DEPTH)
        padded = np.concatenate([[-np.inf], nodes, [np.inf]])
        return padded[large[0]], padded[large[-1] + 2]

    def coefficients(self) -> Array:
        """Of the B-splines that follow the profiles, and never rise beyond their ends."""
        bend = np.diff(self.log_profiles, 2)
        if len(self.log_profiles) > 1:
            bend = bend.clip(-_SHARPEST_BEND, _SHARPEST_BEND)
        values = self.log_profiles - np.pad(bend, ((0, 0), (1, 1)), mode="edge") / 8
        values[:, [0, -1]] = np.minimum(values[:, [0, -1]], values[:, [2, -3]])
        return values


class Lines:
    """Lines as the shared data of one `LineSums`."""

    def __init__(self, name: str, lines: Sequence[Line], ladder: DistanceLadder) -> None:
        points, rows, profiles, count, filled = [], [], [np.zeros(3)], 0, 3
        peaks = [line.log_profiles.max(initial=-np.inf) for line in lines]
        for line in lines:
            nodes, size = line.log_distance, len(line.z)
            window = line.window() if size else (0.0, 0.0)
            rows.append(
                [count, count + size, nodes[0], 1 / (nodes[1] - nodes[0]), len(nodes), *window]
            )
            if size:
                rung = ladder.position(line.z).clip(0, len(ladder.z) - 1 - 1e-9)
                start = filled + line.profile * len(nodes)
                points.append(
                    np.column_stack(
                        [rung, np.log(line.weight), start, np.full(size, len(rows) - 1)]
                    )
                )
                profiles.append(line.coefficients().ravel())
                count, filled = count + size, filled + len(profiles[-1])
        self._points, self._lines = np.concatenate([np.empty((0, 4)), *points]), np.array(rows)
        self._profiles, self._peaks = np.concatenate(profiles), peaks
        self.widths = NODES_PER_WIDTH / self._lines[:, SCALE]
        """Of each line's likelihood, in ln(distance)."""
        arrays = {"points": self._points, "lines": self._lines, "profiles": self._profiles}
        self._shared = [pytensor.shared(v, f"{name}_{k}", borrow=True) for k, v in arrays.items()]

    def __len__(self) -> int:
        return len(self._points)

    def log_sums(self, log_distance: Tensor, log_density: Tensor) -> Tensor:
        """For tables on the ladder's rungs."""
        return LineSums(len(self._lines))(*self._shared, log_distance, log_density)

    def draw(
        self, log_distance: Array, log_density: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """For (draw, rung) tables: the (draw, line) rung of a random point, and the log-sums."""
        levels = rng.random((len(log_distance), len(self._lines)))
        data = self._points, self._lines, self._profiles
        return choose_by_draw(*data, log_distance, log_density, levels)

    def weighted_points(self) -> Iterator[tuple[Array, Array]]:
        """Each line's rungs, and ln of their weights at the likelihood's peak."""
        for (first, end), peak in zip(self._lines[:, [FIRST, END]], self._peaks, strict=True):
            points = self._points[int(first) : int(end)]
            yield points[:, RUNG], points[:, LOG_WEIGHT] + peak

    def can_reach(self, nearest: Array, farthest: Array) -> Array:
        """Whether each line has a point in its window, for rungs between these ln(distances)."""
        line, rungs = self._points[:, LINE].astype(int), np.arange(len(nearest))
        near, far = (np.interp(self._points[:, RUNG], rungs, ends) for ends in (nearest, farthest))
        inside = (far >= self._lines[line, NEAR]) & (near <= self._lines[line, FAR])
        return np.bincount(line, inside, len(self._lines)) > 0
