"""Helices, stacked circles and curved detectors, against the formula for a chord."""

import numpy as np
import pytest
from shapes import blob_integrals, distance

import astra_c

ROWS, COLUMNS, SOURCE, VIEWS = 32, 64, 130, 96
ROD, BALL = (-13, 9, None, 9, 1), (12, -8, 3, 9, 2)


def path(degrees, heights, parallel=False, shift=0):
    """Vectors, with a pixel of 1 at the axis."""
    sin, cos, zero = np.sin(np.deg2rad(degrees)), np.cos(np.deg2rad(degrees)), 0 * degrees
    back, across, up = np.c_[sin, -cos, zero], np.c_[cos, sin, zero], np.c_[zero, zero, zero + 1]
    lift, size = up * heights[:, None], 1 if parallel else 2
    start = -back if parallel else SOURCE * back + lift
    middle = lift - (size - 1) * SOURCE * back + size * shift * across
    return np.hstack([start, middle, size * across, size * up])


def helix(pitch, sense=1, travel=64, **more):
    turns = np.linspace(0, travel / abs(pitch) / ROWS, round(VIEWS * travel / abs(pitch) / ROWS))
    return path(sense * 360 * turns + 20, pitch * ROWS * (turns - turns[-1] / 2), **more)


def rays(vectors, parallel, radius, rows=ROWS):
    """Each pixel's place and direction."""
    start, middle, u, v = (vectors[None, :, None, i : i + 3] for i in (0, 3, 6, 9))
    row, column = np.indices((rows, 1, COLUMNS))[::2, ..., None]
    column, pixel = column - (COLUMNS - 1) / 2, np.linalg.norm(u[0, 0, 0])
    pixels = middle + (row - (rows - 1) / 2) * v + column * u
    if np.isfinite(radius):
        angle, inward = column * pixel / radius, np.cross(u, v) / pixel**2
        pixels += (radius * np.sin(angle) / pixel - column) * u
        pixels += radius * (1 - np.cos(angle)) * inward
    return pixels, start + 0 * pixels if parallel else pixels - start


def integrals(vectors, parallel=False, radius=np.inf, shapes=(ROD, BALL)):
    pixels, along = rays(vectors, parallel, radius)
    along, total = along / np.linalg.norm(along, axis=-1, keepdims=True), 0
    for x, y, z, size, value in shapes:
        kept = np.array([1, 1, z is not None])
        level = np.linalg.norm(along * kept, axis=-1)
        miss = np.cross((np.array([x, y, z or 0]) - pixels) * kept, along * kept)
        total += 2 * value * np.sqrt(np.maximum(size**2 - (miss**2).sum(-1) / level**2, 0)) / level
    return total.astype("f4")


def inside(shape, grid, margin=3):
    z, y, x = np.indices(grid.shape) - (np.array(grid.shape)[:, None, None, None] - 1) / 2
    height = 0 if shape[2] is None else z + np.ravel(grid.center)[0] - shape[2]
    return (x - shape[0]) ** 2 + (y - shape[1]) ** 2 + height**2 < (shape[3] - margin) ** 2


def assert_true_values(projector, volume):
    rod, ball = inside(ROD, projector.grid), inside(BALL, projector.grid)
    rod[:3] = rod[-3:] = False  # which a circle does not see from all sides
    assert volume[ball].mean() == pytest.approx(BALL[4], rel=0.01)
    assert volume[rod].mean() == pytest.approx(ROD[4], rel=0.01)
    assert volume[rod].std() < 0.03
    air = inside((0, 0, None, 28), projector.grid, 0)
    air &= ~inside(ROD, projector.grid, -3) & ~inside(BALL, projector.grid, -3)
    assert volume[3:-3][air[3:-3]].std() < 0.05


def projector_of(vectors, device, parallel=False, grid=None, **more):
    beam = "parallel" if parallel else "cone"
    geometry = astra_c.Geometry.vectors(vectors, ROWS, COLUMNS, beam=beam, **more)
    return astra_c.Projector(geometry, grid, device=device)


@pytest.mark.parametrize(
    ("pitch", "sense", "parallel"),
    [
        (0.5, 1, False),
        (1, 1, False),
        (-1, -1, False),
        (1.3, -1, False),
        (0.7, -1, True),
        (1.8, 1, True),
    ],
)
def test_fbp_of_a_helix(device, pitch, sense, parallel):
    vectors = helix(pitch, sense, parallel=parallel)
    projector = projector_of(vectors, device, parallel)
    assert projector.volume_shape == (round(64 + ROWS * max(1 - abs(pitch), 0)), 64, 64)
    assert_true_values(projector, projector.fbp(integrals(vectors, parallel)))
    alone = projector.fbp(integrals(vectors, parallel, shapes=[ROD]))
    assert alone[:, inside(ROD, projector.grid)[0]].mean(1) == pytest.approx(ROD[4], rel=0.005)


