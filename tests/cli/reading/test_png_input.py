"""Scans as PNG files, which pypng writes."""

from pathlib import Path

import numpy as np
import png
import pytest
import tifffile
from facilities import COUNTS, DARKS, FLATS, assert_reads, corrected
from scans import write_scan

STEP = "--angle-step=3"
BYTES = (COUNTS >> 7).astype("u1")
SHUFFLE = np.random.default_rng(1).permutation(256)


def write(path, values, **terms):
    """`values` is [row][column], or [row][column][channel]."""
    Path(path).parent.mkdir(exist_ok=True)
    terms = {"greyscale": "palette" not in terms, "bitdepth": 8 * values.itemsize} | terms
    with open(path, "wb") as file:
        rows = values.reshape(len(values), -1).tolist()
        png.Writer(values.shape[1], len(values), **terms).write(file, rows)


def channels(*planes):
    return np.stack(planes, -1)


FORMS = {
    "grey": lambda frame: (frame, {}),
    "gamma": lambda frame: (frame, {"gamma": 0.45}),
    "alpha": lambda frame: (channels(frame, frame // 2), {"alpha": True}),
    "rgb": lambda frame: (channels(*[frame] * 3), {"greyscale": False}),
    "rgba": lambda frame: (channels(*[frame] * 3, ~frame), {"greyscale": False, "alpha": True}),
}


def write_folder(form="grey", **more):
    named = {f"p_{view}": frame for view, frame in enumerate(COUNTS)}
    for name, frame in (named | {"flat": FLATS[0], "dark": DARKS[0]}).items():
        values, terms = FORMS[form](frame)
        write(f"scan/{name}.png", values, **terms, **more)


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_sixteen_bits(program, form, interlace):
    write_folder(form, interlace=interlace)
    assert_reads(program, "scan", STEP)
    assert program.json("info", "scan", STEP)["layout"] == "PNG frames"


@pytest.mark.parametrize("form", [*FORMS, "palette"])
def test_eight_bits(program, form):
    for view, frame in enumerate(BYTES):
        values, terms = (
            (np.argsort(SHUFFLE).astype("u1")[frame], {"palette": [(v, v, v) for v in SHUFFLE]})
            if form == "palette"
            else FORMS[form](frame)
        )
        write(f"scan/p_{view}.PNG", values, **terms)
    views = corrected(program, "scan/p_*", STEP, "--flats=255")[0]
    assert abs(views + np.log(BYTES / 255)).max() < 1e-5


def test_one_picture_is_a_sinogram(program):
    write("sinogram.png", COUNTS[:, 2])
    views = corrected(program, "sinogram.png", STEP, "--flats=30000")[0]
    assert abs(views[:, 0] + np.log(COUNTS[:, 2] / 30000)).max() < 1e-5


def test_flats_and_darks_serve_another_format_s_views(program):
    write_folder()
    tifffile.imwrite("views.tif", COUNTS, photometric="minisblack")
    assert_reads(program, "views.tif", STEP, "--flats=scan/flat.png", "--darks=scan/dark.png")


def test_beside_tiff_frames_they_are_previews(program):
    write("scan/thumbnail.png", BYTES[0])
    for name, frames in {"views": COUNTS, "flat": FLATS, "dark": DARKS}.items():
        tifffile.imwrite(f"scan/{name}.tif", frames, photometric="minisblack")
    assert_reads(program, "scan", STEP)


def test_a_batch_s_pattern_with_previews_in_it_is_still_many_scans(program):
    for name in "abcdefgh":
        write(f"in/{name}.png", BYTES[0])
    write_scan("in/scan.h5")
    result = program.json("batch", "in/*", "-o", "out", "--device=cpu")
    assert (result["computed"], Path("out/scan.h5").exists()) == (1, True)
    assert "images that in/* matches are left out" in result["warnings"][0]


def test_a_stray_file_makes_no_batch_of_single_frames(program):
    write_folder()
    Path("scan/notes.log").write_text("Tuesday")
    assert program.run("batch", "scan/*", "-o", "out", STEP).returncode == 1
    assert not list(Path("out").glob("*.h5"))


def test_a_stray_tiff_does_not_stand_in_for_the_scan(program):
    write_folder()
    tifffile.imwrite("scan/photo.tif", COUNTS[:, 0])
    program.refuses("reconstruct", "scan", "-o", "out.h5", STEP, naming=["photo.tif", "glob"])
    assert_reads(program, "scan/*.png", STEP)


def test_a_table_of_other_files_is_followed_only_in_their_order(program):
    write_folder()
    lines = [f"img{view}.raw {3 * view}\n" for view in range(len(COUNTS))]
    Path("angles.txt").write_text("".join(lines))
    assert_reads(program, "scan", "--angles=angles.txt")
    Path("angles.txt").write_text("".join(reversed(lines)))
    program.refuses("info", "scan", "--angles=angles.txt", naming=["img59.raw before img58.raw"])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[-30] ^= 1
    path.write_bytes(data)


def tint_a_pixel(path):
    values = channels(*[COUNTS[7]] * 3)
    values[-1, -1, 2] += 1
    write(path, values, greyscale=False)


@pytest.mark.parametrize(
    ("spoil", "naming"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-20]), "cut short"),
        (flip_a_bit, "damaged"),
        (lambda path: path.write_text("words"), "not a PNG file"),
        (tint_a_pixel, "colour"),
        (lambda path: write(path, COUNTS[7, :4]), "4 x 48"),
        (lambda path: write(path, BYTES[7]), "uint8"),
    ],
)
def test_a_bad_file_is_named(program, spoil, naming):
    write_folder()
    spoil(Path("scan/p_7.png"))
    program.refuses("reconstruct", "scan", "-o", "out.h5", STEP, naming=["p_7.png", naming])


def test_our_own_preview_is_no_view(program):
    write_folder()
    program.json("reconstruct", "scan", "-o", "out.h5", STEP, "--preview=scan/p_60.png")
    program.refuses("info", "scan", STEP, naming=["p_60.png", "a preview of a volume"])
