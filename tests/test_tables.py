import gzip
import subprocess
import sys

import astropy.units as u
import h5py
import netCDF4
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr
from astropy.table import MaskedColumn, Table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pyarrow import parquet

import sirenppl as sp
from sirenppl.readers import tables
from sirenppl.readers.table_columns import as_numbers, as_text
from sirenppl.readers.tables import read_table, table_chunks
from tests.helpers import ROOT

KNOWN = ("ra", "dec", "z")


def by_astropy(format, **options):
    return lambda table, path: table.write(path, format=format, **options)


def by_pandas(method, **options):
    return lambda table, path: getattr(table.to_pandas(), method)(path, **options)


def as_hdf5_columns(table, path):
    with h5py.File(path, "w") as file:
        for name, column in table.columns.items():
            file[f"survey/{name}"] = column.astype("S") if column.dtype.kind == "U" else column
            file[f"survey/{name}"].attrs["units"] = str(column.unit or "")


def as_netcdf(format):
    def write(table, path):
        columns = {k: ("row", v.value, {"units": str(v.unit or "")}) for k, v in table.items()}
        xr.Dataset(columns).to_netcdf(path, format=format)

    return write


def as_vizier(separator):
    def write(table, path):
        rows = [table.colnames, [v.unit or " " for v in table.itercols()], ["---"] * len(table[0])]
        lines = [separator.join(map(str, row)) for row in [*rows, *table.iterrows()]]
        path.write_text(
            "#RESOURCE=yCat\n#Column\tra\t(F9.5)\tRight ascension\n\n" + "\n".join(lines)
        )

    return write


def as_r_table(table, path):
    rows = [
        " ".join([f'"{index}"', *(f'"{v}"' if isinstance(v, str) else str(v) for v in row)])
        for index, row in enumerate(table.iterrows(), 1)
    ]
    path.write_text("\n".join([" ".join(f'"{name}"' for name in table.colnames), *rows]))


def as_gzipped_fits(table, path):
    table.write(path, format="fits")
    path.write_bytes(gzip.compress(path.read_bytes()))


WITH_UNITS = {
    "ecsv": by_astropy("ascii.ecsv"),
    "ipac": by_astropy("ascii.ipac"),
    "votable": by_astropy("votable"),
    "binary votable": by_astropy("votable", tabledata_format="binary2"),
    "fits": by_astropy("fits"),
    "gzipped fits": as_gzipped_fits,
    "compound hdf5": lambda table, path: table.write(
        path, format="hdf5", path="a/b", serialize_meta=True
    ),
    "hdf5 columns": as_hdf5_columns,
    "astropy parquet": by_astropy("parquet"),
    "netcdf 3": as_netcdf("NETCDF3_64BIT"),
    "netcdf 4": as_netcdf("NETCDF4"),
    "vizier tabs": as_vizier("\t"),
    "vizier bars": as_vizier("|"),
}
WRITERS = WITH_UNITS | {
    "csv with an index": by_pandas("to_csv"),
    "tsv": by_pandas("to_csv", sep="\t", index=False),
    "spaces": by_astropy("ascii.basic"),
    "commented header": by_astropy("ascii.commented_header"),
    "bars": by_astropy("ascii.fixed_width"),
    "fixed width": by_astropy("ascii.fixed_width_two_line"),
    "r": as_r_table,
    "parquet": by_pandas("to_parquet"),
    "feather": by_pandas("to_feather"),
}


