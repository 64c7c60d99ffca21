"""segment and tessellate, and the phantoms that go with them."""

import csv
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from scans import read_volume, relative_error
from scipy import ndimage
from scipy.spatial import KDTree
from volumes import watched, write_volume

RUN = ("segment", "in.h5", "-o", "out.h5")


def table(name="out.csv"):
    with Path(name).open() as file:
        return list(csv.DictReader(file))


def columns(rows, *names):
    return np.array([[float(row[name]) for name in names] for row in rows]).squeeze()


def places(rows, prefix):
    return columns(rows, *(f"{prefix}_{axis}" for axis in "zyx"))


def reconstruct_phantom(program, device, *flags):
    """Leaves the volume in in.h5, and gives the phantom's objects."""
    program.json("simulate", "-o", "scan.h5", *flags)
    program.json("reconstruct", "scan.h5", "-o", "in.h5", f"--device={device}")
    with h5py.File("scan.h5") as file:
        return file["simulation/objects"][:]


@pytest.fixture
def blocks(program):
    volume = np.zeros((8, 20, 30), np.float32)
    volume[2:6, 3:9, 4:14], volume[1:8, 12:15, 20:22] = 5, 7
    write_volume("in.h5", volume, voxel_size=[0.5, 0.2, 0.1], origin=[10, 0, -1], length_units="mm")
    return volume


@pytest.mark.lengthy
@pytest.mark.parametrize("noise", [[], ["--photons=100"]], ids=["clean", "noisy"])
def test_200_touching_balls_are_counted_and_sized(program, device, noise):
    size = ("--columns=128", "--rows=64", "--views=200")
    balls = reconstruct_phantom(program, device, "--phantom=balls", *size, *noise)
    apart = np.linalg.norm(balls[:, None, :3] - balls[:, :3], axis=2)
    gaps = apart - (balls[:, None, 3] + balls[:, 3]) / 2 + np.eye(200)
    assert abs(gaps.min(axis=1)).max() < 1e-9
    assert program.json(*RUN, f"--device={device}")["objects"] < 100
    result = program.json(*RUN, "--split", f"--device={device}", "--overwrite")
    assert (abs(result["objects"] - 200) <= 4, result["warnings"]) == (True, [])
    assert (result["smooth"] > 0) == bool(noise)
    away, nearest = KDTree(places(table(), "centroid")).query(balls[:, :3])
    assert away.max() < 0.005
    assert abs(columns(table(), "equivalent_diameter")[nearest] - balls[:, 3]).max() < 0.01


@pytest.mark.lengthy
def test_the_gradient_parts_noisy_grains(program, device):
    size = ("--columns=128", "--rows=32", "--views=200", "--photons=10000")
    grains = reconstruct_phantom(program, device, "--phantom=grains", "--objects=20", *size)
    result = program.json(*RUN, "--gradient", f"--device={device}")
    assert (result["objects"], result["threshold"]) == (21, None)
    at_sites = np.round((grains[:, :3] - result["origin"]) / 0.01).astype(int)
    found = read_volume()[tuple(at_sites.T)]
    assert len(set(found)) == 20
    assert columns(table(), "mean")[found - 1] == pytest.approx(grains[:, 4], rel=0.04)


@pytest.mark.parametrize("beam", ["parallel", "cone"])
@pytest.mark.parametrize("phantom", ["balls", "grains"])
def test_a_phantom_is_what_its_table_says(program, phantom, beam):
    size = ("--columns=64", "--rows=40", "--views=120", f"--geometry={beam}")
    objects = reconstruct_phantom(program, "cpu", f"--phantom={phantom}", "--objects=9", *size)
    with h5py.File("scan.h5") as file:
        truth, origin = file["simulation/volume"][:], file["simulation/volume"].attrs["origin"]
    voxels = origin + 0.01 * np.argwhere(truth > -1)
    apart = np.linalg.norm(voxels[:, None] - objects[:, :3], axis=2)
    if phantom == "balls":
        owner = (apart < objects[:, 3] / 2) @ (np.arange(9) + 1)
    else:
        high = 0.2 * (0.6 if beam == "cone" else 1)
        inside = (np.hypot(*voxels.T[1:]) < 0.85 * 0.32) & (abs(voxels[:, 0]) < high)
        owner = (apart.argmin(axis=1) + 1) * inside
    drawn = np.append(0, objects[:, 4])[owner]
    mixed = ndimage.morphological_gradient(owner.reshape(truth.shape), 3) > 0
    assert mixed.mean() < 0.5
    np.testing.assert_allclose(truth[~mixed], drawn[~mixed.ravel()], atol=1e-5)
    assert relative_error(read_volume("in.h5"), truth) < 0.2


