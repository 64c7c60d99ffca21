"""Tiles are computed from the formula at their own pixels, and held against that of the whole."""

import shutil

import cones
import h5py
import numpy as np
import pytest
import scanners
from facilities import save
from scans import DARK, FLAT, read_volume, relative_error, write_scan
from scipy.ndimage import gaussian_filter
from stages import grains, shadows

DEGREES = np.arange(24) * 7.5
PARTS = [(0, 0, np.nan, 30, 0.005), *grains(np.random.default_rng(1), 70, 26, 36, (2.5, 5), 0.03)]
ROWS, COLUMNS = 64, 72
CONE = "--geometry=cone", "--source-distance=100", "--detector-distance=100", "--pixel-size=2"
STITCH = "stitch", "-o", "joined.h5"


def frames(row=0, column=0, rows=ROWS, columns=COLUMNS, source=None, lift=0, parts=PARTS, tilt=0):
    """Of a tile whose first pixel is at this place in the whole."""
    shift = (COLUMNS - columns) / 2 - column, (ROWS - rows) / 2 - row
    vectors = cones.orbit(DEGREES, source, shift=shift, tilt=tilt)
    vectors[:, [2, 5]] += lift if source else 0
    return shadows(parts, vectors, rows, columns, source is None)


def write_tiles(*tiles, photons=0):
    rng = np.random.default_rng(0)
    for i, tile in enumerate(tiles):
        noise = rng.normal(0, np.sqrt(np.exp(tile) / photons)) if photons else 0
        write_scan(f"{i}.h5", tile + noise)
    return [f"{i}.h5" for i in range(len(tiles))]


def places():
    with h5py.File("joined.h5") as file:
        return file["stitching/places"][:]


@pytest.mark.parametrize(
    ("corners", "size"),
    [
        ([(0, 0), (26, 0)], (38, 72)),
        ([(0, 0), (26.4, 0.3)], (38, 72)),
        ([(0, 30), (0, 0.45)], (64, 42)),
        ([(0, 0), (26, 30), (26, 0), (0, 30)], (38, 42)),
    ],
)
def test_tiles_are_placed_to_a_tenth_of_a_pixel(program, corners, size):
    names = write_tiles(*(frames(*corner, *size) for corner in corners), photons=20000)
    result = program.json(*STITCH, *names)
    assert (result["shape"], result["warnings"]) == ([24, ROWS, COLUMNS], [])
    assert places() == pytest.approx(np.array(corners), abs=0.1)
    assert np.std(read_volume("joined.h5") - frames()) < 0.012  # the noise is 0.009


def test_tiles_that_are_askew_leave_no_hole(program):
    program.json(*STITCH, *write_tiles(frames(0, 0, 38, 69), frames(26, 3, 38, 69)))
    assert places().tolist() == [[0, 0], [26, 3]]
    assert abs(read_volume("joined.h5") - frames()).max() < 1e-3


def test_a_narrower_tile_is_found_in_the_middle(program):
    program.json(*STITCH, *write_tiles(frames(0, 0, 38), frames(26, 12, 38, 48)))
    assert places().tolist() == [[0, 0], [26, 12]]


def test_noise_moves_no_tile_along_a_rod(program):
    rod = [(3, 2, np.nan, 30, 0.02)]
    tiles = (frames(0, column, ROWS, 46, parts=rod) for column in (0, 26))
    program.json(*STITCH, *write_tiles(*tiles, photons=40000))
    assert places() == pytest.approx(np.array([[0, 0], [0, 26]]), abs=0.1)


def test_a_tilted_axis_keeps_its_place(program):
    names = write_tiles(frames(0, 0, 38, tilt=3), frames(26, 0, 38, tilt=3))
    in_first = 35.5 - 13 * np.tan(np.deg2rad(3))
    program.json(*STITCH, *names, "--detector-tilt=3", f"--center={in_first}")
    info = program.json("info", "joined.h5")
    assert (info["center"], info["warnings"]) == (pytest.approx(35.5, abs=1e-3), [])


