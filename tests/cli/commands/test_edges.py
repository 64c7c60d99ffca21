"""edges, and through it the volumes that all three analyses read and the files that they write."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from scans import read_volume
from scipy import ndimage
from volumes import watched, write_volume

RUN = ("edges", "in.h5", "-o", "out.h5")
MIB = 1 << 20


def sobel(volume):
    return ndimage.generic_gradient_magnitude(np.asarray(volume, float), ndimage.sobel)


def assert_close(found, right):
    np.testing.assert_allclose(found, right, rtol=0, atol=1e-6 * np.max(right))


@pytest.fixture
def volume(program):
    values = np.random.default_rng(0).integers(0, 200, (9, 21, 34)).astype(np.float32)
    write_volume(
        "in.h5", values, voxel_size=[3, 2, 1], origin=[30, -4, 5], length_units="um", units="HU"
    )
    return values


def test_the_output_is_scipys_gradient_on_the_same_grid(program, volume, device):
    result = program.json(*RUN, f"--device={device}", "--slices=2:8", "--preview=p.png")
    assert (result["shape"], result["warnings"]) == ([6, 21, 34], [])
    assert result["device"].startswith(device)
    assert Path("p.png").exists()
    with h5py.File("out.h5") as file:
        data = file["entry/data/data"]
        assert_close(data[:], sobel(volume)[2:8])
        assert (file.attrs["format"], file.attrs["format_version"]) == ("astra_c analysis", 1)
        assert (data.attrs["units"], data.attrs["length_units"]) == ("HU", "mm")
        assert list(data.attrs["voxel_size"]) == pytest.approx([0.003, 0.002, 0.001])
        assert list(data.attrs["origin"]) == pytest.approx([0.036, -0.004, 0.005])
        assert file["entry/analysis/parameters/slices"][()] == b"2:8"


def test_images_and_single_slices_take_the_2d_weights(program, volume, device):
    program.json(*RUN, "--per-slice", f"--device={device}")
    assert_close(read_volume(), [sobel(image) for image in volume])
    write_volume("in.h5", volume[0], voxel_size=[2, 1], length_units="mm")
    assert program.json(*RUN, "--overwrite", f"--device={device}")["voxel_size"][1:] == [2, 1]
    assert_close(read_volume(), [sobel(volume[0])])


def test_eight_bits_are_scaled_and_saturated(program, volume, device):
    flags = (f"--device={device}", "--output-type=uint8", "--overwrite")
    (warning,) = program.json(*RUN, *flags, "--output-range=0,1020")["warnings"]
    assert "saturated" in warning
    stored, right = read_volume(), np.minimum(sobel(volume) / 4, 255)
    assert (stored.dtype, stored.max()) == (np.uint8, 255)
    assert abs(stored - right).max() <= 0.5001
    low, high = program.json(*RUN, *flags)["output_range"]
    with h5py.File("out.h5") as file:
        assert (low, file["exchange/data"].attrs["scale_factor"]) == (0, high / 255)
    assert 0.9 < high / sobel(volume).max() <= 1.1001
    write_volume("in.h5", np.full((3, 4, 5), 1e6))
    program.json(*RUN, *flags)
    assert not read_volume().any()


@pytest.mark.lengthy
@pytest.mark.parametrize("storage", [{}, {"chunks": (4, 64, 64), "compression": "lzf"}])
def test_a_volume_larger_than_memory_has_no_seams(program, device, plain_build, storage):
    values = np.random.default_rng(1).integers(0, 256, (101, 512, 520), np.uint8)
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("anything", data=values, **storage)
    limit = "--memory-limit=90M" if device == "cpu" else "--gpu-memory-limit=700M"
    result, peak, _ = watched(program, *RUN, f"--device={device}", limit)
    assert result["slabs"] > 8
    assert device != "cpu" or peak <= 90 * MIB
    squares = sum(ndimage.sobel(values, axis, np.float32) ** 2 for axis in range(3))
    assert_close(read_volume(), np.sqrt(squares))


@pytest.mark.parametrize(
    "kind", ["bool", "int16", ">u2", "int64", "float16", "float64", "pages", "folder", "glob"]
)
def test_any_data_set_or_tiff_stack_is_read(program, volume, kind):
    source = {"pages": "in.tif", "folder": "stack", "glob": "stack/s*.tif"}.get(kind, "in.h5::/a/b")
    if kind == "pages":
        scale = {"resolution": (2, 4), "metadata": {"unit": "um", "spacing": 3, "axes": "ZYX"}}
        tifffile.imwrite(source, volume.astype(np.uint16), imagej=True, **scale)
    elif kind in ("folder", "glob"):
        Path("stack").mkdir()
        for z, image in enumerate(volume):
            tifffile.imwrite(f"stack/s{z + 5}.tif", image.astype(np.uint8), compression="zlib")
    else:
        with h5py.File("in.h5", "r+") as file:
            file["a/b"] = volume = (volume // 100 if kind == "bool" else volume).astype(kind)
    result = program.json("edges", source, "-o", "out.h5")
    assert_close(read_volume(), sobel(volume))
    sized = ([0.003, 0.00025, 0.0005], "mm") if kind == "pages" else ([1, 1, 1], "pixel")
    assert (result["voxel_size"], result["length_unit"]) == sized


@pytest.mark.parametrize("words", [["v.tif"], ["v"], ["v.h5", "--parts=2"]])
def test_our_volumes_keep_their_scale_and_place_in_any_format(program, words):
    program.json("simulate", "-o", "scan.h5", "--columns=32", "--rows=6", "--views=40")
    picks = ("--slices=1:5", "--output-type=uint16", "--output-range=-5,25")
    made = program.json("reconstruct", "scan.h5", "-o", *words, *picks)
    program.json("reconstruct", "scan.h5", "-o", "out.h5", "--slices=1:5")
    result = program.json("edges", words[0], "-o", "edges.tif", "--compression=gzip")
    np.testing.assert_allclose(tifffile.imread("edges.tif"), sobel(read_volume()), atol=0.01)
    for key in ("shape", "voxel_size", "origin", "length_unit"):
        assert result[key] == pytest.approx(made[key])
    program.refuses("edges", words[0], "-o", words[0], "--overwrite", naming=["the volume itself"])


@pytest.mark.parametrize(
    ("axes", "sides", "right"),
    [(3, [4, 3, 2], [4, 3, 2]), (3, 5, [5, 5, 5]), (2, [3, 2], [3, 3, 2])],
)
def test_every_reader_takes_fijis_voxel_size(program, axes, sides, right):
    write_volume("in.h5", np.ones((6,) * axes), element_size_um=sides)
    assert program.json(*RUN)["voxel_size"] == pytest.approx(np.multiply(right, 1e-3))
    assert program.json("project", "in.h5", "-o", "scan.h5", "--views=4")["warnings"] == []


@pytest.mark.parametrize("shape", [(2, 2, 3), (2, 16, 16), (3, 4, 5), (40, 2, 2)])
def test_tifffile_reads_a_tiny_volume(program, shape):
    values = np.random.default_rng(0).random(shape)
    write_volume("in.h5", values)
    program.json("edges", "in.h5", "-o", "out.tif")
    assert_close(tifffile.imread("out.tif"), sobel(values))


def test_a_solver_starts_from_a_tiff_within_a_mask_from_fiji(program):
    program.json("simulate", "-o", "scan.h5", "--columns=16", "--rows=2", "--views=20")
    program.json("reconstruct", "scan.h5", "-o", "first.tif")
    write_volume("mask.h5", np.indices((2, 16, 16))[2] > 7, element_size_um=[10, 10, 10])
    solver = ("--algorithm=sirt", "--iterations=1", "--init=first.tif", "--volume-mask=mask.h5")
    program.json("reconstruct", "scan.h5", "-o", "out.h5", *solver)
    is_kept = read_volume() == tifffile.imread("first.tif")
    assert (is_kept[..., :8].all(), is_kept[..., 8:].all()) == (True, False)


def test_pages_that_are_no_slices_are_kept_out(program, volume):
    Path("stack").mkdir()
    tifffile.imwrite("stack/all.tif", volume)
    for source in ("stack", "stack/*.tif"):
        program.refuses("edges", source, "-o", "stack/edges.tif", naming=["another folder"])
    program.json("edges", "stack/a*.tif", "-o", "stack/edges.tif")
    tifffile.imwrite("two.tif", np.stack([volume] * 2, 1), imagej=True, metadata={"axes": "ZCYX"})
    program.refuses("edges", "two.tif", *RUN[2:], naming=["2 channels"])


def test_a_gradient_that_overflows_saturates(program, volume):
    volume[4] = 1e37
    write_volume("in.h5", volume)
    program.json(*RUN, "--output-type=uint8")
    assert np.all(read_volume()[[3, 5]] == 255)


def test_a_nan_is_refused_or_replaced(program, volume):
    volume[4, 5, 6] = np.nan
    write_volume("in.h5", volume)
    program.refuses(*RUN, naming=["voxel (4, 5, 6) is nan", "--replace-nan"])
    program.json(*RUN, "--replace-nan=7")
    assert_close(read_volume(), sobel(np.nan_to_num(volume, nan=7)))


@pytest.mark.parametrize(
    ("words", "naming"),
    [
        (["none.h5"], ["No such file"]),
        (["in.h5::/none"], ["FILE::PATH"]),
        (["two.h5"], ["FILE::PATH", "/a, /b"]),
        (["two.h5::/text"], ["does not hold numbers"]),
        (["in.h5", "--slices=3:10"], ["in.h5 has 9"]),
        (["in.h5", "--voxel-size=0"], ["above 0"]),
        (["in.h5", "--replace-nan=1e39"], ["float32"]),
        (["in.h5", "--device=cpu", "--memory-limit=20M"], ["of RAM", "--memory-limit is 20 MiB"]),
        (["in.h5", "--preview=in.h5"], [".png"]),
        (["in.h5", "-o", "two.h5", "--overwrite"], ["even --overwrite keeps it"]),
        (["in.h5", "-o", "no/out.h5"], ["folder does not exist"]),
    ],
)
def test_bad_input_is_refused(program, volume, words, naming):
    with h5py.File("two.h5", "w") as file:
        file["a"] = file["b"] = volume
        file["text"] = [[b"a", b"b"]]
    program.refuses("edges", "-o", "out.h5", *words, naming=naming)


def test_no_earlier_work_is_lost(program, volume):
    program.json(*RUN)
    program.refuses(*RUN, naming=["add --overwrite"])
    program.json("simulate", "-o", "scan.h5", "--columns=16", "--rows=1", "--views=20")
    for name in ("volume.h5", "volume.tif", "slices"):
        program.json("reconstruct", "scan.h5", "-o", name)
        program.refuses("edges", "in.h5", "-o", name, "--overwrite", naming=["keeps it"])
        for _ in range(2):
            program.json("edges", "in.h5", "-o", f"other_{name}", "--overwrite")
    Path(".stopped.h5.part").mkdir()
    Path(".stopped.h5.part/checkpoint").write_text("astra_c checkpoint 1\n")
    done = program.run("edges", "in.h5", "-o", "stopped.h5")
    assert (done.returncode, "a stopped reconstruction" in done.stderr) == (2, True)
    assert [path.name for path in Path(".stopped.h5.part").iterdir()] == ["checkpoint"]


@pytest.mark.parametrize("command", [["edges"], ["segment"], ["tessellate", "--sites=2"]])
def test_a_full_disk_leaves_nothing(program, volume, command):
    full = program.preloading("full_disk") | {"WRITES_LEFT": "3"}
    program.refuses(*command, *RUN[1:], naming=["No space left"], status=1, env=full)


@pytest.mark.parametrize("name", ["out.h5", "out.tif"])
def test_an_automatic_range_holds_an_edge_between_the_slices_that_set_it(program, device, name):
    volume = np.random.default_rng(0).random((160, 12, 12))
    volume[19:22, 3:9, 3:9] += 50
    write_volume("in.h5", volume)
    result = program.json("edges", "in.h5", "-o", name, "--output-type=uint16", "--device", device)
    stored = read_volume() if name == "out.h5" else tifffile.imread(name)
    step = result["output_range"][1] / 65535
    assert abs(step * stored - sobel(volume)).max() < step
