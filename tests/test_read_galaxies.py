import gzip
import re

import astropy.units as u
import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.table import QTable, Table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sirenppl as sp
from sirenppl.readers import table_columns, tables

C = 299_792.458
CLEAN = """name,ra,dec,z,sigma_z,K
007,10.5,-20.25,0.03,0.001,11.5
NA,350,80,0.1,0.02,null
c,200,5,null,0.01,12
d,120,-60,0.2,0,13
"""
EXPECTED = {
    "ra": [10.5, 350, 120],
    "dec": [-20.25, 80, -60],
    "z": [0.03, 0.1, 0.2],
    "sigma_z": [0.001, 0.02, 0],
}


def read(folder, text, **options):
    (folder / "galaxies.csv").write_text(text)
    return sp.read_galaxies(folder / "galaxies.csv", **options)


def assert_expected(galaxies):
    for name, values in EXPECTED.items():
        assert_allclose(galaxies[name], values, rtol=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t").replace("null", ""),
        lambda text: text.replace(",", "  ").replace("ra  dec", "RA (deg)  Dec [deg]"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n").replace("sigma_z", "Z_ERR"),
        lambda text: (
            "Galaxies near the event\n\n# " + text.replace("\nNA", "\n,,,,,\n# a comment\nNA")
        ),
        lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    ],
)
def test_text_as_people_save_it(tmp_path, change, capsys, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 2)
    galaxies = read(tmp_path, change(CLEAN))
    assert_expected(galaxies)
    assert list(galaxies["name"]) == ["007", "NA", "d"]
    assert_array_equal(galaxies["K"], [11.5, np.nan, 13])
    assert capsys.readouterr().out == "galaxies.csv: 3 galaxies; left out 1 without a redshift.\n"


@pytest.mark.parametrize("form", ["ecsv", "fits", "hdf5", "parquet", "columns", "reduced"])
def test_binary_formats_and_units(tmp_path, form):
    table, path = (
        {name: np.array(values, float) for name, values in EXPECTED.items()},
        tmp_path / "catalogue",
    )
    if form in ("ecsv", "fits"):
        columns = {
            "RAJ2000": table["ra"] / 15 * u.hourangle if form == "ecsv" else table["ra"] * u.deg
        }
        columns |= {"DEJ2000": np.radians(table["dec"]) * u.rad, "id": ["a", "b", "c"]}
        columns |= {
            "v_cmb": table["z"] * C * u.km / u.s,
            "e_v": table["sigma_z"] * C * 1000 * u.m / u.s,
        }
        QTable(columns).write(path, format="fits" if form == "fits" else "ascii.ecsv")
    elif form == "hdf5":
        Table(table).write(path, format="hdf5", path="survey/galaxies")
    elif form == "parquet":
        pd.DataFrame(table).to_parquet(path)
    else:
        if form == "reduced":
            table |= {name: np.radians(table[name]) for name in ("ra", "dec")}
            table |= {"sigmaz": table.pop("sigma_z"), "m_K": table["z"]}
        with h5py.File(path, "w") as file:
            file.update(table)
    assert_expected(sp.read_galaxies(path, quiet=True))


