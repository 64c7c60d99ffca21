"""Volumes in each format and type, as h5py, tifffile and silx read them."""

import os
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from scans import line_integrals, read_volume, write_scan

BALLS = [(6, -3, 0, 14, 0.03), (-9, 8, 1, 4, 0.1)]
SIZES = ["--pixel-size=0.65um", "--voxel-size=1.3um,0.65um,0.65um", "--slices=1:", "--center=23.5"]


def run(program, output, *flags):
    return program.json("reconstruct", "scan.h5", "-o", output, *SIZES, *flags)


@pytest.fixture
def plain(program):
    write_scan(integrals=line_integrals(BALLS, np.arange(0, 180, 3), 5, 48, 23.5))
    run(program, "plain.h5")
    return read_volume("plain.h5")


def read_scaled(path):
    """The stored values, their scale, and their offset."""
    if path.endswith(".h5"):
        with h5py.File(path) as file:
            data = file["exchange/data"]
            return data[:], data.attrs["scale_factor"], data.attrs["add_offset"]
    files = [path] if path.endswith(".tif") else sorted(Path(path).iterdir())
    with tifffile.TiffFile(files[0]) as file:
        labels = file.imagej_metadata
    assert (labels["cf"], labels["c0"], labels["c1"]) == (
        0,
        labels["add_offset"],
        labels["scale_factor"],
    )
    return np.squeeze([tifffile.imread(file) for file in files]), labels["c1"], labels["c0"]


@pytest.mark.parametrize("compression", ["gzip", "lzf", "lz4"])
def test_compressed_hdf5(program, plain, compression, monkeypatch):
    pytest.importorskip("hdf5plugin")  # for h5py
    monkeypatch.setenv("HDF5_PLUGIN_PATH", ".")
    run(program, "out.h5", "--compression", compression)
    assert np.array_equal(read_volume(), plain)
    with h5py.File("out.h5") as file:
        assert file["exchange/data"].id.get_storage_size() < plain.nbytes


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_one_tiff_file_has_its_scale(program, plain, compression):
    run(program, "out.tif", "--compression", compression)
    with tifffile.TiffFile("out.tif") as file:
        assert np.array_equal(file.asarray(), plain)
        labels = file.imagej_metadata
        assert file.pages[0].resolution == pytest.approx((1 / 1.3, 1 / 0.65))
    assert (labels["unit"], labels["spacing"], labels["vunit"]) == (
        "micron",
        pytest.approx(0.65),
        "1/mm",
    )
    assert (labels["zorigin"], labels["astra_c.center"]) == (pytest.approx(1), 23.5)
    program.refuses("info", "out.tif", naming=["a reconstructed volume"])


@pytest.mark.parametrize("words", [["out"], ["out/"], ["out", "--output-format=tiff-stack"]])
def test_a_stack_is_numbered_as_in_the_whole_volume(program, plain, words):
    run(program, *words)
    files = sorted(Path("out").iterdir())
    assert [file.name for file in files] == [f"slice_0000{i}.tif" for i in range(1, 5)]
    assert np.array_equal([tifffile.imread(file) for file in files], plain)
    assert sorted(os.listdir()) == ["out", "plain.h5", "scan.h5"]


def test_overwriting_removes_only_what_we_wrote(program, plain):
    run(program, "out")
    Path("out/notes.txt").write_text("mine")
    program.refuses("reconstruct", "scan.h5", "-o", "out", naming=["--overwrite"])
    run(program, "out", "--overwrite", "--slices=:1")
    kept = ["notes.txt", *(f"slice_{index:05}.tif" for index in range(5))]
    assert sorted(os.listdir("out")) == kept
    run(program, "out", "--overwrite", "--rows=:1", "--slices=:1")
    assert sorted(os.listdir("out")) == kept[:2]
    for foreign, output in [("out/slice_00007.tif", "out"), ("theirs.tif", "theirs.tif")]:
        tifffile.imwrite(foreign, plain[0])
        program.refuses(
            "reconstruct", "scan.h5", "-o", output, "--overwrite", naming=[foreign, "keeps it"]
        )
    assert len(os.listdir("out")) == 3


