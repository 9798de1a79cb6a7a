"""The masses and the distances that the found injections reach.

Outside their masses the selection sum is zero by construction, so a flexible model could put
mergers there for free. Samples outside them therefore do not count.
"""

import numpy as np

from sirenppl.data.calls import list_names
from sirenppl.data.columns import Array, Columns
from sirenppl.data.injections import Injections
from sirenppl.fiducial import Fiducial

_ERRORS_BEYOND = 2.0


def refuse_unreached(distances: Array, events: list[str], injections: Injections) -> None:
    """Refuse events whose (distance, error) lies clearly beyond every found injection."""
    farthest = injections["luminosity_distance"].max()
    beyond = np.flatnonzero(distances[:, 0] - _ERRORS_BEYOND * distances[:, 1] > farthest)
    # By chance the farthest of all is an event, if there are few injections.
    if beyond.size and len(injections) > 100 * len(events) / beyond.size:
        raise ValueError(
            f"The found injections end at {farthest:.4g} Mpc, but {beyond.size} of the events lie "
            f"beyond: {list_names([events[k] for k in beyond])}. Use injections that reach "
            "wherever the events do, with distances in Mpc."
        )


class Coverage:
    """The range of each mass, in the detector frame and in the source frame of Planck15_LAL."""

    def __init__(self, injections: Columns) -> None:
        masses = self._masses(injections)
        self._low, self._high = masses.min(axis=1), masses.max(axis=1)
        self.source_range = (float(self._low[-1]), float(self._high[len(masses) // 2]))
        self.z_max = float(self.redshift(injections["luminosity_distance"].max()))

    def redshift(self, distance: Array) -> Array:
        fiducial = Fiducial.of()
        return fiducial.redshift(distance * fiducial.h)

    def contains(self, samples: Columns) -> Array:
        masses = self._masses(samples).T
        return ((masses >= self._low) & (masses <= self._high)).all(axis=1)

    def _masses(self, table: Columns) -> Array:
        detector = np.array([table[name] for name in ("mass_1", "mass_2") if name in table])
        return np.vstack([detector, detector / (1 + self.redshift(table["luminosity_distance"]))])
