"""simulate, project and selftest, for every geometry."""

import h5py
import numpy as np
import pytest
from cones import CONE, chords, helix, misses, orbit
from scans import read_volume, relative_error, write_scan

SIZE = ("--columns=48", "--rows=40", "--views=60")
DEGREES = np.arange(60) * 6.0
BALL = [(0, 0, 0, 15, 1.28 / 24)]  # the phantom, in a view that is 48 wide
GEOMETRIES = {
    "cone": (
        [*CONE, "--axis-offset=2", "--center=24.5", "--center-row=18"],
        orbit(DEGREES, offset=2, shift=(-1, -1.5)),
    ),
    "tilted": ([*CONE, "--detector-tilt=6"], orbit(DEGREES, tilt=6)),
    "lamino": (["--pixel-size=1mm", "--lamino-angle=30"], orbit(DEGREES, None, lamino=30)),
    "helix": (["--geometry=cone-vec", "--vectors=v.txt"], helix(2 * DEGREES, 20)),
}


def attenuation(path="scan.h5"):
    with h5py.File(path) as file:
        data, flat, dark = (file[f"exchange/data{kind}"][:] for kind in ("", "_white", "_dark"))
    return -np.log((data.astype(float) - dark) / (flat - dark))


def prepare(name):
    flags, vectors = GEOMETRIES[name]
    np.savetxt("v.txt", vectors)
    return flags, vectors


@pytest.mark.parametrize("name", GEOMETRIES)
def test_a_simulation_follows_the_formula_and_needs_no_flags(program, name):
    flags, vectors = prepare(name)
    program.json("simulate", "-o", "scan.h5", "--phantom=ball", *SIZE, *flags)
    assert relative_error(attenuation(), chords(vectors, BALL, 40, 48, name == "lamino")) < 1e-3
    solver = ["--algorithm=cgls", "--iterations=8"] if name in ("helix", "lamino") else []
    result = program.json("reconstruct", "scan.h5", "-o", "out.h5", *solver)
    assert (result["voxel_size"], result["warnings"]) == ([1, 1, 1], [])
    with h5py.File("scan.h5") as file:
        truth = file["simulation/volume"][:]
    assert relative_error(read_volume(), truth) < (0.3 if name == "lamino" else 0.15)


def test_flags_beat_the_saved_geometry(program):
    program.json("simulate", "-o", "scan.h5", "--geometry=fan", "--columns=64", "--views=90")
    info = program.json("info", "scan.h5", "--detector-distance=1cm")
    assert (info["geometry"], info["source_distance"], info["detector_distance"]) == (
        "fan",
        1.28,
        10,
    )
    assert program.json("info", "scan.h5", "--geometry=parallel")["source_distance"] is None
    with h5py.File("scan.h5", "r+") as file:
        file["geometry/center"][()] = 36.0
    assert program.json("info", "scan.h5")["center"] == pytest.approx(31.5, abs=0.25)
    with h5py.File("scan.h5", "r+") as file:
        del file["geometry/source_distance"].attrs["units"]
    program.refuses("info", "scan.h5", naming=["/geometry/source_distance", "--source-distance"])


@pytest.mark.parametrize("photons", [20, 5000])
def test_noise_is_poisson_and_follows_its_seed(program, photons):
    def counts(*flags):
        scan = ("-o", "scan.h5", "--overwrite", "--phantom=disc", "--columns=64", "--rows=4")
        program.json("simulate", *scan, f"--photons={photons}", *flags)
        with h5py.File("scan.h5") as file:
            return file["exchange/data"][:] - 100.0, file["exchange/data_white"][0] - 100.0

    data, flat = counts()
    scaled = (data - flat)[..., :10] / np.sqrt(flat[:, :10])  # in the open beam
    assert (scaled.mean(), scaled.var()) == (pytest.approx(0, abs=0.03), pytest.approx(1, abs=0.04))
    assert (scaled**3).mean() == pytest.approx((flat[:, :10] ** -0.5).mean(), abs=0.08)
    assert np.array_equal(counts()[0], data)
    assert not np.array_equal(counts("--seed=2")[0], data)


