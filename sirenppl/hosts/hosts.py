"""A catalogue, its weights and its completeness, put together."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from sirenppl.completeness import Complete, Completeness, Constant
from sirenppl.cosmology import Cosmology
from sirenppl.data.columns import WEIGHTS, Array
from sirenppl.data.digests import digest
from sirenppl.data.footprints import sky_mask
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.localisations import Cone
from sirenppl.data.sky import Tiles, cap_radius, order_for, pixels_near, unit_vectors
from sirenppl.data.sky_values import SkyValues
from sirenppl.fiducial import Fiducial
from sirenppl.hosts import extent
from sirenppl.hosts.cells import NEAREST, cell_edges
from sirenppl.hosts.kernels import Redshifts
from sirenppl.hosts.losses import MAGNITUDE_FLAG, Loss, beyond_band, combined, misplaced_footprint
from sirenppl.hosts.weighting import GALAXY_REACH, Sample, Weighting
from sirenppl.luminosity import Schechter
from sirenppl.numerics.declared import Declared, brief
from sirenppl.numerics.parameters import Parameter, Tensor, fixed_value
from sirenppl.weights import Luminosity, Mixture

_ROUNDING = 1e-9
_WEIGHTLESS = "without weight in z_range"
_OUTSIDE = "outside the footprint"
_UNMEASURED = "without a magnitude"
_CHECKED_GALAXIES = 100_000


class Hosts(Declared):
    """Where mergers can happen: in the catalogued galaxies, and in those that it misses.

    Relative to a uniform universe, the hosts' density is `catalogue / n + 1 - f`. Here f is the
    completeness, which is 0 outside `z_range` and `footprint`, and n is such that the catalogue
    holds the share f of the hosts.

    Parameters
    ----------
    completeness
        A model from `sp.completeness`, or a constant fraction, which may be sampled.
    weight
        A column's name, an array, or a model from `sp.weights`. By default all are equal; if the
        catalogue has a column of weights, say so with `weight=1`.
    z_range
        The true redshifts that the catalogue covers. By default, its own extent.
    footprint
        A HEALPix map in RING order of booleans, or of the share of each pixel that was observed.
        By default, the pixels that hold galaxies; or, for a `Cone` and a constant fraction, the
        cone.
    fiducial
        The fixed cosmology of the galaxies' redshift priors and absolute magnitudes, in which H0
        plays no part. By default, Planck15_LAL.

    Attributes
    ----------
    left_out
        How many galaxies are not used, by reason.
    sample.support
        The redshifts between which the galaxies' redshift priors run.
    """

    _route = "Give completeness=sp.completeness.Custom(function), weight=, z_range= or footprint=."

    def __init__(
        self,
        galaxies: Galaxies,
        *,
        completeness: Completeness | Parameter,
        weight: Any = None,
        z_range: tuple[float, float] | None = None,
        footprint: Any = None,
        fiducial: Cosmology | None = None,
    ) -> None:
        self.galaxies = galaxies if isinstance(galaxies, Galaxies) else Galaxies(galaxies)
        self.model = _completeness_model(completeness)
        self.fiducial, self.fraction = Fiducial.of(fiducial), self.model.fraction
        self.is_complete = isinstance(self.model, Complete)
        self.is_empty = fixed_value(self.fraction) == 0
        self.is_constant = isinstance(self.model, Constant)
        self.has_footprint = footprint is not None
        if self.is_complete and self.has_footprint:
            raise ValueError(
                "Complete() has no missing hosts anywhere. For a catalogue that is complete within "
                "a footprint, give completeness=1.0."
            )
        self.left_out: dict[str, int] = {}

        rows, self.pixels = self._select(footprint)
        columns = ("z", "sigma_z", "outlier_fraction", "outlier_sigma", "")
        table = self.galaxies.table
        redshifts = Redshifts(*(table[c][rows] if c in table else np.empty(0) for c in columns))
        self.z_range, support = self._reach(redshifts, z_range)
        reach = np.abs(redshifts.z - np.mean(self.z_range)) - GALAXY_REACH * redshifts.sigma
        if not len(redshifts.outlier_fraction):
            self._leave_out(_WEIGHTLESS, np.sum(reach > np.ptp(self.z_range) / 2))
        self.sample = Sample(self.galaxies, rows, redshifts, support)
        if self.is_constant and not self.is_empty:
            self._refuse_falling_density()
        weight = _stated_weight(weight, self.galaxies)
        self._weight = weight
        is_mixture = isinstance(weight, Mixture)
        self.shares: list[Tensor] = weight.shares if is_mixture else [pt.constant(1.0)]
        self.weightings = [
            Weighting(self.sample, part, self.model, self.fiducial)
            for part in (weight.weights if is_mixture else [weight])
        ]
        self._totals: dict[bytes, Array] = {}

    def completeness(self, z: Any) -> Tensor:
        """The catalogued share of the hosts' weight at fixed redshifts, over the footprint."""
        z = np.atleast_1d(np.asarray(z, float))
        if self.is_complete:
            return pt.ones(z.shape)
        areas = self.survey.areas(Tiles.whole_sky()).toarray()[0, 1:]
        parts = [areas @ shape[1:] / areas.sum() for shape in self.shapes(z)]
        return self.fraction * sum(s * part for s, part in zip(self.shares, parts, strict=True))

    def shapes(self, z: Array) -> Array:
        """The (weighting, limit, z) completeness, before the constant fraction."""
        inside = (z >= self.z_range[0]) & (z <= self.z_range[1])
        limits = self.survey.limits[1:, None]
        shapes = np.zeros((len(self.weightings), len(limits) + 1, len(z)))
        for shape, weighting in zip(shapes, self.weightings, strict=True):
            at = z[inside].clip(NEAREST)
            shape[1:, inside] = self.model.shape(at, limits, weighting.power, self.fiducial)
        return shapes

    def edges(self, step: float, breaks: tuple[float, ...] = ()) -> Array:
        """Cells across the catalogue's redshifts."""
        return cell_edges(step, *self.z_range, breaks)

    def total_moments(self, edges: Array) -> Array:
        """The whole catalogue's (weighting, cell, power) moments."""
        if (key := edges.tobytes()) not in self._totals:
            tallies = [w.total(edges) for w in self.weightings]
            self._totals[key] = np.array([moments for moments, _ in tallies])
            self._leave_out(_WEIGHTLESS, min(absent for _, absent in tallies))
            if not (self._totals[key][..., 0].sum(axis=1) > 0).all():
                raise ValueError(f"No galaxy has any weight: {self!r}.")
        return self._totals[key]

    @cached_property
    def unexpected_loss(self) -> Loss:
        """The share of the otherwise usable galaxies that is lost for an undeclared reason.

        It comes with the cause, as the end of a sentence about those galaxies; "" if none is lost.
        A magnitude limit, a `z_range`, and a footprint within the catalogue are declared cuts.

        Examples
        --------
        >>> from sirenppl.completeness import MagnitudeLimit
        >>> table = {"ra": [1, 2], "dec": [0, 0], "z": [0.02] * 2, "sigma_z": [0, 0]}
        >>> model = MagnitudeLimit("Ks", 11.75, "K")
        >>> Hosts(table | {"Ks": [11, 99]}, completeness=model, z_range=(0, 0.1)).unexpected_loss
        Loss(share=0.5, cause="have no magnitude in the column 'Ks'")
        """
        if self.is_empty:
            return Loss(0.0, "")
        found = []
        if missing := self.left_out.get(_UNMEASURED):
            cause = f"have no magnitude in the column {self.model.magnitude!r}"
            found.append(Loss(missing / (missing + len(self.sample.rows)), cause))
        if outside := self.left_out.get(_OUTSIDE):
            found.append(misplaced_footprint(self.survey, self.galaxies.sky_index[1], outside))
        z = self.sample.redshifts.z
        some = np.flatnonzero((z >= self.z_range[0]) & (z <= self.z_range[1]))
        some = some[:: len(some) // _CHECKED_GALAXIES + 1]
        redshifts = Redshifts(*(v[some] if len(v) else v for v in self.sample.redshifts))
        limits = self.survey.limits[self.survey.at(self.pixels[some])[0]]
        for column, band in self._bands() if len(some) else ():
            magnitudes = self.galaxies.numbers(column)[self.sample.rows[some]]
            own = limits if column == self.model.magnitude else np.inf
            found.append(beyond_band(band, column, magnitudes, own, redshifts, self.fiducial))
        return combined(found)

    def _bands(self) -> set[tuple[str, Schechter]]:
        """Each column of magnitudes that is used, with its luminosity function."""
        weights = self._weight.weights if isinstance(self._weight, Mixture) else [self._weight]
        users: list[Any] = [self.model, *(w for w in weights if isinstance(w, Luminosity))]
        return {(user.magnitude, user.band) for user in users if user.magnitude and user.band}

    @cached_property
    def directions(self) -> Array:
        """The galaxies' unit vectors."""
        return unit_vectors(*(self.galaxies[name][self.sample.rows] for name in ("ra", "dec")))

    def counts_in_halves(self, depth: float, end: float) -> tuple[int, int, float]:
        """The galaxies in the near and the far half of the volume to `depth`, and where they meet.

        Measured redshifts up to `end` count in the far half.
        """
        nodes = np.linspace(self.z_range[0], depth, 1000)
        volume = np.cumsum(self.fiducial.volume(nodes.clip(NEAREST)))
        middle = float(np.interp(volume[-1] / 2, volume, nodes))
        near, far = np.histogram(self.sample.redshifts.z, [self.z_range[0], middle, end])[0]
        return int(near), int(far), middle

    def in_tiles(self, tiles: Tiles) -> tuple[Array, Array]:
        """The galaxies in the tiles, as places in the sample, and the tile of each."""
        first, last = np.searchsorted(self.pixels, tiles)
        tile = np.repeat(np.arange(len(first)), last - first)
        return np.arange(len(tile)) + (last - np.cumsum(last - first))[tile], tile

    def in_cone(self, cone: Cone) -> Array:
        radius = cap_radius(cone.area)
        order = order_for(radius / 12)
        near, inner = (
            pixels_near(cone.ra, cone.dec, reach, order, inclusive)
            for reach, inclusive in ((radius, True), (0.8 * radius, False))
        )
        members, tile = self.in_tiles(Tiles.of(near, order))
        keep = np.isin(near, inner)[tile]
        rows = self.sample.rows[members[~keep]]
        directions = unit_vectors(self.galaxies["ra"][rows], self.galaxies["dec"][rows])
        chords = np.linalg.norm(directions - unit_vectors(cone.ra, cone.dec), axis=1)
        keep[~keep] = chords <= 2 * math.sin(radius / 2)
        return members[keep]

    @cached_property
    def digest(self) -> str:
        """A hash of the catalogue, and of weights that were given as an array."""
        return digest(self.galaxies.table, self.galaxies.densities, self._weight)

    def __repr__(self) -> str:
        reasons = "".join(f"; {count:,} {reason}" for reason, count in self.left_out.items())
        return (
            f"<Hosts: {len(self.galaxies):,} galaxies, {self.model!r}, "
            f"weight {brief(self._weight)}, "
            f"z = {self.z_range[0]:.3g} to {self.z_range[1]:.3g}{reasons}>"
        )

    def _leave_out(self, reason: str, count: int | np.integer) -> None:
        if count:
            self.left_out[reason] = int(count)

    def _select(self, footprint: Any) -> tuple[Array, Array]:
        """Set the survey, and give the rows and the pixels of the galaxies that belong to it."""
        rows, pixels = self.galaxies.sky_index
        if footprint is not None:
            covered = sky_mask(footprint)
        else:
            covered = SkyValues.uniform(1) if self.is_complete else extent.own_footprint(pixels)
        self.survey = extent.Survey(covered, self.model.limits(self.galaxies))
        limit = self.survey.limits[self.survey.at(pixels)[0]]
        keep = limit > -np.inf
        self._leave_out(_OUTSIDE, np.sum(~keep))
        if self.model.magnitude:
            magnitude = self.galaxies.numbers(self.model.magnitude)[rows]
            is_measured = np.abs(magnitude) < MAGNITUDE_FLAG
            self._leave_out(_UNMEASURED, np.sum(keep & ~is_measured))
            keep &= is_measured
            self._leave_out("fainter than the limit", np.sum(keep & (magnitude > limit)))
            keep &= magnitude <= limit
        if not keep.any():
            raise ValueError(f"Hosts: no galaxy is left. Left out: {self.left_out}.")
        return (rows, pixels) if keep.all() else (rows[keep], pixels[keep])

    def _reach(
        self, redshifts: Redshifts, z_range: tuple[float, float] | None
    ) -> tuple[tuple[float, float], tuple[float, float]]:
        """The redshifts that count, and those between which the galaxies truly lie."""
        z, sigma = redshifts.z, redshifts.sigma
        farthest = max(float(np.max(z + GALAXY_REACH * sigma)), NEAREST) * (1 + _ROUNDING)
        outliers = float(redshifts.outlier_fraction.sum())
        ends = extent.RedshiftEdges(z, sigma, outliers, self._smooth_density)
        if z_range is not None:
            if np.shape(z_range) != (2,) or not 0 <= z_range[0] < z_range[1] < math.inf:
                raise ValueError(f"z_range must rise from 0 or more to a finite end: {z_range}.")
            low, high = map(float, z_range)
        elif self.is_complete or self.is_empty:
            low, high = 0.0, farthest
        else:
            low, high = ends.own_range()
            low = low if self.is_constant else 0.0
        high = min(high, self.model.z_max)
        if not high > max(low, NEAREST):
            raise ValueError("Hosts: the galaxies span no range of redshifts, so give z_range.")
        low, high = low * (1 - _ROUNDING), high * (1 + _ROUNDING)
        start, end = ends.support(low, high)
        return (low, high), (start, high if end == high else min(end, farthest))

    def _smooth_density(self, z: Array) -> Array:
        """The galaxies' density in redshift that the volume and a typical magnitude limit give."""
        volume = self.fiducial.volume(z)
        if (band := self.model.band) is None:
            return volume
        limit = np.median(self.survey.limits[1:])
        return volume * band.share_brighter(limit - band.modulus(z, self.fiducial))

    def _refuse_falling_density(self) -> None:
        end = self.z_range[1] if self.sample.support[1] > self.z_range[1] else np.inf
        extent.refuse_falling_density(*self.counts_in_halves(self.z_range[1], end))


def _stated_weight(weight: Any, galaxies: Galaxies) -> Any:
    """None for equal weights, which must be asked for if the catalogue has weights of its own."""
    if isinstance(weight, int | float) and weight == 1:
        return None
    own = [name for name in galaxies.table if WEIGHTS.fullmatch(name.lower())]
    if own and weight is None:
        raise ValueError(
            f"Hosts: the catalogue has the column {own[0]!r}. Give weight={own[0]!r} to use it, or "
            "weight=1 for equal weights."
        )
    return weight


def _completeness_model(completeness: Any) -> Completeness:
    if isinstance(completeness, Completeness):
        return completeness
    if callable(completeness):
        raise TypeError(
            "completeness must be a fraction or a model from sp.completeness, such as Complete(). "
            "Wrap a function of redshift in sp.completeness.Custom."
        )
    return Constant(completeness)
