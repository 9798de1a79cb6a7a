"""HEALPix sky maps in FITS files."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, Columns, require
from sirenppl.data.localisations import SkyMap, ansatz_norm
from sirenppl.data.priors import PriorChoice
from sirenppl.data.sky import FINEST_ORDER, nested_from_ring
from sirenppl.readers.files import PathLike, blamed_on, event_name, find_files
from sirenppl.readers.roles import find_columns
from sirenppl.readers.tables import table_chunks, table_format

_DISTANCE_LAYERS = {"distmu": "Mpc", "distsigma": "Mpc", "distnorm": "Mpc-2"}
_UNITS = {"prob": None, "probdensity": "sr-1"} | _DISTANCE_LAYERS
_INDICES = ("uniq", "pixel")
_UNSEEN = -1.6375e30
_COSMOLOGICAL = re.compile(r"(?<!no)cosmo(?!logy=false)|comoving|reweight|source.?frame")
_DISTANCE_POWER = re.compile(r"prior.?distance.?power[= ]*(none|[-+.\d]+)")
_POWERS = {"none": "euclidean", "2": "euclidean", "0": "uniform", "-1": "log_uniform"}
_FROM_SAMPLES = ("ligo-skymap-from-samples", "run_sky_area")
# Samples were first released with cosmological priors in GWTC-2, after this.
_END_OF_O3 = "2020-04"


@checked_call
def read_skymaps(
    paths: PathLike | Iterable[PathLike],
    prior: PriorChoice | Mapping[str, PriorChoice] | None = None,
) -> dict[str, SkyMap]:
    """Read flat, partial or multi-order maps from a file, a folder, a glob or a list of those.

    An event is named by the GW or superevent name in its file's name, or else after the file.

    Parameters
    ----------
    paths
        FITS files, which may be gzipped.
    prior
        The maps' distance prior, as for `SkyMap`, or a dict of those by event name. No card records
        it. By default it is known only for BAYESTAR's maps, for maps made from samples before April
        2020, and for `nocosmo` releases. Otherwise it stays unknown, and a likelihood asks for it.

    Examples
    --------
    >>> import healpy, tempfile
    >>> layers = [np.full(12, value) for value in (1 / 12, 400.0, 100.0, 5.882e-6)]
    >>> names = ["PROB", "DISTMU", "DISTSIGMA", "DISTNORM"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     healpy.write_map(f"{folder}/S190425z.fits", layers, column_names=names, dtype=float)
    ...     read_skymaps(folder, prior="euclidean")["S190425z"].prior
    'euclidean'
    """
    maps: dict[str, SkyMap] = {}
    sources: dict[str, Path] = {}
    for path in find_files(paths):
        with blamed_on(path):
            name = event_name(path)
            if name in maps:
                raise ValueError(f"the event {name!r} was already read from {sources[name]}.")
            maps[name] = _read(path, prior.get(name) if isinstance(prior, Mapping) else prior)
            sources[name] = path
    if isinstance(prior, Mapping) and (unknown := [name for name in prior if name not in maps]):
        raise ValueError(f"prior names {unknown}, but the maps are of {list(maps)}.")
    return maps


def _read(path: Path, prior: PriorChoice | None) -> SkyMap:
    columns, header = _load(path)
    probability, layout = _layout(columns, header)
    skymap = SkyMap(
        probability,
        *(columns[name] for name in _DISTANCE_LAYERS),
        **layout,
        prior=_evident_prior(header, path) if prior is None else prior,
    )
    with np.errstate(all="ignore"):
        ratio = skymap.distnorm / ansatz_norm(skymap.distmu, skymap.distsigma)
    if (share := (skymap.density * skymap.tiles.areas)[np.abs(ratio - 1) > 0.05].sum()) > 0.05:
        raise ValueError(
            f"DISTNORM contradicts DISTMU and DISTSIGMA for {share:.0%} of the probability. Are "
            "they in other units, or the distance's mean and standard deviation?"
        )
    return skymap


def _load(path: Path) -> tuple[Columns, dict[str, Any]]:
    """The layers and any indices, one value for each pixel, and the header's cards."""
    if table_format(path) != "FITS":
        raise ValueError("this is not a FITS file, as a sky map is.")
    parts: dict[str, list[Array]] = {}
    for chunk in table_chunks(path, [*_UNITS, *_INDICES]):
        found = find_columns(chunk, dict.fromkeys([*_UNITS, *_INDICES], ()))
        if missing := [name.upper() for name in _DISTANCE_LAYERS if name not in found]:
            raise ValueError(
                f"the map has no distances: the columns {missing} are missing. "
                f"Present: {list(chunk)}."
            )
        for name, column in found.items():
            values = np.ravel(np.asarray(chunk[column.label]))
            if (unit := _UNITS.get(name)) and (factor := column.factor(unit)) != 1:
                values = values * factor
            parts.setdefault(name, []).append(values)
    return {name: np.concatenate(parts.pop(name)) for name in list(parts)}, chunk.meta


def _layout(columns: Columns, header: Mapping[str, Any]) -> tuple[Array, dict[str, Any]]:
    """The probability and the keyword that `SkyMap` takes for it."""
    ordering, system, scheme = (
        str(header.get(key, "")).strip().upper() for key in ("ORDERING", "COORDSYS", "INDXSCHM")
    )
    if system not in ("", "C", "Q", "CELESTIAL", "EQUATORIAL"):
        raise ValueError(f"the coordinates are not equatorial: COORDSYS is {system!r}.")
    if ordering not in ("RING", "NESTED", "NEST", "NUNIQ"):
        raise ValueError(f"ORDERING must be RING, NESTED or NUNIQ, but is {ordering!r}.")
    if ordering != "NUNIQ" and "uniq" in columns:
        raise ValueError(f"it has a column UNIQ, but ORDERING is {ordering} and not NUNIQ.")
    is_partial = "pixel" in columns or scheme == "EXPLICIT"
    wanted = ["probdensity", "uniq"] if ordering == "NUNIQ" else ["prob", *["pixel"] * is_partial]
    if missing := [name.upper() for name in wanted if name not in columns]:
        raise ValueError(f"the columns {missing} are missing, which a map of {ordering} needs.")
    probability = columns[wanted[0]]
    probability[probability < 0.999 * _UNSEEN] = 0
    if ordering == "NUNIQ":
        return probability, {"uniq": columns["uniq"]}
    nside: Any = header.get("NSIDE")
    if not is_partial:
        if nside is not None and len(probability) != 12 * int(nside) ** 2:
            raise ValueError(f"NSIDE is {nside}, but it has {len(probability):,} pixels.")
        return probability, {"nest": ordering != "RING"}
    if nside not in [2**order for order in range(FINEST_ORDER + 1)]:
        raise ValueError(f"a partial map needs a card NSIDE that is a power of 2, got {nside!r}.")
    count = 12 * int(nside) ** 2
    pixels = columns["pixel"].astype(np.int64)
    require((pixels >= 0) & (pixels < count), pixels, f"PIXEL is outside a map of NSIDE {nside}")
    if ordering == "RING":
        pixels = nested_from_ring(pixels, int(nside).bit_length() - 1)
    return probability.astype(float) * count / (4 * math.pi), {"uniq": count // 3 + pixels}


def _evident_prior(header: Mapping[str, Any], path: Path) -> str | None:
    """The prior of a map whose pipeline or release leaves no doubt."""
    history = f"{path.name} {''.join(header.get('HISTORY', []))}".lower()
    creator = str(header.get("CREATOR", "")).lower()
    if "nocosmo" in path.name.lower() and "pedatarelease" in path.name.lower():
        return "euclidean"
    if _COSMOLOGICAL.search(history):
        return None
    if creator.startswith("bayestar"):
        stated = _DISTANCE_POWER.search(history)
        return _POWERS.get(stated[1].removesuffix(".0")) if stated else "euclidean"
    is_early = "2000" < str(header.get("DATE", "")) < _END_OF_O3
    return "euclidean" if creator.startswith(_FROM_SAMPLES) and is_early else None