@pytest.mark.parametrize("dim", [0, 1])
def test_a_dimmer_tile_leaves_no_seam(program, dim):
    tiles = [frames(0, 0, 38), frames(26, 0, 38)]
    tiles[dim] += 0.05
    program.json(*STITCH, *write_tiles(*tiles))
    assert abs(read_volume("joined.h5") - frames()).max() < 1e-3


def test_views_are_matched_by_their_angles(program):
    write_scan("0.h5", frames(0, 0, 38))
    write_scan("1.h5", frames(26, 0, 38)[:0:-1], theta=DEGREES[:0:-1])
    assert "1 of 24 views" in program.json(*STITCH, "0.h5", "1.h5")["warnings"][0]
    assert abs(read_volume("joined.h5") - frames()[1:]).max() < 1e-3


def test_a_cones_detector_tiles_give_the_whole_volume(program):
    tiles = frames(26, 0, 38, source=100), frames(0, 0, 38, source=100)
    program.json(*STITCH, *write_tiles(*tiles), *CONE, "--center=35.5")
    write_scan(integrals=frames(source=100))
    program.json("reconstruct", "joined.h5", "-o", "out.h5", "--align=off")
    program.json("reconstruct", "scan.h5", "-o", "whole.h5", *CONE, "--center=35.5", "--align=off")
    assert relative_error(read_volume(), read_volume("whole.h5")) < 1e-3


TURN = np.arange(0, 360, 5.0)


def circle(lift, source=100, parts=PARTS, rows=32, columns=COLUMNS, shift=0, degrees=TURN):
    vectors = cones.orbit(degrees, source, shift=(shift, 0))
    vectors[:, [2, 5]] += lift
    return shadows(parts, vectors, rows, columns, False)


@pytest.mark.lengthy
def test_a_sample_that_rose_through_a_cone_gives_one_volume(program):
    """Each circle has a centre and a brightness of its own."""
    for i, (lift, shift) in enumerate([(0, 0), (-20.4, 1.5), (20.4, -1)]):
        write_scan(f"{i}.h5", circle(lift, shift=shift) + 0.03 * i, theta=TURN)
    program.json(*STITCH, "0.h5", "1.h5", "2.h5", *CONE)
    assert places()[:, 0] == pytest.approx([0, -20.4, 20.4], abs=0.15)
    result = program.json("reconstruct", "joined.h5", "-o", "out.h5")
    assert (result["shape"], result["warnings"]) == ([73, 72, 72], [])
    write_scan(integrals=circle(0, 3000, rows=73), theta=TURN)
    far = "--source-distance=3000", "--detector-distance=3000"
    program.json("reconstruct", "scan.h5", "-o", "whole.h5", *CONE, *far)
    y, x = np.indices((72, 72)) - 35.5
    ours, right = (
        gaussian_filter(read_volume(name), 1)[8:-8, np.hypot(x, y) < 33]
        for name in ("out.h5", "whole.h5")
    )
    assert relative_error(ours, right) < 0.05
    assert ours.mean(1) == pytest.approx(right.mean(1), rel=0.04)


@pytest.mark.lengthy
@pytest.mark.parametrize(("vendor", "sense"), [("skyscan", 1), ("waygate", -1)])
def test_a_vendor_s_multi_scan_gives_one_volume(program, monkeypatch, vendor, sense):
    """A rod fills the overlap, so it takes the record, and a bead there to tell its sign."""
    beads = [(12, 4, -19, 4, 0.04), (-6, 13, 17, 4, 0.04), (-9, -8, 1, 3, 0.04)]
    for part, lift in enumerate([-11, 11]):

        def counts(vectors, lift=lift):
            vectors[:, [2, 5]] += lift
            chords = shadows([(0, 0, np.nan, 4, 0.02), *beads], vectors, 32, 56, False)
            return np.round(scanners.WHITE * np.exp(-chords)).astype("u2")

        monkeypatch.setattr(scanners, "counts", counts)
        if vendor == "skyscan":
            whole, line = "scan/bone_.log", f"Scanning position={30 + sense * lift:.3f} mm\n"
            settings = scanners.skyscan(f"scan/bone_~0{part}")[0]
            shutil.copy(settings, whole)
        else:
            whole, line = "scan/gear.pca", f"[Axis]\nYSample={30 + sense * lift}\n"
            settings = scanners.waygate(f"scan/s{part}/gear_{part}")[0]
            scanners.waygate_settings(whole, kind=4)
        with open(settings, "a") as file:
            file.write(line)
    program.refuses("reconstruct", whole, "-o", "out.h5", naming=["astra-c stitch"])
    assert program.json(*STITCH, whole)["warnings"] == []
    program.json("reconstruct", "joined.h5", "-o", "out.h5")
    assert cones.worst_miss(balls=beads) < 0.2


