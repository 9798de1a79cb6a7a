"""HEALPix sky maps in FITS files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import in_unit
from sirenppl.data.localisations import SkyMap
from sirenppl.data.priors import PriorChoice
from sirenppl.data.sky import MAX_FLAT_ORDER
from sirenppl.readers.files import PathLike, blamed_on, event_name, find_files

_DISTANCE_LAYERS = {"DISTMU": "Mpc", "DISTSIGMA": "Mpc", "DISTNORM": "Mpc-2"}
_OTHER_PRIOR = re.compile(r"(?<!no)cosmo(?!logy=false)|prior_distance_power=(?!none|2)")
_START_OF_O4 = "2023-05"
# Five columns of doubles at the finest flat order.
_MOST_BYTES = 40 * 12 * 4**MAX_FLAT_ORDER


@checked_call
def read_skymaps(
    paths: PathLike | Iterable[PathLike], prior: PriorChoice | None = None
) -> dict[str, SkyMap]:
    """Read flat or multi-order maps from a file, a folder, a glob or a list of those.

    An event is named by the GW or superevent name in its file's name, or else after the file.

    Parameters
    ----------
    prior
        The maps' distance prior, as for `SkyMap`. No card records it. By default it is the
        distance squared, as in alerts. For a map made from samples of O4 or later, or with signs
        of a cosmological prior, it stays unknown, and a likelihood asks for it.
    """
    maps: dict[str, SkyMap] = {}
    sources: dict[str, Path] = {}
    for path in find_files(paths):
        with blamed_on(path):
            name = event_name(path)
            if name in maps:
                raise ValueError(f"the event {name!r} was already read from {sources[name]}.")
            maps[name], sources[name] = _read(path, prior), path
    return maps


def _read(path: Path, prior: PriorChoice | None) -> SkyMap:
    from astropy import units  # Slow to import, and only reading needs it.
    from astropy.io import fits

    with fits.open(path) as file:
        try:
            table = file[1]
        except (IndexError, EOFError) as error:
            raise ValueError("there is no table: the file is cut short, or no sky map.") from error
        if not isinstance(table, fits.BinTableHDU):
            raise ValueError("the first extension is not a binary table, as in a sky map.")
        if table.size > _MOST_BYTES:
            raise ValueError(f"the table has {table.size:,} bytes; the limit is {_MOST_BYTES:,}.")
        header, names = table.header, [name.upper() for name in table.columns.names]
        ordering = _ordering(header, names)
        layer = "PROBDENSITY" if ordering == "NUNIQ" else "PROB"
        wanted = [layer, "UNIQ"] if ordering == "NUNIQ" else [layer]
        if missing := [name for name in wanted if name not in names]:
            raise ValueError(f"the columns {missing} are missing. Present: {names}.")
        distances = [
            in_unit(table.data[name] << units.Unit(table.columns[name].unit or unit), unit, name)
            for name, unit in _DISTANCE_LAYERS.items()
        ]
        layout = (
            {"uniq": table.data["UNIQ"]} if ordering == "NUNIQ" else {"nest": ordering != "RING"}
        )
        prior = prior or _conventional_prior(header, path)
        return SkyMap(table.data[layer], *distances, **layout, prior=prior)


def _ordering(header: Any, names: list[str]) -> str:
    """The ORDERING card of a map that a siren can use."""
    if missing := [name for name in _DISTANCE_LAYERS if name not in names]:
        raise ValueError(
            f"the map has no distances: the columns {missing} are missing. Present: {names}."
        )
    cards = {key: str(header.get(key, "")).strip().upper() for key in ("ORDERING", "COORDSYS")}
    if cards["COORDSYS"] not in ("", "C", "Q", "CELESTIAL", "EQUATORIAL"):
        raise ValueError(f"the coordinates are not equatorial: COORDSYS is {cards['COORDSYS']!r}.")
    if cards["ORDERING"] not in ("RING", "NESTED", "NEST", "NUNIQ"):
        raise ValueError(f"ORDERING must be RING, NESTED or NUNIQ, but is {cards['ORDERING']!r}.")
    return cards["ORDERING"]


def _conventional_prior(header: Any, path: Path) -> str | None:
    history = f"{path.name} {''.join(header.get('HISTORY', []))}".lower()
    from_samples = "samples" in str(header.get("CREATOR", ""))
    is_recent = str(header.get("DATE-OBS", "")) >= _START_OF_O4
    return None if _OTHER_PRIOR.search(history) or (from_samples and is_recent) else "euclidean"