@pytest.mark.parametrize("output", ["out.h5", "out.tif", "out"])
@pytest.mark.parametrize(("kind", "limits"), [("uint16", "auto"), ("uint8", "0,100")])
def test_integers_round_and_saturate(program, plain, output, kind, limits):
    result = run(program, output, "--output-type", kind, "--output-range", limits)
    low, high = result["output_range"]
    stored, factor, offset = read_scaled(output)
    assert (stored.dtype, offset, factor) == (
        kind,
        pytest.approx(low, rel=1e-11),  # the JSON has 12 digits
        pytest.approx((high - low) / np.iinfo(kind).max),
    )
    assert abs(offset + factor * stored - plain.clip(low, high)).max() <= 0.5001 * factor
    if limits == "auto":
        assert low < plain.min() < plain.max() < high < low + 1.25 * np.ptp(plain)
    else:
        assert (low, high, stored.max()) == (0, 100, 255)


@pytest.mark.parametrize("algorithm", ["fbp", "cgls"])
def test_an_automatic_range_over_several_slabs(program, device, algorithm):
    """It begins from eight slices, and takes in a dense grain between those."""
    balls = [(1, 0, None, 8, 0.02), (2, 1, 0, 4, 0.2)]
    write_scan(integrals=line_integrals(balls, np.arange(0, 180, 6), 144, 24, 11.5))
    words = ["reconstruct", "scan.h5", "--algorithm", algorithm, "--device", device]
    floats = program.json(*words, "-o", "floats.h5")
    result = program.json(*words, "-o", "out.h5", "--output-type=uint16")
    stored, factor, offset = read_scaled("out.h5")
    expected = read_volume("floats.h5").clip(*result["output_range"])
    assert abs(offset + factor * stored - expected).max() <= 0.5001 * factor
    assert result.get("residuals") == floats.get("residuals")
    assert (result["output_range"][1] > 0.22, result["warnings"]) == (True, [])
    given = program.json(*words, "-o", "cut.h5", "--output-type=uint16", "--output-range=0,0.03")
    assert "--output-range" in given["warnings"][-1]


def test_the_mask_is_a_circle_in_millimetres(program, plain):
    run(program, "out.h5", "--mask-circle=0.8")
    y, x = np.ogrid[:48, :24]
    inside = np.hypot(y - 23.5, 2 * (x - 11.5)) <= 0.8 * 24
    assert np.array_equal(read_volume(), plain * inside)


def test_an_integer_volume_projects_at_its_true_values(program, plain):
    run(program, "out.h5", "--output-type=uint16")
    for name in ("out", "plain"):
        program.json("project", f"{name}.h5", "-o", f"{name}_views.h5", "--views=3")
    assert read_volume("out_views.h5") == pytest.approx(read_volume("plain_views.h5"), abs=1e-3)


def test_silx_finds_the_plot_and_opens_the_tiff(program, plain):
    silx_io, nxdata = pytest.importorskip("silx.io"), pytest.importorskip("silx.io.nxdata")
    run(program, "out.h5", "--compression=gzip")
    run(program, "out.tif")
    with silx_io.open("out.h5") as file:
        plot = nxdata.get_default(file)
        assert (plot.is_valid, plot.axes_dataset_names) == (True, ["z", "y", "x"])
        assert np.array_equal(plot.signal[()], plain)
    with silx_io.open("out.tif") as file:
        assert np.array_equal(file["scan_0/instrument/detector_0/data"][()], plain)


