"""Scans as TIFF files, which tifffile writes, and Nikon's."""

from pathlib import Path

import cones
import numpy as np
import pytest
import tifffile
from facilities import COUNTS, DARKS, DEGREES, FLATS, INTEGRALS, assert_reads
from volumes import watched

STEP = "--angle-step=3"
FIELDS = ["--flats=flat.tif", "--darks=dark.tif"]


def write(path, values, **terms):
    Path(path).parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, values, photometric="minisblack", **terms)


def write_folder():
    for view, frame in enumerate(COUNTS):
        write(f"scan/p_{view}.{'tif' if view % 2 else 'TIFF'}", frame)
    write("scan/Flat_1.tif", FLATS[:2].astype("f4"))
    write("scan/flat_2.tif", FLATS[2])
    write("scan/dark.tif", DARKS[0])
    Path("scan/._p_3.tif").write_text("macOS")
    Path("scan/notes.txt").write_text("Tuesday")


def test_a_folder_in_natural_order(program):
    write_folder()
    program.refuses("info", "scan", naming=["no angles for its 60 views", "--angles"])
    assert_reads(program, "scan/", STEP)
    assert_reads(program, "scan/p_*", STEP, "--flats=scan", "--darks=scan/d*.tif")
    np.savetxt("scan/angles.txt", DEGREES)
    assert_reads(program, "scan")
    info = program.json("info", "scan")
    assert (info["layout"], info["views"]["path"]) == ("TIFF frames", "p_0.TIFF to p_59.tif")
    assert (info["flats"]["frames"], info["darks"]["frames"]) == (3, 1)


def test_a_lost_file_is_noticed(program):
    write_folder()
    Path("scan/p_31.tif").unlink()
    assert "from p_30.TIFF to p_32.TIFF" in program.json("info", "scan", STEP)["warnings"][0]
    np.savetxt("scan/angles.txt", DEGREES)
    for path in Path("scan").glob("p_*.TIFF"):
        path.rename(path.with_suffix(".tif"))
    rest = {"integrals": np.delete(INTEGRALS, 31, 0), "degrees": np.delete(DEGREES, 31)}
    assert_reads(program, "scan", **rest)
    assert_reads(program, "scan", STEP, **rest)


SIGNED = DEGREES - 87


@pytest.mark.parametrize(
    "name",
    [
        lambda angle: f"tilt_{angle:+06.1f}.tif",
        lambda angle: f"a{angle:.0f}deg.tif",
        lambda angle: f"s 1_{'m' if angle < 0 else 'p'}{abs(angle):03.0f}.tif",
        lambda angle: f"{angle:g}.tif",
        lambda angle: f"ts1_{angle:.1f}_Jan05_12.{abs(angle):02.0f}.01.tif",
        lambda angle: f"ts_{'neg' if angle < 0 else 'pos'}{abs(angle):.0f}p0_100ms.tif",
    ],
)
@pytest.mark.parametrize("order", [np.arange(60), np.argsort(abs(SIGNED))], ids=["up", "by dose"])
def test_a_frame_gets_the_angle_in_its_name(program, name, order):
    for angle, frame in zip(SIGNED, COUNTS, strict=True):
        write(f"scan/{name(angle)}", frame)
    write("flat.tif", FLATS)
    write("dark.tif", DARKS)
    np.savetxt("angles.tlt", SIGNED[order])
    assert_reads(program, "scan", "--angles=angles.tlt", *FIELDS, degrees=SIGNED)


@pytest.mark.parametrize(
    ("view", "flat", "dark"),
    [
        ("scan_{:06}", "io{:06}", "di{:06}"),
        ("Rock_{:03}", "Rock_OB_{}", "Rock_DC_{}"),
        ("pin{:04}", "ref{:04}", "dark{:04}"),
        ("tomo-{}", "ff-{}", "df-{}"),
        ("dc_motor_{:03}", "open_flat_{}", "dark{}"),
    ],
)
def test_flats_and_darks_under_their_usual_names(program, view, flat, dark):
    for name, frames in [(view, COUNTS), (flat, FLATS), (dark, DARKS)]:
        for index, frame in enumerate(frames):
            write(f"scan/{name.format(index)}.tif", frame)
    assert_reads(program, "scan", STEP)


def test_a_tilt_after_an_index_picks_its_angle_from_a_sorted_list(program):
    order = np.argsort(abs(SIGNED))
    for index, view in enumerate(order):
        write(f"scan/ts_{index:03}_{SIGNED[view]:.1f}_1s.tif", INTEGRALS[view].astype("f4"))
    np.savetxt("a.rawtlt", SIGNED)
    flags = ["--angles=a.rawtlt", "--input-kind=attenuation"]
    assert_reads(program, "scan", *flags, integrals=INTEGRALS[order], degrees=SIGNED[order])


