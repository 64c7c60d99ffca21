"""Lab scanners' folders, each with its geometry."""

import shutil
from functools import partial
from pathlib import Path

import cones
import numpy as np
import olefile
import pytest
import scanners
import tifffile
from facilities import corrected
from ole import write_ole
from scanners import DEGREES, rx, skyscan, tescan, waygate, zeiss
from scans import read_volume, relative_error

RUN = ("reconstruct", "scan", "-o", "out.h5", "--overwrite")


def edit(path, old, new):
    text = Path(path).read_bytes().decode()
    assert old in text
    Path(path).write_bytes(text.replace(old, new).encode())


@pytest.mark.parametrize(
    ("write", "layout"),
    [
        (skyscan, "SkyScan"),
        (partial(skyscan, direction="CW"), "SkyScan"),
        (waygate, "Waygate"),
        (partial(waygate, unused=[7, 30]), "Waygate"),
        (tescan, "Tescan"),
        (partial(tescan, direction=-1), "Tescan"),
        (rx, "RX Solutions"),
        (zeiss, "Zeiss"),
        (partial(zeiss, np.arange(120) * 3.0, kind="f4"), "Zeiss"),
        (partial(zeiss, is_series=True), "Zeiss"),
    ],
)
@pytest.mark.lengthy
def test_markers_come_back_in_their_place_and_hand_by_the_files_alone(program, write, layout):
    write()
    result = program.json(*RUN, "--align=off")
    assert (result["geometry"], result["orientation"]) == ("cone", "file")
    assert cones.worst_miss() < 0.05
    assert read_volume().max() == pytest.approx(0.06, rel=0.15)
    assert program.json("info", "scan")["layout"] == layout


@pytest.mark.parametrize("write", [skyscan, waygate, tescan, rx, zeiss])
def test_its_own_file_is_the_same_as_its_folder(program, write):
    name = write()[0]
    assert np.array_equal(*(corrected(program, s, "--align=off")[0] for s in (name, "scan")))


@pytest.mark.parametrize(
    ("write", "center"), [(skyscan, 29.5), (waygate, 29.5), (tescan, 28.5), (rx, 29.5)]
)
def test_settings_without_frames_show_the_geometry(program, write, center):
    name = write()[0]
    for frame in Path("scan").rglob("*.tif"):
        frame.unlink()
    info = program.json("info", name)
    lengths = [info[key] for key in ("source_distance", "detector_distance", "pixel_size")]
    assert (lengths, info["shape"][1:]) == (pytest.approx([150, 150, 2], abs=1e-3), [32, 56])
    assert info["center"] == pytest.approx(center, abs=0.06)
    program.refuses(*RUN, naming=[name, "are not there"])


def test_a_path_that_is_no_circle_is_taken_as_vectors(program):
    rx(cones.helix(DEGREES, 4))
    assert program.json(*RUN, "--algorithm=cgls", "--iterations=8")["geometry"] == "cone-vec"
    assert cones.worst_miss() < 0.1


@pytest.mark.parametrize("signs", [(1, 1), (-1, 1), (0, 0)])
@pytest.mark.lengthy
def test_the_views_settle_the_signs_of_thermal_shifts(program, signs):
    """With signs of zero, the frames have been moved back already."""
    drifts = np.random.default_rng(1).normal(0, 1, (60, 2)).round(2)
    drifts -= drifts.mean(0)
    skyscan(drifts=drifts * signs, recorded=drifts)
    np.savetxt("true.txt", drifts * signs)
    program.json(*RUN, "--shifts=true.txt", "--align=off")
    best = read_volume()
    assert any(signs) == ("translations" in program.json(*RUN)["applied"])
    assert relative_error(read_volume(), best) < 0.02


@pytest.mark.lengthy
def test_a_centre_outside_the_frames_is_set_aside(program):
    edit(tescan()[0], 'COR = "28.5"', 'COR = "478"')
    assert "column 478" in program.run(*RUN).stderr
    assert program.json("info", "scan")["center"] == pytest.approx(28.5, abs=0.1)


