"""Helices and curved detectors, from file to file."""

import h5py
import numpy as np
import pytest
from cones import CONE, MARKERS, chords, helix, orbit, worst_miss
from facilities import save
from scans import read_volume, relative_error, write_scan

pytestmark = pytest.mark.lengthy

RUN = ("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite")
VECTORS = "--geometry=cone-vec", "--vectors=v.txt"
DEGREES = np.arange(0, 1080, 6.0)
BEADS = [(x, y, 3 * z, radius, value) for x, y, z, radius, value in MARKERS]


def write_helix(vectors, rows=16):
    write_scan(integrals=chords(vectors, BEADS, rows), theta=None)
    np.savetxt("v.txt", vectors)


def test_a_helix_s_volume_is_as_long_as_it(program, reconstruct):
    write_helix(helix(DEGREES, 42))
    result, whole = reconstruct(*VECTORS)
    assert (result["weights"], result["shape"], result["warnings"]) == ("helix", [44, 56, 56], [])
    assert worst_miss(balls=BEADS) < 0.15
    assert relative_error(reconstruct(*VECTORS, "--slices=5:20")[1], whole[5:20]) < 1e-5
    assert reconstruct(*VECTORS, "--algorithm=cgls", "--iterations=8")[0]["shape"] == [44, 56, 56]
    assert worst_miss(balls=BEADS) < 0.2


def test_a_helix_in_slabs_and_bands_gives_the_same_volume(program):
    write_helix(helix(DEGREES[::2], 42))
    words = ["reconstruct", "scan.h5", *VECTORS, "--device=cpu", "--voxel-size=0.4,0.4,1"]
    program.json(*words, "-o", "whole.h5")
    limit = program.limit_for(words, slabs=44)
    assert program.json(*words, "-o", "out.h5", f"--memory-limit={limit}")["plan"]["slabs"] > 2
    assert relative_error(read_volume(), read_volume("whole.h5")) < 1e-5


def test_a_path_that_is_no_helix_needs_a_solver(program):
    vectors = orbit(DEGREES[:60])
    vectors[:, [2, 5]] += 8 * np.cos(np.deg2rad(2 * DEGREES[:60, None]))
    write_helix(vectors)
    program.refuses(*RUN, *VECTORS, naming=["no analytic method", "from -8 to 8", "sirt or cgls"])


@pytest.mark.parametrize(
    ("source", "record", "sign"), [(None, "stage", 1), (150, "stage", -1), (None, "pitch", -1)]
)
def test_a_recorded_helix_is_followed_whichever_way_is_up(program, source, record, sign):
    heights, vectors = np.linspace(-18, 18, len(DEGREES)), orbit(DEGREES, source, shift=(3.3, 0))
    vectors[:, [2, 5] if source else [5]] += sign * heights[:, None]
    views = chords(vectors, BEADS, 24, parallel=not source)
    if record == "pitch":
        write_scan(integrals=views, theta=DEGREES)
        with h5py.File("scan.h5", "r+") as file:
            file["process/acquisition/scan_type"] = "helical"
            file["process/acquisition/pixels_y_per_360_deg"] = 36 * 360 / DEGREES[-1]
    else:
        items = {
            "entry/definition": "NXtomo",
            "entry/instrument/detector/data": 1e4 * np.exp(-np.concatenate([0 * views[:1], views])),
            "entry/instrument/detector/image_key": np.repeat([1, 0], [1, len(views)]),
            "entry/instrument/detector/x_pixel_size": (2 if source else 1, "mm"),
            "entry/sample/rotation_angle": (np.r_[0, DEGREES], "degree"),
            "entry/sample/y_translation": (np.r_[0, 50 - heights], "mm"),
        }
        save("scan.h5", items)
    flags = CONE if source else ()
    result = program.json(*RUN, *flags)
    assert (result["applied"], result["warnings"]) == (["translations"], [])
    assert result["center"] == pytest.approx(30.8, abs=0.2)
    assert worst_miss(balls=BEADS) < 0.15
    if source:
        assert program.json(*RUN, *flags, "--angle-step=-6")["reverse_rotation"]
        assert worst_miss(balls=BEADS) < 0.15
    else:
        part = program.json("reconstruct", "scan.h5", "-o", "part.h5", "--views=:90")
        middle = part["origin"][0] + (part["shape"][0] - 1) / 2
        assert middle == pytest.approx(sign * heights[:90].mean(), abs=0.5)
    program.json("simulate", "-o", "like.h5", "--like=scan.h5", *flags)
    like = program.json("reconstruct", "like.h5", "-o", "like_out.h5")
    assert (like["weights"], like["shape"][0]) == ("helix", result["shape"][0])
    words = "batch", "scan.h5", "-o", "b", "--series=90", "--algorithm=sirt", "--warm-start"
    program.refuses(*words, *flags, naming=["helix", "different heights"])
    program.json("preprocess", "scan.h5", "-o", "clean.h5", *flags)
    program.json("reconstruct", "clean.h5", "-o", "again.h5")
    assert relative_error(read_volume("again.h5"), read_volume()) < 1e-3


def blobs_seen(vectors, radius, rows, columns=96):
    """Smooth ones, whose volume does not depend on where the rays fall."""
    start, middle, u, v = (vectors[:, None, None, i : i + 3] for i in (0, 3, 6, 9))
    row, column = np.indices((rows, columns))[..., None]
    angle = 2 * (column - (columns - 1) / 2) / radius
    pixels = middle + (row - (rows - 1) / 2) * v + radius * np.sin(angle) * u / 2
    along = pixels + radius * (1 - np.cos(angle)) * np.cross(u, v) / 4 - start
    along /= np.linalg.norm(along, axis=-1, keepdims=True)
    places = np.array([(30, 8, 3), (-12, -29, -3), (2, 5, 0)]) * [1, 1, rows > 1]
    misses = [(np.cross(place - start, along) ** 2).sum(-1) for place in places]
    return 0.5 * np.exp(-np.array(misses) / 18).sum(0)


@pytest.mark.parametrize(("geometry", "rows"), [("cone", 24), ("fan", 1), ("cone-vec", 24)])
def test_a_curved_detector_gives_a_flat_one_s_volume(reconstruct, geometry, rows):
    degrees = np.arange(0, 360, 3.0)
    vectors, volumes = orbit(degrees, 100), []
    flags = [f"--geometry={geometry}", "--source-distance=100", "--detector-distance=100", CONE[3]]
    for radius in 1e9, 200:
        write_scan(integrals=blobs_seen(vectors, radius, rows), theta=degrees)
        np.savetxt("v.txt", np.c_[vectors, np.full(120, radius)] if radius < 1e9 else vectors)
        curve = [f"--detector-radius={radius}"] * (radius < 1e9)
        result, volume = reconstruct(*(VECTORS if geometry == "cone-vec" else flags + curve))
        assert (set(result["applied"]) - {"extend-volume"}, result["warnings"]) == (set(), [])
        volumes.append(volume[:, np.hypot(*np.indices((96, 96)) - 47.5) < 42])
    assert relative_error(*volumes) < 0.02
