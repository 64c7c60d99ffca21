"""OME-Zarr, MRC and NRRD in their viewers' own libraries, and read back by our commands."""

import io
import json
import os
import shutil
from pathlib import Path

import h5py
import mrcfile
import nrrd
import numpy as np
import pytest
import SimpleITK
import zarr
from ome_zarr_models.v05.image import Image
from scans import line_integrals, read_volume, write_scan
from volumes import contents

RUN = ("reconstruct", "scan.h5", "--center=23.5", "--slices=1:", "--align=off")
SIZES = ("--pixel-size=0.65um", "--voxel-size=1.3um,0.9um,0.65um", "--volume-size=20,30")
VOXEL = np.array([0.00065, 0.0009, 0.0013])
NAMES = ["out.zarr", "out.mrc", "out.nrrd", "out.nhdr"]
BALLS = [(6, -3, 0, 14, 0.03), (-9, 8, 1, 4, 0.1)]


@pytest.fixture(autouse=True)
def _scan(program):
    write_scan(integrals=line_integrals(BALLS, np.arange(0, 180, 9), 5, 48, 23.5))


def write_beside_hdf5(program, name, *flags):
    """Gives that file's values and origin."""
    for output in "out.h5", name:
        program.json(*RUN, *flags, "-o", output, "--overwrite")
    with h5py.File("out.h5") as file:
        return file["exchange/data"][:], file["exchange/data"].attrs["origin"]


@pytest.mark.parametrize("name", ["out.nrrd", "out.nhdr", "out.mrc"])
def test_simpleitk_finds_the_values_and_the_grid(program, name):
    values, origin = write_beside_hdf5(program, name, *SIZES)
    image, unit = SimpleITK.ReadImage(name), 1e-7 if name == "out.mrc" else 1
    assert np.array_equal(SimpleITK.GetArrayFromImage(image), values)
    assert unit * np.array(image.GetSpacing()[::-1]) == pytest.approx(VOXEL)
    assert unit * np.array(image.GetOrigin()[::-1]) == pytest.approx(origin)
    assert image.GetDirection() == tuple(np.eye(3).ravel())


def test_the_detached_values_are_plain(program):
    values, _ = write_beside_hdf5(program, "out.nhdr")
    assert Path("out.raw").read_bytes() == values.tobytes()
    assert np.array_equal(nrrd.read("out.nhdr", index_order="C")[0], values)


@pytest.mark.parametrize("kind", ["float32", "uint16", "uint8"])
def test_mrcfile_finds_it_valid(program, kind):
    values, _ = write_beside_hdf5(program, "out.mrc", *SIZES, f"--output-type={kind}")
    complaints = io.StringIO()
    assert mrcfile.validate("out.mrc", complaints), complaints.getvalue()
    with mrcfile.open("out.mrc") as file:
        assert np.array_equal(file.data, values - 128.0 * (kind == "uint8"))
        assert file.voxel_size.tolist()[::-1] == pytest.approx(VOXEL * 1e7)
        assert file.is_volume()
        assert "format_version=1" in map(str.strip, file.get_labels())


