"""Signal-to-noise ratios of non-spinning binaries in one detector."""

from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

from sirenppl.data.columns import Array
from sirenppl.readers.files import PathLike
from sirenppl.readers.noise import read_noise_curve

# Power spectral densities in 1e-48 / Hz, as {power: coefficient} of f / 100 Hz. They are fits to
# LIGO's design curves for O4 (high sensitivity) and O5 (A+), without the narrow lines.
_BUILT_IN = {
    "O4": {-20: 3.407e-13, -14: 3.699e-7, -3: 0.8749, -2: 0.3772, -1: 9.585, 0: 4.504, 2: 0.1561},
    "O5": {-20: 2.617e-16, -6: 3.312e-3, -4: 0.1104, -3: 0.1645, -1: 1.995, 0: 1.162, 2: 0.06052},
}
_BUILT_IN_BAND = (10.0, 4000.0)
# pi M f at the merger, the ringdown, its width and the cut-off, as polynomials in the symmetric
# mass ratio (Ajith et al. 2008, arXiv:0710.2335).
_FREQUENCIES = (
    (0.29740, 0.044810, 0.095560),
    (0.59411, 0.089794, 0.19111),
    (0.50801, 0.077515, 0.022369),
    (0.84845, 0.12848, 0.27299),
)
_SOLAR_MASS_S = 4.925491e-6
_MPC_S = 1.02927125e14
_LOG_TOTAL_MASS = np.linspace(np.log(0.1), np.log(1e5), 512)
_ETA = np.linspace(0, 0.25, 17)


class OptimalSnr:
    """The SNR of a face-on binary overhead at 1 Mpc, from its detector-frame masses."""

    def __init__(self, noise: PathLike) -> None:
        if isinstance(noise, str) and noise.upper() in _BUILT_IN:
            frequency = np.geomspace(*_BUILT_IN_BAND, 1000)
            terms = _BUILT_IN[noise.upper()].items()
            power = 1e-48 * sum(size * (frequency / 100) ** slope for slope, size in terms)
        elif Path(noise).expanduser().is_file():
            frequency, amplitude = read_noise_curve(noise)
            power = amplitude**2
        else:
            raise ValueError(f"noise must be one of {list(_BUILT_IN)} or a file, got {noise!r}.")
        self._table = np.stack([_band_integral(frequency, power, eta) for eta in _ETA], axis=1)

    def __call__(self, m1: Array, m2: Array) -> Array:
        total = m1 + m2
        eta = m1 * m2 / total**2
        rows = (np.log(total) - _LOG_TOTAL_MASS[0]) / (_LOG_TOTAL_MASS[1] - _LOG_TOTAL_MASS[0])
        band = map_coordinates(self._table, [rows, eta / _ETA[1]], order=1, mode="nearest")
        size = np.sqrt(5 / 6 * eta * band) * np.pi ** (-2 / 3) / _MPC_S
        return size * (total * _SOLAR_MASS_S) ** (5 / 6)


def _band_integral(frequency: Array, power: Array, eta: float) -> Array:
    """The integral of amplitude**2 / noise for each total mass; the inspiral is f**(-7/6)."""
    scale = np.pi * np.exp(_LOG_TOTAL_MASS)[:, None] * _SOLAR_MASS_S
    merger, ring, width, cut = (np.polyval(terms, eta) / scale for terms in _FREQUENCIES)
    ringdown = (ring / merger) ** (-2 / 3) / (1 + (2 * (frequency - ring) / width) ** 2)
    rise = (frequency / merger) ** np.where(frequency < merger, -7 / 6, -2 / 3)
    amplitude = merger ** (-7 / 6) * np.where(frequency < ring, rise, ringdown) * (frequency < cut)
    # The floor keeps a sampling prior finite for binaries that merge below the band.
    return np.maximum(np.trapezoid(amplitude**2 / power, frequency), 1e-30)