@st.composite
def random_tables(draw):
    count = draw(st.integers(1, 7))

    def column(elements):
        return draw(st.lists(elements, min_size=count, max_size=count))

    floats = st.floats(-1e30, 1e30, allow_subnormal=False)
    columns = {name: column(floats) for name in ("RA", "dec", "z")}
    columns["count"] = np.array(column(st.integers(-1000, 1000)), np.int32)
    columns["name"] = column(st.sampled_from(["NGC 4993", "007", "NA", "M31"]))
    order = draw(st.permutations(list(columns)))
    return Table({name: columns[name] for name in order}, units={"RA": u.rad, "dec": u.deg})


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=8, derandomize=True, deadline=None)
@given(table=random_tables())
def test_random_tables_come_back_from_every_format(tmp_path_factory, form, table):
    WRITERS[form](table, path := tmp_path_factory.mktemp("t") / "table")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "CHUNK_ROWS", 3)
        found = read_table(path, KNOWN)
    for name in ("RA", "dec", "z", "count"):
        assert_array_equal(as_numbers(found, name), table[name])
    assert list(as_text(found["name"])) == list(table["name"])
    if form in WITH_UNITS:
        assert (found["RA"].unit, found["dec"].unit) == (u.rad, u.deg)
        assert not hasattr(found["z"], "unit")


@pytest.mark.parametrize(
    "text",
    [
        "name       ra   dec   z\nNGC 4993 197.4 -23.4  1\nM31             41.3  2\n",
        "name     ra    dec   z\n         deg   deg\n-------- ----- ----- -\n"
        "NGC 4993 197.4 -23.4 1\nM31             41.3 2\n",
        '"","name","ra","dec","z"\n"1","NGC 4993",197.4,-23.4,1\n"2","M31",NA,41.3,2\n',
        "name\tra\tdec\tz\n1\tNGC 4993\t197.4\t-23.4\t1\n2\tM31\t\t41.3\t2\n",
        "| name | ra | dec | z |\n|:--|--:|--:|--:|\n| NGC 4993 | 197.4 | -23.4 | 1 |\n"
        "| M31 | | 41.3 | 2 |\n",
    ],
)
def test_text_with_empty_cells(tmp_path, text):
    (path := tmp_path / "t").write_text(text)
    (chunk,) = table_chunks(path, KNOWN)
    assert list(chunk["name"]) == ["NGC 4993", "M31"]
    assert_array_equal(
        [as_numbers(chunk, k) for k in KNOWN], [[197.4, np.nan], [-23.4, 41.3], [1, 2]]
    )
    with pytest.raises(ValueError, match=rf"line {text.count('\n')}: 'ra' is .* no number"):
        read_table(path, KNOWN)


def test_a_first_row_without_numbers_is_not_taken_for_units(tmp_path):
    (path := tmp_path / "t").write_text("name|ra|dec\n---|---|---\nM31|n/a|n/a\nM32|1|2\n")
    (chunk,) = table_chunks(path, KNOWN)
    assert list(chunk["name"]) == ["M31", "M32"]


def test_a_journal_table(tmp_path):
    table = Table({"ra": [10.5, 20.25], "dec": [-1.5, 3], "z": [0.1, 0.2]}, units={"ra": "deg"})
    table.write(path := tmp_path / "t", format="ascii.mrt")
    found = read_table(path, KNOWN)
    assert_array_equal(found["ra"], [10.5, 20.25] * u.deg)


@pytest.mark.parametrize(
    "form", ["ecsv", "ipac", "votable", "fits", "compound hdf5", "astropy parquet"]
)
def test_masked_values_are_missing(tmp_path, form):
    columns = {
        name: MaskedColumn([5, 6], mask=[0, 1], dtype=kind)
        for name, kind in (("z", "f8"), ("dec", "i4"))
    }
    WRITERS[form](Table({"ra": [1.0, 2]} | columns), path := tmp_path / "t")
    found = read_table(path, KNOWN)
    assert_array_equal([found["z"], found["dec"]], [[5, np.nan]] * 2)


def test_one_row_of_vectors_is_a_table(tmp_path):
    Table({"ra": [[1.0, 2, 3]], "z": [[4.0, 5, 6]]}).write(tmp_path / "t.fits")
    assert_array_equal(read_table(tmp_path / "t.fits", KNOWN)["z"], [4, 5, 6])


def test_chains_are_flattened_and_the_prior_is_left(tmp_path):
    draws = xr.Dataset({"z": (("chain", "draw"), [[1.0, 2], [3, 4]])}, {"chain": [0, 1]})
    xr.DataTree.from_dict({"prior": -draws, "posterior": draws}).to_netcdf(tmp_path / "t.nc")
    assert_array_equal(read_table(tmp_path / "t.nc", KNOWN)["z"], [1, 2, 3, 4])