def halved(values):
    padded = np.pad(values, [(0, side % 2) for side in values.shape], "edge").astype("f8")
    return padded.reshape([n for side in padded.shape for n in (side // 2, 2)]).mean((1, 3, 5))


@pytest.mark.parametrize("flags", [[], ["--output-type=uint16", "--compression=gzip"]])
def test_each_level_of_the_pyramid_is_the_mean_of_the_last(program, device, flags):
    write_scan(integrals=line_integrals([(6, -3, 0, 30, 0.03)], [0, 60, 120], 76, 48, 23.5))
    flags = [*flags, "--pixel-size=2um", "--volume-size=531,70", f"--device={device}"]
    values, origin = write_beside_hdf5(program, "out.zarr", *flags)
    group = zarr.open_group("out.zarr", mode="r")
    scales = Image.from_zarr(group).attributes.ome.multiscales[0]
    assert [(axis.name, axis.unit) for axis in scales.axes] == [(n, "millimeter") for n in "zyx"]
    assert (len(scales.datasets) > 2, min(group["0"].chunks) > 1) == (True, True)
    assert group.attrs["astra_c"]["format_version"] == 1
    for index, level in enumerate(scales.datasets):
        stored, (scale, shift) = group[level.path][:], level.coordinateTransformations
        rounding = 0 if index == 0 else 0.5 if stored.dtype == "u2" else 1e-6 * values.max()
        assert abs(stored - 1.0 * values).max() <= rounding
        assert scale.scale == pytest.approx([0.002 * 2**index] * 3)
        assert shift.translation == pytest.approx(origin + 0.001 * (2**index - 1))
        values = halved(stored)


@pytest.mark.parametrize("slabs", [2, 7])
@pytest.mark.lengthy
def test_slabs_that_cut_through_chunks_change_nothing(program, slabs):
    write_scan(integrals=line_integrals([(6, -3, 0, 40, 0.03)], [0, 60, 120], 140, 48, 23.5))
    words = [*RUN, "--volume-size=300,70", "--device=cpu"]
    program.json(*words, "-o", "out.zarr")
    program.json(
        *words, "-o", "cut.zarr", f"--memory-limit={program.limit_for(words, slabs=slabs)}"
    )
    assert contents("cut.zarr") == contents("out.zarr")


@pytest.mark.parametrize("kind", ["float32", "uint8"])
@pytest.mark.parametrize("name", NAMES)
def test_commands_read_it_as_they_read_hdf5(program, name, kind):
    write_beside_hdf5(program, name, *SIZES, f"--output-type={kind}")
    found = []
    for source in "out.h5", name:
        program.json("edges", source, "-o", "e.h5", "--overwrite")
        with h5py.File("e.h5") as file:
            data = file["exchange/data"]
            found.append(np.concatenate([data[:].ravel(), data.attrs["origin"] * 1e3]))
    assert found[1] == pytest.approx(found[0], rel=1e-4, abs=1e-5 * found[0].max())


def write_foreign(name, values):
    if name.endswith(".zarr"):
        zarr.create_array(name, data=values, chunks=(2, 3, 4))  # which leaves out empty chunks
    elif name.endswith(".mrc"):
        mrcfile.write(name, values)
    else:
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(values), name, useCompression=True)


@pytest.mark.parametrize("name", NAMES)
def test_other_programs_volumes_are_read_and_never_replaced(program, name):
    values = np.zeros((5, 7, 9), "i2")
    values[1:3, 2:4, 5:8] = 900
    write_foreign(name, values)
    program.json("segment", name, "-o", "labels.h5", "--threshold=500")
    assert np.array_equal(read_volume("labels.h5"), values // 900)
    program.refuses(*RUN, "-o", name, "--overwrite", naming=[name])


@pytest.mark.parametrize("name", NAMES)
def test_ours_is_replaced_only_on_request(program, name):
    program.json(*RUN, "-o", name)
    first = contents(name)
    program.refuses(*RUN, "-o", name, naming=["--overwrite"])
    program.json(*RUN, "-o", name, "--overwrite", "--bin=2")
    assert contents(name) != first
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("added", ["labels", "0/c/notes.txt"])
def test_what_was_added_to_a_zarr_is_not_lost(program, added):
    Path("out.zarr").mkdir()
    program.json(*RUN, "-o", "out.zarr", "--overwrite")
    Path("out.zarr/.DS_Store").touch()
    program.json(*RUN, "-o", "out.zarr", "--overwrite")
    Path("out.zarr", added).touch()
    program.refuses(*RUN, "-o", "out.zarr", "--overwrite", naming=["out.zarr"])


def test_a_raw_file_of_the_users_is_not_replaced(program):
    Path("out.raw").write_text("mine")
    program.refuses(*RUN, "-o", "out.nhdr", "--overwrite", naming=["out.raw"])
    program.json(*RUN, "-o", "other.nhdr")
    os.rename("other.nhdr", "out.nhdr")
    program.refuses(*RUN, "-o", "out.nhdr", "--overwrite", naming=["out.nhdr"])


def test_labels_in_zarr_and_not_in_mrc(program):
    program.json(*RUN, "-o", "volume.h5")
    for name in "out.h5", "out.zarr":
        program.json("segment", "volume.h5", "-o", name, "--overwrite")
    assert np.array_equal(zarr.open("out.zarr/0")[:], read_volume())
    program.refuses("segment", "volume.h5", "-o", "out.mrc", naming=["32 bits"])


@pytest.mark.parametrize(
    ("name", "victim"),
    [("out.zarr", "out.zarr/0/c/0/0/0"), ("out.mrc", "out.mrc"), ("out.nhdr", "out.raw")],
)
def test_a_volume_that_is_cut_short_is_named(program, name, victim):
    program.json(*RUN, "-o", name)
    os.truncate(victim, os.path.getsize(victim) - 9)
    program.refuses("segment", name, "-o", "labels.h5", naming=[victim])


def test_a_chunk_that_a_copy_lost_is_not_taken_for_air(program):
    program.json(*RUN, "-o", "out.zarr")
    shutil.rmtree("out.zarr/0/c/0")
    program.refuses("segment", "out.zarr", "-o", "labels.h5", naming=["missing"])


@pytest.mark.parametrize("name", NAMES)
def test_a_later_version_is_refused(program, name):
    program.json(*RUN, "-o", name)
    if name == "out.zarr":
        group = json.loads(Path("out.zarr/zarr.json").read_text())
        group["attributes"]["astra_c"]["format_version"] = 9
        Path("out.zarr/zarr.json").write_text(json.dumps(group))
    else:
        stored = Path(name).read_bytes()
        Path(name).write_bytes(stored.replace(b"n=1", b"n=9", 1).replace(b"n:=1", b"n:=9", 1))
    program.refuses("segment", name, "-o", "labels.h5", naming=[name, "version 9"])


def grid_found(program, name):
    program.json("edges", name, "-o", "e.h5", "--overwrite")
    with h5py.File("e.h5") as file:
        return [list(file["exchange/data"].attrs[key]) for key in ("voxel_size", "origin")]


def write_ome(axes="zyx", **more):
    steps = [{"scale": [1, 1, 1]}, {"translation": [1, 0, 0]}]
    scales = {
        "axes": [{"name": name, "unit": "micrometer"} for name in axes],
        "datasets": [{"path": "0", "coordinateTransformations": steps}],
    }
    group = zarr.create_group("v.zarr", attributes={"ome": {"multiscales": [scales | more]}})
    group.create_array("0", data=np.ones((3, 4, 5)))


def test_other_ways_to_give_the_voxel(program):
    nrrd.write("v.nrrd", np.ones((3, 4, 5)), {"spacings": [2, 3, 4], "units": ["um"] * 3})
    assert grid_found(program, "v.nrrd")[0] == pytest.approx([0.004, 0.003, 0.002])
    nrrd.write("v.nrrd", np.ones((4, 5)), {"space directions": np.diag([2, 3])})
    assert grid_found(program, "v.nrrd")[0][1:] == [3, 2]
    write_ome(coordinateTransformations=[{"scale": [2, 3, 4]}])
    assert np.ravel(grid_found(program, "v.zarr")) * 1000 == pytest.approx([2, 3, 4, 2, 0, 0])


def test_channels_are_not_taken_for_slices(program):
    nrrd.write("v.nrrd", np.ones((3, 4, 5)), {"kinds": ["RGB-color", "domain", "domain"]})
    program.refuses("edges", "v.nrrd", "-o", "e.h5", naming=["RGB-color"])
    write_ome("cyx")
    program.refuses("edges", "v.zarr", "-o", "e.h5", naming=['"c"'])


def test_a_level_of_a_zarr_has_its_groups_scale(program):
    program.json(*RUN, *SIZES, "-o", "out.zarr", "--output-type=uint16")
    found = [
        (grid_found(program, name), read_volume("e.h5")) for name in ("out.zarr", "out.zarr/0")
    ]
    assert found[0][0] == found[1][0]
    assert np.array_equal(found[0][1], found[1][1])


@pytest.mark.parametrize("name", NAMES)
def test_a_volume_is_no_scan(program, name):
    program.json(*RUN, "-o", name)
    program.refuses("info", name, naming=["give the scan that it came from"])
