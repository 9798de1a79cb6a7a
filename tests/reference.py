"""The spectral-siren likelihood, sample by sample, in NumPy and astropy.

It shares no code with the package, and works in linear masses with explicit Jacobians.
"""

import numpy as np
from astropy.cosmology import FlatLambdaCDM
from scipy import special, stats
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

PLANCK15_LAL = FlatLambdaCDM(67.9, 0.3065)
Z = np.geomspace(1e-6, 100, 1500)


def taper(m, m_min, delta):
    x = m - m_min
    with np.errstate(all="ignore"):
        rising = special.expit(-delta / x - delta / (x - delta))
    return np.where(x <= 0, 0.0, np.where(x >= delta, 1.0, rising))


def power_law(m, alpha, low, high):
    norm = (high ** (1 - alpha) - low ** (1 - alpha)) / (1 - alpha)
    return np.where((m >= low) & (m <= high), m**-alpha / norm, 0.0)


def peak(m, mean, width, low):
    return stats.truncnorm.pdf(m, (low - mean) / width, 5, mean, width)


def normalised(shape, low, high):
    m = np.geomspace(low, high, 200_001)
    norm = np.trapezoid(shape(m), m)
    return lambda m: shape(m) / norm


def power_law_peak(alpha, m_min, m_max, delta_m, peak_fraction, peak_mean, peak_width):
    def shape(m):
        smooth = (1 - peak_fraction) * power_law(m, alpha, m_min, m_max)
        bump = peak_fraction * peak(m, peak_mean, peak_width, m_min)
        return (smooth + bump) * taper(m, m_min, delta_m)

    return normalised(shape, m_min, max(m_max, peak_mean + 5 * peak_width))


def matern52_hsgp(coefficients, length_scale, amplitude, slope, low, high, m_min, delta_m):
    box = 1.5 * np.log(high / low)
    omega = np.pi * np.arange(1, len(coefficients) + 1) / box
    power = amplitude**2 * 16 / 3 * 5**2.5 / length_scale**5 / (5 / length_scale**2 + omega**2) ** 3
    x = np.linspace(np.log(low), np.log(high), 4000)
    basis = np.sqrt(2 / box) * np.sin(np.outer(x - np.log(low * high) / 2 + box / 2, omega))
    process = CubicSpline(x, basis @ (np.sqrt(power) * coefficients))

    def shape(m):
        inside = (m >= low) & (m <= high)
        return (
            inside
            * m**-slope
            * np.exp(process(np.log(m.clip(low, high))))
            * taper(m, m_min, delta_m)
        )

    return normalised(shape, low, high)


def tapered_pairing(primary, beta, m_min, delta_m, m_max=2000):
    m = m_min + np.geomspace(1e-9, m_max - m_min, 100_001)
    below = cumulative_trapezoid(m**beta * taper(m, m_min, delta_m), m, initial=0)

    def joint(m1, m2):
        norm = np.interp(m1, m, below)
        secondary = m2**beta * taper(m2, m_min, delta_m) * (m2 <= m_max)
        return primary(m1) * secondary / np.where(norm > 0, norm, np.inf)

    return joint


def ratio_pairing(primary, beta, q_min=0.01):
    return lambda m1, m2: primary(m1) * power_law(m2 / m1, -beta, q_min, 1) / m1


def independent_pairing(primary, beta, low, high):
    m = np.geomspace(low, high, 100_001)
    below = cumulative_trapezoid(primary(m) * m**beta, m, initial=0)
    norm = np.trapezoid(primary(m) * m**-beta * below, m)
    return lambda m1, m2: primary(m1) * primary(m2) * (m2 / m1) ** beta / norm


def madau_dickinson(gamma, kappa, z_peak):
    def rate(z):
        top = (1 + (1 + z_peak) ** -(gamma + kappa)) * (1 + z) ** gamma
        return top / (1 + ((1 + z) / (1 + z_peak)) ** (gamma + kappa))

    return rate


class Space:
    """Splines of astropy's distances and volumes."""

    def __init__(self, cosmology, ratio=lambda z: 1.0):
        log_distance = np.log(cosmology.luminosity_distance(Z).value * ratio(Z))
        self._log_z = CubicSpline(log_distance, np.log(Z))
        volume = 4 * np.pi * cosmology.differential_comoving_volume(Z).value
        self._log_volume = CubicSpline(np.log(Z), np.log(volume))

    def redshift(self, distance):
        """Up to 100, which is beyond every population."""
        return np.exp(self._log_z(np.minimum(np.log(distance), self._log_z.x[-1])))

    def volume_per_distance(self, distance, z):
        dz_dd = self._log_z(np.log(distance), 1) * z / distance
        return np.exp(self._log_volume(np.log(z))) * dz_dd


FIDUCIAL = Space(PLANCK15_LAL)


def covered(samples, injections):
    keep = np.ones(len(samples["prior"]), bool)
    for frame in (0, 1):
        stretch = [
            1 + frame * FIDUCIAL.redshift(t["luminosity_distance"]) for t in (samples, injections)
        ]
        for name in {"mass_1", "mass_2"} & set(samples):
            own, reached = samples[name] / stretch[0], injections[name] / stretch[1]
            keep &= (own >= reached.min()) & (own <= reached.max())
    return keep


def weights(table, space, masses, rate, z_range=(0, 10)):
    """Mergers per year at a local rate of 1 / Mpc^3 / yr, over the table's prior."""
    distance = table["luminosity_distance"]
    z = space.redshift(distance)
    source = [table[name] / (1 + z) for name in ("mass_1", "mass_2") if name in table]
    density = masses(*source) / (1 + z) ** len(source) * (z >= z_range[0]) * (z <= z_range[1])
    return density * rate(z) / (1 + z) * space.volume_per_distance(distance, z) / table["prior"]


class Likelihood:
    def __init__(self, events, injections):
        self.injections = injections
        self.counts = [len(table["prior"]) for table in events.values()]
        columns = next(iter(events.values()))
        self.samples = {c: np.concatenate([t[c] for t in events.values()]) for c in columns}
        self.keep = covered(self.samples, injections.table)

    def selection(self, *population):
        return weights(self.injections.table, *population).sum() / self.injections.total

    def terms(self, *population):
        starts = np.cumsum([0, *self.counts[:-1]])
        sums = np.add.reduceat(weights(self.samples, *population) * self.keep, starts)
        return np.log(sums / self.counts) - np.log(self.selection(*population))
