"""Large tables in chunks, from text, ECSV, FITS, HDF5 or Parquet."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenppl.readers.files import open_binary
from sirenppl.readers.text import text_chunks

type Chunk = Mapping[str, Any]

CHUNK_ROWS = 250_000


def table_chunks(path: Path, known: Collection[str]) -> Iterator[Chunk]:
    """Columns by name, with astropy units where the file has them.

    `known` are names by which a text table's header is told from its titles.
    """
    with open_binary(path) as file:
        start = file.read(16)
    if h5py.is_hdf5(path):
        return _hdf5(path)
    if start.startswith(b"PAR1"):
        return _parquet(path)
    if start.startswith(b"SIMPLE  ="):
        return _astropy(path, format="fits", memmap=True)
    if b"# %ECSV" in start:
        return _astropy(path, format="ascii.ecsv", encoding="utf-8-sig")
    return (dict(chunk) for chunk in text_chunks(path, known, CHUNK_ROWS))


def _astropy(path: Path, **options: Any) -> Iterator[Chunk]:
    from astropy.table import Table  # Slow to import.

    table = Table.read(path, **options)
    for start in range(0, len(table), CHUNK_ROWS):
        yield dict(table[start : start + CHUNK_ROWS].columns)


def _parquet(path: Path) -> Iterator[Chunk]:
    from pyarrow import parquet  # Slow to import.

    with parquet.ParquetFile(path) as file:
        for batch in file.iter_batches(CHUNK_ROWS):
            yield {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}


def _hdf5(path: Path) -> Iterator[Chunk]:
    from astropy import units  # Slow to import.

    with h5py.File(path) as file:
        table = _only_table(file)
        is_group = isinstance(table, h5py.Group)
        names = [k for k, v in table.items() if _is_column(v)] if is_group else table.dtype.names
        lengths = {name: len(table[name] if is_group else table) for name in names}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the columns differ in length: {lengths}.")
        for start in range(0, lengths[names[0]], CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            block = None if is_group else table[rows]
            chunk = {name: table[name][rows] if block is None else block[name] for name in names}
            for name in names if is_group else ():
                unit = table[name].attrs.get("unit", table[name].attrs.get("units"))
                if unit and np.issubdtype(chunk[name].dtype, np.number):
                    chunk[name] = chunk[name] << units.Unit(unit, parse_strict="silent")
            yield chunk


def _is_column(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and item.ndim == 1 and not item.dtype.names


def _only_table(group: h5py.Group) -> Any:
    """A compound dataset, or a group of columns, at the root or alone below it."""
    items = [
        item for name, item in group.items() if not name.startswith("__") and "_meta" not in name
    ]
    if sum(map(_is_column, items)) > 1:
        return group
    tables = [
        item for item in items if isinstance(item, h5py.Group) or getattr(item.dtype, "names", None)
    ]
    if len(tables) != 1 or group.name.count("/") > 5:
        raise ValueError(f"expected one table, but {group.name} holds {list(group)[:30]}.")
    return _only_table(tables[0]) if isinstance(tables[0], h5py.Group) else tables[0]
