"""The one loader of tables. A file's format is known by its content, never by its name."""

import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import h5py
import numpy as np

from sirenppl.readers import table_formats as formats
from sirenppl.readers.files import UNKNOWN_FORMAT, open_binary
from sirenppl.readers.table_columns import (
    Table,
    as_numbers,
    known_labels,
    require_rows,
    with_unit,
)
from sirenppl.readers.text import text_chunks

CHUNK_ROWS = 250_000
MAX_VALUES = 500_000_000
"""The most that `read_table` holds, over all columns."""
_LOADERS: dict[str, Callable[[Path, Collection[str], int], Iterator[Table]]] = {
    "text": text_chunks,
    "ECSV": formats.astropy_text("ascii.ecsv"),
    "IPAC": formats.astropy_text("ascii.ipac"),
    "CDS": formats.astropy_text("ascii.cds"),
    "VOTable": formats.votable,
    "FITS": formats.fits,
    "HDF5": formats.hdf5,
    "NetCDF": formats.netcdf,
    "Parquet": formats.parquet,
    "Feather": formats.feather,
}
_SIGNATURES = {
    "Parquet": rb"PAR1",
    "Feather": rb"ARROW1",
    "NetCDF": rb"CDF[\x01\x02\x05]",
    "FITS": rb"SIMPLE  =",
    "ECSV": rb"\s*# %ECSV",
    "VOTable": rb"(?s)\s*<(.*<)?(\w+:)?VOTABLE",
    # Unlike other tables with bars, IPAC's has them only in its header.
    "IPAC": rb"(\\.*\n|\r?\n)*(\|.*\|[ \r]*\n){1,4}[^|\n]*\w[^|\n]*(\n|$)",
    "CDS": rb"(?s)[^#].*\nByte-by-byte Description",
    "unknown": rb"\s*[<{]|[^\n]*\x00",
}


def table_format(path: Path) -> str:
    """Its name: "text", "HDF5", "NetCDF", "FITS", "Parquet" and so on, or "unknown"."""
    with open_binary(path) as file:
        start = file.read(2**16).removeprefix(b"\xef\xbb\xbf")
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return "NetCDF" if "_NCProperties" in file.attrs else "HDF5"
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), "text")


def table_chunks(path: Path, known: Collection[str]) -> Iterator[Table]:
    """A table in pieces, each with all the columns under their labels in the file.

    Parameters
    ----------
    known
        Names of columns that are expected, in any letter case. They tell a text table's header
        from its titles, and the table from a file's other content.
    """
    if (name := table_format(path)) not in _LOADERS:
        raise ValueError(UNKNOWN_FORMAT)
    rows = 0
    for chunk in _LOADERS[name](path, known, CHUNK_ROWS):
        require_rows(rows := rows + len(next(iter(chunk.values()), ())))
        chunk.format = name
        yield chunk
    if not rows:
        raise ValueError("the table has no rows.")


def read_table(path: Path, known: Collection[str]) -> Table:
    """The whole table, with floats in the `known` columns. In text, none of those is missing."""
    chunks = []
    count = 0
    for chunk in table_chunks(path, known):
        if (count := count + sum(values.size for values in chunk.values())) > MAX_VALUES:
            raise ValueError(f"this table is limited to {MAX_VALUES:,} values: remove columns.")
        for label in known_labels(chunk, known):
            numbers = as_numbers(chunk, label, allow_missing=False)
            chunk[label] = with_unit(numbers, getattr(chunk[label], "unit", None))
        chunks.append(chunk)
    first = chunks[0]
    columns = {
        label: with_unit(
            np.concatenate([np.asarray(chunk.pop(label)) for chunk in chunks]), unit=unit
        )
        for label, unit in {k: getattr(v, "unit", None) for k, v in first.items()}.items()
    }
    lines = [chunk.lines for chunk in chunks if chunk.lines is not None]
    return Table(columns, np.concatenate(lines) if lines else None, first.meta)
