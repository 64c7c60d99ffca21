"""open_scan and info, and arrays in place of a scan's files."""

import os
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from shapes import distance

import astra_c

pytestmark = pytest.mark.filterwarnings("ignore::astra_c.ScanWarning")


def read(path, *names):
    with h5py.File(path) as file:
        found = [file["exchange"][name][:] for name in names]
    return found if len(found) > 1 else found[0]


def parts_of(path):
    return read(path, "data", "data_white", "data_dark", "theta")


def attenuation(counts, flats, darks):
    dark = darks.mean(0, dtype=float)
    return -np.log((counts - dark) / (flats.mean(0, dtype=float) - dark)).swapaxes(0, 1)


@pytest.fixture
def path():
    astra_c.simulate("scan.h5", columns=48, rows=5, views=60, center=25.25)
    return "scan.h5"


def test_the_sinogram_is_the_flat_field_formula(path, device):
    counts, flats, darks, degrees = parts_of(path)
    with astra_c.open_scan(path, device=device) as scan:
        whole = scan.sinogram()
        np.testing.assert_allclose(whole, attenuation(counts, flats, darks), atol=1e-5)
        np.testing.assert_array_equal(scan.sinogram(slice(2, 4)), whole[2:4])
        np.testing.assert_allclose(scan.angles, np.radians(degrees))
        np.testing.assert_array_equal(scan.frames(), counts)
        np.testing.assert_array_equal(scan.frames(slice(7, 9), slice(-2, None)), counts[7:9, -2:])
        np.testing.assert_array_equal(scan.flats(), flats)
        np.testing.assert_array_equal(scan.darks(), darks)
        assert scan.info.center == astra_c.info(path).center == pytest.approx(25.25, abs=0.25)
        assert scan.info.shape == counts.shape
    with pytest.raises(astra_c.BadInputError, match="closed"):
        scan.sinogram()


CONE = {"geometry": "cone", "source_distance": 200, "detector_distance": 100}


@pytest.mark.parametrize(
    ("made", "given"),
    [
        ({}, {"rings": "auto", "bin": 2}),
        ({}, {"columns": slice(12, 36)}),  # which cuts the sample off, so the views are padded
        ({"detector_tilt": 2}, {}),
        ({**CONE, "geometry": "fan"}, {"views": slice(0, None, 2)}),
        (CONE, {"extend_volume": False}),
    ],
)
def test_its_projector_gives_the_volume_of_reconstruct(made, given, device):
    astra_c.simulate("scan.h5", columns=48, rows=12, views=90, **made)
    report = astra_c.reconstruct("scan.h5", "volume.h5", device=device, **given)
    given = {name: given[name] for name in given if name != "extend_volume"}
    scan = astra_c.open_scan("scan.h5", device=device, **given)
    geometry = pickle.loads(pickle.dumps(scan.geometry))
    volume = astra_c.Projector(geometry, device=device).fbp(scan.sinogram())
    assert distance(volume, read("volume.h5", "data")) < 2e-3
    is_padded = scan.measured_columns != slice(0, geometry.shape[2])
    assert is_padded == ("pad" in report.applied) == ("columns" in given)


def test_a_solver_has_room_for_a_sample_that_is_cut_off(path):
    given = {"columns": slice(12, 36), "center": 25.25}
    astra_c.reconstruct(path, "volume.h5", algorithm="cgls", iterations=10, **given)
    scan = astra_c.open_scan(path, **given)
    projector = astra_c.Projector(scan.geometry)
    assert distance(projector.solve(scan.sinogram(), "cgls", 10), read("volume.h5", "data")) < 0.03
    with pytest.raises(astra_c.BadInputError, match="as wide as the sinogram"):
        astra_c.Solver(projector, scan.sinogram(), "cgls")


def test_it_keeps_to_its_files_in_another_folder(path, monkeypatch):
    counts = read(path, "data")
    for folder, frames in ("frames", counts), ("other/frames", counts[::-1]):
        Path(folder).mkdir(parents=True)
        for view, frame in enumerate(frames):
            frame.tofile(f"{folder}/{view}.raw")
    scan = astra_c.open_scan("frames", raw_shape=(48, 5), angle_step=3)
    monkeypatch.chdir("other")
    np.testing.assert_array_equal(scan.frames(), counts)


def test_vectors_that_fbp_refuses_are_opened_too():
    rng = np.random.default_rng(0)
    frames = np.linalg.qr(rng.normal(size=(40, 3, 3)))[0]
    np.savetxt(
        "views.txt", np.hstack([frames[:, 0], np.zeros((40, 3)), frames[:, 1], frames[:, 2]])
    )
    views = {"geometry": "parallel-vec", "vectors": "views.txt"}
    astra_c.simulate("scan.h5", columns=24, rows=24, phantom="ball", **views)
    scan = astra_c.open_scan("scan.h5")
    with h5py.File("scan.h5") as file:
        truth = file["simulation/volume"][:]
    assert scan.angles is None
    assert distance(astra_c.Projector(scan.geometry).forward(truth), scan.sinogram()) < 0.1


def test_the_tooth():
    folder = os.environ.get("ASTRA_C_TEST_DATA") or pytest.skip("ASTRA_C_TEST_DATA is not set")
    tooth = Path(folder, "aps_tooth.h5")
    counts, flats, darks, degrees = parts_of(tooth)
    for scan in (
        astra_c.open_scan(tooth),
        astra_c.open_scan(counts, flats=flats, darks=darks, angles=np.radians(degrees)),
    ):
        assert scan.info.center == pytest.approx(295.9, abs=0.6)
        volume = astra_c.Projector(scan.geometry).fbp(scan.sinogram())
        assert np.percentile(volume, 99) == pytest.approx(0.0084, rel=0.05)


