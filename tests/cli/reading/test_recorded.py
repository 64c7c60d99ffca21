"""What a file records of its geometry, or a heading says of a column, is used or refused."""

from pathlib import Path

import cones
import h5py
import numpy as np
import pytest
from facilities import (
    BALLS,
    BEAM,
    CENTER,
    COLUMNS,
    DARK,
    DEGREES,
    FRAMES,
    INTEGRALS,
    KEYS,
    assert_reads,
    corrected,
    exchange,
    nxtomo,
    save,
)
from scans import line_integrals

RADIANS = np.deg2rad(DEGREES)


def write_table(heading, *columns, delimiter=","):
    np.savetxt("t.csv", np.transpose(columns), delimiter=delimiter, header=heading, comments="")


@pytest.mark.parametrize(
    ("heading", "columns"),
    [
        ("Theta [rad]", [RADIANS]),
        ("time (s),omega (radians)", [DEGREES / 7, RADIANS]),
        ("time,angle\ns,rad", [DEGREES / 7, RADIANS]),
        ("angle (rad)\n-----------", [RADIANS]),
        ("angle (deg),time (s)", [DEGREES, DEGREES / 7]),
        ("index,exposure,rotation_deg", [np.arange(60), np.ones(60), DEGREES]),
    ],
)
def test_a_heading_says_which_column_has_the_angles_and_their_unit(program, heading, columns):
    write_table(heading, *columns)
    assert_reads(program, save("scan.h5", exchange() | {"exchange/theta": None}), "--angles=t.csv")


@pytest.mark.parametrize("heading", ["frame,dy", "dy,dx", "ty,tx", "dx", "n,angle,x shift,y shift"])
@pytest.mark.lengthy
def test_a_heading_says_which_shift_a_column_is(program, heading):
    across, up = np.random.default_rng(1).uniform(-1, 1, (2, 60))
    known = {"dx": across, "x shift": across, "dy": up, "y shift": up, "angle": DEGREES}
    known |= {"tx": across, "ty": up}
    write_table(heading, *(known.get(name, np.arange(60)) for name in heading.split(",")))
    np.savetxt("plain.txt", np.transpose([across * ("x" in heading), up * ("y" in heading)]))
    save("scan.h5", exchange())
    views = [
        corrected(program, "scan.h5", f"--shifts={name}")[0] for name in ("t.csv", "plain.txt")
    ]
    assert np.array_equal(*views)


@pytest.mark.parametrize("below", ["-,-", ",px", "[-],[pixels]"])
def test_a_row_of_units_leaves_the_heading_its_meaning(program, below):
    write_table(f"view,dx\n{below}", np.arange(60), np.zeros(60))
    assert_reads(program, save("scan.h5", exchange()), "--shifts=t.csv")


@pytest.mark.parametrize("unit", ["mrad", "grad", "mdeg"])
def test_a_rare_unit_of_angle_is_not_taken_for_degrees(program, unit):
    write_table(f"angle [{unit}]", DEGREES)
    program.refuses("info", save("scan.h5", exchange()), "--angles=t.csv", naming=[unit])


def test_a_heading_that_leaves_a_shift_in_doubt_is_refused(program):
    write_table("view,shift", np.arange(60), np.ones(60))
    program.refuses("info", save("scan.h5", exchange()), "--shifts=t.csv", naming=["dx", "dy"])


def moved_scan(across, up, unit="um", size=1):
    """The stage's places for each view, in pixels of 2 um. It is far away for the flats."""
    views = np.concatenate(
        [
            line_integrals([(0, 0, y, 8, 0.03)], [0], 24, 32, 15.5 + x)
            for x, y in zip(across, up, strict=True)
        ]
    )
    frames = np.where(KEYS == 2, 0, 1e4)[:, None, None] * np.ones((24, 32))
    frames[KEYS == 0] *= np.exp(-views)
    items = nxtomo() | {"entry/instrument/detector/data": frames}
    for axis, places in [("x", across), ("y", up)]:
        stage = np.full(len(KEYS), 900.0)
        stage[KEYS == 0] = 2 * places + 40
        items[f"entry/sample/{axis}_translation"] = (stage * size, unit)
        items[f"entry/instrument/detector/{axis}_pixel_size"] = (2.0, "um")
    return save("scan.nx", items)