def write_connected_scans():
    for part in "~00", "~01":
        log = skyscan(f"scan/bone_{part}")[0]
    return shutil.copy(log, "scan/bone_.log"), "bone_~01"


def write_multi_scan():
    for part in "12":
        waygate(f"scan/s{part}/gear_{part}")
    return scanners.waygate_settings("scan/gear.pca", kind=4), "gear_2"


@pytest.mark.parametrize("write", [write_connected_scans, write_multi_scan])
def test_a_multi_scan_is_named_and_its_parts_can_be_chosen(program, write):
    whole, second = write()
    for name in "scan", whole:
        program.refuses("reconstruct", name, "-o", "out.h5", naming=["multi-scan of 2", second])
    for entry in second, 1:
        assert second in program.json("info", whole, f"--entry={entry}")["entry"]
    program.refuses(*RUN, "--entry=2", naming=[second])
    assert program.json("batch", "scan", "-o", "all", "--align=off")["computed"] == 2
    assert [cones.worst_miss(path) < 0.1 for path in Path("all").glob("*.h5")] == [True] * 2


@pytest.mark.parametrize(
    ("write", "file", "old", "new", "naming"),
    [
        (skyscan, 0, "Files=   60", "Files=70", ["Number of Files=70", "60 frames"]),
        (skyscan, 0, "Rows=  32", "Rows=2000000", ["the limits"]),
        (skyscan, 0, "Rows=  32", "Rows=31", ["31 x 56", "32 x 56"]),
        (skyscan, 0, "=300.0", "=100.0", ["Camera to Source", "Object to Source"]),
        (skyscan, 0, "2x2", "2x1", ["Camera binning"]),
        (skyscan, 0, "=CC", "=left", ["Rotation Direction"]),
        (skyscan, 0, "=CC", "=CC\nScanning Trajectory=SPIRAL", ["Trajectory", "--vectors"]),
        (skyscan, 1, "   7,", "   8,", ["line 11"]),
        (waygate, 0, "FOD=", "Gone=", ["has no FOD"]),
        (waygate, 0, "[CT]", "FDD=301\n[CT]", ["FDD", "earlier line"]),
        (waygate, 0, "VoxelSizeX=1.", "VoxelSizeX=-1.", ["VoxelSizeX", "above 0"]),
        (waygate, 1, "\n9\t", "\n8\t", ["frame 9"]),
        (waygate, 1, "\t12.000", "\ttwelve", ["RotPos", "line 5"]),
        (tescan, 0, 'SDD = "300', 'SDD = "x', ["SDD", "line 9"]),
        (tescan, 0, '"61"', '"2000000"', ["the limits"]),
        (rx, 0, "</conebeam>", "", ["cut short"]),
        (rx, 0, 'sod="150"', "", ["has no sod"]),
        (rx, 0, 'images="60"', 'images="61"', ["images=61", "geom.csv"]),
        (rx, 1, ";210.00000;", ";nan;", ["view 0 is nan"]),
        (rx, 0, '"0 0 0"', '"0 x"', ["drift"]),
    ],
)
def test_bad_settings_are_refused_by_file_and_field(program, write, file, old, new, naming):
    path = write()[file]
    edit(path, old, new)
    program.refuses(*RUN, naming=[Path(path).name, *naming])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NoOfImages", 2**31),
        ("NoOfImages", 61),
        ("ImageWidth", None),
        ("DataType", 3),
        ("Angles", 0),
        ("PixelSize", None),
    ],
)
def test_a_bad_zeiss_stream_is_named(program, name, value):
    zeiss(**{name: None if value is None else value.to_bytes(4, "little")})
    program.refuses(*RUN, naming=["rock.txrm", name])


def test_zeiss_frames_of_another_size_are_refused(program):
    zeiss(ImageHeight=(33).to_bytes(4, "little"))
    program.refuses(*RUN, naming=["rock.txrm", "33 x 56"])