@pytest.mark.parametrize("name", GEOMETRIES)
def test_a_projected_volume_follows_the_formula(program, device, name):
    flags, vectors = prepare(name)
    z, y, x = np.indices((30, 32, 34)) - np.array([14.5, 15.5, 16.5])[:, None, None, None]
    with h5py.File("volume.h5", "w") as file:
        file["exchange/data"] = np.exp(-((x - 2) ** 2 + y**2 + z**2) / 32)  # sigma is 4
    place = ["--voxel-size=1", "--volume-center=1,-2,3", "--device", device]
    result = program.json("project", "volume.h5", "-o", "scan.h5", *SIZE, *flags, *place)
    assert (result["shape"], result["warnings"]) == ([60, 40, 48], [])
    miss = misses(vectors, (3, -2, 3), 40, 48, name == "lamino")
    # Linear interpolation costs about (voxel / sigma)^2 / 12 along each of two axes.
    assert (
        relative_error(read_volume("scan.h5"), np.sqrt(32 * np.pi) * np.exp(-(miss**2) / 32)) < 0.01
    )
    assert program.json("info", "scan.h5")["input_kind"] == "attenuation"


@pytest.mark.parametrize("geometry", ["parallel", "fan", "cone"])
def test_a_reconstruction_projects_back_to_its_scan(program, geometry):
    program.json("simulate", "-o", "scan.h5", "--geometry", geometry, "--center=25.2", *SIZE)
    solver = ["--algorithm=cgls", "--iterations=6", "--center=25.2", "--volume-center=0.01,0"]
    residual = program.json("reconstruct", "scan.h5", "-o", "out.h5", *solver)["residuals"][-1]
    program.json("project", "out.h5", "-o", "again.h5", "--like=scan.h5")
    assert relative_error(read_volume("again.h5"), attenuation()) == pytest.approx(
        residual, rel=0.02
    )


def test_what_cannot_be_computed_is_refused(program):
    write_scan()
    with h5py.File("volume.h5", "w") as file:
        file["exchange/data"] = [[[0, 1], [np.nan, 0]]]
    program.refuses("project", "-o", "out.h5", naming=["the volume is missing"])
    program.refuses("project", "scan.h5", "-o", "out.h5", naming=["this is a scan"])
    program.refuses("project", "volume.h5", "-o", "out.h5", naming=["voxel (0, 1, 0) is nan"])
    program.refuses("project", "volume.h5", "-o", "volume.h5", naming=["the volume itself"])
    program.refuses("simulate", "-o", "scan.h5", "--like=scan.h5", naming=["--like names"])
    program.refuses("simulate", "-o", "out.h5", "--photons=70000", naming=["60000"])
    program.refuses("simulate", "-o", "out.h5", *CONE, naming=["is inside the volume"])


def test_selftest_passes_on_its_own_geometries_and_on_the_user_s(program, device):
    report = program.json("selftest", "--device", device)
    assert report["passed"]
    assert len({row["geometry"] for row in report["results"]}) == 7
    assert all(0 < row["forward_error"] < 1e-2 for row in report["results"])
    flags, _ = prepare("helix")
    program.json("simulate", "-o", "scan.h5", *SIZE, *flags)
    first = program.json("selftest", "--like=scan.h5", "--device", device)["results"][0]
    assert (first["geometry"], first["fbp_error"], first["passed"]) == ("as given", None, True)


@pytest.mark.parametrize("flags", [["--center=10"], ["--center=20", "--geometry=fan", "--arc=300"]])
def test_selftest_does_not_blame_a_kernel_for_an_offset_axis(program, flags):
    assert program.json("selftest", "--columns=96", "--rows=2", "--views=90", *flags)["passed"]


@pytest.mark.parametrize("flags", [["--geometry=cone"], ["--lamino-angle=45"]])
def test_the_default_detector_holds_the_volume(program, flags):
    with h5py.File("volume.h5", "w") as file:
        file["exchange/data"] = np.pad(np.ones((2, 10, 10)), ((2, 2), (7, 7), (7, 7)))
    place = ["--voxel-size=1", "--volume-center=0,0,9", "--views=8"]
    program.json("project", "volume.h5", "-o", "scan.h5", *place, *flags)
    assert read_volume("scan.h5").sum(axis=(1, 2)) == pytest.approx([200] * 8, rel=0.05)
