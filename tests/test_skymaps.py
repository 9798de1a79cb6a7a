import gzip

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from numpy.testing import assert_allclose
from scipy import integrate, stats

import sirenppl as sp
from tests import reference, scenes
from tests import reference_hosts as ref

CUT, H0S = sp.selection.DistanceCut(1000, 0.1), (50, 70, 100)
NSIDE, NAMES = 64, ("PROB", "DISTMU", "DISTSIGMA", "DISTNORM")


@pytest.fixture(scope="module")
def layers():
    """A RING blob across ra = 0. One pixel has no distance, and one a negative mu."""
    probability, mu, sigma = scenes.blob_layers(359.9, 5, 200, 500, 0.2, NSIDE)
    first, second = np.argsort(-probability)[:2]
    mu[second], sigma[second] = -100, 200
    norm = ref.Map(probability, mu, sigma).norm
    mu[first], sigma[first], norm[first] = np.inf, 1, 0
    return dict(zip(NAMES, (probability, mu, sigma, norm), strict=True))


def write(path, columns, **cards):
    usual = {"ORDERING": "RING", "COORDSYS": "C", "CREATOR": "BAYESTAR"}
    Table(columns, meta=usual | cards).write(path, format="fits")
    return path


def multi_order(layers):
    """Every other pixel is split in four, and the rows are shuffled."""
    pixels = np.arange(12 * NSIDE**2)
    nested = {name: hp.reorder(values, r2n=True) for name, values in layers.items()}
    parents = np.append(pixels[::2], np.repeat(pixels[1::2], 4))
    children = (4 * pixels[1::2, None] + np.arange(4)).ravel()
    uniq = np.append(4 * NSIDE**2 + pixels[::2], 16 * NSIDE**2 + children)
    order = np.random.default_rng(0).permutation(len(uniq))
    columns = {"UNIQ": uniq[order]} | {name: v[parents][order] for name, v in nested.items()}
    return {"PROBDENSITY": columns.pop("PROB") / hp.nside2pixarea(NSIDE)} | columns


@pytest.fixture(scope="module")
def table():
    return scenes.galaxies(100_000, np.random.default_rng(0))


def terms(skymap, table):
    hosts = sp.Hosts(table, completeness=0.9, z_range=scenes.Z_RANGE)
    return scenes.terms_at(scenes.dark_model(hosts, skymap, CUT), H0S)


def test_every_layout_gives_the_sum_over_galaxies(layers, table, tmp_path):
    nested = {name: hp.reorder(values, r2n=True) for name, values in layers.items()}
    write(tmp_path / "GW150914_095045_ring.fits", layers)
    write(tmp_path / "S190425z_nested.fits.gz", nested, ORDERING="NESTED")
    write(tmp_path / "packed.fits", {k.lower(): v.reshape(-1, 1024) for k, v in layers.items()})
    write(tmp_path / "mine.multiorder.fits", multi_order(layers), ORDERING="NUNIQ")
    in_gpc = {"DISTMU": layers["DISTMU"] / 1000, "DISTSIGMA": layers["DISTSIGMA"] / 1000}
    far = Table(layers | in_gpc, units={"DISTMU": "Gpc", "DISTSIGMA": "Gpc"})
    write(tmp_path / "gpc.fits", far)
    maps = sp.read_skymaps(tmp_path)
    assert set(maps) == {"GW150914_095045", "S190425z", "packed", "mine", "gpc"}
    assert maps["mine"].lost == pytest.approx(layers["PROB"].max())
    usable = np.isfinite(layers["DISTMU"])
    event = ref.Map(
        layers["PROB"] * usable, np.where(usable, layers["DISTMU"], 1), layers["DISTSIGMA"]
    )
    catalogue = ref.Catalogue(table, scenes.Z_RANGE, 0.9)
    expected = scenes.reference_terms(catalogue, [(None, event)], H0S, ref.distance_cut(1000, 0.1))
    # One model cannot hold the same map twice.
    for name in ("mine", "S190425z"):
        assert_allclose(terms({name: maps[name]}, table), expected, atol=0.002)
    for name in ("GW150914_095045", "packed", "gpc"):
        assert np.array_equal(maps[name].tiles, maps["S190425z"].tiles)
        for layer in ("density", "distmu", "distsigma", "distnorm"):
            assert_allclose(getattr(maps[name], layer), getattr(maps["S190425z"], layer))


