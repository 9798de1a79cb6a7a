"""A catalogue under one weighting: each galaxy's weight and redshift posterior."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sirenppl.completeness import Completeness
from sirenppl.data.columns import Array, require
from sirenppl.data.galaxies import Galaxies
from sirenppl.fiducial import Fiducial
from sirenppl.hosts.cells import NEAREST, masses_at_edges, tabulated_moments
from sirenppl.hosts.kernels import MOMENTS, Prior, Redshifts, add_moments
from sirenppl.hosts.losses import MAGNITUDE_FLAG
from sirenppl.luminosity import Schechter
from sirenppl.weights import Luminosity

GALAXY_REACH = 5.5
_FAR_REACH = 12.0
_NODES = 16_384
_MAGNITUDE_STEP = 0.002
# A redshift that puts a galaxy beyond the luminosity function's ends is only very unlikely.
_BEYOND_BAND = -40.0
_POWER_BINS = 10
_CELLS_AT_ONCE = 1_000_000
_NONE = np.empty(0)


class Sample(NamedTuple):
    """The galaxies that a `Hosts` uses, in order of their pixels."""

    galaxies: Galaxies
    rows: Array
    redshifts: Redshifts
    support: tuple[float, float]
    """The redshifts between which the galaxies truly lie."""

    def column(self, name: str) -> Array:
        return self.galaxies.numbers(name)[self.rows]

    def absolute(self, name: str, band: Schechter, fiducial: Fiducial) -> Array:
        """Absolute magnitudes at the measured redshifts."""
        return self.column(name) - band.modulus(self.redshifts.z.clip(NEAREST), fiducial)


class Weighting:
    """The weighted galaxies.

    With a luminosity function, a galaxy's prior is the density of galaxies of its magnitude, and
    a luminosity weight is taken at the true redshift. Summed over the catalogue, the posteriors
    then give the volume times the completeness, whatever the errors.

    Attributes
    ----------
    power
        The mean weight grows as luminosity**power.
    """

    def __init__(
        self, sample: Sample, weight: Any, completeness: Completeness, fiducial: Fiducial
    ) -> None:
        self._sample, self.power = sample, 0.0
        magnitude, band = completeness.magnitude, completeness.band
        is_tabulated = sample.galaxies.densities is not None
        follows_z = isinstance(weight, Luminosity) and not is_tabulated
        if follows_z and (magnitude or weight.magnitude).lower() == weight.magnitude.lower():
            magnitude, band, self.power = weight.magnitude, band or weight.band, weight.power
            _require_magnitudes(sample, magnitude)
            self._weights = np.ones(len(sample.rows))
        else:
            follows_z, self._weights = False, _fixed_weights(sample, weight, fiducial)
        self._redshifts, faintest = sample.redshifts, completeness.faintest(fiducial)
        if band and magnitude:
            self._redshifts = sample.redshifts._replace(magnitude=sample.column(magnitude))
            if weight is not None and not follows_z:
                self.power = self._power(completeness, fiducial)
            if is_tabulated:
                M = sample.absolute(magnitude, band, fiducial)
                self._weights = self._weights * (band.holds(M) & (faintest >= M))

        def density(z: Array) -> Array:
            share = 1.0 if completeness.band else completeness.shape(z, z, 0.0, fiducial)
            return fiducial.volume(z) * share

        self._prior = _prior(density, sample.support, band, self.power, fiducial)._replace(
            faintest=float(faintest), keeps_weight=not follows_z
        )

    def moments(
        self,
        members: Array,
        edges: Array,
        rows: Array | None = None,
        count: int = 1,
        factors: Array = _NONE,
    ) -> Array:
        """The members' weight, times any `factors`, as (row, cell, power) moments."""
        return self._tally(members, edges, rows, count, factors)[0]

    def each_alone(
        self, members: Array, edges: Array, width: int = 0
    ) -> Iterator[tuple[Array, Array]]:
        """Chunks of places in `members`, and those galaxies' (galaxy, edge) weights.

        A chunk is also small enough for an array of (galaxy, `width`).
        """
        parts = len(members) * max(len(edges), width) // _CELLS_AT_ONCE + 1
        for chunk in np.array_split(np.arange(len(members)), parts):
            moments = self.moments(members[chunk], edges, np.arange(len(chunk)), len(chunk))
            yield chunk, masses_at_edges(moments)

    def total(self, edges: Array) -> tuple[Array, int]:
        """All galaxies' (cell, power) moments, and how many have no weight in the cells."""
        moments, absent = self._tally(np.arange(len(self._weights)), edges, None, 1, _NONE)
        return moments[0], absent

    def _tally(
        self, members: Array, edges: Array, rows: Array | None, count: int, factors: Array
    ) -> tuple[Array, int]:
        if (tabulated := self._sample.galaxies.densities) is not None:
            places = np.zeros_like(members) if rows is None else rows, self._sample.rows[members]
            weights = self._weights[members] * (factors if len(factors) else 1)
            gather = sparse.csr_array((weights, places), shape=(count, len(tabulated[1])))
            basis = tabulated_moments(tabulated[0], edges)
            return np.tensordot(gather @ tabulated[1], basis, 1), int(np.sum(weights == 0))
        moments = np.zeros((count, len(edges) - 1, MOMENTS))
        rows = members[:0] if rows is None else rows
        inputs = self._redshifts, self._weights, self._prior
        return moments, add_moments(*inputs, members, rows, factors, edges, moments)

    def _power(self, completeness: Completeness, fiducial: Fiducial) -> float:
        """The slope of ln(mean weight) in ln(luminosity), among the better redshifts."""
        band, magnitude, (z, sigma, *_) = completeness.band, completeness.magnitude, self._redshifts
        if completeness.power is not None or not (band and magnitude):
            return completeness.power or 0.0
        M, error = self._sample.absolute(magnitude, band, fiducial), sigma / z.clip(NEAREST)
        usable = band.holds(M) & (error <= max(np.median(error), 0.05))
        if usable.sum() >= 10 * _POWER_BINS:
            bins = np.array_split(np.flatnonzero(usable)[np.argsort(M[usable])], _POWER_BINS)
            means = np.array(
                [[band.luminosity(M[k]).mean(), self._weights[k].mean()] for k in bins]
            )
            if (means > 0).all():
                return float(np.polyfit(np.log(means[:, 0]), np.log(means[:, 1]), 1)[0])
        raise ValueError(
            "Too few galaxies have weights to fit how these grow with luminosity: give "
            "MagnitudeLimit(..., power=)."
        )