@pytest.mark.parametrize("dtype", [np.uint16, np.int64, ">u2", np.float64])
def test_arrays_give_what_their_file_does(path, dtype):
    counts, flats, darks, degrees = parts_of(path)
    astra_c.reconstruct(path, "file.h5")
    arrays = {"flats": flats.astype(dtype), "darks": darks.astype(dtype), "angles": list(degrees)}
    report = astra_c.reconstruct(counts.astype(dtype), "arrays.h5", pixel_size=0.01, **arrays)
    assert distance(read("arrays.h5", "data"), read("file.h5", "data")) < 1e-5
    assert report.settings["flats"] == "(an array)"


def test_arrays_replace_a_file_s_own_and_a_config_s(path):
    counts, flats, darks, degrees = parts_of(path)
    Path("old.cfg").write_text("flats = 7\ncenter = 25\n")
    brighter, turned = 2.0 * flats[0], np.radians(degrees + 10)
    scan = astra_c.open_scan(path, config="old.cfg", flats=brighter, angles=turned, pad=1)
    right = attenuation(counts, brighter[None], darks)
    np.testing.assert_allclose(scan.sinogram(), right, atol=1e-5)
    np.testing.assert_allclose(scan.angles, turned)
    assert scan.info.center == 25


def test_a_sinogram_in_memory_takes_the_fitted_corrections():
    astra_c.simulate("scan.h5", phantom="disc", columns=96, rows=2, views=120)
    scan = astra_c.open_scan("scan.h5")
    true = scan.sinogram()
    hardened = true - 0.2 * true**2 / true.max()
    described = {"stored_order": "sinograms", "input_kind": "attenuation", "angles": scan.angles}
    cured = astra_c.open_scan(hardened, beam_hardening="auto", **described).sinogram()

    def miss(views):
        return distance(views * true.sum() / views.sum(), true)

    assert miss(cured) < miss(hardened) / 4


@pytest.mark.parametrize(
    "made", [{}, {**CONE, "axis_offset": 2, "center_row": 4}, {"lamino_angle": 20}]
)
def test_a_geometry_describes_the_views_in_memory(made):
    astra_c.simulate("scan.h5", columns=32, rows=12, views=40, pixel_size=0.5, **made)
    first = astra_c.open_scan("scan.h5", pad=1, align="off")
    described = {"input_kind": "attenuation", "geometry": first.geometry, "pad": 1, "align": "off"}
    second = astra_c.open_scan(first.sinogram().swapaxes(0, 1), **described)
    volumes = [astra_c.Projector(scan.geometry).fbp(scan.sinogram()) for scan in (first, second)]
    assert distance(*volumes) < 1e-5


def test_work_that_was_begun_with_other_arrays_is_not_taken_up(path):
    counts, flats, darks, degrees = parts_of(path)
    given = {"darks": darks, "angles": degrees, "vary": {"center": [25, 26]}}
    astra_c.sweep(counts, "tries", flats=flats, **given)
    assert astra_c.sweep(counts, "tries", flats=flats, **given).computed == 0
    with pytest.raises(astra_c.BadInputError, match="an array"):
        astra_c.reconstruct(path, "best.h5", config="tries/best.cfg")
    with pytest.raises(astra_c.BadInputError, match="overwrite=True"):
        astra_c.sweep(counts, "tries", flats=flats + 1, **given)

    solver = {"algorithm": "sirt", "iterations": 40, "checkpoint_interval": 0, "center": 25}
    with pytest.raises(astra_c.CancelledError):
        astra_c.reconstruct(path, "a.h5", flats=flats, progress=lambda f: f < 0.6, **solver)
    for name in "a.h5", "b.h5":
        astra_c.reconstruct(path, name, flats=flats * 1.01, overwrite=True, **solver)
    np.testing.assert_array_equal(read("a.h5", "data"), read("b.h5", "data"))


def test_info_and_the_commands_that_write_scans(path):
    found = astra_c.info(path, bin=2)
    assert (found.layout, found.shape, found.used_shape) == (
        "Data Exchange",
        (60, 5, 48),
        (60, 2, 24),
    )
    assert found.angle_range == pytest.approx((0, 177))
    assert astra_c.preprocess(path, "clean.h5") == (5, 60, 48)
    clean = read("clean.h5", "data")
    np.testing.assert_array_equal(clean.swapaxes(0, 1), astra_c.open_scan(path).sinogram())
    astra_c.reconstruct(path, "volume.h5")
    assert astra_c.project("volume.h5", "again.h5", like=path) == (5, 60, 48)
    assert distance(read("again.h5", "data"), clean) < 0.05


def test_what_does_not_fit_is_named(path):
    scan = astra_c.open_scan(path)
    mistakes = {
        "flats has frames of 5 x 47": lambda: astra_c.open_scan(path, flats=np.ones((5, 47))),
        "has 3 angles, but there are 60": lambda: astra_c.open_scan(path, angles=[0, 1, 2]),
        "give real numbers": lambda: astra_c.open_scan(path, darks=np.ones((5, 48), complex)),
        "frames as .view, row, column.": lambda: astra_c.open_scan(np.ones((60, 48))),
        "holds no angles": lambda: astra_c.open_scan(np.ones((60, 5, 48), np.uint16)),
        "could be degrees or radians": lambda: astra_c.info(path, angles=np.arange(60) * 1.9416),
        "its own progress": lambda: scan.sinogram(progress=lambda _: scan.flats()),
        "among the 5 rows": lambda: scan.sinogram(slice(5, 9)),
        "but those rows have": lambda: scan.sinogram(out=np.empty((4, 60, 48), np.float32)),
        "no setting 'algorithm'": lambda: astra_c.open_scan(path, algorithm="tv"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(astra_c.BadInputError, match=message):
            mistake()
