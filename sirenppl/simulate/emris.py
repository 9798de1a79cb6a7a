"""Extreme mass-ratio inspirals, as LISA would see them in a clustered universe."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sirenppl import rate
from sirenppl.completeness import Complete
from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, Columns, number
from sirenppl.data.galaxies import SPEED_OF_LIGHT, Galaxies
from sirenppl.data.sky import (
    SQUARE_DEGREE,
    cap_radius,
    deproject,
    direction_of,
    tangent_axes,
    unit_vectors,
)
from sirenppl.data.volumes import ErrorVolume, HostList, lensing_scatter
from sirenppl.fiducial import Fiducial
from sirenppl.hosts.hosts import Hosts
from sirenppl.likelihoods.sightlines.ellipsoids import Ellipsoid
from sirenppl.population import Population
from sirenppl.selection import SnrCut
from sirenppl.simulate import directions
from sirenppl.simulate.footprints import cap
from sirenppl.simulate.sources import HostSources, Sources, detect_until
from sirenppl.simulate.survey import survey, true_over_measured
from sirenppl.simulate.universe import Seed, universe

# Detections above an SNR of 20 in 10 years (Laghi et al. 2021, arXiv:2102.01708, table 1), then
# the median, spread and slope of `SnrCut`. Those are fitted to model M1 of Babak et al. 2017, such
# that 6, 32 and 72 of the detections exceed an SNR of 100.
POPULATIONS = {
    "pessimistic": (472, 54.27, 0.653, 0.579),
    "fiducial": (2941, 52.34, 0.638, 0.560),
    "optimistic": (4788, 56.56, 0.670, 0.601),
}
_RATE, _Z_RANGE = (1.24, 5.85, 4.51), (0.0, 4.5)
_REFERENCE_SNR = 20.0
# At that SNR: the median, the spread in the logarithm and the cap of the fractional distance
# error, and of the area 2 pi sqrt(det) in square degrees.
_SCATTER, _AREA = (0.068, 0.25, 0.15), (1.0, 0.8, 6.0)
_LONGEST_AXIS_RATIO, _MOST_CORRELATION = 3.0, 0.7
_MARGIN = 5.0
_CENTRE = (180.0, 0.0)
_LIST_REACH, _LIST_VELOCITY = 2.0, 500.0


class Emris(NamedTuple):
    events: dict[str, ErrorVolume]
    galaxies: Galaxies
    """All the hosts within `z_range` and around the events, as a survey would record them."""
    z_range: tuple[float, float]
    selection: SnrCut
    """Within the field."""
    population: Population
    truth: Columns
    """Each event's `z`, `luminosity_distance`, `ra`, `dec`, `snr`, and `host` row or -1."""


@checked_call
def emris(
    cosmology: Cosmology,
    population: str = "fiducial",
    *,
    years: float = 10.0,
    threshold: float = 20.0,
    events: int | None = None,
    depth: float = 1.0,
    density: float = 0.01,
    area: float = 300.0,
    weight: str | None = None,
    peculiar_velocity: float = 500.0,
    random_seed: Seed = None,
) -> Emris:
    """A mission's detections, and the galaxies that they need.

    The whole sky would hold half a billion hosts. So all the events are put in one field, and
    galaxies are made only there. Hosts beyond `depth` are uniform, and missing from the catalogue.

    Parameters
    ----------
    population
        "pessimistic", "fiducial" or "optimistic".
    threshold
        On the measured SNR.
    events
        An exact number, in place of a Poisson draw for the mission's length.
    depth, density, area
        The catalogue's farthest redshift, its galaxies per (Mpc/h)^3, and the field in deg^2.
    weight
        A column of `sp.simulate.universe`, in proportion to which galaxies host events.
    """
    if population not in POPULATIONS:
        raise ValueError(f"population must be one of {list(POPULATIONS)}, got {population!r}.")
    depth = number(depth, "depth", None, 0.05, _Z_RANGE[1] - 0.1)
    rng, (count, *loudness) = np.random.default_rng(random_seed), POPULATIONS[population]
    selection = SnrCut(number(threshold, "threshold", None, _REFERENCE_SNR, 1e3), *loudness)
    mergers = Population(rate=rate.MadauDickinson(*_RATE), z_range=_Z_RANGE)
    everywhere = Sources(cosmology, mergers)
    if events is None:
        share = everywhere.detected(selection) / everywhere.detected(
            SnrCut(_REFERENCE_SNR, *loudness)
        )
        events = rng.poisson(count * number(years, "years", "yr", 0, 1000) / 10 * share)
    if events < 1:
        raise ValueError("This mission detected nothing: lengthen it, or lower the threshold.")

    inner = cap_radius(number(area, "area", None, 1, 3000))
    outer = inner + math.radians(_MARGIN * _REFERENCE_SNR / threshold)
    outer_area = math.tau * (1 - math.cos(outer)) / SQUARE_DEGREE
    hosts = universe(
        cosmology, (0, depth), density, area=outer_area, centre=_CENTRE, random_seed=rng
    )
    catalogued = HostSources(cosmology, mergers, hosts, weight)

    def draw(count: int, rng: np.random.Generator) -> Columns:
        drawn, hosted = everywhere.draw(count, rng), catalogued.draw(count, rng)
        drawn["ra"], drawn["dec"] = directions.within(*_CENTRE, outer_area, count, rng)
        is_near = drawn["z"] < depth
        return {k: np.where(is_near, v, drawn.get(k, -1)) for k, v in hosted.items()}

    def detect(drawn: Columns, rng: np.random.Generator) -> Columns:
        snr = rng.lognormal(selection.log_median(drawn["luminosity_distance"]), selection.spread)
        snr += rng.normal(size=len(snr))
        loud = {k: v[snr > threshold] for k, v in (drawn | {"snr": snr}).items()}
        loud |= _measure(loud, rng)
        inside = loud["centre"] @ unit_vectors(*_CENTRE) > math.cos(inner)
        return {name: values[inside] for name, values in loud.items()}

    truth, _ = detect_until(events, draw, detect, rng, batch=50_000)
    ra, dec = direction_of(truth.pop("centre"))
    measured = zip(
        ra, dec, truth.pop("distance"), truth.pop("covariance"), truth["snr"], strict=True
    )
    volumes = {
        f"emri{row:0{len(str(events))}}": ErrorVolume(*values, snr=snr)  # type: ignore[call-arg]
        for row, (*values, snr) in enumerate(measured)
    }
    galaxies = survey(hosts, peculiar_velocity=peculiar_velocity, random_seed=rng)
    return Emris(
        volumes, galaxies, (0.0, depth), selection.within(cap(_CENTRE, inner)), mergers, truth
    )


