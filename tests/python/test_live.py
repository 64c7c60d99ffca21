import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from shapes import distance

import astra_c

CONE = {"geometry": "cone", "source_distance": 1.5, "detector_distance": 1}
PHASE = {"paganin": 50, "energy": 20, "propagation_distance": 5}

# How a scan is taken, and the settings that it is then reconstructed with.
CASES = {
    "parallel": ({}, {"filter": "hann", "slices": slice(3, 14), "min": 0}),
    "few slices": ({}, {"slices": slice(7, 9), "beam_hardening": (1, 0.1)}),
    "fan": (CONE | {"geometry": "fan"}, {"precision": "fp32", "pad": 1.5}),
    "cone": (CONE, {"bin": 2, "rows": slice(1, 17), "columns": slice(2, 46), "flip_rows": True}),
    "short cone": (
        CONE | {"arc": 220},
        {"slices": slice(10, 14), "flat_timing": "ends", "beam_drift": False},
    ),
    "offset cone": (CONE | {"center": 9.3}, {"exclude_views": [3, 17], "views": slice(0, 99, 2)}),
    "tilted cone": (CONE | {"detector_tilt": 2}, {"beam_drift": True, "air_columns": slice(0, 2)}),
    "laminography": ({"lamino_angle": 20, "arc": 360}, {"volume_size": (40, 40, 8)}),
    "phase": ({}, PHASE | {"shifts": "shifts.txt", "reverse_rotation": True}),
}


def read_scan(path):
    with h5py.File(path) as file:
        frames, flats, darks = (file[f"exchange/data{part}"][:] for part in ("", "_white", "_dark"))
        return frames, np.radians(file["exchange/theta"][:].astype(float)), flats, darks


def assert_matches_batch(path, settings):
    frames, angles, flats, darks = read_scan(path)
    batch = astra_c.reconstruct(path, "volume.h5", **settings)
    live = astra_c.Live(
        angles, frames.shape[1:], frames.dtype, flats=flats, darks=darks, **settings
    )
    for count, view in enumerate(np.random.default_rng(1).permutation(len(frames))):
        live.push(view, frames[view])
        if count == 40:
            assert live.preview(slice(0, 1)).any()
    with h5py.File("volume.h5") as file:
        assert distance(live.finish(), file["exchange/data"][:]) < 1e-3
    assert (live.report.origin, live.report.voxel_size) == (batch.origin, batch.voxel_size)


@pytest.mark.filterwarnings("ignore::astra_c.ScanWarning")
@pytest.mark.parametrize("case", CASES)
def test_shuffled_frames_give_the_batch_s_volume(device, case):
    taken, settings = CASES[case]
    taken = {"pixel_size": 0.01, "center": 24.2} | taken
    astra_c.simulate("scan.h5", columns=48, rows=18, views=100, photons=20000, **taken)
    with h5py.File("scan.h5", "r+") as file:
        flat = file["exchange/data_white"][:1]
        dark = file["exchange/data_dark"][:1]
        del file["exchange/data_white"], file["exchange/data_dark"]
        # One flat had the shutter closed, and one dark had it open.
        file["exchange/data_white"] = np.concatenate([flat, dark, flat + 900, flat + 800])
        file["exchange/data_dark"] = np.concatenate([dark, dark + 2, flat])
        file["exchange/data_white"][:, 5, 30] = 0
    np.savetxt("shifts.txt", np.random.default_rng(2).normal(size=(100, 2)))
    taken.pop("arc", None)
    assert_matches_batch("scan.h5", taken | settings | {"device": device})


@pytest.mark.filterwarnings("ignore::astra_c.ScanWarning")
def test_the_tooth_gives_the_batch_s_volume(device):
    if not os.environ.get("ASTRA_C_TEST_DATA"):
        pytest.skip("set ASTRA_C_TEST_DATA to the folder of real scans (docs/testing.md)")
    tooth = Path(os.environ["ASTRA_C_TEST_DATA"], "aps_tooth.h5")
    assert_matches_batch(tooth, {"center": 295.9, "device": device})


def test_repairs_are_told_at_the_end_and_mistakes_at_once(device):
    flat = np.full((2, 16), 1000)
    flat[1, 5] = 0
    live = astra_c.Live(8, (2, 16), angle_step=22.5, flats=flat, darks=1, center=7.5, device=device)
    with pytest.raises(astra_c.BadInputError, match=r"view 0 is \(2, 16\) of float64"):
        live.push(0, np.ones((2, 16)))
    for view in range(8):
        live.push(view, np.full((2, 16), 500, np.uint16))
    with pytest.raises(astra_c.BadInputError, match="out has 1 slices, but 2"):
        live.finish(out=np.zeros((1, 16, 16), "f4"))
    with pytest.warns(astra_c.ScanWarning, match="dead pixels.* 1 of 32"):
        assert np.array_equal(live.finish(), live.preview())
    assert live.report.dead_pixels == 1
    with pytest.raises(astra_c.BadInputError, match="rows and columns"):
        astra_c.Live(8, (8, 2, 16))


def test_a_tall_sample_is_met_as_in_a_saved_scan(device):
    taken = CONE | {"pixel_size": 0.01, "center": 23.5}
    astra_c.simulate("scan.h5", columns=48, rows=18, views=60, phantom="disc", **taken)
    assert_matches_batch("scan.h5", taken | {"device": device})
    assert astra_c.reconstruct("scan.h5", "other.h5", **taken).applied == ("extend-volume",)


def test_a_sample_wider_than_the_view_is_named_at_the_end(device):
    astra_c.simulate("scan.h5", columns=48, rows=4, views=60, phantom="disc")
    frames, angles, flats, darks = read_scan("scan.h5")
    settings = {"center": 23.5, "columns": slice(12, 36), "device": device}
    live = astra_c.Live(angles, (4, 48), frames.dtype, flats=flats, darks=darks, **settings)
    for view, frame in enumerate(frames):
        live.push(view, frame)
    with pytest.warns(astra_c.ScanWarning, match="truncated"):
        live.finish()