@pytest.mark.parametrize(("unit", "size"), [("um", 1), ("m", 1e-6)])
def test_recorded_translations_are_undone(program, unit, size):
    across, up = np.tile([[2, -1, 0, -1], [1, 1, -3, 1]], 15)
    still = line_integrals([(0, 0, 0, 8, 0.03)], DEGREES, 24, 32, 15.5)
    assert_reads(program, moved_scan(across, up, unit, size), "--center=15.5", integrals=still)
    assert program.json("info", "scan.nx")["applied"] == ["translations"]
    assert abs(corrected(program, "scan.nx", "--no-translations")[0] - still).max() > 0.1


def test_a_stage_that_only_trembles_moves_nothing(program):
    moved_scan(*np.random.default_rng(0).uniform(-0.05, 0.05, (2, 60)))
    assert program.json("info", "scan.nx")["applied"] == []


def test_a_helix_that_the_frames_or_the_file_do_not_bear_out_is_refused(program):
    with h5py.File(moved_scan(np.zeros(60), np.zeros(60)), "r+") as file:
        file["entry/sample/y_translation"][KEYS == 0] = np.linspace(-12, 12, 60)
    program.refuses("reconstruct", "scan.nx", "-o", "out.h5", naming=["helix", "--no-translations"])
    helical = {"process/acquisition/scan_type": "Helical"}
    program.refuses("info", save("scan.h5", exchange() | helical), naming=["helix", "no pitch"])


@pytest.mark.parametrize("offset", [-5.3, 4.2])
@pytest.mark.parametrize("origin", [0, (COLUMNS - 1) / 2], ids=["the middle", "the first column"])
def test_a_stored_centre_counts_from_either_place(program, offset, origin):
    """Too few degrees for a search leave only what the file says."""
    center, frames = (COLUMNS - 1) / 2 + offset, FRAMES.copy()
    integrals = line_integrals(BALLS, DEGREES, 5, COLUMNS, center)
    frames[KEYS == 0] = DARK + BEAM * np.exp(-integrals)
    detector = "entry/instrument/detector"
    items = {
        f"{detector}/data": frames,
        f"{detector}/x_rotation_axis_pixel_position": offset + origin,
    }
    found = program.json("info", save("scan.nx", nxtomo() | items), "--views=:45")["center"]
    assert found == pytest.approx(center, abs=0.3)


@pytest.mark.parametrize("stage", ["sample_motor_stack", "sample"])
def test_the_aps_s_later_names(program, stage):
    items = {
        "exchange/theta": None,
        "process/acquisition/rotation/start": 0.0,
        "process/acquisition/rotation/step": 3.0,
        f"measurement/instrument/{stage}/detector_distance": 85.0,
    }
    assert_reads(program, save("scan.h5", exchange() | items), f"--center={CENTER}")
    assert program.json("info", "scan.h5")["propagation_distance"] == 85


def test_a_prefix_may_start_from_the_virtual_file(program, monkeypatch):
    Path("beamtime/raw").mkdir(parents=True)
    save("beamtime/raw/frames.h5", exchange())
    layout = h5py.VirtualLayout(INTEGRALS.shape, "u2")
    layout[:] = h5py.VirtualSource("frames.h5", "exchange/data", INTEGRALS.shape)
    with h5py.File(save("beamtime/scan.h5", exchange() | {"exchange/data": None}), "r+") as file:
        file.create_virtual_dataset("exchange/data", layout)
    monkeypatch.setenv("HDF5_VDS_PREFIX", "${ORIGIN}/raw")
    assert_reads(program, "beamtime/scan.h5")


def test_an_unknown_file_is_not_called_damaged(program):
    Path("scan.dm4").write_bytes(bytes(range(256)) * 9)
    done = program.run("info", "scan.dm4")
    assert (done.returncode, "damaged" in done.stderr, "TIFF" in done.stderr) == (2, False, True)


@pytest.mark.parametrize("name", ["x.vgi", "x.rec", "x.am", "x.mat", "x.json"])
def test_no_output_is_hdf5_under_another_format_s_name(program, name):
    program.refuses(
        "reconstruct", save("scan.h5", exchange()), "-o", name, naming=["would be HDF5"]
    )


def test_a_name_after_two_dashes_is_a_scan(program):
    cones.write_orbit(DEGREES, source=None)
    Path("scan.h5").rename("--help")
    assert program.run("reconstruct", "-o", "out.h5", "--", "--help").returncode == 0
    assert cones.worst_miss() < 0.2


def test_pixels_that_are_not_square_are_refused(program):
    sizes = {"x": (2.0, "um"), "y": (4.0, "um")}
    items = {f"entry/instrument/detector/{axis}_pixel_size": size for axis, size in sizes.items()}
    program.refuses("info", save("scan.nx", nxtomo() | items), naming=["2 times as tall"])
    assert_reads(program, "scan.nx", "--pixel-size=2um")