def test_a_table_that_names_the_files_is_followed(program):
    write_folder()
    rows = [f"p_{view};{3 * view},0" for view in np.random.default_rng(0).permutation(60)]
    Path("log.csv").write_text("\n".join(["File name;Angle (deg)", *rows]))
    assert_reads(program, "scan", "--angles=log.csv")
    Path("log.csv").write_text("\n".join(["File name;Angle (deg)", *rows[1:]]))
    program.refuses("info", "scan", "--angles=log.csv", naming=["has no line for p_"])


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, np.s_[..., ::-1]), (3, np.s_[..., ::-1, ::-1]), (4, np.s_[..., ::-1, :])],
)
def test_frames_are_read_as_their_orientation_shows_them(program, orientation, stored):
    for name, values in [("scan.tif", COUNTS), ("flat.tif", FLATS), ("dark.tif", DARKS)]:
        write(name, values[stored], extratags=[(274, "H", 1, orientation, False)])
    crop = ["--rows=1:5", "--columns=2:47"]
    assert_reads(program, "scan.tif", STEP, *FIELDS, *crop, integrals=INTEGRALS[:, 1:, 2:47])


@pytest.mark.parametrize("terms", [{}, {"imagej": True}, {"imagej": True, "byteorder": ">"}])
def test_a_stack_with_one_directory(program, terms):
    for name, values in [("scan.tif", COUNTS), ("flat.tif", FLATS), ("dark.tif", DARKS)]:
        write(name, values, truncate=True, **terms)
    assert_reads(program, "scan.tif", STEP, *FIELDS)


@pytest.mark.parametrize("terms", [{"imagej": True}, {"ome": True}, {}])
def test_channels_are_not_taken_for_views(program, terms):
    write("scan.tif", np.stack([COUNTS] * 2, 1), metadata={"axes": "TCYX"}, **terms)
    program.refuses("info", "scan.tif", STEP, naming=["scan.tif"])


@pytest.mark.parametrize(
    ("kind", "terms"),
    [
        ("u2", {"imagej": True}),
        ("i2", {"byteorder": ">", "rowsperstrip": 2}),
        ("u4", {"bigtiff": True}),
        ("u2", {"bigtiff": True, "byteorder": ">"}),
        ("i8", {"tile": (16, 32)}),
        ("u2", {"compression": "zlib", "predictor": True, "rowsperstrip": 3}),
        ("f4", {"byteorder": ">", "compression": "zlib", "tile": (16, 16)}),
        ("f8", {}),
    ],
)
def test_one_file_of_many_pages(program, kind, terms):
    for name, values in [("scan.tif", COUNTS), ("flat.tif", FLATS), ("dark.tif", DARKS)]:
        write(name, values.astype(kind), **terms)
    assert_reads(program, "scan.tif", STEP, *FIELDS)
    crop = ["--rows=1:4", "--columns=3:47", "--views=::2"]
    assert_reads(
        program,
        "scan.tif",
        STEP,
        *FIELDS,
        *crop,
        integrals=INTEGRALS[::2, 1:4, 3:47],
        degrees=DEGREES[::2],
    )


def test_sinograms(program):
    for name, values in [("scan.tif", COUNTS), ("flat.tif", FLATS), ("dark.tif", DARKS[:1])]:
        write(name, values[:, 2])
    assert_reads(program, "scan.tif", STEP, *FIELDS, integrals=INTEGRALS[:, 2:3])
    for row in range(5):
        write(f"rows/{row}.tif", INTEGRALS[:, row])
    assert_reads(program, "rows", STEP, "--stored-order=sinograms", "--input-kind=attenuation")


def test_half_floats(program):
    halves = INTEGRALS.astype("f2")
    write("scan.tif", halves)
    assert_reads(program, "scan.tif", STEP, "--input-kind=attenuation", integrals=halves)


def write_cut_imagej_stack(path):
    write(path, COUNTS[:9], imagej=True, truncate=True)
    path.write_bytes(path.read_bytes()[: -COUNTS[0].nbytes])


@pytest.mark.parametrize(
    ("spoil", "naming"),
    [
        (lambda path: path.write_text("text"), ["not a TIFF file"]),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), ["cut short"]),
        (lambda path: write(path, COUNTS[0, 1:]), ["4 x 48", "5 x 48"]),
        (lambda path: write(path, COUNTS[0].astype("c8")), ["64-bit", "convert"]),
        (lambda path: tifffile.imwrite(path, np.ones((5, 48, 3), "u1")), ["colour"]),
        (lambda path: write(path, COUNTS[:9], volumetric=True), ["volume in one page"]),
        (write_cut_imagej_stack, ["of its 9 pages"]),
    ],
)
def test_a_bad_file_is_named(program, spoil, naming):
    write_folder()
    spoil(Path("scan/p_7.tif"))
    program.refuses("reconstruct", "scan", "-o", "out.h5", STEP, naming=["scan/p_7.tif", *naming])


