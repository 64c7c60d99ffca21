"""The priors for too few views, against their energies as docs/solvers.md has them."""

import numpy as np
import pytest
from scipy import sparse
from shapes import distance

import astra_c

SIDE, ROWS, VIEWS = 12, 3, 10
SHAPE, COUNT = (ROWS, SIDE, SIDE), ROWS * SIDE * SIDE
ANGLES = np.deg2rad(20 + 8 * np.arange(VIEWS))


def joseph():
    t = np.arange(SIDE) - (SIDE - 1) / 2
    y, x = (axis.ravel() for axis in np.meshgrid(t, t, indexing="ij"))
    views = []
    for cos, sin in zip(np.cos(ANGLES), np.sin(ANGLES), strict=True):
        width = max(abs(cos), abs(sin))
        views.append(np.maximum(1 - abs(t[:, None] - x * cos - y * sin) / width, 0) / width)
    return sparse.kron(sparse.eye(ROWS), sparse.csr_array(np.vstack(views))).tocsr()


def difference(axis):
    """Forward, along x, y or z, and zero at the far face."""
    factors = [sparse.eye(size) for size in SHAPE]
    size = SHAPE[2 - axis]
    factors[2 - axis] = np.eye(size, k=1) - np.diag(np.arange(size) < size - 1)
    return sparse.kron(sparse.kron(factors[0], factors[1]), factors[2]).tocsr()


A = joseph()
Z, Y, X = np.indices(SHAPE) - np.reshape([1, 5.5, 5.5], (3, 1, 1, 1))
TRUTH = (np.hypot(X, Y) < 5) * (0.1 + 0.01 * X + 0.02 * Z)
DATA = A @ TRUTH.ravel() + np.random.default_rng(0).normal(0, 0.02, A.shape[0])
UNIT = VIEWS * SIDE * 1e-6  # of a weight on slopes


def minimise(norms, proximal=lambda x, step: x):
    """Chambolle and Pock's method for  |A x - b|^2 / 2 + the sum over `norms` of weight |K x|.  The
    unknowns may go on beyond the voxels."""
    unknowns = norms[0][1].shape[1]
    data = sparse.hstack([A, sparse.csr_array((A.shape[0], unknowns - COUNT))]).tocsr() / 3
    stacked, step = sparse.vstack([data, *(k for _, k in norms)]).tocsr(), 0.18
    back, x = stacked.T.tocsr(), np.zeros(unknowns)
    dual, ahead = np.zeros(stacked.shape[0]), x
    ends = np.cumsum([data.shape[0], *(k.shape[0] for _, k in norms)])
    for _ in range(4000):
        dual += step * (stacked @ ahead)
        rays, *fields = np.split(dual, ends[:-1])
        rays[:] = (rays - step * DATA / 3) / (1 + step / 9)
        for (weight, _), field in zip(norms, fields, strict=True):
            field = field.reshape(-1, COUNT)
            field /= np.maximum(np.linalg.norm(field, axis=0) / weight, 1)
        last, x = x, proximal(x - step * (back @ dual), step)
        ahead = 2 * x - last
    return x[:COUNT].reshape(SHAPE)


@pytest.fixture
def solve(device):
    geometry = astra_c.Geometry.orbit(ANGLES, ROWS, SIDE)
    projector = astra_c.Projector(geometry, device=device, precision="fp32", threads=1)
    data = DATA.reshape(ROWS, VIEWS, SIDE)
    return lambda **options: projector.solve(data, "tv", 500, subsets=5, **options)


@pytest.mark.parametrize("axes", [2, 3])
def test_tgv_s_minimum(solve, axes):
    d = [difference(axis) for axis in range(axes)]
    first = [
        [d[i], *(-sparse.diags(abs(d[i]).sum(1).A1 / 2) * (i == j) for j in range(axes))]
        for i in range(axes)
    ]
    second = [
        [0 * d[0], *((d[j] * (k == i) + d[i] * (k == j)) / 2 for k in range(axes))]
        for i in range(axes)
        for j in range(axes)
    ]
    right = minimise([(300 * UNIT, sparse.bmat(first)), (450 * UNIT, sparse.bmat(second))])
    options = {"regularization": 300, "prior_dimensions": axes}
    assert distance(solve(prior="tgv", **options), right) < 0.01
    assert distance(solve(**options), right) > 0.03