def test_two_tables_in_a_file_are_named(tmp_path):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.update({f"{half}/{name}": [1.0] for half in ("north", "south") for name in KNOWN})
    with pytest.raises(ValueError, match=r"holds \['/north', '/south'\]"):
        read_table(path, KNOWN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04\x14\x00\x06\x00", "The formats are .*Parquet and Feather"),
        (b"<html><body>ra dec z</body></html>", "The formats are"),
        (b"\x89\xfe\xfd", "The formats are"),
        (b'<VOTABLE><TABLE><DATA><BINARY><STREAM href="rows.bin"/>', "only links to its rows"),
    ],
)
def test_unknown_formats(tmp_path, content, message):
    (path := tmp_path / "t").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        sp.read_galaxies(path)


def declare_too_many(folder, rows=600_000_000):
    """Small files that claim to have so many rows."""
    with h5py.File(folder / "columns.h5", "w") as file:
        for name in KNOWN:
            file.create_dataset(name, (rows,), float, chunks=True)
    with h5py.File(folder / "compound.h5", "w") as file:
        file.create_dataset("t", (rows,), [(name, float) for name in KNOWN], chunks=True)
    with h5py.File(folder / "prepared.h5", "w") as file:
        file.attrs["sirenppl_format"] = 1
        file.create_dataset("galaxies/0", (rows,), float, chunks=True)
        file["galaxies"].attrs["names"] = ["ra"]
    with netCDF4.Dataset(folder / "t.nc", "w") as file:
        file.createDimension("row", rows)
        file.createVariable("z", float, "row", chunksizes=[1000])
    small = Table({name: [1.0] for name in KNOWN})
    card = b"NAXIS2  = %20d"
    for name, old, new in (
        ("t.fits", card % 1, card % rows),
        ("t.vot", b"<TABLE", b'<TABLE nrows="%d"' % rows),
    ):
        small.write(folder / name, format="fits" if name == "t.fits" else "votable")
        (folder / name).write_bytes((folder / name).read_bytes().replace(old, new))
    (folder / "t.fits.gz").write_bytes(gzip.compress((folder / "t.fits").read_bytes()))
    # A column of nulls takes no room.
    empty = pa.table({"z": pa.nulls(rows // 100)})
    for writer in (
        pa.ipc.new_file(folder / "t.feather", empty.schema),
        parquet.ParquetWriter(folder / "t.parquet", empty.schema),
    ):
        with writer:
            for _ in range(100):
                writer.write_table(empty)


UNDER_LIMITS = """
import resource, signal, sys, time
from pathlib import Path
import astropy.io.votable, astropy.table, netCDF4, numpy, pyarrow.dataset, pyarrow.parquet
from sirenppl import Galaxies, read_galaxies, read_skymaps, write_galaxies
from sirenppl.readers.noise import read_noise_curve

folder = Path(sys.argv[1])
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, -1))
for path in sorted(folder.iterdir()):
    for read in (read_galaxies, read_noise_curve, *[read_skymaps] * (".fits" in path.name)):
        began = time.process_time()
        try:
            read(path)
        except ValueError as error:
            print(f"{time.process_time() - began:.3f}", error)

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, -1))
try:
    table = {name: numpy.ones(5000) for name in ("ra", "dec", "z", "sigma_z")}
    write_galaxies(Galaxies(table), folder / "columns.h5")
except OSError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It limits a process as Linux does.")
def test_too_many_rows_and_a_full_disk_under_a_cap_on_memory(tmp_path):
    declare_too_many(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command = [sys.executable, "-c", UNDER_LIMITS, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    *refusals, full = done.stdout.splitlines()
    assert len(refusals) == 2 * len(before) + 2
    for line in refusals:
        assert float(line.split()[0]) < 1
        assert "it has 600,000,000 rows, but the limit is 500,000,000" in line
    assert "any earlier file is as it was" in full
    assert "Error" not in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
