import numpy as np
import pytensor
import pytensor.tensor as pt
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sirenppl.likelihoods.ops.weighted_kernels import add_weights, pull_back
from sirenppl.likelihoods.ops.weighted_sums import NO_HOSTS, Factors, WeightedSums, define_sums

POINTS, COTANGENT = pt.dmatrix(), pt.dvector()
TABLES = Factors(
    pt.matrix(dtype="float32", shape=(None, 2)),
    *pt.dvectors(2),
    pt.dmatrix(),
    *pt.dvectors(2),
    pt.dmatrix(),
    *pt.dvectors(2),
)


def with_gradients(sums):
    outputs = [sums, *pt.grad(sums @ COTANGENT, list(TABLES[1:]))]
    return pytensor.function([POINTS, *TABLES, COTANGENT], outputs, mode="FAST_COMPILE")


FUSED = with_gradients(WeightedSums(4)(POINTS, *TABLES))
PLAIN = with_gradients(define_sums(POINTS, TABLES, 4))


@given(st.integers(0, 2**32), st.integers(1, 300))
def test_fused_loops_equal_their_definition(seed, count):
    rng = np.random.default_rng(seed)
    # The masses overshoot both tables at both ends.
    points = rng.uniform([0, 0, -1, -1, 0, 0, 1], [4, 9, 5, 4, 1, 20, 9], (count, 7))
    points[:, 0] = np.sort(np.floor(points[:, 0]))
    tables = [rng.random(size) for size in (10, 10, (3, 20), 7)]
    hosts, axes = rng.random((30, 2), np.float32), np.array([0.1, 0.15, -0.2, 0.4])
    inputs = (
        points,
        hosts,
        *tables,
        axes,
        rng.random((10, 3)),
        rng.random(10),
        rng.random(7),
        rng.normal(size=4),
    )
    for fused, plain in zip(FUSED(*inputs), PLAIN(*inputs), strict=True):
        assert_allclose(fused, plain, rtol=1e-10, atol=1e-12)


@given(st.integers(0, 2**32), st.integers(1, 300))
def test_the_loops_without_hosts_and_rows_equal_the_general_ones(seed, count):
    rng = np.random.default_rng(seed)
    points = rng.uniform([0, 0, -1, -1, 0, 0, 1], [4, 9, 5, 4, 1, 20, 9], (count, 7))
    points[:, 0] = np.sort(np.floor(points[:, 0]))
    tables = [rng.random(size) for size in (10, 10, (1, 20), 7)]
    axes, no_rows = np.array([0.1, 0.15, -0.2, 0.4]), np.zeros(1)
    cotangent, found = rng.normal(size=4), []
    # Hosts of unit density change nothing, but take the general loops.
    for hosts in (NO_HOSTS, np.ones((30, 1), np.float32)):
        factors = (hosts, *tables, axes, np.ones((10, 2)), no_rows, no_rows)
        add_weights(points, factors, sums := np.zeros(4))
        found.append([sums, *pull_back(points, factors, cotangent)[:5]])
    for plain, general in zip(*found, strict=True):
        assert_allclose(plain, general, rtol=1e-10, atol=1e-12)
