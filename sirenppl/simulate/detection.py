"""A detector's selection function, measured by simulation."""

import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.population import Population
from sirenppl.selection import Tabulated
from sirenppl.simulate.detector import NOISE_REACH, Detector
from sirenppl.simulate.sources import Masses
from sirenppl.simulate.universe import Seed

_REDSHIFTS, _DISTANCES, _DECADES = 24, 120, 3


@checked_call
def detection_probability(
    population: Population,
    detector: Detector | None = None,
    *,
    binaries: int = 20_000,
    both_masses: bool = True,
    random_seed: Seed = None,
) -> Tabulated:
    """The share of a population's binaries that passes the detector's cuts, against z and distance.

    The table holds for any cosmology. The same binaries and noise are used throughout it, which
    keeps it smooth.
    """
    detector, rng = detector or Detector(), np.random.default_rng(random_seed)
    masses, seed = Masses(population, both_masses), rng.integers(2**62)
    low, high = population.z_range
    z = np.geomspace(1 + low, 1 + high, _REDSHIFTS) - 1
    frames = [masses.draw(np.full(binaries, at), np.random.default_rng(seed + 1)) for at in z]
    horizon = max(detector.horizon(m["mass_1"], m.get("mass_2", m["mass_1"])).max() for m in frames)
    farthest = horizon * detector.threshold / (detector.threshold - NOISE_REACH)
    distances = np.geomspace(
        min(farthest, 4 * detector.max_distance) / 10**_DECADES, farthest, _DISTANCES
    )
    table = [
        detector.found_shares(frame, distances, np.random.default_rng(seed)) for frame in frames
    ]
    selection = Tabulated(z, distances, np.array(table))
    selection.heaviest = float(masses.range[1])
    return selection
