"""The energies of docs/solvers.md, written out here in double and minimised by SciPy."""

import numpy as np
import pytest
from scans import line_integrals, read_volume, relative_error, write_scan
from scipy import optimize, sparse

pytestmark = pytest.mark.lengthy

RUN = ("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite", "--input-kind=attenuation")
SIDE, VIEWS, ROWS = 16, 14, 3
BALLS = [(0, 0, None, 6, 0.08), (2, -1, 1, 2.2, 0.1)]


def write_noisy(integrals, noise, seed=1):
    data = (integrals + np.random.default_rng(seed).normal(0, noise, integrals.shape)).astype("f4")
    write_scan(integrals=integrals, data=data, data_white=None, data_dark=None)
    return data.astype(float)


def joseph(degrees):
    """Each weight is a hat of the distance from the ray to the voxel's shadow."""
    t = np.arange(SIDE) - (SIDE - 1) / 2
    y, x = (axis.ravel() for axis in np.meshgrid(t, t, indexing="ij"))
    views = []
    for angle in np.deg2rad(degrees):
        width = max(abs(np.cos(angle)), abs(np.sin(angle)))
        distance = abs(t[:, None] - x * np.cos(angle) - y * np.sin(angle))
        views.append(np.maximum(1 - distance / width, 0) / width)
    return sparse.kron(sparse.eye(ROWS), sparse.csr_array(np.vstack(views))).tocsr()


def differences(axes):
    shape = (ROWS, SIDE, SIDE)
    basis = np.eye(np.prod(shape)).reshape(-1, *shape)
    steps = [np.diff(basis, axis=a, append=basis.take([-1], a)) for a in range(4 - axes, 4)]
    return sparse.csr_array(np.vstack([step.reshape(len(basis), -1).T for step in steps]))


def energy_function(data, prior, weight, axes=2, delta=None, photons=False):
    b, a = data.swapaxes(0, 1).ravel(), joseph(np.arange(VIEWS) * 180 / VIEWS)
    trust, d = np.exp(-np.maximum(b, 0)) if photons else 1, differences(axes)
    detail = SIDE / 1000
    delta = delta or 2 / SIDE**2

    def energy(x):
        r = a @ x - b
        value, gradient = r @ (trust * r) / 2, a.T @ (trust * r)
        if prior == "tikhonov":
            factor = VIEWS * weight * detail
            return value + factor * x @ x / 2, gradient + factor * x
        factor, slopes = VIEWS * weight * detail / 1000, (d @ x).reshape(axes, -1)
        size = np.linalg.norm(slopes, axis=0)
        huber = np.where(size < delta, size**2 / (2 * delta), size - delta / 2)
        pull = d.T @ (slopes / np.maximum(size, delta)).ravel()
        return value + factor * huber.sum(), gradient + factor * pull

    return energy


CASES = [
    (["lbfgs", "--prior=none", "--min=0", "--max=0.1"], ("tikhonov", 0), {}),
    (["lbfgs", "--prior=tikhonov", "--regularization=5", "--min=0"], ("tikhonov", 5), {}),
    (["lbfgs", "--regularization=400", "--min=0", "--max=0.1"], ("huber", 400), {}),
    (
        ["lbfgs", "--regularization=200", "--prior-dimensions=3d", "--huber-delta=0.004"],
        ("huber", 200),
        {"axes": 3, "delta": 0.004},
    ),
    (["lbfgs", "--regularization=200", "--photon-weights"], ("huber", 200), {"photons": True}),
    (["cgls", "--regularization=5"], ("tikhonov", 5), {}),
    (["tv", "--regularization=400", "--min=0", "--max=0.1"], ("huber", 400), {"delta": 1e-5}),
    (
        ["tv", "--regularization=200", "--prior-dimensions=3d", "--photon-weights", "--subsets=1"],
        ("huber", 200),
        {"delta": 1e-5, "axes": 3, "photons": True},
    ),
    (["tv", "--regularization=400", "--subsets=14"], ("huber", 400), {"delta": 1e-5}),
]


