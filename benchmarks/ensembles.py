"""One worker against two, start included. Run `python -m benchmarks.ensembles`."""

import tempfile
from time import perf_counter

import xarray as xr

import sirenppl as sp
from benchmarks.calibration import bright

if __name__ == "__main__":
    seconds, results = [], []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            began = perf_counter()
            results.append(sp.ensemble(bright, 250, folder, workers=workers, progressbar=False))
            seconds.append(perf_counter() - began)
    xr.testing.assert_identical(*results)
    print(f"{seconds[0]:.0f} s and {seconds[1]:.0f} s: {seconds[0] / seconds[1]:.2f} times as fast")