def test_circles_that_do_not_overlap_are_refused(program):
    for i, lift in enumerate([-18, 18]):
        write_scan(f"{i}.h5", circle(lift, degrees=TURN[::3]), theta=TURN[::3])
    program.refuses(*STITCH, "0.h5", "1.h5", *CONE, naming=["does not overlap", "batch"])


def entry(name, integrals, height):
    counts = DARK + (FLAT - DARK) * np.exp(-np.concatenate([0 * integrals[:1], integrals]))
    return {
        f"{name}/definition": "NXtomo",
        f"{name}/instrument/detector/data": np.round(counts - DARK).astype("u2"),
        f"{name}/instrument/detector/image_key": np.repeat([1, 0], [1, 24]),
        f"{name}/instrument/detector/x_pixel_size": (0.5, "mm"),
        f"{name}/instrument/detector/distance": (40, "mm"),
        f"{name}/instrument/beam/incident_energy": (20, "keV"),
        f"{name}/sample/rotation_angle": (np.r_[0, DEGREES], "degree"),
        f"{name}/sample/y_translation": (np.full(25, height), "mm"),
    }


@pytest.mark.parametrize("beads", [[], [-18, 16]])
def test_entries_with_a_plain_overlap_are_placed_as_recorded(program, beads):
    parts = [(4, 3, np.nan, 20, 0.02), *((9, -5, z, 4, 0.04) for z in beads)]
    low, high = (frames(row, 0, 38, parts=parts) for row in (0, 26))
    save("scan.nxs", entry("low", low, 2.0) | entry("high", high, -11.0))
    assert "by their recorded positions" in program.run(*STITCH, "scan.nxs").stderr
    assert abs(read_volume("joined.h5") - frames(parts=parts)).max() < 1e-3
    info = program.json("info", "joined.h5")
    assert (info["energy"], info["propagation_distance"]) == (20, 40)


@pytest.mark.parametrize("height", [15.0, -3.0])
def test_the_frames_beat_a_wrong_record(program, height):
    save("scan.nxs", entry("low", frames(0, 0, 38), 2.0) | entry("high", frames(26, 0, 38), height))
    program.json(*STITCH, "scan.nxs")
    assert abs(read_volume("joined.h5") - frames()).max() < 1e-3


@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize("parts", [PARTS, [(3, 2, 0, 30, 0.02)]], ids=["grains", "ball"])
def test_scans_that_do_not_overlap_are_refused(program, gap, parts):
    tiles = frames(0, 0, 28, parts=parts), frames(28 + gap, 0, 28, parts=parts)
    names = write_tiles(*tiles, photons=20000)
    program.refuses(*STITCH, *names, naming=["1.h5 does not overlap 0.h5"])


def test_scans_that_do_not_belong_together_are_refused(program):
    names = write_tiles(frames(0, 0, 38), frames(26, 0, 38))
    program.refuses(*STITCH, "0.h5", naming=["two or more"])
    program.refuses("stitch", *names, "-o", "1.h5", "--overwrite", naming=["the scan itself"])
    program.refuses("stitch", *names, "-o", "joined.tif", naming=["name it .h5"])
    write_scan("1.h5", frames(26, 0, 38), theta=DEGREES + 3)
    program.refuses(*STITCH, *names, naming=["0 of their 24 angles"])
