import pickle
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import sirenppl as sp
from sirenppl.readers.noise import read_noise_curve
from tests.helpers import ROOT

CLEAN = """event,mass_1,mass_2,luminosity_distance,prior
007,30.5,20,400,1e-3
NA,9,8,200.25,2
007,31,21,410,3
NA,10,7,210,4
"""


def assert_same(events, expected):
    assert list(events) == list(expected)
    for name, table in expected.items():
        assert events[name].keys() == table.keys()
        for column, values in table.items():
            assert_array_equal(events[name][column], values)


def written(folder, text, name="events.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


def test_hdf5_round_trip(mock, tmp_path):
    backwards = sp.Events(dict(reversed(list(mock.events.items()))))
    sp.write_events(backwards, tmp_path / "e.h5")
    sp.write_injections(mock.injections, tmp_path / "i.h5")
    assert_same(sp.read_events(tmp_path / "e.h5"), backwards)
    injections = sp.read_injections(tmp_path / "i.h5")
    assert_same({"": injections.table}, {"": mock.injections.table})
    assert injections.total == mock.injections.total
    assert injections.years == pytest.approx(mock.injections.years, rel=1e-15)


def test_files_of_format_version_1_open():
    assert len(sp.read_events(ROOT / "data/events.h5")) == 200
    assert len(sp.read_injections(ROOT / "data/injections.h5")) == 50_000


def test_an_interrupted_write_keeps_the_earlier_file(mock, tmp_path, monkeypatch):
    sp.write_events(mock.events, tmp_path / "e.h5")
    monkeypatch.setattr(h5py.File, "create_group", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sp.write_events(mock.events, tmp_path / "e.h5")
    assert_same(sp.read_events(tmp_path), mock.events)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t").replace("\n", "\t\n"),
        lambda text: text.replace(",", "   "),
        lambda text: text.replace(",", " , "),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("mass", "MASS").replace("event", "Event"),
        lambda text: "Samples of run 3, with a flat prior\n\n" + text,
        lambda text: "# " + text.replace("\nNA", "\n\n,,,,\n# a comment\nNA"),
        lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    ],
)
def test_text_as_people_save_it(tmp_path, change):
    expected = {
        "007": {
            "mass_1": [30.5, 31],
            "mass_2": [20, 21],
            "luminosity_distance": [400, 410],
            "prior": [1e-3, 3],
        },
        "NA": {
            "mass_1": [9, 10],
            "mass_2": [8, 7],
            "luminosity_distance": [200.25, 210],
            "prior": [2, 4],
        },
    }
    assert_same(sp.read_events(written(tmp_path, change(CLEAN))), expected)


def test_one_table_per_event_by_folder_glob_or_list(tmp_path):
    paths = [
        written(tmp_path, "mass_1 luminosity_distance prior\n30 400 1\n", f"GW{k}.dat")
        for k in (1, 2)
    ]
    for source in (tmp_path, str(tmp_path / "GW*.dat"), paths):
        assert list(sp.read_events(source)) == ["GW1", "GW2"]
    with pytest.raises(ValueError, match="'GW1' was already read"):
        sp.read_events([paths[0], tmp_path])
    with pytest.raises(FileNotFoundError, match="nothing"):
        sp.read_events(tmp_path / "absent*")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "no line names"),
        (CLEAN.replace(",", ";").replace(".", ","), "line 2: 'mass_1' is '30,5'.*decimal point"),
        (CLEAN.replace("200.25", ""), "line 3: 'luminosity_distance'"),
        (CLEAN.replace("\nNA", "\n"), "line 3 has no event name"),
        (CLEAN.replace("1e-3", "1e-3,7"), "fields"),
        (CLEAN.replace(",3\n", ",3,7\n"), "line 4"),
        (CLEAN.replace(",prior", ",pdf"), "does not record its distance prior"),
        (CLEAN + "Total,80.5,56,1220,9\n", "line 6 is the only sample of an event 'Total'"),
        (CLEAN.replace("event", "event_name"), "rename the column 'event_name'"),
        ("mass_1,luminosity_distance,prior\n#DIV/0!,400,1\n9,400,1\n", "line 2: 'mass_1' is '#DIV"),
        (CLEAN.replace("mass_2", "mass_1"), "more than once"),
        (pickle.dumps({"a": 1}), "this is a pickle"),
        (b"\xff\xfe\x00", "neither a known binary format"),
        ((ROOT / "data/events.h5").read_bytes()[:3000], "truncated"),
        ((ROOT / "data/injections.h5").read_bytes(), "one group per event"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_bad_event_files_are_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=rf"bad\.csv: .*{message}"):
        sp.read_events(written(tmp_path, content, "bad.csv"))


def test_bad_injection_files_are_named(mock, tmp_path):
    with pytest.raises(ValueError, match=r"events\.h5: .*'total_generated' is missing"):
        sp.read_injections(ROOT / "data/events.h5")
    with pytest.raises(ValueError, match="Give total="):
        sp.read_injections(written(tmp_path, CLEAN))
    sp.write_injections(mock.injections, tmp_path / "new.h5")
    with h5py.File(tmp_path / "new.h5", "a") as file:
        file.attrs["sirenppl_format"] = 99
    with pytest.raises(ValueError, match="newer sirenppl"):
        sp.read_injections(tmp_path / "new.h5")


@given(st.integers(0, len(CLEAN) - 1), st.text(',;\t"#\n -x1.', max_size=3))
def test_damage_ends_in_all_rows_or_a_clear_error(tmp_path_factory, index, junk):
    text = CLEAN[:index] + junk + CLEAN[index + 1 :]
    try:
        outcome = sum(
            len(t["prior"])
            for t in sp.read_events(written(tmp_path_factory.mktemp("d"), text)).values()
        )
    except ValueError as error:
        outcome = "events.csv" in str(error)
    assert outcome is True or outcome == 4 - len(re.findall(r'\n[ "]*#', text))


def test_noise_curves(tmp_path):
    text = "Design curve\nf;asd\n\n20;3e-23\n# note\n10;1E-22\n"
    assert_array_equal(
        read_noise_curve(written(tmp_path, text)), np.array([[10, 20], [1e-22, 3e-23]])
    )
    for bad, message in (
        ("10 1e-44\n20 1e-46\n", "square root"),
        ("10;1,5e-22\n", "line 1"),
        ("n/a,1e-22\n20,1e-23\n30,1e-23\n", "line 1"),
    ):
        with pytest.raises(ValueError, match=rf"events\.csv: .*{message}"):
            read_noise_curve(written(tmp_path, bad))


@pytest.mark.parametrize("kind", ["events", "injections"])
def test_a_write_without_room_is_one_error_and_keeps_the_earlier_file(tmp_path, kind):
    script = f"""
import resource, signal, sys, sirenppl as sp
data = sp.read_{kind}({str(ROOT / f"data/{kind}.h5")!r})
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    sp.write_{kind}(data, sys.argv[1])
except OSError as error:
    print(error)
"""
    path = written(tmp_path, "earlier")
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr, path.read_text()) == (0, "", "earlier")
    assert "Nothing was written" in done.stdout
