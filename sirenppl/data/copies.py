"""Finding events that hold the same data, in near-linear time.

Each function takes events of one kind, and gives pairs of places among them.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.special import pdtrc

from sirenppl.data.columns import Array, Columns
from sirenppl.data.localisations import Cone, SkyMap
from sirenppl.data.volumes import ErrorVolume, HostList

type Pairs = Iterator[tuple[int, int]]

_COLUMNS = ("mass_1", "mass_2", "luminosity_distance", "ra", "dec")
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_LEAST_SHARED_ROWS = 3
# Columns are correlated, so rounded samples coincide more often than the columns alone suggest.
_CHANCE_MARGIN = 100
_SINGLE_PRECISION = 1e-5
_NEIGHBOURS = 4
_COMPARED_TILES = 64
_MANY_ALIKE = 30
_RARE = 1e-4


def copied_samples(tables: Sequence[Columns]) -> Pairs:
    """Tables that share samples in all the columns that both have, other than the prior."""
    groups = defaultdict(list)
    for place, table in enumerate(tables):
        groups[tuple(name for name in _COLUMNS if name in table)].append(place)
    for first, second in itertools.combinations_with_replacement(groups, 2):
        columns = [name for name in first if name in second]
        places = groups[first] + (groups[second] if first != second else [])
        rows = [_distinct_rows(tables[place], columns) for place in places]
        for a, b, shared in _closest_partners(rows):
            pair = tables[places[a]], tables[places[b]]
            if first != second and not a < len(groups[first]) <= b:
                continue  # Their own group compares them in more columns.
            if shared == min(len(rows[a]), len(rows[b])) or _beyond_chance(shared, *pair, columns):
                yield places[a], places[b]


def _distinct_rows(table: Columns, columns: list[str]) -> Array:
    """Sorted hashes of the rows, in single precision."""
    hashes = np.zeros(len(table[columns[0]]), np.uint64)
    for name in columns:
        hashes ^= np.asarray(table[name], np.float32).view(np.uint32)
        hashes *= _HASH_FACTOR
    hashes.sort()
    return hashes[np.append(True, hashes[1:] != hashes[:-1])]


def _closest_partners(rows: list[Array]) -> Iterator[tuple[int, int, int]]:
    """For each table, the later one with which it shares the most rows, and how many."""
    ordered = np.sort(hashes := np.concatenate(rows))
    if not (ordered[1:] == ordered[:-1]).any():
        return
    order = np.argsort(hashes, kind="stable")
    owners = np.repeat(np.arange(len(rows)), [len(own) for own in rows])[order]
    tied = np.flatnonzero(ordered[1:] == ordered[:-1])
    pairs, counts = np.unique(owners[tied] * len(rows) + owners[tied + 1], return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    for pair in pairs[np.unique(pairs // len(rows), return_index=True)[1]]:
        a, b = divmod(int(pair), len(rows))
        yield a, b, len(np.intersect1d(rows[a], rows[b], assume_unique=True))


def _beyond_chance(shared: int, first: Columns, second: Columns, columns: list[str]) -> bool:
    """Samples that were saved with few digits coincide now and then."""
    if shared < _LEAST_SHARED_ROWS:
        return False
    pairs = len(first[columns[0]]) * len(second[columns[0]])
    expected = float(pairs)
    for name in columns:
        ordered = np.sort(np.asarray(first[name], np.float32))
        values = np.asarray(second[name], np.float32)
        ties = np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
        expected *= ties.sum() / pairs
    return shared > _CHANCE_MARGIN * expected


def copied_maps(maps: Sequence[SkyMap]) -> Pairs:
    """Maps with the same layers, in any ordering, as flat or as multi-order maps."""
    if len(maps) < 2:
        return
    means = np.array([_means(sky_map) for sky_map in maps])
    neighbours = KDTree(means).query(means, _NEIGHBOURS, distance_upper_bound=_SINGLE_PRECISION)[1]
    for a, near in enumerate(neighbours):
        for b in near[(near > a) & (near < len(maps))]:
            if _same_layers(maps[a], maps[b]):
                yield a, int(b)


def _means(sky_map: SkyMap) -> Array:
    """ln of the mean nested index and of two mean distances, which no finer tiling changes."""
    tiles = sky_map.tiles
    layers = tiles.start / 2 + tiles.stop / 2, np.abs(sky_map.distmu) + 1, sky_map.distsigma
    shares = sky_map.density * tiles.areas
    return np.log([shares @ layer for layer in layers])


def _same_layers(first: SkyMap, second: SkyMap) -> bool:
    own = np.argsort(-first.density)[:_COMPARED_TILES]
    other = second.tiles.holding(first.tiles.start[own])
    return bool(
        (other >= 0).all()
        and np.allclose(first.density[own], second.density[other], _SINGLE_PRECISION, 0)
        and _same_numbers(first.distmu[own], second.distmu[other])
        and _same_numbers(first.distsigma[own], second.distsigma[other])
    )


def copied_measurements(events: Sequence[Cone | ErrorVolume | HostList]) -> Pairs:
    """Cones, error volumes and lists of hosts whose measured numbers are all the same."""
    alike = defaultdict(list)
    for place, event in enumerate(events):
        alike[np.float32(_all_but_distance(event)).tobytes()].append(place)
    for places in alike.values():
        if len(places) == 1:
            continue
        places.sort(key=lambda place: events[place].distance)
        distances = np.array([events[place].distance for place in places])
        rounded = distances.astype(np.float32)
        close = np.flatnonzero(rounded[1:] == rounded[:-1])
        tied = [k for k in close if _same_numbers(distances[k], distances[k + 1])]
        if tied and not _tie_by_chance(distances, len(tied)):
            yield from ((places[k], places[k + 1]) for k in tied)


def _all_but_distance(event: Cone | ErrorVolume | HostList) -> Array:
    if isinstance(event, HostList):
        return np.append(event.scatter, np.sort(event.z))
    size = event.covariance if isinstance(event, ErrorVolume) else [event.area, event.scatter]
    return np.append([event.ra % 360, event.dec], size)


def _tie_by_chance(distances: Array, ties: int) -> bool:
    """Among many events that differ in nothing else, rounded distances must sometimes be equal."""
    distinct = np.unique(distances)
    if len(distinct) < _MANY_ALIKE:
        return False
    steps = np.where(distinct == np.float32(distinct), np.spacing(np.float32(distinct)), 0.0)
    for decimals in range(4, -2, -1):
        steps[distinct == distinct.round(decimals)] = 10.0**-decimals
    # The quartiles' distance is about half the width over which the values collide.
    width = np.ptp(np.quantile(distances, [0.25, 0.75]))
    expected = len(distances) ** 2 / 2 * np.quantile(steps, 0.75) / max(width, 1e-9)
    return bool(pdtrc(ties - 1, expected) > _RARE)


def _same_numbers(first: Array, second: Array) -> bool:
    """Equal, or one is the other in single precision. Two that merely round alike are not."""
    return bool(
        np.all(first == second)
        or np.all(np.float32(first).astype(float) == second)
        or np.all(np.float32(second).astype(float) == first)
    )
