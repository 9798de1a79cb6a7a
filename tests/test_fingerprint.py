"""An ensemble's fingerprint follows the content of whatever its function reads."""

import json
import os
import subprocess
import sys
import threading

import pytest

from sirenppl.ensembles.fingerprint import fingerprint
from sirenppl.ensembles.store import Store
from tests.helpers import ROOT

IMPORTS = """
import argparse, collections, dataclasses, enum, functools, types
import astropy.coordinates, astropy.cosmology, astropy.table, astropy.units as u
import numba, numpy as np, pandas as pd, pytensor.tensor as pt, xarray as xr
from scipy import interpolate, sparse, stats
import sirenppl as sp
"""
# Each makes an `x` that depends on the number in place of #, and then uses it.
VALUES = [
    ("x = argparse.Namespace(a=#)", ""),
    ("x = types.SimpleNamespace(a=types.SimpleNamespace(b={'one', 'two', #}))", ""),
    ("x = stats.norm(#, 2)", "x.rvs(), x.mean(), x.ppf(0.3)"),
    ("x = stats.truncnorm(0, #).pdf", "x(1)"),
    ("x = astropy.cosmology.FlatLambdaCDM(#, 0.3)", "x.luminosity_distance(1), x.age(0)"),
    ("x = astropy.table.Table({'z': [#, 1.0]}, units={'z': 'Mpc'})", "str(x), x['z'].mean()"),
    ("x = astropy.table.QTable({'z': [1.0] * u.Mpc**#})", "x['z'].si"),
    ("x = astropy.coordinates.SkyCoord(#, 1, unit='deg')", "x.galactic"),
    ("x = np.ma.masked_equal([3, 4], #)", "x.sum()"),
    ("x = np.zeros(12).reshape(#, -1)", ""),
    ("x = np.array([(#, 'a')], 'f8,U1')", ""),
    ("x = pd.DataFrame({'z': [1.0], 'name': ['a']}, index=[#])", "x.loc[#]"),
    ("x = xr.Dataset({'z': ('a', [1.0])}, {'a': [#]})", "x.sel(a=#), x.z.values"),
    ("x = xr.DataTree.from_dict({'b': xr.Dataset({'z': #})})", "x.b.z"),
    ("x = interpolate.CubicSpline([0, 1], [0, #])", "x(0.5)"),
    ("x = sparse.csr_array([[#]])", "x @ x"),
    ("x = np.random.default_rng(#)", ""),
    ("x = collections.defaultdict(lambda: #)", ""),
    ("x = collections.namedtuple('P', 'a')(#)", ""),
    ("n = #\n@functools.cache\ndef x(): return n", "x()"),
    ("n = #\n@numba.njit\ndef x(): return n", ""),
    ("x = np.vectorize(lambda a: a + #)", ""),
    ("@dataclasses.dataclass(slots=True)\nclass P:\n a: int = #\nx = P()", "repr(x)"),
    ("x = dataclasses.make_dataclass('P', [], namespace={'f': lambda s: #})()", ""),
    ("class P:\n __slots__ = 'a'\nx = P()\nx.a = #", ""),
    ("class B:\n @property\n def a(s): return #\nclass P(B): pass\nx = P()", "x.a"),
    ("class P:\n @functools.cached_property\n def a(s): return #\nx = P()", ""),
    ("class P(enum.Enum):\n A = #\nx = P.A", ""),
    ("class P(sp.FlatLambdaCDM):\n def efunc(s, z): return #\nx = P(70, 0.3)", "x.H(1)"),
    ("x = sp.Population(sp.mass.PowerLaw(2, 5, 50))\nx.z_range = (0, #)", "x.mass_pdf(9, 8)"),
    ("x = pt.constant(#.0)\nfor _ in range(600): x = x + 1", ""),
    ("x = sp.simulate.Detector('O4', threshold=1#)", ""),
]


def hashed(source, body="x"):
    space = {"__name__": "script"}
    exec(f"{IMPORTS}\n{source}\ndef study(rng): return {body}", space)
    found = fingerprint(space["study"])
    assert found.unfollowed == []
    return found.function


def all_hashes():
    return [hashed(source.replace("#", "3")) for source, _ in VALUES]


@pytest.mark.parametrize(("source", "use"), VALUES)
def test_content_counts_and_past_use_does_not(source, use):
    first = hashed(source.replace("#", "3"))
    assert hashed(source.replace("#", "4")) != first
    assert hashed(f"{source}\n{use}".replace("#", "3")) == first


def test_another_process_finds_the_same_fingerprints():
    script = "import json, tests.test_fingerprint as t; print(json.dumps(t.all_hashes()))"
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
    assert json.loads(printed) == all_hashes()


def test_options_that_the_function_does_not_read_may_change():
    def of(H0, count):
        return hashed(f"x = argparse.Namespace(H0={H0}, realisations={count})", "x.H0")

    assert of(70, 20) == of(70, 200) != of(60, 20)


@pytest.mark.parametrize(
    "source",
    [
        "import own_helpers\nx = lambda: own_helpers.truth()",
        "import own_helpers as x",
        "from own_helpers import truth as x",
        "def x():\n from own_helpers import truth\n return truth()",
        "def x():\n import own_helpers\n return own_helpers.H0",
    ],
)
def test_the_users_other_modules_count(source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def of(text):
        (tmp_path / "own_helpers.py").write_text(f"{text}\ndef truth(): return H0")
        found = hashed(source)
        del sys.modules["own_helpers"]
        return found

    assert of("H0 = 70") == of("# A comment.\nH0 = 70") != of("H0 = 60")


def test_named_files_and_environment_variables_count(tmp_path, monkeypatch):
    def study(rng, survey):
        return (tmp_path / "events.txt").read_text(), survey, os.environ["TRUE_H0"]

    def begin():
        Store.open(tmp_path / "study", study, {"survey": [str(tmp_path / "survey")]}, 0, 1)

    monkeypatch.setenv("TRUE_H0", "70")
    for name in ("events.txt", "survey"):
        (tmp_path / name).write_text("first")
        begin()
        (tmp_path / name).write_text("other")
        with pytest.raises(ValueError, match=f"differs in its file .*{name}"):
            begin()
        (tmp_path / name).write_text("first")
    begin()
    monkeypatch.setenv("TRUE_H0", "60")
    with pytest.raises(ValueError, match="differs in its environment"):
        begin()


def test_what_cannot_be_followed_runs_once(tmp_path):
    guard = threading.Lock()
    study = tmp_path, lambda rng: guard, {}, 0, 1
    Store.open(*study)
    with pytest.raises(ValueError, match=r"same study: the function reads guard, at a lock"):
        Store.open(*study)
