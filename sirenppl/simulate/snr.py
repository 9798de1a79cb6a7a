"""Signal-to-noise ratios of non-spinning binaries in one detector."""

from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

from sirenppl.data.columns import Array
from sirenppl.readers.files import PathLike
from sirenppl.readers.noise import read_noise_curve

# LIGO's design curves for O4 (high sensitivity) and O5 (A+) without the narrow lines: the amplitude
# spectral density in 1e-24 per root Hz at the knots, in Hz.
_KNOTS = (10, 13, 16, 20, 24, 30, 40, 55, 75, 100, 150, 250, 400, 600, 1000, 2000, 4000)
_BUILT_IN = {
    "O4": (
        6660, 1540, 312, 45.9, 15.1, 10.1, 6.64, 5.3, 4.45,
        3.92, 3.44, 3.1, 3.06, 3.43, 4.57, 8.16, 17.2,
    ),
    "O5": (
        323, 37.1, 20.5, 12.2, 8.46, 5.69, 3.74, 2.66, 2.14,
        1.87, 1.65, 1.54, 1.62, 1.91, 2.72, 5.05, 9.93,
    ),
}  # fmt: skip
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
            frequency = np.geomspace(_KNOTS[0], _KNOTS[-1], 1000)
            log_amplitudes = np.log(_BUILT_IN[noise.upper()])
            amplitude = 1e-24 * np.exp(np.interp(np.log(frequency), np.log(_KNOTS), log_amplitudes))
        elif Path(noise).expanduser().is_file():
            frequency, amplitude = read_noise_curve(noise)
        else:
            raise ValueError(f"noise must be one of {list(_BUILT_IN)} or a file, got {noise!r}.")
        power = amplitude**2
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