def _measure(found: Columns, rng: np.random.Generator) -> Columns:
    """Each event's measured `centre` and `distance`, and a `covariance` of observed values only."""
    count, fainter = len(found["snr"]), _REFERENCE_SNR / found["snr"]
    scatter, area = (
        np.minimum(m * rng.lognormal(0, s, count), cap) for m, s, cap in (_SCATTER, _AREA)
    )
    scatter, width = scatter * fainter, np.sqrt(area / math.tau) * fainter
    stretch, angle = (
        np.sqrt(rng.uniform(1, _LONGEST_AXIS_RATIO, count)),
        rng.uniform(0, math.tau, count),
    )
    correlation, tilt = rng.uniform(0, _MOST_CORRELATION, count), rng.uniform(0, math.tau, count)
    cos, sin = np.cos(angle), np.sin(angle)
    sky = (
        np.moveaxis(
            np.array([[cos * stretch, -sin / stretch], [sin * stretch, cos / stretch]]), -1, 0
        )
        * width[:, None, None]
    )
    # The truth less the measurement is `root` times three standard normals, the first of which
    # moves the distance.
    along, rest = np.column_stack([np.cos(tilt), np.sin(tilt)]), np.sqrt(1 - correlation**2)
    across = along[:, ::-1] * [-1, 1]
    root = np.zeros((count, 3, 3))
    root[:, 1:] = sky @ np.stack(
        [correlation[:, None] * along, rest[:, None] * along, across], axis=-1
    )

    lensed = found["luminosity_distance"] * rng.normal(1, lensing_scatter(found["z"]))
    ratio = true_over_measured(scatter, rng)
    root[:, 0, 0] = scatter * lensed / ratio
    normals = np.column_stack([(ratio - 1) / scatter, rng.normal(size=(count, 2))])
    offsets = np.radians(root[:, 1:] @ normals[..., None]).swapaxes(1, 2)
    axes = np.moveaxis(tangent_axes(found["ra"], found["dec"]), 0, 1)
    centre = deproject(-offsets, axes)[:, 0]
    return {"centre": centre, "distance": lensed / ratio, "covariance": root @ root.swapaxes(1, 2)}


def host_lists(mock: Emris, cosmologies: Sequence[Cosmology]) -> dict[str, HostList]:
    """The conventional lists: hosts within two errors of each event, for any of the cosmologies.

    Give the corners of the prior. As is conventional, an event is left out if its box is empty or
    reaches beyond the catalogue.
    """
    hosts, lists = Hosts(mock.galaxies, completeness=Complete()), {}
    spaces, z = [Fiducial(cosmology) for cosmology in cosmologies], hosts.sample.redshifts.z
    for name, event in mock.events.items():
        scatter = math.sqrt(event.covariance[0, 0]) / event.distance
        ends = event.distance * (1 + _LIST_REACH * scatter * np.array([-1, 1]))
        reached: Array = np.array([space.redshift(ends * space.h) for space in spaces])
        low, high = reached.min(), reached.max()
        low, high = (
            end + k * (1 + end) * _LIST_VELOCITY / SPEED_OF_LIGHT
            for k, end in ((-1, low), (1, high))
        )
        if high > mock.z_range[1]:
            continue
        members, white = Ellipsoid(event, np.zeros_like).within(hosts, _LIST_REACH)
        inside = (z[members] > low) & (z[members] < high)
        if inside.any():
            weights = np.exp(-np.sum(white[inside] ** 2, axis=1) / 2)
            box = max(low, 0), high
            lists[name] = HostList(
                event.distance, scatter, z[members[inside]], weights, box, snr=event.snr
            )
    return lists