@pytest.mark.parametrize("prior", ["source_frame", "comoving_volume"])
def test_a_cosmological_prior_is_divided_out(prior, table):
    def density(distance):
        z = reference.FIDUCIAL.redshift(distance)
        volume = reference.FIDUCIAL.volume_per_distance(distance, z) / (4 * np.pi)
        return volume / (1 + z) if prior == "source_frame" else volume

    layers = scenes.blob_layers(10, 5, 200, 900, 0.2)
    blob = ref.Map(*layers)

    class Reweighted(ref.Map):
        def __call__(self, ra, dec, d):
            return blob(ra, dec, d) * d**2 / density(d)

    catalogue, detected = ref.Catalogue(table, scenes.Z_RANGE, 0.9), ref.distance_cut(1000, 0.1)
    expected = scenes.reference_terms(catalogue, [(None, Reweighted(*layers))], H0S, detected)
    for given in (prior, density):
        skymap = sp.SkyMap(*layers, nest=False, prior=given)
        assert_allclose(terms([skymap], table), expected, atol=0.003)


@pytest.mark.parametrize(
    ("name", "cards"),
    [
        ("GW190412_cosmo_reweight.fits", {}),
        ("GW231223.fits", {"CREATOR": "ligo-skymap-from-samples", "DATE-OBS": "2023-12-23"}),
        ("alert.fits", {"CREATOR": "BAYESTAR", "HISTORY": ["localize(cosmology=True)"]}),
    ],
)
def test_a_doubtful_prior_is_asked_for(layers, table, tmp_path, name, cards):
    path = write(tmp_path / name, layers, **cards)
    with pytest.raises(ValueError, match="does not say which distance prior"):
        terms(sp.read_skymaps(path), table)
    assert [m.prior for m in sp.read_skymaps(path, "source_frame").values()] == ["source_frame"]


