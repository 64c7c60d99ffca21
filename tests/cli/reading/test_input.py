"""Scans in their many forms, and those that must be refused."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from scans import DARK, FLAT, line_integrals, read_volume, relative_error, write_scan

INTEGRALS = line_integrals([(10, -5, 0, 20, 0.02)], rows=3, columns=96, center=50)
DEGREES = np.arange(180.0)
NO_FIELDS = {"data_white": None, "data_dark": None}


def volume_of(program, *flags):
    result = program.json("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite", *flags)
    return read_volume(), result["warnings"]


@pytest.fixture
def plain(program):
    write_scan(integrals=INTEGRALS)
    return volume_of(program, "--precision=fp32")[0]


@pytest.mark.parametrize(
    ("changes", "flags", "warning"),
    [
        ({"theta": np.deg2rad(DEGREES), "units": "rad"}, [], None),
        ({"theta": np.deg2rad(DEGREES), "units": None}, [], "taken as radians"),
        ({"theta": DEGREES.astype("i2"), "units": None}, [], None),
        ({"units": np.bytes_("Degrees ")}, [], None),
        ({"units": "radians"}, ["--angle-unit=deg"], None),
        ({"units": "\N{DEGREE SIGN}"}, [], None),
        (
            {"data_white": np.array([FLAT, 0, np.nan])[:, None, None] * np.ones((3, 96))},
            [],
            "2 of 3 flats",
        ),
        ({"theta": None}, ["--angle-step=1"], None),
        ({"theta": DEGREES[:7]}, ["--angle-start=360", "--angle-end=539"], None),
        ({"data_white": np.full((3, 96), FLAT)}, [], None),
        ({"data_white": None}, [], "no flats"),
        ({"data": INTEGRALS, **NO_FIELDS}, ["--input-kind=attenuation"], None),
        ({"data": np.exp(-INTEGRALS), **NO_FIELDS}, ["--input-kind=transmission"], None),
        ({"data": np.exp(-INTEGRALS) * FLAT, "data_dark": np.zeros((0, 3, 96))}, [], None),
        ({"data_dark": DARK + np.array([-50, 50])[:, None, None] * np.ones((3, 96))}, [], None),
    ],
)
def test_other_forms_give_the_same_volume(program, plain, changes, flags, warning):
    write_scan(integrals=INTEGRALS, **changes)
    volume, warnings = volume_of(program, "--precision=fp32", *flags)
    assert relative_error(volume, plain) < 1e-3  # the counts are rounded
    assert [warning in text for text in warnings] == ([True] if warning else [])


def test_blank_views_are_left_out(program):
    with h5py.File(write_scan(integrals=INTEGRALS), "r+") as file:
        kept = np.delete(np.arange(180), [50, 51, 90])
        counts = file["exchange/data"][:][kept]
        file["exchange/data"][50:52] = file["exchange/data"][90] = 0
    volume, (warning,) = volume_of(program)
    assert "3 of 180 views" in warning
    assert "left out: 50:52,90;" in warning
    write_scan(integrals=INTEGRALS, data=counts, theta=DEGREES[kept])
    assert np.array_equal(volume, volume_of(program)[0])


def test_sinogram_order_and_compression(program, plain):
    with h5py.File("scan.h5", "r+") as file:
        for name in ("data", "data_white", "data_dark"):
            values = file["exchange"].pop(name)[:].swapaxes(0, 1)
            stack = file["exchange"].create_dataset(name, data=values, compression="gzip")
            stack.attrs["axes"] = "y:theta:x"
    assert np.array_equal(volume_of(program, "--precision=fp32")[0], plain)


@pytest.mark.parametrize(("units", "size"), [("microns", 0.00065), ("furlongs", None)])
def test_the_pixel_size_comes_from_the_file(program, units, size):
    with h5py.File(write_scan(), "r+") as file:
        path = "measurement/instrument/detection_system/objective/resolution"
        file.create_dataset(path, data=[0.65]).attrs["units"] = units
    info = program.json("info", "scan.h5")
    assert info["pixel_size"] == (size and pytest.approx(size))
    assert len(info["warnings"]) == (size is None)
    assert program.json("info", "scan.h5", "--pixel-size=2um")["pixel_size"] == 0.002


@pytest.mark.parametrize(
    ("changes", "naming"),
    [
        ({"data": None}, ["/exchange/data is missing"]),
        ({"data": np.zeros((180, 1, 3, 96))}, ["/exchange/data has 4 axes"]),
        ({"data": np.zeros((0, 3, 96))}, ["/exchange/data has 0 frames"]),
        ({"data": "text"}, ["/exchange/data does not hold numbers"]),
        ({"data": h5py.ExternalLink("gone.h5", "/frames")}, ["/exchange/data", "gone.h5"]),
        ({"data": h5py.SoftLink("/nowhere")}, ["/exchange/data cannot be opened"]),
        ({"data": INTEGRALS, **NO_FIELDS}, ["/exchange/data holds floats", "--input-kind"]),
        ({"data": np.full_like(INTEGRALS, np.nan)}, ["/exchange/data", "no finite value"]),
        ({"data_white": np.ones((2, 3, 95))}, ["/exchange/data_white", "3 x 95", "3 x 96"]),
        ({"data_white": np.full((1, 3, 96), DARK)}, ["/exchange/data_white shows no beam"]),
        ({"theta": None}, ["/exchange/theta is missing", "180", "--angle-step"]),
        ({"theta": DEGREES[1:]}, ["/exchange/theta has 179 angles", "180 views", "--angle-end"]),
        ({"theta": np.where(DEGREES == 5, np.nan, DEGREES)}, ["/exchange/theta", "view 5 is nan"]),
        ({"theta": DEGREES * 0 + 7}, ["every angle in /exchange/theta is 7"]),
        ({"theta": 2 * DEGREES, "units": "rad"}, ["/exchange/theta", "looks like degrees"]),
        ({"units": "mrad"}, ["/exchange/theta", "mrad", "--angle-unit"]),
        ({"theta": np.deg2rad(DEGREES)}, ["/exchange/theta", "looks like radians"]),
    ],
)
def test_a_bad_scan_is_refused(program, changes, naming):
    write_scan(integrals=INTEGRALS, **changes)
    naming = ["scan.h5", *naming]
    program.refuses("reconstruct", "scan.h5", "-o", "out.h5", "--preview=p.png", naming=naming)
    program.refuses("info", "scan.h5", naming=naming)


def test_what_is_no_scan_is_refused(program):
    Path("notes.h5").write_text("not HDF5")
    Path("cut.h5").write_bytes(Path(write_scan()).read_bytes()[:5000])
    program.json("reconstruct", "scan.h5", "-o", "volume.h5")
    for name, cause in [
        ("absent.h5", "No such file"),
        (".", "holds no frames (.tif, .tiff"),
        ("/dev/null", "not a file"),
        ("notes.h5", "not an HDF5 file"),
        ("cut.h5", "truncated"),
        ("volume.h5", "a reconstructed volume"),
    ]:
        program.refuses("reconstruct", name, "-o", "out.h5", naming=[name, cause])


def test_a_damaged_frame_or_a_missing_filter_is_named(program):
    with h5py.File(write_scan(data=None), "r+") as file:
        frames = file.create_dataset(
            "exchange/data",
            data=np.full((180, 2, 128), 999),
            chunks=(1, 2, 128),
            compression="gzip",
        )
        frames.id.write_direct_chunk((100, 0, 0), b"damaged")
    program.refuses(
        "reconstruct", "scan.h5", "-o", "o.h5", naming=["/exchange/data cannot be read"]
    )
    with h5py.File(write_scan(data=None), "r+") as file:
        file.create_dataset(
            "exchange/data", (180, 2, 128), "u2", compression=499, allow_unknown_filter=True
        )
    program.refuses("info", "scan.h5", naming=["filter 499", "HDF5_PLUGIN_PATH"])


def test_a_scan_that_another_program_holds_open_is_read(program):
    with h5py.File(write_scan(), "r+"):
        assert program.json("info", "scan.h5")["shape"] == [180, 2, 128]


def test_info_says_what_is_where(program):
    write_scan(integrals=INTEGRALS, data_dark=None)
    info = program.json("info", "scan.h5")
    assert info["flats"] == {"path": "/exchange/data_white", "frames": 3, "type": "uint16"}
    assert info["angles"] == {"source": "/exchange/theta", "lowest": 0, "highest": 179}
    assert (info["darks"], info["input_kind"]) == (None, "counts")
    assert info["center"] == pytest.approx(50, abs=0.25)
    assert "3 rows x 96 columns of counts" in program.run("info", "scan.h5").stdout
