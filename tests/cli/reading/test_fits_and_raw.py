"""Frames as FITS, which astropy writes, and frames with no header."""

import os
from pathlib import Path

import pytest
from astropy.io import fits
from facilities import COUNTS, DARKS, FLATS, assert_reads

STEP, SHAPE = "--angle-step=3", "--raw-shape=48,5"
STACKS = {"tomo": COUNTS, "ob": FLATS, "dc": DARKS}


def write_folder(suffix, write):
    Path("scan").mkdir()
    for name, frames in STACKS.items():
        for number, frame in enumerate(frames):
            write(Path(f"scan/{name}_{number}{suffix}"), frame)


def write_in_extension(path, frame):
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(frame)]).writeto(path)


@pytest.mark.parametrize("kind", ["u2", "i4", "u4", "f4", "f8"])
def test_a_folder_of_fits_frames(program, kind):
    write_folder(".fits", lambda path, frame: fits.writeto(path, frame.astype(kind)))
    assert_reads(program, "scan", STEP)


def test_packed_fits_frames_in_an_extension(program):
    write_folder(".fit", write_in_extension)
    assert_reads(program, "scan", STEP)


def test_a_fits_cube_whose_name_is_only_a_name(program):
    for name, frames in STACKS.items():
        fits.writeto(f"{name}[1].fits", frames)
    assert_reads(program, "tomo[1].fits", STEP, "--flats=ob[1].fits", "--darks=dc[1].fits")


@pytest.mark.parametrize(
    ("spoil", "naming"),
    [
        (lambda path: os.truncate(path, 3000), ["cut short"]),
        (lambda path: fits.writeto(path, COUNTS[0, 1:], overwrite=True), ["4 x 48"]),
        (lambda path: fits.writeto(path, COUNTS[0, 0], overwrite=True), ["NAXIS is 1"]),
    ],
)
def test_a_bad_fits_frame_is_named(program, spoil, naming):
    write_folder(".fits", fits.writeto)
    spoil("scan/tomo_7.fits")
    program.refuses("reconstruct", "scan", "-o", "out.h5", STEP, naming=["tomo_7.fits", *naming])


@pytest.mark.parametrize(
    ("kind", "flags"),
    [("<u2", []), (">u2", ["--raw-type=uint16be"]), ("<f4", ["--raw-type=float32"])],
)
def test_a_folder_of_raw_frames(program, kind, flags):
    write_folder(
        ".raw", lambda path, frame: path.write_bytes(b"abc" + frame.astype(kind).tobytes())
    )
    assert_reads(program, "scan", STEP, SHAPE, "--raw-offset=3", *flags)


def test_one_raw_file_of_any_name(program):
    for name, frames in STACKS.items():
        frames.tofile(f"{name}.dat")
    assert_reads(program, "tomo.dat", STEP, SHAPE, "--flats=ob.dat", "--darks=dc.dat")


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        ([], ["give --raw-shape"]),
        (["--raw-shape=47,5"], ["480 bytes", "47 x 5"]),
        ([SHAPE, "--raw-type=float32"], ["float32"]),
        ([SHAPE, "--raw-offset=480"], ["--raw-offset"]),
    ],
)
def test_raw_frames_that_do_not_fit_their_flags_are_refused(program, flags, naming):
    write_folder(".raw", lambda path, frame: frame.tofile(path))
    program.refuses("reconstruct", "scan", "-o", "out.h5", STEP, *flags, naming=naming)
