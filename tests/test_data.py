import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, QTable, Table
from numpy.testing import assert_allclose

import sirenppl as sp

TABLE = {
    "mass_1": [30.0, 32],
    "mass_2": [20.0, 25],
    "luminosity_distance": [400.0, 500],
    "prior": [1.0, 2],
}
IN_GPC = TABLE | {"luminosity_distance": [0.4, 0.5] * u.Gpc}


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(TABLE),
        Table(TABLE).as_array(),
        Table(IN_GPC),
        QTable(IN_GPC),
        IN_GPC,
        {name.upper(): values for name, values in TABLE.items()},
    ],
)
def test_any_table_will_do(table):
    for name, values in TABLE.items():
        assert_allclose(sp.Events({"a": table})["a"][name], values)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mass_1": [30, np.nan]}, "'mass_1' is missing, NaN"),
        ({"mass_1": MaskedColumn([30, 31], mask=[0, 1])}, "'mass_1' is missing, NaN"),
        ({"luminosity_distance": [400, -1]}, "'luminosity_distance' is zero or negative.*row 1"),
        ({"prior": [0, 1]}, "'prior' is zero"),
        ({"mass_2": [31, 20]}, "'mass_2' exceeds 'mass_1'"),
        ({"prior": None}, "'prior' is missing. Present: .*mass_1"),
        ({"prior": [1]}, "differ in length"),
        ({"prior": ["a", "b"]}, "does not hold numbers"),
        ({"ra": [200, 201], "dec": [0, 0]}, "too large for radians"),
        ({"ra": [2, 2]}, "both 'ra' and 'dec'"),
        ({"weights": [1, 2]}, "Divide 'prior' by"),
        ({"mass_2": None, "mass_ratio": [1, 1]}, "no 'mass_2'"),
        ({"mass_1": [30, 31] * u.Mpc}, "'mass_1' is in Mpc"),
        ({name: [] for name in TABLE}, "no rows"),
    ],
)
def test_bad_tables_name_the_owner_and_the_cause(change, message):
    table = {name: values for name, values in (TABLE | change).items() if values is not None}
    with pytest.raises(ValueError, match=f"Event 'GW2'.*{message}"):
        sp.Events({"GW1": TABLE, "GW2": table})
    with pytest.raises(ValueError, match=f"Injections.*{message}"):
        sp.Injections(table, 10)


def test_bad_collections():
    with pytest.raises(ValueError, match="no events"):
        sp.Events({})
    with pytest.raises(ValueError, match=r"missing from \['b'\]"):
        sp.Events({"a": TABLE, "b": {k: v for k, v in TABLE.items() if k != "mass_2"}})
    for total in (1, np.nan):
        with pytest.raises(ValueError, match="but 2 were found"):
            sp.Injections(TABLE, total)
    with pytest.raises(ValueError, match="years"):
        sp.Injections(TABLE, 5, years=0)


def test_a_subsample_scales_its_total(mock):
    tenth = mock.injections.subsample(0.1, random_seed=0)
    assert len(tenth) == len(mock.injections) / 10
    assert tenth.total == pytest.approx(mock.injections.total / 10)
    assert tenth.years == mock.injections.years
