"""A column's name, unit and values must agree before it has a role."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sirenppl as sp
from sirenppl.readers import tables

C = 299_792.458
RA = np.array([30.0, 150, 255, 345])
DEC = np.array([-0.5, 40, -62.25, 10])
Z = np.array([0.02, 0.05, 0.11, 0.08])
MAGNITUDES = np.array([14.2, 16.0, 17.7, 15.1])
BASE = {"ra": RA, "dec": DEC, "z": Z, "sigma_z": np.full(4, 1e-3)}


@pytest.fixture
def read(tmp_path):
    def read(changes, *arguments, **options):
        table = {k: v for k, v in (BASE | changes).items() if v is not None}
        pd.DataFrame(table).to_csv(tmp_path / "g.tsv", sep="\t")
        return sp.read_galaxies(tmp_path / "g.tsv", *arguments, **options)

    return read


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"z": MAGNITUDES, "redshift": Z, "z_err": MAGNITUDES / 100}, {}),
        ({"z": None, "z (mag)": Z * 2, "z_cmb": Z, "V": MAGNITUDES}, {}),
        ({"x": RA, "y": DEC, "z": [-3.0, 2, -1.5, -0.7], "redshift": Z}, {}),
        ({"cz": Z * C}, {}),
        ({"z": None, "z_cmb": Z, "z_helio": Z + 1e-3}, {}),
        (
            {"z": None, "z_cmb": Z + 1e-3, "z_helio": Z},
            {"columns": {"Z": "z_helio"}, "frame": "cmb"},
        ),
        (
            {"z": None, "sigma_z": None, "speed": Z * C * 1000, "dv": np.full(4, 1e-3 * C)},
            {"columns": {"z": "speed [m/s]", "sigma_z": "dv (km/s)"}, "frame": "cmb"},
        ),
        ({"ra": RA / 15}, {"angle_unit": "hours"}),
        ({"ra": RA / 15}, {"columns": {"ra": "ra (hours)"}}),
        ({"ra": None, "RA (h)": RA / 15}, {}),
        ({"ra": None, "ra_rad": np.radians(RA), "dec": np.radians(DEC)}, {}),
        ({"ra": None, "RAJ2000": ["02 00 00", "10 00 00", "17 00", "23 00"], "_RAJ2000": RA}, {}),
        ({"ra": None, "RAh": RA // 15, "RAm": 0 * RA, "RAs": 0 * RA}, {}),
        (
            {
                "dec": None,
                "DE-": list("-+-+"),
                "DEd": [0, 40, 62, 10],
                "DEm": [30, 0, 15, 0],
                "DEs": 0,
            },
            {},
        ),
    ],
)
def test_roles_that_are_clear(read, changes, options):
    galaxies = read(changes, **options)
    for name, values in BASE.items():
        assert_allclose(galaxies[name], values, rtol=1e-12)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"z": MAGNITUDES}, {}, "'z' is no redshift: .* as for a magnitude"),
        ({"z": Z * C}, {}, "'z' is no redshift.*km/s"),
        ({"z_helio": Z + 1e-3}, {}, "'z_helio' and 'z' contradict.*line 2.*Choose with columns="),
        ({"z_cmb": Z[::-1]}, {}, "'z_cmb' and 'z' contradict"),
        ({"z": None, "z_helio": Z}, {"frame": "cmb"}, "the name of 'z_helio' says 'heliocentric'"),
        ({"z_err": Z}, {}, r"\['sigma_z', 'z_err'\] could each be"),
        ({"sigma_z": None, "z_err": Z, "zp": Z}, {"columns": {"z": "zp"}}, "have no error"),
        ({"sigma_z": [1e-3, -1, 99, 0]}, {}, "2 of its 4 redshifts have no error"),
        ({}, {"sigma_z": 0.01}, "sigma_z= has no use"),
        ({}, {"columns": {"sigma_z": "z", "z": "z"}}, "'z' two roles"),
        ({"zp": Z}, {"columns": {"redshift": "zp"}}, "the roles are"),
        ({"v_kms": Z * C}, {"columns": {"z": "v (m/s)"}}, "but the file in km / s"),
        ({"RV": Z * C}, {"columns": {"z": "RV (knots)"}}, "unknown"),
        ({"ra": RA / 15}, {}, "in hours or in degrees"),
        ({"ra": RA / 15, "dec": None, "dec_deg": DEC}, {}, "in hours or in degrees"),
        ({"ra": None, "ra_deg": RA}, {"angle_unit": "rad"}, "but 'ra_deg' is in deg"),
        ({}, {"angle_unit": "grad"}, "angle_unit must be one of"),
        ({"ra": None, "RAJ2000": RA + 1, "_RAJ2000": RA}, {}, "contradict each other"),
        ({"RA_ICRS": RA}, {}, r"\['ra', 'RA_ICRS'\] could each be 'ra'"),
        ({"ra": ["02:00:00", "150.0", "17:00:00", "23:00:00"]}, {}, "line 3: 'ra' is '150.0'"),
        ({"ra": ["02:00:00", "10:00:00", "25:00:00", "1:00"]}, {}, "line 4: 'ra' is '25:00:00'"),
    ],
)
def test_roles_in_doubt(read, changes, options, message):
    with pytest.raises(ValueError, match=message):
        read(changes, **options)


def test_a_small_field_in_a_votable_is_in_degrees(tmp_path):
    Table(BASE | {"ra": RA / 15, "dec": DEC / 10}).write(tmp_path / "small", format="votable")
    assert_allclose(sp.read_galaxies(tmp_path / "small")["ra"], RA / 15)
    Table(BASE | {"ra": RA / 15}).write(tmp_path / "wide", format="votable")
    with pytest.raises(ValueError, match="in hours or in degrees"):
        sp.read_galaxies(tmp_path / "wide")


def test_the_frame_chooses_between_two_redshifts(read):
    galaxies = read({"z": None, "z_cmb": Z + 3e-3, "z_helio": Z}, frame="heliocentric")
    assert_allclose(galaxies["z"], sp.Galaxies(BASE, frame="heliocentric")["z"])


@pytest.mark.parametrize(
    ("label", "scale", "flags"),
    [
        ("z", 1, [9.99, -1, 99]),
        ("z", 1, [np.float32(9.9999), -9, -99.9]),
        ("v_cmb", C, [-9999] * 3),
    ],
)
def test_flags_are_left_out_and_counted(read, label, scale, flags):
    galaxies = read({"z": None} | {label: [*flags, Z[3] * scale]}, {"sigma_z": "sigma_z"})
    assert_allclose([galaxies["z"], galaxies["sigma_z"]], [Z[3:], [1e-3]])
    assert galaxies.left_out == {"with a flag in place of a redshift": 3}


def test_tables_in_memory_are_checked_too():
    for z in ([0.1, 9.99, 0.2, 0.3], [0.1, 8.888, 8.888, 8.888]):
        with pytest.raises(ValueError, match="'z' is a flag"):
            sp.Galaxies(BASE | {"z": z})
    assert len(sp.Galaxies(BASE | {"z": [8.1, 9.98, 11, 12]})) == 4
    with pytest.raises(ValueError, match="looks like hours"):
        sp.Galaxies(BASE | {"ra": [0.2, 8, 15, 23.7]})


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(0, 359.9), st.floats(-90, 90), st.sampled_from([":", " ", "fromunit"]))
def test_sexagesimal_directions(tmp_path_factory, ra, dec, sep):
    place = SkyCoord([ra, 10], [dec, -0.25], unit="deg")
    columns = {
        "ra": place.ra.to_string(u.hour, sep=sep, precision=4),
        "dec": place.dec.to_string(sep=sep, precision=3),
    }
    Table(columns | {"z": Z[:2]}).write(path := tmp_path_factory.mktemp("s") / "g.fits")
    galaxies = sp.read_galaxies(path, sigma_z=0, quiet=True)
    assert_allclose([galaxies["ra"], galaxies["dec"]], [[ra, 10], [dec, -0.25]], atol=1e-6)


def test_other_columns_are_kept(read, capsys, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 1)
    galaxies = read({"wgt": Z, "f_out (%)": np.full(4, 0.5), "note": ["", "", "", "merger"]})
    assert_array_equal(galaxies["wgt"], Z)
    assert_allclose(galaxies["outlier_fraction"], 0.005)
    assert list(galaxies["note"]) == ["", "", "", "merger"]
    assert "give Hosts weight='wgt'" in capsys.readouterr().out


def test_vector_columns_are_kept_and_stored(tmp_path):
    vectors = {"id": np.arange(8).reshape(4, 2), "alt_name": [["a", "b"]] * 4}
    Table(BASE | vectors).write(tmp_path / "g.fits")
    sp.write_galaxies(sp.read_galaxies(tmp_path / "g.fits"), tmp_path / "g.h5")
    galaxies = sp.read_galaxies(tmp_path / "g.h5")
    for name, values in vectors.items():
        assert_array_equal(galaxies[name], values)
