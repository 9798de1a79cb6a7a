"""What a detector measures of a binary, and the exact posterior for that measurement."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from sirenppl.data.columns import Array, Columns
from sirenppl.readers.files import PathLike
from sirenppl.simulate.snr import OptimalSnr

# The SNR over its optimal value, for a random direction and inclination (Finn 1996, gr-qc/9601048).
_ORIENTATION = (2, 4)
_REFERENCE_SNR = 8.0
NOISE_REACH = 5.0
"""No binary is found with an SNR more than this many standard deviations below the threshold."""
# In Mpc. Binaries that merge below the band are never found, however near.
_SMALLEST_HORIZON = 1.0
_NODES = 1024


class Measurement(NamedTuple):
    """One event's noisy data. Without `log_ratio`, the masses are known to be equal."""

    snr: float
    orientation: float
    log_chirp_mass: float
    log_ratio: float | None


class Detector:
    """One detector that finds the binaries whose noisy SNR exceeds `threshold`.

    The SNR has unit Gaussian noise. The errors on ln(chirp mass), on ln(mass ratio) and on the
    orientation factor are Gaussian, have the given size at an SNR of 8, and shrink with the
    observed SNR.

    Parameters
    ----------
    noise
        "O4", "O5", or a text file of frequency (Hz) and amplitude spectral density.
    """

    def __init__(
        self,
        noise: PathLike = "O5",
        threshold: float = 8.0,
        *,
        chirp_mass_error: float = 0.08,
        mass_ratio_error: float = 0.3,
        orientation_error: float = 0.15,
    ) -> None:
        self._errors = np.array([orientation_error, chirp_mass_error, mass_ratio_error])
        if not (self._errors > 0).all():
            raise ValueError("The detector's errors must be positive.")
        if not threshold >= NOISE_REACH + 2:
            raise ValueError(f"threshold must be at least {NOISE_REACH + 2}, got {threshold}.")
        self.threshold, self._optimal = float(threshold), OptimalSnr(noise)

    def horizon(self, m1: Array, m2: Array) -> Array:
        """The distance in Mpc at which an ideally placed binary has the threshold SNR."""
        return self._optimal(m1, m2) / self.threshold

    def detect(self, binaries: Columns, rng: np.random.Generator) -> Columns:
        """The binaries that are found, with their `orientation` and observed `snr`."""
        m1 = binaries["mass_1"]
        orientation = rng.beta(*_ORIENTATION, len(m1))
        horizon = self.horizon(m1, binaries.get("mass_2", m1))
        optimal = self.threshold * horizon / binaries["luminosity_distance"]
        snr = orientation * optimal + rng.normal(size=len(m1))
        found = (snr > self.threshold) & (optimal > self.threshold - NOISE_REACH)
        found &= horizon > _SMALLEST_HORIZON
        columns = binaries | {"orientation": orientation, "snr": snr}
        return {name: values[found] for name, values in columns.items()}

    def measure(self, found: Columns, row: int, rng: np.random.Generator) -> Measurement:
        """Noisy data for one of the binaries that `detect` found."""
        m1, m2 = found["mass_1"][row], found.get("mass_2", found["mass_1"])[row]
        truth = [found["orientation"][row], np.log(m1 * _chirp_over_m1(m2 / m1)), np.log(m2 / m1)]
        snr = found["snr"][row]
        orientation, log_chirp_mass, log_ratio = rng.normal(truth, self._errors_at(snr))
        return Measurement(
            snr, orientation, log_chirp_mass, log_ratio if "mass_2" in found else None
        )

    def posterior(self, data: Measurement, count: int, rng: np.random.Generator) -> Columns:
        """Independent posterior samples, with the `prior` that they were drawn under.

        That prior is uniform in volume and in ln m1 and ln m2, over the horizon cubed. It makes
        the posterior a product of one factor for each measured quantity.
        """
        orientation_error, chirp_error, ratio_error = self._errors_at(data.snr)
        ratio = np.ones(count)
        if data.log_ratio is not None:
            limit = -data.log_ratio / ratio_error
            spread = stats.truncnorm.ppf(rng.random(count), -np.inf, limit)
            ratio = np.exp(np.minimum(data.log_ratio + ratio_error * spread, 0))
        m1 = np.exp(rng.normal(data.log_chirp_mass, chirp_error, count)) / _chirp_over_m1(ratio)

        nodes = np.linspace(max(data.snr - 7, 1), data.snr + 7, _NODES)
        snr = draw_from(nodes, stats.norm.pdf(nodes, data.snr) / nodes**4, count, rng)
        centre = np.clip(data.orientation, 0, 1)
        reach = 8 * orientation_error
        nodes = np.linspace(max(centre - reach, 0), min(centre + reach, 1), _NODES)
        density = stats.norm.pdf(nodes, data.orientation, orientation_error) * nodes**3
        orientation = draw_from(nodes, density * stats.beta.pdf(nodes, *_ORIENTATION), count, rng)

        optimal = self._optimal(m1, m1 * ratio)
        distance = orientation * optimal / snr
        samples = {"mass_1": m1, "luminosity_distance": distance}
        samples["prior"] = distance**2 / optimal**3 / m1
        if data.log_ratio is not None:
            samples["mass_2"] = m1 * ratio
            samples["prior"] /= samples["mass_2"]
        return samples

    def _errors_at(self, snr: float) -> Array:
        return self._errors * _REFERENCE_SNR / snr


def draw_from(nodes: Array, density: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws from a density that is tabulated, in any normalisation, at rising nodes."""
    cumulative = cumulative_trapezoid(density, nodes, initial=0)
    return np.interp((1 - rng.random(count)) * cumulative[-1], cumulative, nodes)


def _chirp_over_m1(ratio: Array) -> Array:
    return ratio**0.6 / (1 + ratio) ** 0.2
