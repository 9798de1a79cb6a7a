"""What a detector measures of a binary, and the exact posterior for that measurement."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, Columns
from sirenppl.readers.files import PathLike
from sirenppl.simulate import directions
from sirenppl.simulate.snr import OptimalSnr

# The SNR over its optimal value, for a random direction and inclination (Finn 1996, gr-qc/9601048).
_ORIENTATION = (2, 4)
_REFERENCE_SNR = 8.0
NOISE_REACH = 5.0
"""No binary is found with an SNR more than this many standard deviations below the threshold."""
# In Mpc. Binaries that merge below the band are never found, however near.
_SMALLEST_HORIZON = 1.0
_NODES = 1024
_MEASURED = ("measured_orientation", "measured_log_chirp_mass", "measured_log_ratio")


class Measurement(NamedTuple):
    """One event's noisy data. Without `log_ratio`, the masses are known to be equal."""

    snr: float
    orientation: float
    log_chirp_mass: float
    log_ratio: float | None
    direction: tuple[float, float] | None = None


class Detector:
    """One detector that finds the binaries whose noisy SNR exceeds `threshold`.

    The SNR has unit Gaussian noise. The errors on ln(chirp mass), on ln(mass ratio) and on the
    orientation factor are Gaussian, have the given size at an SNR of 8, and shrink with the
    observed SNR.

    Parameters
    ----------
    noise
        "O4", "O5", or a text file of frequency (Hz) and amplitude spectral density.
    sky_area
        The 90% area in square degrees at an SNR of 8, as a network would give it. It shrinks with
        the square of the observed SNR.
    max_area, max_distance
        Further cuts: on that area, and on the distance in Mpc that the measured values imply.
    """

    @checked_call
    def __init__(
        self,
        noise: PathLike = "O5",
        threshold: float = 8.0,
        *,
        chirp_mass_error: float = 0.08,
        mass_ratio_error: float = 0.3,
        orientation_error: float = 0.15,
        sky_area: float = 200.0,
        max_area: float = math.inf,
        max_distance: float = math.inf,
    ) -> None:
        self._errors = np.array([orientation_error, chirp_mass_error, mass_ratio_error])
        if not (self._errors > 0).all():
            raise ValueError("The detector's errors must be positive.")
        if not threshold >= NOISE_REACH + 2:
            raise ValueError(f"threshold must be at least {NOISE_REACH + 2}, got {threshold}.")
        if not (0 < sky_area <= directions.MAX_AREA and max_area > 0 and max_distance > 0):
            raise ValueError(
                f"sky_area must be within 0 to {directions.MAX_AREA:g}, and the cuts positive."
            )
        self.threshold = max(float(threshold), _REFERENCE_SNR * math.sqrt(sky_area / max_area))
        self._optimal, self._sky_area, self.max_distance = OptimalSnr(noise), sky_area, max_distance

    def horizon(self, m1: Array, m2: Array) -> Array:
        """The distance in Mpc at which an ideally placed binary has the threshold SNR."""
        return self._optimal(m1, m2) / self.threshold

    def detect(self, binaries: Columns, rng: np.random.Generator) -> Columns:
        """The binaries that are found, with their `orientation`, `snr` and other noisy data."""
        m1, noise = binaries["mass_1"], self._noise(len(binaries["mass_1"]), rng)
        loudness = self._optimal(m1, binaries.get("mass_2", m1))
        rows, data = self._found(binaries, loudness, binaries["luminosity_distance"], noise)
        return {name: values[rows] for name, values in binaries.items()} | data

    def found_shares(self, binaries: Columns, distances: Array, rng: np.random.Generator) -> Array:
        """The share of the binaries that is found at each distance, with the same noise at all."""
        m1, noise = binaries["mass_1"], self._noise(len(binaries["mass_1"]), rng)
        loudness = self._optimal(m1, binaries.get("mass_2", m1))
        counts = [len(self._found(binaries, loudness, d, noise)[0]) for d in distances]
        return np.array(counts) / len(m1)

    def measure(self, found: Columns, row: int, rng: np.random.Generator) -> Measurement:
        """The data of one of the binaries that `detect` found."""
        snr, direction = found["snr"][row], None
        if "ra" in found:
            (ra,), (dec,) = directions.blurred(
                found["ra"][row], found["dec"][row], self.area_at(snr), 1, rng
            )
            direction = ra, dec
        orientation, log_chirp_mass, log_ratio = (found[name][row] for name in _MEASURED)
        log_ratio = log_ratio if "mass_2" in found else None
        return Measurement(snr, orientation, log_chirp_mass, log_ratio, direction)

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
        if data.direction:
            sky = directions.blurred(*data.direction, self.area_at(data.snr), count, rng)
            samples["ra"], samples["dec"] = np.radians(sky)
        return samples

    def _noise(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Orientations, and standard normal noise on the SNR and on the other measurements."""
        return rng.beta(*_ORIENTATION, count), rng.normal(size=count), rng.normal(size=(3, count))

    def _found(
        self, binaries: Columns, loudness: Array, distance: Array, noise: tuple[Array, Array, Array]
    ) -> tuple[Array, Columns]:
        """The rows that pass the cuts, and their data. `loudness` is the optimal SNR at 1 Mpc."""
        optimal = loudness / distance
        snr = noise[0] * optimal + noise[1]
        is_loud = (snr > self.threshold) & (optimal > self.threshold - NOISE_REACH)
        rows = np.flatnonzero(is_loud & (loudness > self.threshold * _SMALLEST_HORIZON))
        m1, orientation, snr = binaries["mass_1"][rows], noise[0][rows], snr[rows]
        ratio = binaries.get("mass_2", binaries["mass_1"])[rows] / m1
        truth = np.array([orientation, np.log(m1 * _chirp_over_m1(ratio)), np.log(ratio)])
        measured = truth + self._errors_at(snr) * noise[2][:, rows]
        data = {"orientation": orientation, "snr": snr} | dict(
            zip(_MEASURED, measured, strict=True)
        )
        if self.max_distance == math.inf:
            return rows, data
        ratio = np.exp(measured[2].clip(max=0)) if "mass_2" in binaries else ratio
        m1 = np.exp(measured[1]) / _chirp_over_m1(ratio)
        near = measured[0] * self._optimal(m1, m1 * ratio) / snr < self.max_distance
        return rows[near], {name: values[near] for name, values in data.items()}

    def _errors_at(self, snr: Array | float) -> Array:
        return np.multiply.outer(self._errors, _REFERENCE_SNR / snr)

    def area_at(self, snr: Any) -> Any:
        """The 90% area in square degrees at an observed SNR."""
        return self._sky_area * (_REFERENCE_SNR / snr) ** 2


def draw_from(nodes: Array, density: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws from a density that is tabulated, in any normalisation, at rising nodes."""
    cumulative = cumulative_trapezoid(density, nodes, initial=0)
    return np.interp((1 - rng.random(count)) * cumulative[-1], cumulative, nodes)


def _chirp_over_m1(ratio: Array) -> Array:
    return ratio**0.6 / (1 + ratio) ** 0.2
