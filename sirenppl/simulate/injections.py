"""Injection campaigns that cover every detectable binary, and favour the likely ones."""

import numpy as np
from scipy import stats
from scipy.ndimage import gaussian_filter1d

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, Columns
from sirenppl.data.injections import Injections
from sirenppl.data.thresholds import Threshold
from sirenppl.population import Population
from sirenppl.simulate.detector import NOISE_REACH, Detector
from sirenppl.simulate.sources import Masses, Sources, detect_until

_SCOUTS = 300
_BINS = 48
_BROAD_SHARE = 0.25
# The campaign reaches this far beyond the population in mass and distance, for the sake of fits
# with other parameters.
_MARGIN = 4.0
_LOWEST_RATIO = 0.01


@checked_call
def injections(
    cosmology: Cosmology,
    population: Population,
    found: int,
    *,
    detector: Detector | None = None,
    both_masses: bool = True,
    years: float | None = None,
    random_seed: int | np.random.Generator | None = None,
) -> Injections:
    """Draw injections until `found` of them are found.

    Three quarters follow the masses that the detector finds in `population`. The rest are spread
    from a quarter of its lightest mass to four times its heaviest.
    """
    detector, rng = detector or Detector(), np.random.default_rng(random_seed)
    masses = Masses(population, both_masses)
    sources = Sources(cosmology, population, masses)
    scouts, _ = detect_until(_SCOUTS, sources.draw, detector.detect, rng)
    lightest, heaviest = masses.range * [1 / _MARGIN, _MARGIN * (1 + scouts["z"].max())]
    primary = _proposal(np.log(scouts["mass_1"]), np.log(lightest), np.log(heaviest))
    if both_masses:
        lowest_ratio = min(_LOWEST_RATIO, masses.lowest_ratio or lightest / heaviest)
        ratio = _proposal(scouts["mass_2"] / scouts["mass_1"], lowest_ratio, 1.0)
    overreach = detector.threshold / (detector.threshold - NOISE_REACH)

    def draw(count: int, rng: np.random.Generator) -> Columns:
        m1 = np.exp(primary.ppf(rng.random(count)))
        binaries = {"mass_1": m1, "prior": primary.pdf(np.log(m1)) / m1}
        if both_masses:
            q = ratio.ppf(rng.random(count))
            binaries |= {"mass_2": q * m1, "prior": binaries["prior"] * ratio.pdf(q) / m1}
        reach = overreach * detector.horizon(m1, binaries.get("mass_2", m1))
        reach = np.minimum(reach, _MARGIN * sources.farthest)
        binaries["luminosity_distance"] = distance = reach * np.sqrt(1 - rng.random(count))
        binaries["prior"] *= 2 * distance / reach**2
        return binaries

    table, total = detect_until(found, draw, detector.detect, rng)
    return Injections(table, total, years, threshold=Threshold(snr=detector.threshold))


def _proposal(values: Array, low: float, high: float) -> stats.rv_histogram:
    counts, edges = np.histogram(values, _BINS, (low, high))
    shares = gaussian_filter1d(counts / len(values), 1.5)
    return stats.rv_histogram(((1 - _BROAD_SHARE) * shares + _BROAD_SHARE / _BINS, edges))
