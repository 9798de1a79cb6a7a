"""Tables that describe themselves, each through its own library.

Every loader checks the number of rows that the file declares before it reads any.
"""

import io
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenppl.data.columns import MAX_ROWS
from sirenppl.readers.files import open_binary
from sirenppl.readers.table_columns import Table, known_labels, require_rows, with_unit

MAX_TEXT_BYTES = 2_000_000_000
"""For ECSV, IPAC, CDS and VOTable, which astropy reads whole."""
MAX_GZIPPED_BYTES = 10_000_000_000
"""For compressed FITS, which is unpacked in memory. A sky map of NSIDE 4096 has 6.4 GB."""
_ASTROPY_META = ".__table_column_meta__"


def astropy_text(format: str) -> Callable[[Path, Collection[str], int], Iterator[Table]]:
    def load(path: Path, known: Collection[str], size: int) -> Iterator[Table]:
        from astropy import table  # Slow to import.

        lines = _content(path).decode("utf-8-sig").splitlines()
        return _astropy_chunks(table.Table.read(lines, format=format), size)

    return load


def votable(path: Path, known: Collection[str], size: int) -> Iterator[Table]:
    from astropy.io.votable import parse  # Slow to import.

    content = _content(path)
    for count in map(int, re.findall(rb"""\snrows\s*=\s*["']\s*\+?(\d+)""", content)):
        require_rows(count)
        if count > len(content):
            raise ValueError(f"it is cut short: it declares {count:,} rows.")
    # astropy would open whatever address the file names.
    if re.search(rb"STREAM\s[^>]*href", content):
        raise ValueError("this VOTable only links to its rows. Save it with the rows inside.")
    tables = {
        f"{index}: {found.name}": found.to_table(use_names_over_ids=True)
        for index, found in enumerate(parse(io.BytesIO(content), verify="ignore").iter_tables())
    }
    return _astropy_chunks(tables[_choose({k: v.colnames for k, v in tables.items()}, known)], size)


def fits(path: Path, known: Collection[str], size: int) -> Iterator[Table]:
    from astropy import table  # Slow to import.
    from astropy.io import fits

    with fits.open(path, character_as_bytes=True) as file:
        tables = {}
        for index, hdu in enumerate(file):
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
                _require_fits_size(hdu, path)
                tables[f"{index}: {hdu.name}"] = hdu
        hdu = tables[_choose({k: v.columns.names for k, v in tables.items()}, known)]
        found = table.Table.read(hdu, mask_invalid=False, unit_parse_strict="silent")
        # IDL writes a structure of arrays as one row of vectors.
        if len(found) == 1 and all(column.ndim > 1 for column in found.itercols()):
            columns = {k: with_unit(v[0], v.unit) for k, v in found.columns.items()}
            found = table.Table(columns, meta=found.meta)
        yield from _astropy_chunks(found, size)


def parquet(path: Path, known: Collection[str], size: int) -> Iterator[Table]:
    from pyarrow import parquet  # Slow to import.

    with parquet.ParquetFile(path) as file:
        require_rows(file.metadata.num_rows)
        yield from _arrow_chunks(file.schema_arrow, file.iter_batches(size))


def feather(path: Path, known: Collection[str], size: int) -> Iterator[Table]:
    from pyarrow import dataset  # Slow to import.

    file = dataset.dataset(path, format="feather")
    require_rows(file.count_rows())
    return _arrow_chunks(file.schema, file.to_batches(batch_size=size))


def hdf5(path: Path, known: Collection[str], size: int) -> Iterator[Table]:
    """A compound dataset, or a group with one dataset for each column, anywhere in the file."""
    with h5py.File(path) as file:
        items = [file]
        file.visititems(lambda _, item: items.append(item))
        if any("pandas_type" in item.attrs for item in items):
            raise ValueError("pandas's own HDF5 holds pickles. Save the table with to_parquet.")
        labels = {item.name: names for item in items if (names := _hdf5_labels(item))}
        item = file[_choose(labels, known)]
        is_group = isinstance(item, h5py.Group)
        datasets = {name: item[name] if is_group else item for name in labels[item.name]}
        lengths = {name: len(dataset) for name, dataset in datasets.items()}
        require_rows(count := max(lengths.values()))
        if min(lengths.values()) < count:
            raise ValueError(f"the columns differ in length: {lengths}.")
        if is_group:
            datasets |= _hdf5_vectors(item, count)
            units = {k: v.attrs.get("unit", v.attrs.get("units")) for k, v in datasets.items()}
        else:
            header = file.get(item.name + _ASTROPY_META, ())
            units = _astropy_units(line.decode() for line in header)
        meta = {**file.attrs, **item.attrs}
        for start in range(0, count, size):
            rows = slice(start, start + size)
            block = {k: v[rows] for k, v in datasets.items()} if is_group else item[rows]
            yield _table({name: block[name] for name in datasets}, units, meta)


