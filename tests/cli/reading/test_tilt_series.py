"""MRC stacks, which mrcfile writes, and the places that their angles come from."""

import os
from pathlib import Path

import cones
import numpy as np
import pytest
from facilities import COUNTS, DEGREES, VIEWS, assert_reads, corrected
from scanners import serial_em, write_mrc

TILTS = DEGREES - 88.25
WHITE = 120
SMALL = np.round(COUNTS / COUNTS.max() * WHITE)


def assert_holds(program, name, degrees=TILTS):
    flags = f"--flats={WHITE}", "--align=off"
    assert_reads(program, name, *flags, integrals=-np.log(SMALL / WHITE), degrees=degrees)


def records(size, **fields):
    """A field is its offset, its type and its values."""
    offsets, kinds, values = zip(*fields.values(), strict=True)
    layout = {"names": list(fields), "formats": kinds, "offsets": offsets, "itemsize": size}
    made = np.zeros(VIEWS, np.dtype(layout))
    for name, value in zip(fields, values, strict=True):
        made[name] = value
    return made.tobytes()


@pytest.mark.parametrize("axis", [0, 85.3, 175, -94])
def test_markers_keep_their_hand_whichever_way_the_axis_lies(program, axis):
    serial_em(axis)
    program.json("reconstruct", "scan", "-o", "out.h5", "--align=off")
    assert cones.worst_miss() < 0.15


def test_thermo_fishers_title_means_another_angle(program):
    notes = Path(serial_em(84.1)[1])
    text = notes.read_text().replace("Tilt axis angle = 84.1,", "TiltAxisAngle = -174.10 ")
    notes.write_text(text + "RotationAngle = 84.10\n")
    program.json("reconstruct", "scan", "-o", "out.h5", "--align=off")
    assert cones.worst_miss() < 0.15


@pytest.mark.parametrize("kind", ["i1", "<i2", ">i2", "<u2", "<f4", ">f4", "<f2"])
def test_every_mode_and_byte_order(program, kind):
    np.savetxt("a.tlt", TILTS)
    assert_holds(program, write_mrc("a.mrc", SMALL.astype(kind)))


HEADERS = {
    "SerialEM": (records(8, tilt=(0, "<i2", TILTS * 100)), {"nint": 8, "nreal": 3}),
    "old FEI": (records(128, tilt=(0, "<f4", TILTS), pixel=(44, "<f4", 2e-9)), {"map": b""}),
    "FEI1": (
        records(768, length=(0, "<i4", 768), tilt=(100, "<f8", TILTS), pixel=(156, "<f8", 2e-9)),
        {"exttyp": b"FEI1"},
    ),
}


@pytest.mark.parametrize("kind", HEADERS)
def test_angles_in_the_extended_header_come_before_a_rawtlt(program, kind):
    extension, fields = HEADERS[kind]
    counts = [fields.get(name, 0) for name in ("nint", "nreal")]
    own = {name: value for name, value in fields.items() if name in ("map", "exttyp")}
    write_mrc("a.st", SMALL.astype("u2"), extension, 20 if kind == "SerialEM" else 1, **own)
    with open("a.st", "r+b") as file:
        os.pwrite(file.fileno(), np.array(counts, "<i2").tobytes(), 128)
    np.savetxt("a.rawtlt", TILTS + 1)
    assert_holds(program, "a.st")
    assert program.json("info", "a.st")["pixel_size"] == pytest.approx(2e-6)


@pytest.mark.parametrize("name", ["a.ali", "a_ali.mrc"])
def test_an_aligned_stack_takes_its_refined_angles(program, name):
    write_mrc(name, SMALL.astype("u2"), HEADERS["FEI1"][0], exttyp=b"FEI1")
    np.savetxt("a.tlt", TILTS + 0.5)
    assert_holds(program, name, TILTS + 0.5)


def test_a_prealigned_stack_shares_the_raw_ones_angles(program):
    np.savetxt("a.rawtlt", TILTS)
    assert_holds(program, write_mrc("a_preali.mrc", SMALL.astype("u2")))


def test_the_mdoc_stands_for_its_stack(program):
    views = [corrected(program, name, "--align=off") for name in serial_em()]
    assert np.array_equal(views[0][0], views[1][0])
    assert list(views[1][1][:5]) == [0, -3, 3, -6, 6]


@pytest.mark.parametrize(
    ("word", "value", "naming"),
    [
        (0, -5, ["nx", "-5"]),
        (2, 60, ["cut short"]),
        (2, 2**31 - 1, ["nz"]),
        (3, 4, ["mode is 4"]),
        (16, 3, ["axes"]),
        (23, 2**30, ["cut short"]),
    ],
)
def test_a_bad_header_is_refused(program, word, value, naming):
    stack = serial_em()[0]
    words = np.fromfile(stack, "<i4")
    words[word] = value
    words.tofile(stack)
    program.refuses("reconstruct", stack, "-o", "out.h5", naming=[stack, *naming])


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("ZValue = 7]", "ZValue = 6]", ["ZValue is 6"]),
        ("TiltAngle = 6\n", "", ["59 frames", "for 58"]),
        ("TiltAngle = 6\n", "TiltAngle = six\n", ["TiltAngle", "six"]),
    ],
)
def test_a_bad_mdoc_is_refused(program, old, new, naming):
    stack, notes = serial_em()
    Path(notes).write_text(Path(notes).read_text().replace(old, new))
    program.refuses("reconstruct", stack, "-o", "out.h5", naming=[notes, *naming])


def test_our_volume_is_neither_taken_for_the_folders_scan_nor_for_one_itself(program):
    serial_em()
    for _ in range(2):
        program.json("reconstruct", "scan", "-o", "scan/v.mrc", "--align=off", "--overwrite")
    program.refuses("reconstruct", "scan/v.mrc", "-o", "out.h5", naming=["reconstructed volume"])
