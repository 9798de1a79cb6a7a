"""The masses that the found injections reach.

Outside that range the selection sum is zero by construction, so a flexible model could put mergers
there for free. Samples outside it therefore do not count.
"""

import numpy as np

from sirenppl.data.columns import Array, Columns
from sirenppl.fiducial import Fiducial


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
