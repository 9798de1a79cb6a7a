"""Numba against JAX, for the scripts in models/. Run `python -m benchmarks.backends [NAME ...]`."""

import runpy
import sys
import tempfile
from unittest import mock

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from sirenppl.inference.posterior import Posterior
from tests.helpers import ROOT


class Declared(Exception):
    """Stops a script where it would sample, and carries its model."""


def stop(*_, **__):
    raise Declared(pm.modelcontext(None))


def model_of(script):
    files = [str(ROOT / "data" / name) for name in ("events.h5", "injections.h5")]
    with tempfile.TemporaryDirectory() as folder:
        arguments = [script.name, *(files if "spectral" in script.name else []), folder]
        try:
            with mock.patch.object(sys, "argv", arguments), mock.patch("sirenppl.sample", stop):
                runpy.run_path(str(script))
        except Declared as declared:
            return declared.args[0]


if __name__ == "__main__":
    for script in sorted(ROOT.glob("models/*.py")):
        if sys.argv[1:] and script.stem not in sys.argv:
            continue
        posterior, position = Posterior(model_of(script), None, 0), pt.dvector()
        value = posterior.log_density(position, 1.0, 0.0)
        rows = posterior.start + np.random.default_rng(0).normal(0, 0.1, (3, len(posterior.start)))
        found = []
        for mode in ("NUMBA", "JAX"):
            function = pm.compile([position], [value, pt.grad(value, position)], mode=mode)
            found.append(np.array([np.append(*function(row)) for row in rows]))
        gaps = np.abs(found[0] - found[1])
        print(f"{script.name}: value {gaps[:, 0].max():.1e}, gradient {gaps[:, 1:].max():.1e}")
