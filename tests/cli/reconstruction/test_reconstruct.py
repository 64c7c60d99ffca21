import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from scans import (
    DARK,
    DISC,
    FLAT,
    disc_mean,
    line_integrals,
    read_volume,
    relative_error,
    write_scan,
)

pytestmark = pytest.mark.lengthy

ALGORITHMS = ["fbp", "sirt", "cgls"]
MARKERS = [(20, 8, -4, 5, 0.02), (-11, 25, 0, 4, 0.04), (-6, -18, 3, 4.5, 0.06)]


def reconstruct(program, *flags, scan="scan.h5"):
    result = program.json("reconstruct", scan, "-o", "out.h5", "--overwrite", *flags)
    return result, read_volume()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_disc_has_its_value_in_millimetres(program, device, algorithm):
    write_scan(integrals=line_integrals(center=70.25))
    result, volume = reconstruct(
        program, "--algorithm", algorithm, "--device", device, "--pixel-size", "5um"
    )
    assert disc_mean(volume) == pytest.approx(0.02 / 0.005, rel=0.01)
    assert result["center"] == pytest.approx(70.25, abs=0.25)
    assert (result["output"], result["algorithm"]) == ("out.h5", algorithm)
    assert result["device"] == {"cpu": "cpu", "cuda": "cuda:0"}[device]
    assert (result["shape"], result["voxel_size"]) == ([2, 128, 128], [0.005] * 3)
    assert result["seconds"] > 0
    assert result["warnings"] == []
    if algorithm != "fbp":
        residuals = result["residuals"]
        assert len(residuals) == result["iterations"]
        assert residuals[-1] < 0.01 < residuals[0] < 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("sign", [1, -1])
def test_markers_are_at_their_documented_places(program, device, algorithm, sign):
    degrees = sign * np.arange(0, 180, 1.5)
    write_scan(integrals=line_integrals(MARKERS, degrees, 19, 80, 42.25), theta=abs(degrees))
    flags = ["--algorithm", algorithm, "--device", device, "--volume-size", "83,81"]
    flags += ["--reverse-rotation"] * (sign < 0) + ["--iterations", 40] * (algorithm == "sirt")
    result, volume = reconstruct(program, *flags)
    assert volume.shape == (19, 81, 83)
    places = np.indices(volume.shape).T + result["origin"]
    for x, y, z, radius, _ in MARKERS:
        near = np.linalg.norm(places - (z, y, x), axis=-1) < radius + 1.5
        centroid = np.average(places[near], axis=0, weights=volume.T[near])
        assert centroid == pytest.approx((z, y, x), abs=0.1)


def test_devices_agree_in_fp32(program, device):
    write_scan(integrals=line_integrals(MARKERS, rows=9))
    _, on_one_thread = reconstruct(program, "--device", "cpu", "--threads", 1)
    _, volume = reconstruct(program, "--device", device, "--precision", "fp32")
    assert relative_error(volume, on_one_thread) < 1e-4


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_slices_equal_those_of_the_whole(program, device, algorithm):
    """141 rows make several slabs, and the last is short."""
    balls = [(2, -1, z, 7, 0.05) for z in range(-70, 71, 10)]
    write_scan(integrals=line_integrals(balls, np.arange(0, 180, 6), 141, 24, 11.7))
    flags = ["--algorithm", algorithm, "--device", device]
    flags += ["--iterations", 4] * (algorithm != "fbp")
    whole_result, whole = reconstruct(program, *flags)
    result, part = reconstruct(program, *flags, "--slices", "120:")
    assert np.array_equal(part, whole[120:])
    assert (result["center"], result["origin"][0]) == (whole_result["center"], 50)


def test_residuals_add_up_over_slabs(program):
    """With a lower bound above any attenuation, A x is known: one voxel, seen by one ray."""
    data = np.linspace(0.1, 1, 100).reshape(1, 100, 1)
    write_scan(data=data, data_white=None, data_dark=None, theta=[0.0])
    solver = ["--algorithm=sirt", "--iterations=2", "--min=3", "--no-extend-volume"]
    result, _ = reconstruct(program, "--input-kind=attenuation", *solver)
    assert result["residuals"] == pytest.approx([relative_error(3, data)] * 2, rel=1e-3)