def test_named_columns_and_frames(tmp_path):
    text = CLEAN.replace(",z,sigma_z", ",Photo Z,width")
    assert_expected(
        galaxies := read(tmp_path, text, columns={"z": "Photo Z", "sigma_z": "width", "m": "K"})
    )
    assert galaxies["m"][0] == 11.5
    heliocentric = read(tmp_path, CLEAN.replace(",z,", ",z_helio,"))
    assert_allclose(heliocentric["z"], sp.Galaxies(EXPECTED, frame="heliocentric")["z"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CLEAN.replace("007", '"0\n7"'), "line 2 leaves a quote open"),
        (CLEAN.replace("350", "35\0"), "line 3 holds a NUL"),
        (CLEAN.replace(",z,", ",zz,"), "no column 'z'. Present"),
        (CLEAN.replace(",sigma_z,", ",other,"), "have no error.*sigma_z="),
        (CLEAN.replace(",K", ",redshift"), "could each be 'z'"),
        ("ra,dec,cz\n100,5,3000\n", "frame is not stated"),
        (CLEAN.replace(",z,sigma_z", ",cz,e_cz"), "'cz' is no redshift: its values are about 0.1"),
        (CLEAN.replace("sigma_z", "v_err"), "may be in different units"),
        (CLEAN.replace("0.03", "9000"), "'z' is no redshift"),
        (CLEAN.replace(",", ";").replace(".", ","), "line 2: 'z' is '0,03'.*decimal point"),
        (CLEAN.replace(",", " ").replace("0.03", ""), "fields"),
        (CLEAN.replace(",", " ").replace("0.02", ""), "line 3 has fewer fields"),
        ("ra,dec,z,sigma_z\n3.1,0.4,0.1,0\n", "degrees or in radians"),
        (CLEAN.replace("ra,", "ra (Mpc),"), "not a unit of deg"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"galaxies\.csv: .*{message}"):
        read(tmp_path, text)


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(table_columns, "MAX_ROWS", 3)
    with pytest.raises(ValueError, match="4 rows, but the limit is 3"):
        read(tmp_path, CLEAN)
    with pytest.raises(ValueError, match="4 rows, but the limit is 3"):
        read(tmp_path, 4 * glade_row(40, c8="G"))


@settings(max_examples=100)
@given(st.integers(0, CLEAN.index("\n")), st.text(',;\t"#\n -z_([', max_size=2))
def test_a_damaged_header_is_the_result_or_a_clear_error(tmp_path_factory, index, junk):
    try:
        outcome = list(
            read(tmp_path_factory.mktemp("d"), CLEAN[:index] + junk + CLEAN[index + 1 :])["z"]
        )
    except ValueError as error:
        outcome = "galaxies.csv: " in str(error)
    assert outcome is True or outcome == EXPECTED["z"]


def glade_row(count, **fields):
    return " ".join(str(fields.get(f"c{k}", "null")) for k in range(1, count + 1)) + "\n"


@pytest.mark.parametrize("count", [40, 39])
def test_glade_plus(tmp_path, count):
    good = {
        "c1": 23_000_001,
        "c5": "00424433+4116074",
        "c8": "G",
        "c9": 10,
        "c10": -70,
        "c19": 11.5,
        "c28": 0.5,
    }
    good |= {"c29": 0.03, "c31": 3e-4, "c32": 4e-4, "c35": 3}
    changes = [{}, {"c31": "null"}, {"c8": "Q"}, {"c29": "null"}, {"c29": -1e-4}, {"c35": 2}]
    text = "".join(glade_row(count, **good | change) for change in changes)
    galaxies = read(tmp_path, text, columns={"name": "2mass"})
    assert_allclose(
        [galaxies[name] for name in ("z", "sigma_z", "K")], [[0.03] * 2, [5e-4, 4e-4], [11.5] * 2]
    )
    assert (galaxies["name"][0], galaxies["glade"][0]) == ("00424433+4116074", 23_000_001)
    assert list(galaxies.left_out.values()) == [1, 1, 1, 1]
    with pytest.raises(ValueError, match=rf"galaxies\.csv: .*Expected {count} columns"):
        read(tmp_path, text[:-30])


def test_glade_under_other_names(tmp_path):
    header = "GLADE+;Type;RAJ2000;DEJ2000;KMAG;Kmag;zcmb;e_z;e_zhelio;f_dL;host_weight\n"
    text = header + "1;G;10;5;-23.5;11.5;0.03;3e-4;4e-4;3;0.25\n2;Q;11;6;-25;14;1.1;;1e-3;3;1\n"
    galaxies = read(tmp_path, text)
    assert_allclose(
        [galaxies[k] for k in ("K", "sigma_z", "host_weight")], [[11.5], [5e-4], [0.25]]
    )
    assert "K" not in read(tmp_path, text.replace("Kmag", "other")).table
    with pytest.raises(ValueError, match=r"part of GLADE\+ lacks \['z_err'\]"):
        read(tmp_path, text.replace("e_zhelio", "other"))
    with pytest.raises(ValueError, match="this GLADE's frame is 'cmb'"):
        read(tmp_path, text, frame="heliocentric")


def test_glade_saved_again(tmp_path):
    row = glade_row(40, c8="G", c9=10, c10=-70, c29=0.03)
    text = "\ufeffA cone of GLADE+\n\n" + (row + "\n" + row).replace(" ", ",")
    assert_allclose(read(tmp_path, text, sigma_z=0.01)["sigma_z"], [0.01, 0.01])
    (tmp_path / "packed").write_bytes(gzip.compress(text.encode()))
    assert len(sp.read_galaxies(tmp_path / "packed")) == 2


def test_glade_2(tmp_path):
    good = {"c6": "G", "c7": 10, "c8": -70, "c11": 0.03, "c12": 15.0, "c21": 3}
    galaxies = read(
        tmp_path,
        "".join(glade_row(22, **good | c) for c in ({}, {"c21": 1}, {"c6": "C"}, {"c21": 2})),
    )
    table = {"ra": [10] * 2, "dec": [-70] * 2, "z": [0.03] * 2, "sigma_z": [1.5e-4, 1.5e-2]}
    for name in table:
        assert_allclose(galaxies[name], sp.Galaxies(table, frame="heliocentric")[name])


def test_a_prepared_catalogue_comes_back_unchanged(tmp_path, monkeypatch):
    table = {
        "ra": [0.1, 6.27] * u.deg,
        "dec": [1.5, -1.5] * u.deg,
        "a/b": ["é", "007"],
        "n": [1, 2],
    }
    tabulated = sp.Galaxies(table, densities=([0, 0.1, 0.2], [[1, 2, 1], [0, 1, 3]]))
    for galaxies in (read(tmp_path, CLEAN, peculiar_velocity=200), tabulated):
        sp.write_galaxies(galaxies, tmp_path / "saved.h5")
        again = sp.read_galaxies(tmp_path / "saved.h5")
        assert (again.table.keys(), again.left_out) == (galaxies.table.keys(), galaxies.left_out)
        for name, values in galaxies.table.items():
            assert_array_equal(again[name], values)
    assert_array_equal(again.densities[1], tabulated.densities[1])
    monkeypatch.setattr(h5py.File, "create_group", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sp.write_galaxies(galaxies, tmp_path / "saved.h5")
    assert len(sp.read_galaxies(tmp_path / "saved.h5")) == 2


def test_a_prepared_catalogue_keeps_what_a_new_one_would_refuse(tmp_path):
    galaxies = sp.Galaxies(EXPECTED)
    galaxies.table["z"] = np.array([0.03, 9.999, 0.2])
    sp.write_galaxies(galaxies, tmp_path / "old.h5")
    assert_array_equal(sp.read_galaxies(tmp_path / "old.h5")["z"], [0.03, 9.999, 0.2])


def test_real_catalogues(real_data):
    native, headed = (
        sp.read_galaxies(real_data / f"galaxies/gladeplus_first100.{end}") for end in ("txt", "csv")
    )
    assert (native["z"][1], native["K"][1]) == (
        pytest.approx(0.0035732712644517),
        np.float32(7.368),
    )
    assert native["sigma_z"][1] == pytest.approx(np.hypot(0.0007320200807231, 0.000119468))
    for name in native.table:
        assert_allclose(headed[name], native[name], atol=1e-6)
    nearby = sp.read_galaxies(real_data / "galaxies/2mrs_reconstructed.csv.gz")
    assert len(nearby) == 43_533
    # NGC 4993 is at 2,902 km/s, and the Sun's motion adds 315 towards it.
    assert nearby["z"][nearby["id_2mass"] == "13094770-2323017"] * C == pytest.approx(3220, abs=10)