def test_an_offset_detector_on_a_helix(device):
    vectors = helix(0.5, shift=22)
    projector = projector_of(vectors, device, grid=astra_c.Grid((48, 64, 64)))
    assert_true_values(projector, projector.fbp(integrals(vectors)))


def test_an_orbit_with_heights_is_a_helix():
    degrees = np.arange(0, 720, 6.0)
    cone = {"beam": "cone", "source_distance": SOURCE, "detector_distance": SOURCE, "pixel_size": 2}
    orbit = astra_c.Geometry.orbit(np.deg2rad(degrees), ROWS, COLUMNS, heights=degrees / 20, **cone)
    vectors = path(degrees, degrees / 20)
    assert orbit.default_grid.center == pytest.approx((714 / 40, 0, 0))
    ours, data = astra_c.Projector(orbit, device="cpu"), integrals(vectors)
    assert distance(ours.fbp(data), projector_of(vectors, "cpu").fbp(data)) < 1e-5
    with pytest.raises(astra_c.BadInputError, match="only a circle"):
        astra_c.align(data, orbit)


@pytest.mark.parametrize("arc", [360, 220])
def test_fbp_of_circles_above_each_other(device, arc):
    degrees = np.arange(0, arc, 4.0)
    vectors = np.vstack([path(degrees + z, 0 * degrees + z) for z in (22, 0, -22)])
    projector = projector_of(vectors, device)
    assert projector.volume_shape == (76, 64, 64)
    assert_true_values(projector, projector.fbp(integrals(vectors)))


def test_paths_that_leave_gaps_are_refused():
    circles = np.vstack([path(np.arange(0, 360, 4.0), np.full(90, z)) for z in (0, 40)])
    for vectors, cause in (helix(1.7), "1.7 heights"), (circles, "40 apart"):
        with pytest.raises(astra_c.BadInputError, match=cause):
            projector_of(vectors, "cpu").fbp(integrals(vectors))


CIRCLE = path(np.arange(0, 360, 3.0), np.zeros(120))


@pytest.mark.parametrize("vectors", [CIRCLE, helix(1)], ids=["circle", "helix"])
@pytest.mark.parametrize("radius", [2 * SOURCE, 150])
def test_a_curved_detector_gives_a_flat_one_s_volume(device, vectors, radius):
    given = {"type": "cyl_cone_vec", "DetectorRowCount": ROWS, "DetectorColCount": COLUMNS}
    given["Vectors"] = np.c_[vectors, np.full(len(vectors), radius)]
    curved, flat = astra_c.Projector(given, device=device), projector_of(vectors, device)
    data, plain = integrals(vectors, radius=radius), integrals(vectors)
    volume = curved.fbp(data)
    assert_true_values(curved, volume)
    seen = inside((0, 0, None, 28), flat.grid, 0)
    assert distance(volume[seen], flat.fbp(plain)[seen]) < 0.05


@pytest.mark.parametrize("rows", [ROWS, 1])
def test_a_curved_detector_s_projector(device, rows):
    vectors, radius = path(np.arange(0, 360, 6.0), np.zeros(60), shift=3), 65
    given = vectors if rows > 1 else vectors[:, [0, 1, 3, 4, 6, 7]]
    beam = "cone" if rows > 1 else "fan"
    geometry = astra_c.Geometry.vectors(given, rows, COLUMNS, beam=beam, detector_radius=radius)
    grid = astra_c.Grid((ROWS, 64, 64)[rows == 1 :])
    projector = astra_c.Projector(geometry, grid, device=device, precision="fp32")
    random = np.random.default_rng(0)
    x, y = (
        random.random(s, "f4") - 0.4 for s in (projector.volume_shape, projector.sinogram_shape)
    )
    forward, back = projector.forward(x).astype(float), projector.adjoint(y).astype(float)
    assert np.vdot(forward, y) == pytest.approx(np.vdot(x, back), rel=1e-5)

    z, y, x = (
        np.indices(projector.volume_shape)
        - (np.array(projector.volume_shape) - 1).reshape(3, 1, 1, 1) / 2
    )
    center = 22, -8, 6 * (rows > 1)
    volume = np.exp(-((x - center[0]) ** 2 + (y - center[1]) ** 2 + (z - center[2]) ** 2) / 18)
    lines = (rays(vectors, False, r, rows) for r in (radius, np.inf))
    data, flat = (blob_integrals(center, 3, *both).astype("f4") for both in lines)
    assert distance(projector.forward(volume), data) < 0.025 < distance(flat, data) / 2
    assert distance(projector.solve(data, "sart", 8, subsets=6), volume) < 0.08