def test_the_output_is_nexus_with_a_record(program):
    write_scan()
    result, _ = reconstruct(
        program, "--algorithm=cgls", "--iterations=3", "--pixel-size=0.01", "--voxel-size=20um"
    )
    with h5py.File("out.h5") as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("astra_c volume", 1)
        data = file["exchange/data"]
        assert (data.dtype, data.shape, data.attrs["units"]) == ("float32", (2, 64, 64), "1/mm")
        assert disc_mean(data[:], 20) == pytest.approx(2, rel=0.05)
        assert data.attrs["voxel_size"] == pytest.approx([0.01, 0.02, 0.02])
        assert data.attrs["origin"] == pytest.approx([-0.005, -0.63, -0.63])

        entry = file[file.attrs["default"]]
        plot = entry[entry.attrs["default"]]
        assert (entry.attrs["NX_class"], plot.attrs["NX_class"]) == ("NXentry", "NXdata")
        assert plot[plot.attrs["signal"]] == data
        assert [plot[axis][-1] for axis in plot.attrs["axes"]] == pytest.approx([0.005, 0.63, 0.63])

        process = entry["reconstruction"]
        assert program.run("--version").stdout.split()[1] == process["version"].asstr()[()]
        assert process["residuals"][:] == pytest.approx(result["residuals"])
        settings = {name: value[()] for name, value in process["parameters"].items()}
        assert (settings["algorithm"], settings["iterations"]) == (b"cgls", 3)
        assert (settings["center"], settings["slices"]) == (63.5, b"0:2")


def test_the_preview_is_the_middle_slice_with_y_zero_on_top(program):
    write_scan(integrals=line_integrals([(30, -20, 0, 9, 0.05)], rows=41))
    _, volume = reconstruct(program, "--preview", "slice.png", "--volume-size", "128,100")
    picture = np.array(Image.open("slice.png"))
    assert (picture.shape, picture.dtype) == ((100, 128), "uint8")
    assert picture[50 - 20, 64 + 30] > 240
    assert np.corrcoef(picture.ravel(), volume[20].ravel())[0, 1] > 0.99


@pytest.mark.parametrize("kind", ["u2", ">f4"])
def test_bad_pixels_are_counted_and_leave_no_nan(program, device, kind):
    counts = np.round(DARK + (FLAT - DARK) * np.exp(-line_integrals())).astype(kind)
    flats = np.full((3, 2, 128), FLAT, kind)
    flats[:, 0, 50] = DARK
    counts[7, 1, 70] = DARK - 30
    if kind != "u2":
        counts[9, 0, 3], counts[11, 1, 90] = np.nan, np.inf
    write_scan(data=counts, data_white=flats)
    result, volume = reconstruct(program, "--device", device)
    assert (result["dead_pixels"], result["bad_samples"]) == (1, 1 if kind == "u2" else 3)
    assert len(result["warnings"]) == 2
    assert np.isfinite(volume).all()
    assert disc_mean(volume) == pytest.approx(0.02, rel=0.01)


def test_bounds_and_filters_reach_the_result(program):
    write_scan()
    _, ramp = reconstruct(program)
    _, bounded = reconstruct(program, "--min", 0, "--max", 0.015)
    _, smooth = reconstruct(program, "--filter", "hann")
    assert np.array_equal(bounded, ramp.clip(0, np.float32(0.015)))
    assert np.diff(smooth).std() < 0.8 * np.diff(ramp).std()
    _, step = reconstruct(program, "--algorithm=sirt", "--iterations=1")
    _, half = reconstruct(program, "--algorithm=sirt", "--iterations=1", "--relaxation=0.5")
    assert np.array_equal(2 * half, step)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--iterations=5"], "--iterations has no effect"),
        (["--algorithm=cgls", "--filter=hann"], "--filter has no effect"),
        (["--algorithm=cgls", "--min=0"], "--min has no effect"),
        (
            ["--algorithm=cgls", "--volume-size=60,60", "--no-extend-volume"],
            "reaches past the volume",
        ),
        (["--supersampling=2"], "--supersampling has no effect"),
        (["--center-row=1"], "--center-row has no effect"),
        (["--angle-step=180", "--center=63.5"], "a gap of 180.0"),
        (["--pixel-size=6.5"], "is in mm"),
        (["--angle-step=0.5", "--center=63.5"], "a gap of 90.5"),
    ],
)
def test_what_is_doubtful_draws_a_warning(program, flags, words):
    write_scan()
    (warning,) = reconstruct(program, *flags)[0]["warnings"]
    assert words in warning


def test_flats_beside_attenuation_are_ignored_with_a_warning(program):
    write_scan(data=line_integrals(DISC))
    (warning,) = reconstruct(program, "--input-kind=attenuation", "--center=63.5")[0]["warnings"]
    assert "are ignored" in warning