def gaussian_moments(
    z: Any, sigma: Any, weights: Any, edges: Array, prior: Callable[[Array], Array] = np.ones_like
) -> Array:
    """The (cell, power) moments of a few hosts with Gaussian errors, far into their tails."""
    z, sigma, weights = (np.array(values, float, ndmin=1) for values in (z, sigma, weights))
    tables = _prior(prior, (0.0, np.max(z + _FAR_REACH * sigma)))._replace(reach=_FAR_REACH)
    moments, members = np.zeros((1, len(edges) - 1, MOMENTS)), np.arange(len(z))
    redshifts = Redshifts(z, sigma, _NONE, _NONE, _NONE)
    add_moments(redshifts, weights, tables, members, members[:0], _NONE, edges, moments)
    return moments[0]


def _prior(
    density: Callable[[Array], Array],
    support: tuple[float, float],
    band: Schechter | None = None,
    power: float = 0.0,
    fiducial: Fiducial | None = None,
) -> Prior:
    roots, root_step = np.linspace(0, np.sqrt(support[1]), _NODES, retstep=True)
    z = np.maximum(roots, root_step / 2) ** 2
    by_redshift = np.column_stack([np.log(np.maximum(density(z), 1e-200)), np.zeros_like(z)])
    by_magnitude, brightest = np.zeros((2, 2)), 0.0
    if band and fiducial:
        by_redshift[:, 1] = band.modulus(z, fiducial)
        M = np.arange(band.bright - 1.5 * _MAGNITUDE_STEP, band.faint + 0.01, _MAGNITUDE_STEP)
        log_density = band.log_density(M) + np.where(band.holds(M), 0, _BEYOND_BAND)
        factor = band.luminosity(M) ** power * band.holds(M)
        by_magnitude, brightest = np.column_stack([log_density.clip(-400), factor]), float(M[0])
    tables = by_redshift, float(root_step), by_magnitude, brightest, _MAGNITUDE_STEP
    return Prior(*tables, float(support[0]), float(support[1]), GALAXY_REACH, np.inf, True)


def _require_magnitudes(sample: Sample, magnitude: str) -> None:
    values = sample.galaxies.numbers(magnitude)
    usable = np.ones(len(values), bool)
    usable[sample.rows] = np.abs(values[sample.rows]) < MAGNITUDE_FLAG
    require(usable, values, f"Hosts: the magnitude {magnitude!r} is missing or a flag")


def _fixed_weights(sample: Sample, weight: Any, fiducial: Fiducial) -> Array:
    if weight is None:
        return np.ones(len(sample.rows))
    if isinstance(weight, Luminosity):
        _require_magnitudes(sample, weight.magnitude)
        M = sample.absolute(weight.magnitude, weight.band, fiducial)
        return weight.band.luminosity(M) ** weight.power * weight.band.holds(M)
    values = checked_weights(sample.galaxies, weight, sample.rows)
    return values / (values.max() or 1.0)


def checked_weights(galaxies: Galaxies, weight: Any, rows: Array | slice) -> Array:
    """The weights of some rows, from a column's name or an array."""
    label = f"The weight {weight!r}" if isinstance(weight, str) else "The weight"
    values = galaxies.numbers(weight) if isinstance(weight, str) else _array(weight)
    if values.shape != (len(galaxies),):
        raise ValueError(f"{label} has the shape {values.shape}, for {len(galaxies):,} galaxies.")
    usable = np.ones(len(values), bool)
    usable[rows] = np.isfinite(values[rows])
    require(usable, values, f"{label} is missing or infinite")
    usable[rows] = values[rows] >= 0
    require(usable, values, f"{label} is negative")
    return values[rows]


def _array(weight: Any) -> Array:
    try:
        return np.ma.filled(np.ma.asarray(getattr(weight, "value", weight), float), np.nan)
    except (TypeError, ValueError) as error:
        raise TypeError(
            "weight must be a column's name, an array of numbers or a model from sp.weights. "
            "To sample the weighting, use sp.weights.Mixture."
        ) from error
