"""Text without labels: noise curves and cosmolisa's folders."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose, assert_array_equal

import sirenppl as sp
from sirenppl.readers import noise
from sirenppl.readers.noise import read_noise_curve
from sirenppl.simulate.snr import OptimalSnr
from tests.test_emris import write_event


def test_the_ends_of_the_band_are_dropped(tmp_path):
    (path := tmp_path / "asd.txt").write_text(
        "0 1e-20\n4 inf\n8\t0\n16 2e-23 # ok\n32 1d-23\n64 0\n"
    )
    assert_array_equal(read_noise_curve(path), [[16, 32], [2e-23, 1e-23]])
    path.write_text("asd,f\n1e-23,32\n2e-23,16\n")
    assert_array_equal(read_noise_curve(path), [[16, 32], [2e-23, 1e-23]])
    curve = {"ASD": [0, 2e-23, 1e-23], "frequency": [0, 0.5, 1] * u.kHz}
    Table(curve).write(tmp_path / "asd.fits")
    assert_array_equal(read_noise_curve(tmp_path / "asd.fits"), [[500, 1000], [2e-23, 1e-23]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("8 1e-23\n16 0\n32 1e-23\n", "line 2: the amplitude"),
        ("-8 1e-23\n16 1e-23\n32 1e-23\n", "line 1: the frequency"),
        ("f (kHz),asd\n1,1e-23\n2,1e-23\n", "in kHz"),
        ("8 1e-23 1e-22\n16 1e-23 1e-22\n", "two columns"),
    ],
)
def test_bad_curves(tmp_path, text, message):
    (path := tmp_path / "asd.txt").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_noise_curve(path)


def test_a_long_curve_is_shortened_without_changing_the_snr(tmp_path, monkeypatch):
    f = np.arange(0, 2048, 0.25)[1:]
    lines = np.where(np.arange(len(f)) % 7 == 0, 100, 1)
    amplitude = 3e-24 * lines * np.sqrt((50 / f) ** 8 + 1 + (f / 300) ** 2)
    np.savetxt(path := tmp_path / "asd.txt", np.c_[f, amplitude])
    masses = np.geomspace(1, 150, 20)
    assert len(read_noise_curve(path)[0]) <= 3000
    short = OptimalSnr(path)(masses, masses / 2)
    monkeypatch.setattr(noise, "MAX_FREQUENCIES", len(f))
    assert_allclose(short, OptimalSnr(path)(masses, masses / 2), rtol=1e-4)


def test_an_emri_folder_saved_by_a_spreadsheet(tmp_path):
    folder = write_event(tmp_path)
    (clean,) = sp.read_emris(folder).values()
    box = folder / "ERRORBOX.dat"
    box.write_text("\ufeffHosts of event 7\n\n" + box.read_text().replace(" ", ";") + ";;;\n")
    (saved,) = sp.read_emris(folder).values()
    assert_array_equal(saved.z, clean.z)
    box.write_text(box.read_text().replace(".", ","))
    with pytest.raises(ValueError, match=r"ERRORBOX\.dat: line 3: .*decimal point"):
        sp.read_emris(folder)