def test_a_full_turn_about_an_offset_axis_widens_the_view(program):
    degrees = np.arange(0, 360, 2)
    balls = [*DISC, (6, 3, None, 4, 0.03), (-20, 9, None, 4, -0.015)]
    write_scan(integrals=line_integrals(balls, degrees, columns=64, center=12.3), theta=degrees)
    result, volume = reconstruct(program)
    assert (result["center"], result["warnings"]) == (pytest.approx(12.3, abs=0.25), [])
    assert (result["weights"], result["shape"]) == ("offset-detector", [2, 102, 102])
    assert np.median(volume[:, 29:73, 29:73]) == pytest.approx(0.02, rel=0.01)
    result, volume = reconstruct(program, "--algorithm=cgls", "--volume-size=64,64")
    assert (result["applied"], result["warnings"]) == (["extend-volume", "iterations"], [])
    assert np.median(volume) == pytest.approx(0.02, rel=0.02)
    result, volume = reconstruct(program, "--algorithm=cgls", "--volume-size=104,104,2")
    assert result["warnings"] == []
    assert np.median(volume[:, 30:74, 30:74]) == pytest.approx(0.02, rel=0.01)


def test_a_short_sample_has_its_centre_found_whatever_the_slices(program):
    integrals = np.random.default_rng(0).normal(0, 0.01, (180, 40, 128))
    integrals[:, 19:21] += line_integrals(center=66.3)
    write_scan(integrals=integrals)
    result, _ = reconstruct(program, "--slices=3:4")
    assert (result["center"], result["warnings"]) == (pytest.approx(66.3, abs=0.25), [])


@pytest.mark.parametrize(("views", "rows", "columns"), [(1, 1, 1), (1, 13, 545), (9, 1, 2)])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_odd_sizes_finish(program, device, algorithm, views, rows, columns):
    write_scan(integrals=np.ones((views, rows, columns)))
    flags = ["--algorithm", algorithm, "--iterations=2", "--device", device, "--preview=p.png"]
    _, volume = reconstruct(program, *flags)
    assert volume.shape == (rows, columns, columns)
    assert np.isfinite(volume).all()


def test_both_programs_are_one_and_quiet_is_quiet(program):
    write_scan()
    astra_c = program.command("info")[0]
    done = subprocess.run(
        [astra_c, "reconstruct", "scan.h5", "-o", "a.h5", "--quiet"],
        capture_output=True,
        check=True,
    )
    assert done.stdout + done.stderr == b""
    told = program.run("reconstruct", "scan.h5", "-o", "b.h5", "--quiet", "--no-quiet")
    assert "device " in told.stderr
    assert np.array_equal(read_volume("a.h5"), read_volume("b.h5"))
    assert sorted(path.name for path in Path().iterdir()) == ["a.h5", "b.h5", "scan.h5"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_tooth(program, real_scans, device, algorithm):
    scan, flags = real_scans / "aps_tooth.h5", ["--algorithm", algorithm, "--device", device]
    if (algorithm, device) == ("sirt", "cpu"):  # the rest of the slice is air, and a minute's work
        flags += ["--volume-size=384,384"]
    result, volume = reconstruct(program, *flags, scan=scan)
    volume = np.pad(volume, [(0, 0), *[(0, 640 - volume.shape[1])] * 2])
    assert result["center"] == pytest.approx(295.9, abs=0.6)
    assert result["warnings"] == []
    assert np.percentile(volume, 99) == pytest.approx(0.0084, rel=0.07)
    if algorithm == "cgls":  # the data fit best about the true axis
        for center in (294, 298):
            other, _ = reconstruct(program, *flags, "--center", center, scan=scan)
            assert other["residuals"][-1] > result["residuals"][-1]


@pytest.mark.parametrize(("first", "end"), [(220, 380), (236, 356), (0, 380), (200, 640)])
def test_the_centre_of_a_tooth_wider_than_the_view(program, real_scans, first, end):
    with h5py.File(real_scans / "aps_tooth.h5") as file:
        sets = {
            name: file["exchange"][name][..., first:end]
            for name in ("data", "data_white", "data_dark")
        }
        write_scan(theta=file["exchange/theta"][:], **sets)
    info = program.json("info", "scan.h5")
    assert info["center"] + first == pytest.approx(295.9, abs=0.6)
    assert (info["applied"], info["warnings"]) == (["pad"], [])