@pytest.mark.parametrize(
    ("change", "cards", "message"),
    [
        (lambda c: {"PROB": c["PROB"]}, {}, "has no distances"),
        (lambda c: c | {"DISTMU": np.inf + c["DISTMU"]}, {}, "no distance for 100%"),
        (lambda c: c | {"PROB": 3 * c["PROB"]}, {}, "add up to 3"),
        (lambda c: c | {"PROB": c["PROB"] * np.nan}, {}, "negative or NaN"),
        (lambda c: {k: v[:-1] for k, v in c.items()}, {}, "12 x NSIDE"),
        (lambda c: c, {"NSIDE": 128}, "NSIDE is 128, but it has 49,152 pixels"),
        (lambda c: c, {"INDXSCHM": "EXPLICIT"}, "PIXEL.*missing"),
        (lambda c: c | {"PIXEL": np.arange(len(c["PROB"]))}, {}, "needs a card NSIDE"),
        (lambda c: c | {"PIXEL": np.arange(len(c["PROB"]))}, {"NSIDE": 32}, "PIXEL is outside"),
        (lambda c: multi_order(c), {}, "column UNIQ, but ORDERING is RING"),
        (lambda c: c | {"DISTMU": c["DISTMU"] / 1000}, {}, "DISTNORM contradicts"),
        (lambda c: c, {"COORDSYS": "G"}, "not equatorial"),
        (lambda c: c, {"ORDERING": ""}, "ORDERING must be"),
        (lambda c: c, {"ORDERING": "NUNIQ"}, "PROBDENSITY.*missing"),
    ],
)
def test_bad_maps(layers, tmp_path, change, cards, message):
    with pytest.raises(ValueError, match=f"bad.fits: .*{message}"):
        sp.read_skymaps(write(tmp_path / "bad.fits", change(layers), **cards))


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.parametrize("damage", ["empty", "text", "cut", "cut gzip", "image"])
def test_damaged_files_are_named(layers, tmp_path, damage):
    whole, path = write(tmp_path / "whole.fits", layers).read_bytes(), tmp_path / "bad.fits"
    packed = gzip.compress(whole)
    contents = {
        "text": b"ra dec\n1 2\n",
        "cut": whole[:100_000],
        "cut gzip": packed[: len(packed) // 2],
    }
    path.write_bytes(contents.get(damage, b""))
    if damage == "image":
        fits.writeto(path, np.ones((3, 3)), overwrite=True)
    with pytest.raises(ValueError, match=r"bad\.fits: "):
        sp.read_skymaps(path)


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
def test_a_map_past_the_limit_is_refused_unread(layers, tmp_path):
    path = write(tmp_path / "huge.fits", layers)
    card = b"NAXIS2  = %20d"
    path.write_bytes(path.read_bytes().replace(card % (12 * NSIDE**2), card % (12 * 4**14)))
    with pytest.raises(ValueError, match=r"huge\.fits: .*the limit is"):
        sp.read_skymaps(path)


@pytest.mark.parametrize("ordering", ["RING", "NESTED"])
def test_a_partial_map_is_the_whole_one(layers, tmp_path, ordering):
    whole = sp.SkyMap(*layers.values(), nest=False)
    rows = np.argsort(-layers["PROB"])[: 12 * 4**5]
    pixels = rows if ordering == "RING" else hp.ring2nest(NSIDE, rows)
    columns = {"PIXEL": pixels} | {name: values[rows] for name, values in layers.items()}
    write(tmp_path / "partial.fits", columns, ORDERING=ordering, NSIDE=NSIDE)
    is_seen = np.isin(np.arange(12 * NSIDE**2), rows)
    write(tmp_path / "unseen.fits", {k: np.where(is_seen, v, hp.UNSEEN) for k, v in layers.items()})
    for skymap in sp.read_skymaps(tmp_path).values():
        assert_allclose(skymap.tiles.start, whole.tiles.start, rtol=0)
        assert_allclose([skymap.density, skymap.distmu], [whole.density, whole.distmu])


FROM_SAMPLES = {"CREATOR": "ligo-skymap-from-samples", "DATE-OBS": "2019-05-21"}


@pytest.mark.parametrize(
    ("name", "cards", "prior"),
    [
        ("a", {"CREATOR": ""}, None),
        ("a", {"CREATOR": "dingo", "DATE": "2019-06-01"}, None),
        ("a", FROM_SAMPLES | {"DATE": "2019-06-01"}, "euclidean"),
        ("a", FROM_SAMPLES | {"DATE": "2021-11-01"}, None),
        ("a", FROM_SAMPLES, None),
        ("GW190521_PEDataRelease_nocosmo", FROM_SAMPLES | {"DATE": "2021-11-01"}, "euclidean"),
        ("a", {"HISTORY": ["localize(prior_distance_power=-1, cosmology=False)"]}, "log_uniform"),
        ("a", {"HISTORY": ["bayestar-localize-coincs --prior-distance-power 2.5"]}, None),
    ],
)
def test_a_prior_is_taken_only_beyond_doubt(layers, tmp_path, name, cards, prior):
    path = write(tmp_path / f"{name}.fits", layers, **cards)
    assert [skymap.prior for skymap in sp.read_skymaps(path).values()] == [prior]


def test_priors_by_event(layers, tmp_path):
    for name in "ab":
        write(tmp_path / f"{name}.fits", layers)
    maps = sp.read_skymaps(tmp_path, {"b": "uniform"})
    assert [skymap.prior for skymap in maps.values()] == ["euclidean", "uniform"]
    for prior, message in (({"c": "uniform"}, r"prior names \['c'\]"), ("", "prior must be")):
        with pytest.raises(ValueError, match=message):
            sp.read_skymaps(tmp_path, prior)


def test_an_event_is_read_once(layers, tmp_path):
    for pipeline in ("bayestar", "bilby"):
        write(tmp_path / f"S190425z_{pipeline}.fits", layers)
    with pytest.raises(ValueError, match="'S190425z' was already read"):
        sp.read_skymaps(tmp_path)


def test_distance_moments():
    skymap = sp.SkyMap(np.full(12, 1 / 12), np.full(12, -100.0), np.full(12, 200.0), nest=True)
    total, first, second = (
        integrate.quad(lambda r, k=k: r**k * stats.norm.pdf(r, -100, 200), 0, 3000)[0]
        for k in (2, 3, 4)
    )
    assert_allclose(
        skymap.distance(), [first / total, np.sqrt(second / total - (first / total) ** 2)]
    )


@pytest.mark.parametrize(
    ("file", "mean", "prior"),
    [
        ("S190814bv_LALInference.v1.fits.gz", 267, "euclidean"),
        ("S190425z_LALInference.fits.gz", 156, "euclidean"),
        ("GW231223_032836_NRSur7dq4.multiorder.fits.gz", 4196, None),
        ("mock_M405968_bayestar.multiorder.fits", 79, "euclidean"),
        ("sim_927563_lalinference_1024E.fits.gz", 90, "euclidean"),
    ],
)
def test_real_maps(real_data, file, mean, prior):
    (skymap,) = sp.read_skymaps(real_data / "skymaps" / file).values()
    assert skymap.distance()[0] == pytest.approx(mean, rel=0.02)
    assert skymap.prior == prior


def test_real_maps_without_distances(real_data):
    for path in (real_data / "skymaps").glob("no_distance*"):
        with pytest.raises(ValueError, match=f"{path.name}: the map has no distances"):
            sp.read_skymaps(path)
