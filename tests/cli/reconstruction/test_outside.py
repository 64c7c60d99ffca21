"""Matter above, below and beside the volume leaves its values right, with no flags."""

import cones
import numpy as np
import pytest
from cones import CONE, chords, orbit
from scans import line_integrals, relative_error, write_scan

pytestmark = pytest.mark.lengthy

TURN = np.arange(0, 360, 6)
ROD = 0.02


def rod(vectors, radius=13, rows=20, columns=40, place=(2, -1)):
    """Of an endless cylinder along z, in a cone."""
    start, middle, u, v = (vectors[:, None, None, i : i + 3] for i in (0, 3, 6, 9))
    r, c = np.indices((rows, columns))[..., None]
    along = middle + (c - (columns - 1) / 2) * u + (r - (rows - 1) / 2) * v - start
    x, y, level = start[..., 0] - place[0], start[..., 1] - place[1], np.hypot(*along.T[:2]).T
    miss = (x * along[..., 1] - y * along[..., 0]) / level
    slant = np.linalg.norm(along, axis=-1) / level
    return 2 * ROD * slant * np.sqrt(np.maximum(radius**2 - miss**2, 0))


def core(volume, reach=7):
    """Each slice's mean about the axis."""
    y, x = (size // 2 for size in volume.shape[1:])
    return volume[:, y - reach : y + reach, x - reach : x + reach].mean((1, 2))


NEAR = ["--geometry=cone", "--source-distance=60", "--detector-distance=60", "--pixel-size=2"]
SOLVERS = [
    ["--algorithm=sirt", "--iterations=60"],
    ["--algorithm=sart", "--iterations=6"],
    ["--algorithm=lbfgs", "--iterations=20", "--min=0", "--regularization=0.1"],
    ["--algorithm=mlem", "--iterations=30"],
]


@pytest.mark.parametrize("flags", [[], *SOLVERS], ids=str)
def test_a_rod_through_the_top_and_the_bottom_keeps_its_value(reconstruct, flags):
    write_scan(integrals=rod(orbit(TURN, 60)), theta=TURN)
    result, volume = reconstruct(*NEAR, "--center=19.5", *flags)
    assert (result["applied"], result["warnings"]) == (["extend-volume"], [])
    assert volume.shape == (20, 40, 40)
    # Some views miss the end slices, which only FDK's repeated rows make up for.
    assert core(volume)[2:-2] == pytest.approx(ROD, rel=0.07)
    assert core(volume) == pytest.approx(ROD, rel=0.25 if flags else 0.02)
    result, bare = reconstruct(*NEAR, "--center=19.5", *flags, "--no-extend-volume")
    assert (result["applied"], abs(core(bare) / ROD - 1).max() > 0.3) == ([], True)


@pytest.mark.parametrize(
    "box",
    [
        ["--slices=3:6"],
        ["--volume-size=14,14,6"],
        ["--volume-size=16,16,4", "--volume-center=1,0,5"],
    ],
    ids=str,
)
def test_a_region_inside_the_sample(reconstruct, box):
    write_scan(integrals=rod(orbit(TURN, 60)), theta=TURN)
    _, volume = reconstruct(*NEAR, "--center=19.5", "--algorithm=cgls", "--iterations=12", *box)
    assert core(volume) == pytest.approx(ROD, rel=0.03)


def test_a_rod_through_a_helix(reconstruct):
    vectors = cones.helix(np.arange(0, 720, 8), 24)
    np.savetxt("v.txt", vectors)
    write_scan(integrals=rod(vectors, rows=16), theta=None)
    flags = ["--geometry=cone-vec", "--vectors=v.txt", "--algorithm=cgls", "--iterations=15"]
    result, volume = reconstruct(*flags, "--volume-size=40,40,16")
    assert (result["applied"], volume.shape) == (["extend-volume"], (16, 40, 40))
    assert core(volume) == pytest.approx(ROD, rel=0.03)


def test_a_plate_that_is_wider_than_a_laminography_sees(reconstruct):
    """Its missing cone hides a plate's level, so the solver is held to one in a box with room."""
    places = np.random.default_rng(3).uniform(-1, 1, (60, 3)) * [34, 34, 1]
    balls = [(*place, 2.5, 0.04) for place in places]
    vectors = orbit(TURN, None, lamino=30)
    write_scan(integrals=chords(vectors, balls, 24, 32, parallel=True), theta=TURN)
    flags = ["--lamino-angle=30", "--center=15.5", "--algorithm=sirt", "--iterations=10"]
    roomy = reconstruct(*flags, "--volume-size=80,80,8", "--no-extend-volume")[1][:, 24:56, 24:56]
    assert relative_error(reconstruct(*flags, "--volume-size=32,32,8")[1], roomy) < 0.1
    bare = reconstruct(*flags, "--volume-size=32,32,8", "--no-extend-volume")[1]
    assert relative_error(bare, roomy) > 0.3


@pytest.mark.parametrize("flags", [[], ["--algorithm=cgls", "--iterations=20"]], ids=str)
@pytest.mark.parametrize("beam", ["parallel", "cone"])
def test_a_sample_wider_than_the_view_keeps_its_value_and_its_size(reconstruct, beam, flags):
    if beam == "cone":
        write_scan(integrals=rod(orbit(TURN), 32, rows=4), theta=TURN)
    else:
        write_scan(integrals=line_integrals([(3, 2, None, 32, ROD)], TURN / 2, 4, 40, 19.5))
    result, volume = reconstruct("--center=19.5", *(CONE if beam == "cone" else []), *flags)
    assert (result["applied"][0], result["warnings"], volume.shape) == ("pad", [], (4, 40, 40))
    assert core(volume, 12)[1:-1] == pytest.approx(ROD, rel=0.06)


@pytest.mark.parametrize("flags", [[], ["--algorithm=sirt", "--iterations=4"]], ids=str)
@pytest.mark.parametrize("beam", [[], CONE], ids=["parallel", "cone"])
def test_a_sample_that_fits_is_left_alone(reconstruct, beam, flags):
    cones.write_orbit(TURN, source=150 if beam else None)
    result, volume = reconstruct(*beam, *flags)
    assert (result["applied"], result["warnings"]) == ([], [])
    off = ["--no-extend-volume", "--pad=1", "--no-drop-views", "--no-beam-drift"]
    assert np.array_equal(volume, reconstruct(*beam, *flags, *off)[1])


@pytest.mark.parametrize(
    "box", [["--volume-center=0,0,9"], ["--volume-size=40,40,60"], ["--volume-center=0,0,-40"]]
)
@pytest.mark.parametrize("beam", [["--geometry=parallel"], NEAR], ids=["parallel", "cone"])
def test_slices_that_no_ray_meets_are_not_written_as_air(program, beam, box):
    write_scan(integrals=rod(orbit(TURN, 60)), theta=TURN)
    program.refuses("reconstruct", "scan.h5", "-o", "out.h5", *beam, *box, naming=["no ray meets"])


@pytest.mark.parametrize("air", [1, 2, 3])
def test_a_tube_that_only_just_fits_is_not_padded(reconstruct, air):
    tube = [(0, 0, None, 64 - air, 0.03), (0, 0, None, 60 - air, -0.03), (0, 0, None, 30, ROD)]
    write_scan(integrals=line_integrals(tube))
    result, volume = reconstruct("--center=63.5")
    assert (result["applied"], result["warnings"]) == ([], [])
    assert core(volume) == pytest.approx(ROD, rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_dense_grains_do_not_mislead_the_width_of_a_rock(reconstruct, seed):
    rng = np.random.default_rng(seed)
    grains = [(*rng.uniform(-38, 38, 2), None, rng.uniform(2, 6), 0.015) for _ in range(20)]
    rock = [(2, -3, None, 58, 0.006), *grains]
    write_scan(integrals=line_integrals(rock, rows=1, columns=64, center=31.5))
    y, x = np.indices((64, 64)) - 31.5
    truth = sum(value * (np.hypot(x - x0, y - y0) < radius) for x0, y0, _, radius, value in rock)
    volume = reconstruct("--center=31.5")[1]
    assert core(volume, 18) == pytest.approx(core(truth[None], 18), rel=0.2)


@pytest.mark.parametrize("turn", [180, 360])
def test_a_beam_that_fades_under_a_wide_sample_is_levelled(reconstruct, turn):
    degrees = np.arange(120) * turn / 120
    rock = [(9, 0, None, 50, 0.004), (5, 5, None, 5, 0.005), (-20, -25, None, 6, 0.01)]
    integrals = line_integrals(rock, degrees, 2, 64, 29.5)
    steady = reconstruct("--center=29.5", scan=write_scan("steady.h5", integrals, theta=degrees))
    write_scan(integrals=integrals + np.linspace(0, 0.15, 120)[:, None, None], theta=degrees)
    result, volume = reconstruct("--center=29.5")
    assert (steady[0]["applied"], result["applied"]) == (["pad"], ["beam-drift", "pad"])
    assert core(volume) == pytest.approx(core(steady[1]), rel=0.02)
