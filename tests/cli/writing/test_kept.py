"""No result outlives a change to what it was made from, and nothing of the user's is lost."""

import os
import shutil
import stat
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from facilities import COUNTS, DARKS, DEGREES, FLATS, exchange, save
from pages import read_table
from scans import read_volume

COMMANDS = {
    "batch": ["batch", "-o", "out"],
    "sweep": ["sweep", "-o", "out", "--vary=filter=ramp,hann"],
}


def edit_unseen(path, change):
    """As `cp -p` or `rsync -t` would: the size and the time of the last write stay."""
    before = os.stat(path)
    change()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat(path).st_size == before.st_size


def write_frames():
    Path("scan").mkdir()
    for view, frame in enumerate(COUNTS):
        tifffile.imwrite(f"scan/p_{view:02}.tif", frame)
    tifffile.imwrite("scan/dark.tif", DARKS[0])
    tifffile.imwrite("white.tif", FLATS[0])
    np.savetxt("scan/angles.txt", DEGREES, "%8.2f")
    np.savetxt("shifts.txt", np.zeros((60, 2)))
    return ["scan", "--flats=whit*.tif", "--shifts=shifts.txt", "--center=24.5"]


EDITS = {
    "scan/p_31.tif": lambda: tifffile.imwrite("scan/p_31.tif", COUNTS[30]),
    "scan/dark.tif": lambda: tifffile.imwrite("scan/dark.tif", DARKS[0] + 9),
    "white.tif": lambda: tifffile.imwrite("white.tif", FLATS[0] + 9),
    "scan/angles.txt": lambda: np.savetxt("scan/angles.txt", DEGREES + 1, "%8.2f"),
    "shifts.txt": lambda: np.savetxt("shifts.txt", np.ones((60, 2))),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_change_to_any_input_is_noticed(program, command):
    words = [*COMMANDS[command], *write_frames(), "--overwrite"]
    whole = program.json(*words)["computed"]
    for path, change in EDITS.items():
        assert program.json(*words)["computed"] == 0
        edit_unseen(path, change)
        assert program.json(*words)["computed"] == whole, path


@pytest.mark.parametrize("command", COMMANDS)
def test_a_change_to_angles_behind_a_link_is_noticed(program, command):
    save("motors.h5", {"theta": (DEGREES, "degrees")})
    save("scan.h5", exchange() | {"exchange/theta": h5py.ExternalLink("motors.h5", "theta")})
    words = [*COMMANDS[command], "scan.h5", "--overwrite"]
    whole = program.json(*words)["computed"]
    save("motors.h5", {"theta": (-DEGREES, "degrees")})
    assert program.json(*words)["computed"] == whole


@pytest.mark.parametrize(
    ("command", "name"),
    [("batch", "results.csv"), ("sweep", "results.csv"), ("sweep", "best.cfg")],
)
def test_a_file_that_its_user_edited_is_kept(program, command, name):
    words = [*COMMANDS[command], save("scan.h5", exchange()), "--overwrite"]
    program.json(*words)
    program.json(*words, "--center=24")
    assert not list(Path("out").glob("*.kept-*"))
    edited = Path("out", name).read_text() + "# looks sharp\n"
    Path("out", name).write_text(edited)
    program.json(*words, "--center=25")
    assert [path.read_text() for path in Path("out").glob("*.kept-*")] == [edited]


def test_a_later_batch_keeps_the_rows_of_an_earlier_one(program):
    for name in ("monday.h5", "tuesday.h5"):
        program.json(*COMMANDS["batch"], save(name, exchange()))
    assert sorted(row["scan"] for row in read_table()) == ["monday.h5", "tuesday.h5"]


@pytest.mark.parametrize("moves_parts", [False, True])
def test_a_volume_in_parts_never_shows_another_s_voxels(program, moves_parts):
    words = ["reconstruct", save("scan.h5", exchange()), "-o", "v.h5", "--parts=2", "--overwrite"]
    program.json(*words)
    first = read_volume("v.h5")
    os.rename("v.h5", "kept.h5")
    if moves_parts:
        shutil.move("v.h5.parts", "kept.h5.parts")
    done = program.run(*words, "--flip-rows")
    assert done.returncode == (0 if moves_parts else 2)
    kept = read_volume("kept.h5")
    assert np.array_equal(kept, first) or np.isnan(kept).all()


@pytest.mark.parametrize(
    "words",
    [
        ["reconstruct", "scan.h5", "-o", "v.tif", "--preview=v.png"],
        ["reconstruct", "scan.h5", "-o", "v.h5", "--parts=2"],
        ["reconstruct", "scan.h5", "-o", "v"],
        ["preprocess", "scan.h5", "-o", "v.h5"],
        ["segment", "scan.h5::exchange/data", "-o", "v.h5"],
        ["batch", "scan.h5", "-o", "v"],
    ],
    ids=" ".join,
)
def test_no_file_becomes_more_readable(program, words):
    def modes():
        found = [path for path in Path().glob("v*") for path in (path, *path.glob("[!.]*"))]
        return {path: stat.S_IMODE(path.stat().st_mode) for path in found if path.is_file()}

    save("scan.h5", exchange())
    program.json(*words)
    for path in modes():
        path.chmod(0o640)
    save("scan.h5", exchange())
    program.json(*words, "--overwrite")
    assert set(modes().values()) == {0o640}


def test_a_missing_slice_is_not_closed_up(program):
    program.json("reconstruct", save("scan.h5", exchange()), "-o", "slices")
    os.remove("slices/slice_00002.tif")
    for command in ("edges", "project"):
        program.refuses(command, "slices", "-o", "out.h5", naming=["slice_00001", "slice_00003"])


def test_a_later_scan_of_the_same_name_gets_a_volume_of_its_own(program):
    for day in ("monday", "tuesday"):
        Path(day).mkdir()
        program.json(*COMMANDS["batch"], save(f"{day}/s.h5", exchange()), "--overwrite")
    assert [row["output"] for row in read_table()] == ["s.h5", "s_2.h5"]


def test_a_volume_that_another_has_replaced_is_not_done(program):
    words = [*COMMANDS["batch"], save("a.h5", exchange())]
    program.json(*words)
    program.json("reconstruct", save("b.h5", exchange()), "-o", "out/a.h5", "--overwrite")
    done = program.run(*words)
    assert (done.returncode, "replaced by the volume of b.h5" in done.stderr) == (1, True)


@pytest.mark.parametrize("flag", ["--bin=2", "--pixel-size=1um", "--volume-size=40,40"])
def test_some_slices_do_not_join_those_of_other_voxels(program, flag):
    words = ["reconstruct", save("scan.h5", exchange()), "-o", "slices", "--overwrite"]
    program.json(*words)
    before = [path.read_bytes() for path in sorted(Path("slices").iterdir())]
    done = program.run(*words, "--slices=1:2", flag)
    assert (done.returncode, "other voxels" in done.stderr) == (2, True)
    assert [path.read_bytes() for path in sorted(Path("slices").iterdir())] == before


def test_a_scan_whose_name_is_not_utf_8_stays_done(program):
    words = [*COMMANDS["batch"], save(os.fsdecode(b"caf\xe9.h5"), exchange()), "--quiet"]
    for _ in range(2):
        assert program.run(*words, errors="replace").returncode == 0
