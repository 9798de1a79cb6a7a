"""Mergers drawn from the same expressions that the likelihood uses."""

from collections.abc import Callable

import numpy as np
import pytensor.tensor as pt
from scipy.integrate import cumulative_trapezoid

from sirenppl.cosmology import Cosmology
from sirenppl.data.columns import Array, Columns
from sirenppl.numerics.parameters import evaluate_fixed
from sirenppl.population import Population
from sirenppl.simulate.detector import Detector, draw_from

_NODES = 8192
_BATCH = 200_000
MAX_DRAWS = 2_000_000_000


class Sources:
    """A population with fixed parameters, in a fixed cosmology.

    Attributes
    ----------
    volume
        Mergers per detector-frame year for a local rate of 1 per Gpc^3 per year.
    """

    def __init__(self, cosmology: Cosmology, population: Population, both_masses: bool) -> None:
        z_min, z_max = population.z_range
        self._z = z_min + (z_max - z_min) * np.linspace(0, 1, _NODES) ** 3
        self.both_masses, self.lowest_ratio = both_masses, population.lowest_ratio
        z = pt.constant(self._z)
        per_z = 4 * np.pi * cosmology.differential_comoving_volume(z) * population.rate(z) / (1 + z)
        tensors = [per_z, cosmology.gw_distance(z)]
        for table in population.mass_tables(both_masses):
            log_m = table.origin + table.step * (table.values.shape[0] - 1) * np.linspace(
                0, 1, _NODES
            )
            tensors += [log_m, table.at(log_m)]
        values = evaluate_fixed(tensors, "A simulation")
        if (
            not all(np.isfinite(value).all() for value in values)
            or min(values[k].min() for k in (0, 3, 5)) < 0
        ):
            raise ValueError("The population or the cosmology is undefined at these parameters.")
        self._per_z, self._distance, self._log_m1, self._primary, self._log_m2, secondary = values
        self.volume = np.trapezoid(self._per_z, self._z) / 1e9
        self.mass_range = np.exp(self._log_m1[[0, -1]])
        self.farthest, self.z_max = self._distance[-1], z_max
        self._below = cumulative_trapezoid(secondary, self._log_m2, initial=0)
        if both_masses:
            least, most = self._secondary_range(self._log_m1)
            self._primary = self._primary * (most - least)

    def draw(self, count: int, rng: np.random.Generator) -> Columns:
        """Detector-frame masses, distances and redshifts."""
        z = draw_from(self._z, self._per_z, count, rng)
        log_m1 = draw_from(self._log_m1, self._primary, count, rng)
        binaries = {
            "mass_1": np.exp(log_m1) * (1 + z),
            "luminosity_distance": np.interp(z, self._z, self._distance),
            "z": z,
        }
        if self.both_masses:
            log_m2 = np.interp(
                rng.uniform(*self._secondary_range(log_m1)), self._below, self._log_m2
            )
            binaries["mass_2"] = np.exp(np.minimum(log_m2, log_m1)) * (1 + z)
        return binaries

    def _secondary_range(self, log_m1: Array) -> tuple[Array, Array]:
        """The secondary's cumulative weight at its lightest and its heaviest."""
        lightest = log_m1 + np.log(max(self.lowest_ratio, 1e-30))
        return (
            np.interp(lightest, self._log_m2, self._below),
            np.interp(log_m1, self._log_m2, self._below),
        )


def detect_until(
    count: int,
    draw: Callable[[int, np.random.Generator], Columns],
    detector: Detector,
    rng: np.random.Generator,
) -> tuple[Columns, int]:
    """The first `count` binaries that are found, and how many had to be drawn."""
    if count < 1:
        raise ValueError(f"Ask for at least one detection, not {count}.")
    batches, found, drawn = [], 0, 0
    while found < count:
        if drawn * count > MAX_DRAWS * (found + 5):
            raise ValueError(
                f"Only {found} of {drawn:,} binaries were found, so {count} detections would take "
                f"over {MAX_DRAWS:,} draws. Lower the end of the population's z_range."
            )
        binaries = draw(_BATCH, rng) | {"number": drawn + 1 + np.arange(_BATCH)}
        batches.append(detector.detect(binaries, rng))
        found, drawn = found + len(batches[-1]["snr"]), drawn + _BATCH
    table = {
        name: np.concatenate([batch[name] for batch in batches])[:count] for name in batches[0]
    }
    return table, int(table.pop("number")[-1])