@pytest.mark.lengthy
def test_the_holes_of_the_helsinki_disc_are_those_of_its_reference(program, device, real_scans):
    words = ["reconstruct", real_scans / "htc2022_ta.h5", "-o", "in.h5", f"--device={device}"]
    words += ["--geometry=fan", "--source-distance=410.66", "--detector-distance=143.08"]
    words += ["--pixel-size=0.2", "--input-kind=attenuation", "--center=279.5", "--views=0:720:6"]
    program.json(*words)
    shares = []
    for source in ("in.h5", real_scans / "htc2022_ta_reference.h5"):
        program.json("segment", source, *RUN[2:], "--invert", f"--device={device}", "--overwrite")
        sizes = np.sort([int(row["voxels"]) for row in table() if row["touches_border"] == "0"])
        shares.append(sizes / sizes.sum())
    assert len(shares[1]) == 8
    assert shares[0] == pytest.approx(shares[1], rel=0.05)


def test_the_table_is_in_physical_units(program, blocks, device):
    result = program.json(*RUN, "--threshold", "otsu", f"--device={device}")
    assert (result["objects"], result["table"], result["preview"]) == (2, "out.csv", "out.png")
    assert result["threshold"] == pytest.approx(2.5, abs=0.01)
    labels = read_volume()
    assert labels.dtype == np.int32
    assert np.array_equal(labels, (blocks == 7) + 2 * (blocks == 5))
    tall, wide = table()
    assert (tall["touches_border"], wide.pop("length_unit")) == ("1", "mm")
    right = {"label": 2, "voxels": 240, "volume": 2.4, "mean": 5, "touches_border": 0}
    right["equivalent_diameter"] = (6 * 2.4 / np.pi) ** (1 / 3)
    triples = {
        "centroid": (11.75, 1.1, -0.15),
        "min": (10.75, 0.5, -0.65),
        "max": (12.75, 1.7, 0.35),
    }
    right |= {f"{key}_{a}": n for key in triples for a, n in zip("zyx", triples[key], strict=True)}
    assert {key: float(value) for key, value in wide.items()} == pytest.approx(right)
    colours = np.asarray(Image.open("out.png"))
    assert len(np.unique(np.dstack([colours, labels[4]]).reshape(-1, 4), axis=0)) == 3
    assert len(np.unique(colours.reshape(-1, 3), axis=0)) == 3
    assert np.array_equal(colours.any(axis=2), labels[4] > 0)


def test_one_slice_has_areas_and_the_flags_name_the_files(program, blocks):
    flags = ("--slices=3:4", "--voxel-size=2um", "--threshold=6", "--table=t.csv", "--preview=none")
    program.json("segment", "in.h5", "-o", "out.tif", *flags)
    assert sorted(path.name for path in Path().iterdir()) == ["in.h5", "out.tif", "t.csv"]
    assert np.array_equal(tifffile.imread("out.tif"), (blocks[3] == 7).astype(np.int32))
    found = columns(table("t.csv"), "volume", "equivalent_diameter", "touches_border")
    assert found == pytest.approx([24e-6, (96e-6 / np.pi) ** 0.5, 0])


def test_a_given_threshold_may_pick_out_a_few_bright_voxels(program, blocks):
    blocks[0, 0, 0] = 1000
    write_volume("in.h5", blocks)
    assert program.json(*RUN)["objects"] == 3
    result = program.json(*RUN, "--threshold=100", "--overwrite")
    assert (result["objects"], result["warnings"]) == (1, [])