NIKON = {
    "Name": "part 1",
    "SrcToObject": 150,
    "SrcToDetector": 300,
    "DetectorPixelsX": 56,
    "DetectorPixelsY": 32,
    "DetectorPixelSizeX": 2,
    "DetectorPixelSizeY": 2,
    "WhiteLevel": 60000,
    "Projections": 90,
    "InitialAngle": 5.5,
    "AngularStep": 4,
}


def write_nikon(frames=90, shape=None, **changes):
    """Seen from the source, a frame starts at its top right."""
    views = cones.chords(cones.orbit(5.5 + 4 * np.arange(frames), **(shape or {})))
    folder = changes.get("InputFolderName", ".")
    for view, integrals in enumerate(views[:, ::-1, ::-1], 1):
        write(f"{folder}/part 1_{view:04}.tif", np.round(60000 * np.exp(-integrals)).astype("u2"))
    write(f"{folder}/part 1_Flat.tif", np.ones((9, 9), "u2"))
    lines = [f"{key}={value}" for key, value in (NIKON | changes).items() if value is not None]
    Path("s.xtekct").write_bytes("\r\n".join(["[XTekCT]", *lines, "[Xrays]", "Name=x"]).encode())


@pytest.mark.parametrize(
    "terms",
    [
        {},
        {"frames": 91, "InputFolderName": "raw", "InitialAngle": "5,5"},
        {"DetectorPixelSizeX": ",2E1", "SrcToObject": "150,"},
        {"shape": {"offset": 3}, "ObjectOffsetX": -3},
        {"shape": {"shift": (2.5, 0)}, "DetectorOffsetX": 5},
        {"shape": {"shift": (0, -2.5)}, "DetectorOffsetY": 5},
        {"shape": {"tilt": 3}, "ObjectRoll": 3},
    ],
)
@pytest.mark.lengthy
def test_nikons_markers_keep_their_hand(program, terms):
    write_nikon(**terms)
    result = program.json("reconstruct", "s.xtekct", "-o", "out.h5")
    assert (result["geometry"], result["orientation"], result["warnings"]) == ("cone", "file", [])
    assert cones.worst_miss() < 0.2


@pytest.mark.lengthy
def test_nikons_frames_read_from_the_other_corner_are_noticed(program):
    write_nikon()
    result = program.json("reconstruct", "s.xtekct", "-o", "out.h5", "--no-flip-columns")
    assert result["orientation"] == "flags"
    assert "reverse-rotation" in result["applied"]


@pytest.mark.parametrize(
    ("terms", "naming"),
    [
        ({"frames": 0}, ["90 frames", "part 1_0001.tif"]),
        ({"frames": 80}, ["Projections=90", "80 frames"]),
        ({"SrcToObject": None}, ["has no SrcToObject"]),
        ({"AngularStep": "fast"}, ["line 12", "AngularStep"]),
        ({"DetectorPixelsX": 57}, ["32 x 56", "32 x 57"]),
        ({"DetectorPixelSizeY": 3}, ["2 x 3", "--vectors"]),
        ({"Projections": 2 * 10**9}, ["the limits"]),
    ],
)
def test_bad_nikon_settings_are_refused(program, terms, naming):
    write_nikon(**terms)
    program.refuses("reconstruct", "s.xtekct", "-o", "out.h5", naming=["s.xtekct", *naming])


def test_flats_and_darks_named_after_the_sample(program):
    for view, frame in enumerate(COUNTS):
        write(f"scan/rock_{view:04}.tif", frame)
    write("scan/rock_flat_0.tif", FLATS[0])
    write("scan/rock_dark_0.tif", DARKS[0])
    assert_reads(program, "scan", STEP)
    assert_reads(program, "scan", STEP, "--flats=scan/*flat*", "--darks=scan")


def test_files_that_flags_name_are_no_views(program):
    for view, frame in enumerate(COUNTS):
        write(f"scan/tomo_{view:04}.tif", frame)
    for i, flat in enumerate(FLATS):
        write(f"scan/ref_{i}.tif", flat)
    write("scan/black.tif", DARKS[0])
    assert_reads(program, "scan", STEP, "--flats=./scan/ref_*", "--darks=scan/black.tif")


def test_four_times_the_pages_take_four_times_the_reading(program):
    """Each slab of sinograms opens the file again, and must not walk through all of its pages."""
    read = []
    for pages in (2500, 10000):
        write("scan.tif", np.tile(INTEGRALS[::10, 2, ::6].astype("f4"), (pages, 1, 1)))
        flags = ["--stored-order=sinograms", "--input-kind=attenuation", "--angle-step=30"]
        words = ["reconstruct", "scan.tif", "-o", f"{pages}.h5", "--center=4", "--device=cpu"]
        read.append(watched(program, *words, *flags)[2])
    assert read[1] < 4.2 * read[0]
