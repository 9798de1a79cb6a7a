"""Where an event is: a cone, a three-dimensional map, or a counterpart."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, in_unit, number, require
from sirenppl.data.galaxies import MAX_REDSHIFT
from sirenppl.data.priors import PriorChoice, chosen_prior
from sirenppl.data.sky import (
    FINEST_ORDER,
    SQUARE_DEGREE,
    Tiles,
    flat_order,
    nested_from_ring,
)

SMALLEST_SCATTER = 1e-4
_WHOLE_SKY = 41_253.0
_NEGLIGIBLE = 1e-9
_MOST_LOST = 0.5


class Cone:
    """An event anywhere within `area` square degrees about (`ra`, `dec`), in degrees.

    The measured `distance`, in Mpc, is Gaussian with a width of `scatter` times the true one.

    Examples
    --------
    >>> Cone(45, 75, area=10, distance=900, scatter=0.1)
    Cone(ra=45, dec=75, area=10, distance=900, scatter=0.1)
    """

    @checked_call
    def __init__(self, ra: float, dec: float, area: float, distance: float, scatter: float) -> None:
        self.ra, self.dec = checked_direction(ra, dec, "Cone")
        self.area = number(area, "Cone: area", "deg2", 1e-8, _WHOLE_SKY)
        self.distance = number(distance, "Cone: distance", "Mpc", 0.1, 1e6)
        self.scatter = number(scatter, "Cone: scatter, a fraction,", None, SMALLEST_SCATTER, 1)

    def measured_distance(self) -> tuple[float, float]:
        """With its error, in Mpc."""
        return self.distance, self.scatter * self.distance

    def __repr__(self) -> str:
        return f"Cone({', '.join(f'{name}={value:g}' for name, value in vars(self).items())})"


class Counterpart:
    """An identified host: its redshift in the CMB frame, and its direction in degrees.

    `sigma_z` is the redshift's absolute error, peculiar velocity included. Without a direction,
    the event's distance is averaged over the sky.
    """

    @checked_call
    def __init__(
        self, z: float, sigma_z: float, ra: float | None = None, dec: float | None = None
    ) -> None:
        self.z = number(z, "Counterpart: z", None, 2e-4, MAX_REDSHIFT)
        self.sigma_z = number(sigma_z, "Counterpart: sigma_z", None, 0, 5)
        if (ra is None) != (dec is None):
            raise ValueError("Counterpart: give both ra and dec, or neither.")
        self.direction = None if ra is None else checked_direction(ra, dec, "Counterpart")

    def __repr__(self) -> str:
        place = "" if self.direction is None else ", ra={:g}, dec={:g}".format(*self.direction)
        return f"Counterpart(z={self.z:g}, sigma_z={self.sigma_z:g}{place})"


class SkyMap:
    """A three-dimensional HEALPix posterior.

    Along a pixel, the distance r has the density `distnorm * r**2 * Normal(r; distmu, distsigma)`.

    Parameters
    ----------
    probability
        Of each pixel. For a multi-order map it is per steradian.
    distmu, distsigma, distnorm
        In Mpc, and Mpc^-2. `distnorm` follows from the other two if it is left out.
    nest
        Whether a flat map is NESTED or RING.
    uniq
        In place of `nest`, the UNIQ indices of a multi-order map, in any order.
    prior
        The distance prior to divide out, as for `read_events`. A map with None cannot enter a
        likelihood.

    Attributes
    ----------
    tiles, density, distmu, distsigma, distnorm
        The pixels that have a distance, in nested order, without those that together hold under
        1e-9 of the probability. `density` is per steradian.
    lost
        The probability in pixels without a distance.
    """

    @checked_call
    def __init__(
        self,
        probability: Array,
        distmu: Array,
        distsigma: Array,
        distnorm: Array | None = None,
        *,
        nest: bool | None = None,
        uniq: Array | None = None,
        prior: PriorChoice | None = "euclidean",
    ) -> None:
        if (nest is None) == (uniq is None):
            raise ValueError("SkyMap: give nest=True or False for a flat map, or else uniq=.")
        if prior is not None:
            chosen_prior(prior)
        self.prior, probability = prior, np.asarray(probability, float).ravel()
        layers = [
            np.ravel(in_unit(values, unit, "SkyMap: a distance layer"))
            for values, unit in ((distmu, "Mpc"), (distsigma, "Mpc"), (distnorm, "Mpc-2"))
            if values is not None
        ]
        if any(np.size(v) != probability.size for v in (*layers, uniq) if v is not None):
            raise ValueError("SkyMap: the layers differ in length.")
        require(probability >= 0, probability, "SkyMap: the probability is negative or NaN")
        rows, tiles, shares = _weighty_tiles(probability, nest, uniq)
        mu, sigma, *given = (values[rows].astype(float) for values in layers)
        with np.errstate(all="ignore"):
            norm = given[0] if given else ansatz_norm(mu, sigma)
            usable = np.isfinite(mu + sigma + norm) & (sigma > 0) & (norm > 0)
        self.lost = float(shares[~usable].sum())
        if self.lost > _MOST_LOST:
            raise ValueError(
                f"the map has no distance for {self.lost:.0%} of its probability, and a siren "
                "needs distances."
            )
        self.tiles = Tiles(tiles.start[usable], tiles.stop[usable])
        self.density = shares[usable] / self.tiles.areas
        self.distmu, self.distsigma, self.distnorm = mu[usable], sigma[usable], norm[usable]

    def area(self, level: float = 0.9) -> float:
        """The area of the credible region, in square degrees."""
        ranked = np.argsort(-self.density)
        areas = self.tiles.areas[ranked]
        within = np.interp(level, np.cumsum(self.density[ranked] * areas), np.cumsum(areas))
        return float(within / SQUARE_DEGREE)

    def distance(self) -> tuple[float, float]:
        """The mean and the standard deviation of the distance, in Mpc."""
        weights = self.density * self.tiles.areas * self.distnorm
        total, first, second = half_moments(self.distmu, self.distsigma, 4)[2:] @ weights
        return float(first / total), math.sqrt(second / total - (first / total) ** 2)

    measured_distance = distance

    def __repr__(self) -> str:
        mean, spread = self.distance()
        prior = "a function" if callable(self.prior) else self.prior or "unknown"
        return (
            f"<SkyMap: {self.area():.4g} deg2 (90%), {mean:.4g} +- {spread:.3g} Mpc; "
            f"distance prior {prior}; {self.lost:.1%} without a distance>"
        )


def ansatz_norm(mu: Array, sigma: Array) -> Array:
    """DISTNORM.

    >>> round(float(ansatz_norm(np.array(-100.0), np.array(200.0))), 10)
    0.0001192525
    """
    return 1 / half_moments(mu, sigma, 2)[2]


def half_moments(mu: Array, sigma: Array, highest: int) -> Array:
    """The integrals of r**k Normal(r; mu, sigma) over r > 0, for k up to `highest`."""
    share = ndtr(mu / sigma)
    moments = [share, mu * share + sigma * np.exp(-((mu / sigma) ** 2) / 2) / math.sqrt(math.tau)]
    for k in range(1, highest):
        moments.append(mu * moments[k] + k * sigma**2 * moments[k - 1])
    return np.array(moments)


def _weighty_tiles(
    probability: Array, nest: bool | None, uniq: Array | None
) -> tuple[Array, Tiles, Array]:
    """The rows that hold the probability, in nested order, with their tiles and shares."""
    if uniq is None:
        order: Any = flat_order(len(probability), "The map")
    else:
        uniq = np.asarray(uniq).ravel().astype(np.int64)
        firsts = 4 * np.int64(4) ** np.arange(FINEST_ORDER + 1)
        require((uniq >= 4) & (uniq // 4 < firsts[-1]), uniq, "SkyMap: UNIQ is out of range")
        order = np.searchsorted(firsts, uniq, side="right") - 1
        probability = probability * (math.pi / 3) / 4.0**order
    if abs((total := probability.sum()) - 1) > 0.05:
        raise ValueError(f"the map's probabilities add up to {total:.4g}, not to 1.")
    rows = np.flatnonzero(probability > _NEGLIGIBLE / 2 / len(probability))
    ranked = rows[np.argsort(probability[rows])]
    rows = ranked[np.cumsum(probability[ranked]) > _NEGLIGIBLE / 2]
    if uniq is None:
        tiles = Tiles.of(rows if nest else nested_from_ring(rows, order), order)
    else:
        tiles = Tiles.of(uniq[rows] - firsts[order[rows]], order[rows])
    rising = np.argsort(tiles.start)
    rows, tiles = rows[rising], Tiles(tiles.start[rising], tiles.stop[rising])
    if (tiles.start[1:] < tiles.stop[:-1]).any():
        raise ValueError("the map's tiles overlap.")
    return rows, tiles, probability[rows] / total


def checked_direction(ra: Any, dec: Any, owner: str) -> tuple[float, float]:
    return (
        number(ra, f"{owner}: the right ascension ra, in degrees,", "deg", -360, 360),
        number(dec, f"{owner}: the declination dec, in degrees,", "deg", -90, 90),
    )