def test_files_beside_the_output_are_its_own(program, blocks):
    for name in ("run_0.5", "run_0.7"):
        assert program.json("segment", "in.h5", "-o", name)["table"] == f"{name}.csv"
    program.json("edges", "in.h5", "-o", "edges.h5", "--preview=out.png")
    program.refuses(*RUN, naming=["out.png exists", "--preview"])


def test_a_mask_and_markers_are_read(program, blocks, device):
    markers, mask = np.zeros(blocks.shape, np.uint16), np.ones(blocks.shape[1:], bool)
    markers[3, 5, 6], markers[3, 5, 11], mask[8] = 4, 60000, False
    write_volume("markers.h5", markers)
    write_volume("mask.h5", mask)
    flags = (
        "--split",
        "--markers=markers.h5",
        "--mask=mask.h5",
        "--slices=1:7",
        "--compression=gzip",
    )
    assert program.json(*RUN, *flags, f"--device={device}")["objects"] == 2
    labels = read_volume()
    assert np.array_equal(labels > 0, (blocks[1:7] == 5) & mask)
    assert (labels[2, 5, 5], labels[2, 5, 12]) == (4, 60000)
    assert [row["label"] for row in table()] == ["4", "60000"]
    program.json(*RUN, "--gradient", "--mask=circle", "--overwrite", f"--device={device}")
    y, x = np.mgrid[-0.95:0.95:20j, -29 / 30 : 29 / 30 : 30j]
    assert np.all((read_volume() > 0) == (np.hypot(y, x) <= 1))


def test_a_constant_or_mere_noise_draws_a_warning(program, device):
    write_volume("in.h5", np.full((4, 5, 6), 3.0))
    run = (*RUN, "--overwrite", f"--device={device}")
    result = program.json(*run, "--split")
    assert (result["objects"], table(), "is constant" in result["warnings"][0]) == (0, [], True)
    assert program.json(*run, "--split", "--threshold=2")["objects"] == 1
    assert program.json(*run, "--gradient")["objects"] == 1
    write_volume("in.h5", np.random.default_rng(0).normal(size=(40, 40, 40)))
    result = program.json(*run)
    assert (result["objects"], "out of the noise" in result["warnings"][0]) == (0, True)


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        (["--threshold=high"], ["otsu|VALUE"]),
        (["--smooth=100"], ["from 0 to 64"]),
        (["--split", "--gradient"], ["give one"]),
        (["--markers=in.h5"], ["add --split"]),
        (["--split", "--markers=other.h5::/halves"], ["holds 0.5", "whole numbers"]),
        (["--mask=other.h5::/small"], ["--mask", "8 x 20 x 30"]),
        (["--mask=out.h5"], ["--mask out.h5: No such file"]),
        (["--table=other.h5", "--overwrite"], ["keeps it"]),
        (["--table=out.h5"], ["another name"]),
        (["--device=cpu", "--memory-limit=40M"], ["of RAM", "--slices"]),
    ],
)
def test_bad_settings_are_refused(program, blocks, flags, naming):
    with h5py.File("other.h5", "w") as file:
        file["halves"], file["small"] = blocks + 0.5, blocks[:3]
    program.refuses(*RUN, *flags, naming=naming)


def test_what_cannot_fit_is_refused_before_it_is_read(program):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("exchange/data", (1100, 2048, 2048), np.uint8, chunks=(1, 64, 64))
    small = ("--compression=gzip", "--device=cpu", "--memory-limit=1G")
    program.refuses(*RUN, *small, naming=["2^32", "up to 1023 --slices"], status=1)
    program.refuses(*RUN, *small, "--slices=:64", naming=["GiB of RAM", "64 x 2048 x 2048"])


def test_a_gpu_that_is_too_small_is_refused_or_passed_over(program, blocks, gpu):
    program.refuses(*RUN, "--gpu-memory-limit=600M", f"--device={gpu}", naming=["--device cpu"])
    assert program.json(*RUN, "--gpu-memory-limit=600M")["device"] == "cpu"