@pytest.mark.parametrize(("flags", "prior", "terms"), CASES)
def test_the_minimum_is_scipys(program, device, flags, prior, terms):
    data = write_noisy(line_integrals(BALLS, np.arange(VIEWS) * 180 / VIEWS, ROWS, SIDE, 7.5), 0.03)
    energy = energy_function(data, *prior, **terms)
    bounds = (0 if "--min=0" in flags else None, 0.1 if "--max=0.1" in flags else None)
    start = np.zeros(ROWS * SIDE * SIDE)
    theirs = optimize.minimize(
        energy, start, jac=True, method="L-BFGS-B", bounds=[bounds] * len(start), tol=1e-11
    )
    fixed = ["--center=7.5", "--device", device, "--precision=fp32", "--threads=1"]
    program.json(*RUN, *fixed, "--iterations=500", "--algorithm", *flags)
    ours = read_volume().astype(float).ravel()
    assert energy(ours)[0] == pytest.approx(theirs.fun, rel=1e-4)
    assert prior[1] == 0 or relative_error(ours, theirs.x) < 2e-3


@pytest.mark.parametrize(
    ("flags", "weight"), [(["tv"], 800), (["lbfgs"], 400), (["cgls", "--prior=tikhonov"], 30)]
)
def test_a_weight_keeps_its_meaning(program, device, flags, weight):
    """It is so heavy that a small rod loses a good part of its contrast. Every crop and bin leaves
    the same volume, all of which is in view."""
    rods = [(0, 0, None, 20, 0.02), (6, -3, None, 7, 0.02)]
    write_noisy(line_integrals(rods, np.arange(72) * 2.5, 2, 96, 47.5), 0)
    words = [*RUN, "--center=47.5", "--device", device, "--iterations=40", "--algorithm", *flags]

    def places(side, voxel):
        return (np.indices((side, side))[::-1] - (side - 1) / 2) * voxel

    def near_rod(image, voxel):
        x, y = places(len(image), voxel)
        return np.average(image, weights=np.exp(-((x - 6) ** 2 + (y + 3) ** 2) / 50))

    x, y = places(8 * 48, 1 / 8)
    true_image = sum(value * (np.hypot(x - x0, y - y0) < r) for x0, y0, _, r, value in rods)

    def loss(*more, weight=weight, pixel=1, bins=1):
        size = [f"--bin={bins}", f"--volume-size={48 // bins},{48 // bins}"]
        program.json(*words, f"--regularization={weight}", *size, *more)
        image = read_volume().mean(0) * pixel
        return near_rod(true_image, 1 / 8) - near_rod(image, bins)

    usual = loss()
    assert loss(weight=weight / 2) < 0.7 * usual
    assert loss("--pixel-size=0.65um", pixel=0.00065) == pytest.approx(usual, rel=0.01)
    assert loss("--views=::2") == pytest.approx(usual, rel=0.03)
    assert loss("--columns=12:84") == pytest.approx(usual, rel=0.01)
    assert loss(bins=2) == pytest.approx(usual, rel=0.1)


@pytest.mark.parametrize("algorithm", ["tv", "lbfgs"])
def test_a_3d_prior_leaves_no_seam(program, device, algorithm):
    """The slices' noise is 5% of the rod, and the weight is four times the best."""
    balls = [(0, 0, None, 12, 0.04), (3, 0, 5, 7, 0.03)]
    write_noisy(line_integrals(balls, np.arange(24) * 7.5, 48, 32, 15.5), 0.02)
    words = [*RUN, "--center=15.5", "--device", device, "--precision=fp32", "--min=0"]
    words += ["--algorithm", algorithm, "--regularization=200", "--prior-dimensions=3d"]
    whole, volume = program.json(*words), read_volume()
    flag = "--memory-limit" if device == "cpu" else "--gpu-memory-limit"
    cut = program.json(*words, flag, program.limit_for(words, flag, slabs=3))
    assert whole["plan"]["slabs"] == 1 < 2 < cut["plan"]["slabs"]
    assert np.sqrt(((read_volume() - volume) ** 2).mean((1, 2))).max() < 0.001 * 0.04
    assert cut["residuals"][-1] == pytest.approx(whole["residuals"][-1], rel=0.002)
    program.json(*words, "--slices=20:21")
    assert relative_error(read_volume()[0], volume[20]) < 0.002
    program.json(*words, "--slices=20:21", "--prior-dimensions=2d")
    assert relative_error(read_volume()[0], volume[20]) > 0.01
