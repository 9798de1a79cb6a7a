"""A clustered universe of galaxies."""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.sky import (
    FINEST_ORDER,
    SQUARE_DEGREE,
    Tiles,
    cap_radius,
    centre_of,
    order_for,
    pixels_near,
    unit_vectors,
)
from sirenppl.fiducial import Fiducial
from sirenppl.luminosity import Schechter, schechter

MAX_GALAXIES = 100_000_000
_WHOLE_SKY = 4 * math.pi / SQUARE_DEGREE
# Planck 2018 (arXiv:1807.06209), for the power spectrum.
_SPECTRUM = {"H0": 67.66, "sigma8": 0.81, "ns": 0.965, "relspecies": False}
_BARYON_SHARE = 0.158
_SOLAR_K_MAGNITUDE = 3.27
_MASS_PER_LIGHT, _MASS_SCATTER = 0.7, 0.15
_SFR_SCATTER, _QUENCHED_MASS, _QUENCHED_DROP = 0.3, 10.6, 1.5

type Seed = int | np.random.Generator | None


class DensityField:
    """A periodic lognormal field with the linear matter power spectrum of today, times `bias**2`.

    It has `cells` cubed cells of `cell` Mpc/h, and repeats beyond them.
    """

    @checked_call
    def __init__(
        self,
        Om0: float = 0.3065,
        *,
        bias: float = 1.0,
        cell: float = 6.0,
        cells: int = 128,
        random_seed: Seed = None,
    ) -> None:
        if not (bias > 0 and cell > 0 and 8 <= cells <= 512):
            raise ValueError("bias and cell must be positive, and cells between 8 and 512.")
        shape, waves = (cells,) * 3, math.tau * fft.fftfreq(cells, cell)
        k = np.sqrt(sum(axis**2 for axis in np.ix_(waves, waves, waves[: cells // 2 + 1])))
        # A cell holds the mean over its volume.
        power = bias**2 * np.exp(_log_power(Om0)(np.log(k.clip(1e-4))) - (k * cell) ** 2 / 12)
        correlation = fft.irfftn(power * (k > 0), shape) / cell**3
        # The Gaussian field whose exponential has that correlation (Coles and Jones 1991). A strong
        # field asks for slightly negative power at the grid's scale.
        gaussian_power = fft.rfftn(np.log1p(correlation)).real.clip(0)
        noise = fft.rfftn(np.random.default_rng(random_seed).normal(size=shape))
        density = np.exp(fft.irfftn(noise * np.sqrt(gaussian_power), shape))
        self.cell, self.density = cell, density / density.mean()

    def at(self, positions: Array) -> Array:
        """The density over its mean, at rows of (x, y, z) in Mpc/h."""
        return self.density[*(np.floor(positions.T / self.cell).astype(int) % len(self.density))]


@checked_call
def universe(
    cosmology: Cosmology,
    z_range: tuple[float, float],
    density: float = 0.003,
    *,
    area: float = _WHOLE_SKY,
    centre: tuple[float, float] = (0.0, 90.0),
    band: str | Schechter = "K",
    field: DensityField | None = None,
    random_seed: Seed = None,
) -> Galaxies:
    """Every host galaxy in a cap of sky, with exact redshifts.

    The columns are `ra`, `dec`, `z`, `sigma_z`, the apparent `magnitude`, `luminosity` over the
    band's L*, `stellar_mass` (solar masses) and `sfr` (solar masses per year).

    Parameters
    ----------
    density
        Galaxies per (Mpc/h)^3.
    area, centre
        The cap, in square degrees and as (ra, dec). By default, the whole sky.
    field
        The clustering. By default a new `DensityField` for this cosmology.
    """
    if not 0 <= z_range[0] < z_range[1] <= 20 or not density > 0 or not area > 0:
        raise ValueError("z_range must rise within 0 to 20, and density and area be positive.")
    rng, space = np.random.default_rng(random_seed), Fiducial(cosmology)
    field = field or DensityField(space.Om0, random_seed=rng)
    near, far = (space.distance(max(z, 1e-9)) / (1 + z) for z in z_range)
    expected = density * min(area, _WHOLE_SKY) * SQUARE_DEGREE * (far**3 - near**3) / 3
    if expected > MAX_GALAXIES:
        raise ValueError(
            f"That would be {expected:.3g} galaxies, and the limit is {MAX_GALAXIES:.3g}. "
            "Lower the density, the area or the depth."
        )
    nodes = np.linspace(max(z_range[0], 1e-9), z_range[1], 20_000)
    radii = space.distance(nodes) / (1 + nodes)
    edges = np.linspace(*z_range, math.ceil(np.abs(np.diff(radii)).sum() / field.cell) + 1)
    volumes = np.append(0, np.cumsum(space.volume((nodes[1:] + nodes[:-1]) / 2) * np.diff(nodes)))
    volumes *= space.HUBBLE_DISTANCE**3
    origin = rng.random(3) * field.cell * len(field.density)
    shells = []
    for low, high in pairwise(edges):
        enclosed, radius = (
            np.interp([low, high], nodes, volumes),
            np.interp((low + high) / 2, nodes, radii),
        )

        def per_steradian(
            directions: Array, radius: float = radius, depth: float = np.ptp(enclosed)
        ) -> Array:
            return density * depth * field.at(origin + radius * directions)

        ra, dec = _scatter(per_steradian, centre, cap_radius(area), field.cell / radius, rng)
        shells.append((ra, dec, np.interp(rng.uniform(*enclosed, size=len(ra)), volumes, nodes)))
    ra, dec, z = map(np.concatenate, zip(*shells, strict=True))
    columns = {"ra": ra, "dec": dec, "z": z, "sigma_z": np.zeros_like(z)}
    return Galaxies(columns | _properties(z, schechter(band), space, rng))


def _scatter(
    per_steradian: Callable[[Array], Array],
    centre: tuple[float, float],
    radius: float,
    resolution: float,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The ra and dec of a Poisson process in a cap."""
    order = order_for(min(resolution, radius / 2))
    pixels = pixels_near(*centre, radius, order, inclusive=True)
    expected = per_steradian(unit_vectors(*centre_of(pixels, order))) * math.pi / 3 / 4**order
    tiles = Tiles.of(np.repeat(pixels, rng.poisson(expected)), order)
    ra, dec = centre_of(rng.integers(tiles.start, tiles.stop), FINEST_ORDER)
    inside = unit_vectors(ra, dec) @ unit_vectors(*centre) >= math.cos(radius)
    return ra[inside], dec[inside]


def _properties(
    z: Array, band: Schechter, space: Fiducial, rng: np.random.Generator
) -> dict[str, Array]:
    """Mass follows light with scatter. Star formation follows mass, and stops in most giants."""
    M = np.interp(rng.random(len(z)), *band.cumulative()[::-1])
    log_light = 0.4 * (_SOLAR_K_MAGNITUDE - M) - 2 * math.log10(space.h)
    log_mass = log_light + math.log10(_MASS_PER_LIGHT) + rng.normal(0, _MASS_SCATTER, len(z))
    is_quenched = rng.logistic(_QUENCHED_MASS, 0.3, len(z)) < log_mass
    log_sfr = 0.7 * (log_mass - 10) + rng.normal(0, _SFR_SCATTER, len(z))
    return {
        "magnitude": M + band.modulus(z, space),
        "luminosity": band.luminosity(M),
        "stellar_mass": 10**log_mass,
        "sfr": 10 ** (log_sfr - _QUENCHED_DROP * is_quenched),
    }


@cache
def _log_power(Om0: float) -> CubicSpline:
    """ln P against ln k, in Mpc/h, from the transfer function of Eisenstein and Hu."""
    from colossus.cosmology.cosmology import Cosmology  # Only simulations need it.

    model = Cosmology("mock", Om0=Om0, Ob0=_BARYON_SHARE * Om0, persistence="", **_SPECTRUM)
    k = np.geomspace(1e-4, 100, 600)
    return CubicSpline(np.log(k), np.log(model.matterPowerSpectrum(k)))