@pytest.mark.parametrize("word", [11, 16, 18])
def test_no_memory_is_taken_for_tables_that_the_file_has_no_room_for(program, word):
    words = np.fromfile(zeiss()[0], "<u4")
    words[word] = 1 << 19
    words.tofile("scan/rock.txrm")
    program.refuses(*RUN, naming=["rock.txrm", "damaged"])


def test_the_tests_ole_files_are_what_olefile_reads(program):
    streams = {f"S{size % 3}/n{size}": np.random.bytes(size) for size in range(1, 9000, 97)}
    write_ole("a.ole", streams)
    with olefile.OleFileIO("a.ole", raise_defects=olefile.DEFECT_INCORRECT) as file:
        assert {"/".join(name): file.openstream(name).read() for name in file.listdir()} == streams


def test_a_path_in_the_settings_is_looked_for_only_beside_them(program):
    log = skyscan("elsewhere/bone_")[0]
    Path("scan").mkdir()
    edit(shutil.copy(log, "scan/a.log"), "Prefix=bone_", "Prefix=../elsewhere/bone_")
    program.refuses(*RUN, naming=["are not there"])
    stack, notes = scanners.serial_em()
    Path(stack).rename("cell.mrc")
    edit(notes, "D:\\cell.mrc", str(Path("cell.mrc").resolve()))
    program.refuses("reconstruct", notes, "-o", "out.h5", naming=["is not there"])


def test_a_part_s_name_stays_text_in_the_report(program):
    name = '<b onclick="x">&'
    skyscan(f"scan/{name}")
    program.json(*RUN, "--report=r.html", "--entry=0")
    assert "&lt;b onclick" in Path("r.html").read_text()
    assert "<b onclick" not in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("write", "lost", "naming"),
    [
        (waygate, "gear00010.tif", ["gear00009.tif to gear00011.tif"]),
        (waygate, "gear00001.tif", ["before gear00002.tif"]),
        (tescan, "scan_000010.tif", ["scan_000009.tif to scan_000011.tif"]),
        (tescan, "scan_000060.tif", ["=61", "60 frames"]),
        (skyscan, "bone_0000.tif", ["=60", "59 frames"]),
        (skyscan, "bone_0030.tif", ["bone_0029.tif to bone_0031.tif"]),
    ],
)
def test_a_lost_frame_gives_no_other_its_angle(program, write, lost, naming):
    write()
    Path("scan", lost).unlink()
    program.refuses(*RUN, naming=naming)


def add_previews(folder="scan", count=12):
    scanners.write_frames(folder + "/slice_{}.tif", np.ones((count, 9, 9), "u1"))


def save_as_bytes():
    for path in Path("scan").glob("bone_0*.tif"):
        tifffile.imwrite(path, (tifffile.imread(path) // 200).astype("u1"))


@pytest.mark.parametrize(
    ("write", "disturb"),
    [
        (skyscan, lambda: shutil.copy("scan/bone_.log", "scan/bone__rec_Tra.log")),
        (skyscan, lambda: shutil.copy("scan/bone_0007.tif", "scan/bone_1.tif")),
        (skyscan, save_as_bytes),
        (waygate, lambda: Path("scan/gear.pcp").rename("scan/gear.PCP")),
        (rx, lambda: edit("scan/geom.csv", "scans", "Wire #17")),
        (zeiss, add_previews),
        (scanners.serial_em, add_previews),
    ],
)
def test_what_else_a_folder_holds_changes_nothing(program, write, disturb):
    write()
    before = corrected(program, "scan", "--align=off")
    disturb()
    after = corrected(program, "scan", "--align=off")
    assert abs(after[0] - before[0]).max() < (0.01 if disturb is save_as_bytes else 1e-6)
    assert np.array_equal(after[1], before[1])


def test_scans_whose_names_end_in_digits_are_told_apart(program):
    for name in "s1", "s10":
        skyscan(f"scan/{name}")
    assert program.json("info", "scan", "--entry=s1")["shape"][0] == 60
    for name in "gear1", "gear2":
        waygate(f"other/{name}")
    whole = scanners.waygate_settings("other/gear.pca", kind=4)
    assert program.json("info", whole, "--entry=1")["entry"] == "gear2"
