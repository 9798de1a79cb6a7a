import gzip

import astropy.units as u
import h5py
import numpy as np
import pytest
import xarray as xr
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sirenppl.readers import tables
from sirenppl.readers.table_columns import as_numbers, as_text
from sirenppl.readers.tables import read_table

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