@pytest.mark.parametrize("words", [["o.tif"], ["o"], ["o.h5", "--compression=gzip"]])
@pytest.mark.parametrize("writes", [1, 4, 7])
def test_a_disk_that_is_full_before_the_first_slab_leaves_nothing(program, plain, words, writes):
    environment = program.preloading("full_disk") | {"WRITES_LEFT": str(writes)}
    program.refuses(
        "reconstruct", "scan.h5", "-o", *words, naming=["No space left"], status=1, env=environment
    )


@pytest.mark.parametrize(
    ("words", "naming"),
    [
        (["o.png"], ["--preview"]),
        (["o.tif", "--compression=lzf"], ["is for HDF5"]),
        (["o.tif", "--parts=2"], ["uncompressed HDF5"]),
        (["o.h5", "--parts=257"], ["the limit is 256"]),
        (["o.h5", "--output-range=2,1"], ["a higher one"]),
        (["plain.h5", "--output-format=tiff-stack"], ["not a folder"]),
        (["absent/o"], ["folder does not exist"]),
    ],
)
def test_what_cannot_be_written_is_refused(program, plain, words, naming):
    program.refuses("reconstruct", "scan.h5", "-o", *words, naming=naming)


def test_a_stated_range_that_is_too_low_draws_a_warning(program, plain):
    def warnings(top):
        flags = ["--overwrite", "--output-type=uint8", f"--output-range=0,{top}"]
        return run(program, "out.h5", *flags)["warnings"]

    assert warnings(1.01 * plain.max()) == []
    assert "widen --output-range" in warnings(0.02)[0]


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        (["--parts"], 16),
        (["--parts", "5"], 5),
        (["--parts=100", "--output-type=uint8", "--output-range=0,200"], 48),
    ],
)
def test_parts_are_one_volume_wherever_they_are_moved(program, plain, flags, count):
    run(program, "whole.h5", *[flag for flag in flags if "output" in flag])
    Path("here").mkdir()
    run(program, "here/100%.h5", *flags)
    os.rename("here", "there")
    assert np.array_equal(read_volume("there/100%.h5"), read_volume("whole.h5"))
    parts = sorted(Path("there/100%.h5.parts").iterdir())
    assert len(parts) == count
    assert np.array_equal(np.hstack([read_volume(part) for part in parts]), read_volume("whole.h5"))
    program.json("project", "there/100%.h5", "-o", "views.h5", "--views=3")


def test_parts_are_replaced_only_with_their_volume(program, plain):
    run(program, "out.h5", "--parts=4")
    run(program, "out.h5", "--parts=2", "--overwrite")
    assert len(os.listdir("out.h5.parts")) == 2
    os.rename("out.h5", "renamed.h5")
    program.refuses(
        "reconstruct", "scan.h5", "-o", "out.h5", "--parts", naming=["renamed.h5 has its voxels in"]
    )
    run(program, "out.h5")
    run(program, "out.h5", "--overwrite")
    assert np.array_equal(read_volume("renamed.h5"), plain)
    os.remove("out.h5.parts/part_001.h5")
    assert np.isnan(read_volume("renamed.h5")[:, 24:]).all()
    run(program, "other.h5", "--parts=2")
    run(program, "other.h5", "--overwrite")
    assert not Path("other.h5.parts").exists()


def test_a_disk_in_memory_takes_the_same_file(program, plain):
    """There the values go through a mapping."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        run(program, f"{folder}/out.h5")
        assert Path(folder, "out.h5").read_bytes() == Path("plain.h5").read_bytes()


def test_sixteen_bits_hold_a_grain_of_one_voxel(program):
    balls = [(0, 0, None, 18, 0.005), (4.5, 2.5, 2.5, 0.6, 1.5)]
    write_scan(integrals=line_integrals(balls, np.arange(0, 180, 2), 40, 48, 23.5))
    program.json("reconstruct", "scan.h5", "-o", "floats.h5", "--center=23.5")
    words = ["reconstruct", "scan.h5", "-o", "out.h5", "--center=23.5", "--output-type=uint16"]
    assert program.json(*words)["output_range"][1] >= read_volume("floats.h5").max()
