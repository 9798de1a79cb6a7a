"""The papers behind the methods that a fit used."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from sirenppl.inference.groups import stored
from sirenppl.inference.posterior import Posterior

_MASS_MODELS = "Abbott et al. 2021", "2010.14533"
_GP = ("Riutort-Mayol et al. 2023", "2004.11408"), ("Fuglstad et al. 2019", "1503.00256")
_DARK_ENERGY = (
    ("Chevallier and Polarski 2001", "gr-qc/0009008"),
    ("Linder 2003", "astro-ph/0208512"),
)
# By the name of a class of the model or of its data, or of a part of the fit.
_PAPERS = {
    "likelihood": [("Mandel, Farr and Gair 2019", "1809.02063")],
    "Injections": [("Farr 2019", "1904.10879")],
    "SpectralSiren": [("Ezquiaga and Holz 2022", "2202.08240")],
    "DarkSiren": [("Gair et al. 2023", "2212.08694")],
    "BrightSiren": [("Abbott et al. 2017", "1710.05835")],
    "SkyMap": [("Singer et al. 2016", "1603.07333")],
    "ErrorVolume": [("Laghi et al. 2021", "2102.01708")],
    "HostList": [("Laghi et al. 2021", "2102.01708")],
    "HSGP": [("Farah et al. 2024", "2404.02210"), *_GP],
    "PowerLawPeak": [("Talbot and Thrane 2018", "1801.02699"), _MASS_MODELS],
    "BrokenPowerLaw": [_MASS_MODELS],
    "MultiPeak": [_MASS_MODELS],
    "FullPop": [("LIGO, Virgo and KAGRA 2025", "2509.04348")],
    "MadauDickinson": [("Madau and Dickinson 2014", "1403.0007")],
    "Xi": [("Belgacem et al. 2018", "1805.08731")],
    "Flatw0waCDM": _DARK_ENERGY,
    "w0waCDM": _DARK_ENERGY,
    "nuts": [("Hoffman and Gelman 2014", "1111.4246")],
}


def references(idata: xr.DataTree) -> pd.DataFrame:
    """The `paper` and its `arxiv` number for each `method` that a result of `sample` used.

    Cite these beside sirenppl, PyMC and ArviZ, and the releases that your data come from.
    """
    methods = str(stored(idata, "inputs")["methods"].item()).split()
    rows = [(method, *paper) for method in methods for paper in _PAPERS.get(method, ())]
    return pd.DataFrame(rows, columns=["method", "paper", "arxiv"])


def methods_of(posterior: Posterior, method: str) -> Iterator[str]:
    """The names of the methods in a fit that have papers."""
    used = {method}
    for siren in posterior.sirens:
        cosmology, population = siren.cosmology, siren.population
        parts = siren, siren.selection, *siren.observed.values(), population.mass, population.rate
        parts += cosmology, cosmology.propagation
        used |= {"likelihood", *(type(part).__name__ for part in parts)}
    return filter(used.__contains__, _PAPERS)