@pytest.mark.lengthy
@pytest.mark.parametrize("words", [["segment", "--split"], ["tessellate", "--sites=9000"]])
def test_the_memory_that_is_asked_for_is_enough(program, plain_build, words):
    noise = np.random.default_rng(0).random((64, 256, 256), np.float32)
    write_volume("in.h5", np.round(ndimage.uniform_filter(noise, 9) * 40) - 19)
    run = (*words, *RUN[1:], "--device=cpu")
    asked = int(program.run(*run, "--memory-limit=1M").stderr.split("needs ")[1].split(" MiB")[0])
    peak = watched(program, *run, f"--memory-limit={asked}M")[1]
    assert 0.5 < peak / (asked << 20) <= 1


def test_high_markers_take_no_more_memory(program, blocks, plain_build):
    markers = np.zeros(blocks.shape, np.int32)
    markers[3, 5, 6], markers[3, 5, 11] = 1, 2_000_000
    write_volume("markers.h5", markers)
    flags = ("--split", "--markers=markers.h5", "--device=cpu", "--memory-limit=80M")
    assert watched(program, *RUN, *flags)[1] <= 80 << 20
    assert [row["label"] for row in table()] == ["1", "2000000"]


def test_cells_have_their_sites_at_their_centroids(program, device):
    z, y, x = np.indices((12, 40, 50))
    density = np.hypot(y - 15, x - 20) - 8 + z
    write_volume("in.h5", density, voxel_size=[2, 1, 1], origin=[0, 0, 100], length_units="mm")
    run = ("tessellate", *RUN[1:], "--sites=25", f"--device={device}", "--overwrite")
    result = program.json(*run)
    (warning,) = result["warnings"]
    assert "counts as 0" in warning
    with h5py.File("out.h5") as file:
        labels, sites = file["exchange/data"][:], file["exchange/sites"][:]
    assert (labels.dtype, sites.shape) == (np.int32, (25, 3))
    nearest = KDTree(sites * [2, 1, 1]).query(np.stack([2 * z, y, x], axis=-1))[1]
    assert np.array_equal(labels, nearest + 1)
    centroids = ndimage.center_of_mass(np.maximum(density, 0), labels, np.arange(25) + 1)
    assert np.linalg.norm(centroids - sites, axis=1).max() == pytest.approx(
        result["offset"], abs=1e-4
    )
    assert result["offset"] <= 0.5
    np.testing.assert_allclose(places(table(), "site"), sites * [2, 1, 1] + [0, 0, 100], rtol=1e-8)
    assert "raise --max-evaluations" in program.json(*run, "--max-evaluations=2")["warnings"][1]


def test_a_density_that_holds_no_sites_is_refused(program, blocks):
    run = ("tessellate", *RUN[1:])
    program.refuses(*run, naming=["--sites 100"])
    program.refuses(*run, "--sites=283", naming=["only 282 voxels"])
    program.refuses(*run, "--sites=2", "--threshold=-1", naming=["0 or more"])
    assert program.json(*run, "--sites=282")["offset"] < 1e-5
    write_volume("in.h5", -blocks)
    program.refuses(*run, "--sites=2", "--overwrite", naming=["no voxel is above 0"])


@pytest.mark.parametrize(("radius", "contrast"), [(2.5, 8), (4, 4)])
def test_small_particles_keep_their_size_in_noise(program, device, radius, contrast):
    places = np.indices((40, 64, 64)).T
    centres = [(10, 14, 50), (28, 30, 12), (20, 50, 33), (30, 11, 30)]
    solid = sum(radius >= np.linalg.norm(places - centre, axis=-1).T for centre in centres)
    write_volume("in.h5", contrast * solid + np.random.default_rng(3).normal(size=solid.shape))
    assert program.json(*RUN, f"--device={device}")["objects"] == 4
    assert sum(int(row["voxels"]) for row in table()) == pytest.approx(solid.sum(), rel=0.15)