def test_the_wedge_prior_s_minimum(solve):
    middle, ease = ANGLES.mean(), 80 / 180
    along, across = (-np.sin(middle), np.cos(middle)), (np.cos(middle), np.sin(middle))
    slopes = [c[0] * difference(0) + c[1] * difference(1) for c in (across, along)]
    right = minimise(
        [(300 * UNIT, sparse.vstack([slopes[0], ease * slopes[1]]))], lambda x, _: x.clip(0)
    )
    assert distance(solve(prior="wedge", regularization=300, min=0), right) < 0.01
    assert distance(solve(regularization=300, min=0), right) > 0.03


def test_the_minimum_with_a_prior_in_time(solve):
    last, stiffness, most = np.roll(TRUTH, 1, 2), 0.5 * SIDE / np.pi, 3 * 100 * UNIT

    def huber(x, step):
        pull = step * stiffness / (1 + step * stiffness) * (last.ravel() - x)
        return x + pull.clip(-step * most, step * most)

    right = minimise([(100 * UNIT, sparse.vstack([difference(0), difference(1)]))], huber)
    ours = solve(regularization=100, time_regularization=0.5, volume=last.astype("f4"))
    assert distance(ours, right) < 0.005 < distance(solve(regularization=100), right) / 5


def ridge(weight):
    return np.linalg.solve((A.T @ A).toarray() + weight * np.eye(COUNT), A.T @ DATA).reshape(SHAPE)


def test_a_caller_s_proximal_map_and_denoiser_give_their_minima(solve):
    def halve(volume):
        volume /= 2

    assert (
        distance(solve(regularization=3, proximal=lambda v, step: v / (1 + step)), ridge(3)) < 1e-3
    )
    assert distance(solve(regularization=50, denoiser=halve), ridge(25e-3 * SIDE * VIEWS)) < 1e-3


def test_what_a_caller_s_prior_raises_reaches_the_caller(solve):
    with pytest.raises(ZeroDivisionError):
        solve(regularization=1, denoiser=lambda _: 1 / 0)
    with pytest.raises(astra_c.BadInputError, match="the proximal gave the shape"):
        solve(regularization=1, proximal=lambda v, _: v[0])
    with pytest.raises(astra_c.BadInputError, match="only one"):
        solve(regularization=1, prior="tgv", denoiser=np.abs)


def rods(parts, degrees, columns=64):
    t, a = np.arange(columns) - (columns - 1) / 2, np.deg2rad(degrees)[:, None]
    y, x = np.meshgrid(t, t, indexing="ij")
    views = sum(
        2 * value * np.sqrt(np.maximum(r * r - (t - x0 * np.cos(a) - y0 * np.sin(a)) ** 2, 0))
        for x0, y0, r, value in parts
    )
    return views.astype("f4"), sum(v * (np.hypot(x - x0, y - y0) < r) for x0, y0, r, v in parts)


def test_discrete_fits_three_materials_in_a_short_arc(device):
    degrees = np.arange(0, 80, 2.0)
    views, truth = rods([(1, 0, 26, 0.02), (-9, 8, 7, 0.03), (10, -7, 6, -0.02)], degrees)
    projector = astra_c.Projector(astra_c.Geometry.orbit(np.deg2rad(degrees), 1, 64), device=device)
    solver = astra_c.Solver(projector, views, "discrete", levels=3, regularization=30)
    volume = solver.run(300)
    assert solver.levels == pytest.approx([0, 0.02, 0.05], rel=0.04)
    assert np.unique(volume) == pytest.approx(solver.levels)
    assert np.mean(abs(volume - truth) > 0.005) < 0.02
    with pytest.raises(astra_c.BadInputError, match="must rise"):
        astra_c.Solver(projector, views, "discrete", levels=[0.02, 0], regularization=1)


def test_the_support_holds_the_sample_and_little_else(device):
    degrees = np.arange(0, 180, 3.0)
    views, truth = rods([(-14, 3, 8, 0.02), (16, -9, 5, 0.02)], degrees)
    projector = astra_c.Projector(astra_c.Geometry.orbit(np.deg2rad(degrees), 1, 64), device=device)
    mask = projector.support(views, 0.01)
    near = rods([(-14, 3, 15, 1), (16, -9, 12, 1)], degrees)[1] > 0
    assert mask[truth > 0].all()
    assert mask[~near].mean() < 0.02