def netcdf(path: Path, known: Collection[str], size: int) -> Iterator[Table]:
    """The variables of one group that share their dimensions, such as chain and draw, flattened."""
    import netCDF4  # Slow to import.

    with netCDF4.Dataset(path.resolve()) as file:
        groups = [file]
        for group in groups:
            groups.extend(group.groups.values())
        by_path = {group.path: group for group in groups if group.variables}
        group = by_path[_choose({k: list(v.variables) for k, v in by_path.items()}, known)]
        expected = known_labels(group.variables, known) or group.variables
        model = max((group[name] for name in expected), key=lambda variable: variable.ndim)
        require_rows(math.prod(model.shape))
        columns = {
            name: variable
            for name, variable in group.variables.items()
            # NetCDF 3 stores a string along one more dimension.
            if variable.dimensions[: -1 if variable.dtype == "S1" else None] == model.dimensions
        }
        units = {name: getattr(variable, "units", None) for name, variable in columns.items()}
        step = max(size // max(math.prod(model.shape[1:]), 1), 1)
        for start in range(0, len(model), step):
            block = {name: values[start : start + step].ravel() for name, values in columns.items()}
            yield _table(block, units, file.__dict__ | group.__dict__)


def _choose(tables: Mapping[str, Collection[str]], known: Collection[str]) -> str:
    """The one table, of those in a file, that has the expected columns."""
    counts = {name: min(len(known_labels(labels, known)), 3) for name, labels in tables.items()}
    found = [name for name, count in counts.items() if count == max(counts.values())]
    # ArviZ keeps draws from the prior beside those from the posterior.
    found = [name for name in found if name == "/posterior"] or found
    if len(found) != 1:
        raise ValueError(f"expected one table, but it holds {found[:30] or 'none'}.")
    return found[0]


def _content(path: Path) -> bytes:
    blocks = []
    with open_binary(path) as file:
        for block in iter(lambda: file.read(2**24), b""):
            blocks.append(block)
            if max(file.tell(), path.stat().st_size) > MAX_TEXT_BYTES:
                raise ValueError(f"this format is limited to {MAX_TEXT_BYTES:,} bytes: use FITS.")
    return b"".join(blocks)


def _require_fits_size(hdu: Any, path: Path) -> None:
    require_rows(rows := hdu.header["NAXIS2"])
    info = hdu.fileinfo()
    if info["file"].compression and hdu.size > MAX_GZIPPED_BYTES:
        raise ValueError(
            f"it has {hdu.size:,} bytes, but the limit is {MAX_GZIPPED_BYTES:,} for a compressed "
            "file. Unpack it."
        )
    if not info["file"].compression and info["datLoc"] + hdu.size > path.stat().st_size:
        raise ValueError(f"it is cut short: it declares {rows:,} rows.")


def _hdf5_labels(item: Any) -> list[str]:
    if isinstance(item, h5py.Group):
        return [
            name
            for name, column in item.items()
            if isinstance(column, h5py.Dataset) and column.ndim == 1 and not column.dtype.names
            if not name.endswith(_ASTROPY_META)
        ]
    return list(item.dtype.names or ()) if getattr(item, "ndim", 0) == 1 else []


def _hdf5_vectors(group: h5py.Group, count: int) -> dict[str, h5py.Dataset]:
    """The datasets with several values for each of the table's rows."""
    vectors = {k: v for k, v in group.items() if getattr(v, "ndim", 0) > 1 and len(v) == count}
    for name, dataset in vectors.items():
        if dataset.size > MAX_ROWS:
            raise ValueError(f"{name!r} has {dataset.size:,} values; the limit is {MAX_ROWS:,}.")
    return vectors


def _astropy_chunks(found: Any, size: int) -> Iterator[Table]:
    units = {name: getattr(column, "unit", None) for name, column in found.columns.items()}
    for start in range(0, len(found), size):
        columns = dict(found[start : start + size].columns)
        for name, column in list(columns.items()):
            if hasattr(column, "icrs"):  # A SkyCoord
                del columns[name]
                columns |= {"ra": column.icrs.ra.deg, "dec": column.icrs.dec.deg}
                units |= {"ra": "deg", "dec": "deg"}
        yield _table(columns, units, found.meta)


def _arrow_chunks(schema: Any, batches: Iterable[Any]) -> Iterator[Table]:
    if len(set(schema.names)) < len(schema.names):
        raise ValueError(f"it names a column more than once: {schema.names}.")
    meta = {k.decode(): v.decode(errors="replace") for k, v in (schema.metadata or {}).items()}
    units = {field.name: (field.metadata or {}).get(b"unit") for field in schema}
    units |= _astropy_units(meta.get("table_meta_yaml", "").splitlines())
    for batch in batches:
        columns = {name: batch[name].to_numpy(zero_copy_only=False) for name in schema.names}
        yield _table(columns, units, meta)


def _astropy_units(header: Iterable[str]) -> dict[str, Any]:
    """The units in the header that astropy stores beside a table in HDF5 or Parquet."""
    from astropy.table.meta import get_header_from_yaml  # Slow to import.

    columns = get_header_from_yaml(lines)["datatype"] if (lines := list(header)) else []
    return {column["name"]: column.get("unit") for column in columns}


def _table(columns: dict[str, Any], units: Mapping[str, Any], meta: Mapping[str, Any]) -> Table:
    # astropy stores a masked column as two.
    for name in [name for name in columns if f"{name}.mask" in columns]:
        columns[name] = np.ma.array(columns[name], mask=columns.pop(f"{name}.mask"))
    return Table({k: with_unit(v, units.get(k)) for k, v in columns.items()}, meta=meta)
