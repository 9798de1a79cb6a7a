import matplotlib as mpl
import pytest
from hypothesis import settings

import sirenppl as sp
from tests import helpers

mpl.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def _mock(**options):
    truth = helpers.cosmology(), helpers.population()
    return sp.simulate.catalogue(*truth, random_seed=0, **options)


@pytest.fixture(scope="session")
def mock():
    return _mock(events=30, samples=600, injections=20_000)


@pytest.fixture(scope="session")
def real_data():
    if not helpers.REAL_DATA.is_dir():
        pytest.skip("The real data are absent: set SIRENPPL_DATA to their folder.")
    return helpers.REAL_DATA


@pytest.fixture(scope="session")
def gwtc3(real_data):
    folder = real_data / "gwtc3"
    return sp.read_events(folder / "events.h5"), sp.read_injections(folder / "injections.h5")
