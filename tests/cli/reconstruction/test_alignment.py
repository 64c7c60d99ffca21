"""Scans whose geometry is not quite what their files say."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from cones import orbit
from scans import read_volume, relative_error, write_scan
from scipy.ndimage import map_coordinates
from stages import KINDS, Stage, grains, recorded, shadows
from volumes import watched

FITS = {"align", "reverse-rotation", "transpose-frames", "drop-views"}


def info(program, stage, *flags):
    return program.json("info", "scan.h5", *stage.flags, *flags)


@pytest.mark.lengthy
@pytest.mark.parametrize(
    "faults",
    [
        {"kind": "rod", "tilt": 0.7, "rows": 128},
        {"kind": "cone", "tilt": -2.5, "off_middle": 2.3},
        {"kind": "short cone", "jitter": 1, "is_reversed": True},
        {"kind": "offset cone", "tilt": 1.2},
        {"kind": "wide", "drift": 1.5, "jitter": 0.5, "columns": 72},
        {"kind": "tilt series", "jitter": 3},
        {"kind": "laminography", "jitter": 1},
        {"kind": "fan", "is_reversed": True, "off_middle": -3},
    ],
    ids=lambda faults: faults["kind"],
)
def test_the_volume_is_as_good_as_with_the_true_geometry(reconstruct, faults):
    stage = Stage(**faults).write()
    found, told, plain = (
        stage.error(*reconstruct(*stage.flags, *flags))
        for flags in ([], stage.told(), ["--align=off"])
    )
    assert found < 1.05 * told
    assert plain > 1.1 * told


def test_the_fit_is_reported_with_uncertainties_that_hold(reconstruct):
    stage = Stage("full", tilt=1.2, jitter=1, off_middle=1.7).write()
    result, record = reconstruct()[0], recorded()
    assert (result["applied"], result["warnings"]) == (["align"], [])
    assert result["misfit"] < 1.1 < 3 < result["misfit_before"]
    for name, truth in ("center", stage.center), ("detector_tilt", stage.tilt):
        assert abs(result[name] - truth) < 3 * result["uncertainty"][name] + 0.005 < 0.3
        assert record[name] == result[name]
    assert (record["shifts"] - stage.shifts).std() < min(3 * result["uncertainty"]["shifts"], 0.05)
    assert result["shifts_rms"] == pytest.approx(stage.shifts.std(), rel=0.03)
    assert (record["view_misfits"].shape, record["band_misfits"].shape) == ((89,), (8,))
    assert max(record["view_misfits"].max(), record["band_misfits"].max()) < 1.5


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("kind", "fault", "name", "truth", "within"),
    [
        ("cone", {"center_row": 14, "rows": 56}, "center_row", 41.5, 3),
        ("cone", {"axis_offset": 20, "seed": 3}, "axis_offset", 20, 4),
        ("laminography", {"lamino": 4}, "lamino_angle", 34, 0.5),
    ],
)
def test_weaker_numbers_are_found_where_the_views_show_them(
    program, kind, fault, name, truth, within
):
    stage = Stage(kind, **fault).write(photons=50000)
    if kind == "laminography":  # a flag would pin it
        with h5py.File("scan.h5", "r+") as file:
            file["geometry/lamino_angle"], stage.flags = 30.0, []
            file["geometry/lamino_angle"].attrs["units"] = "degrees"
            file["geometry"].attrs["geometry"] = "parallel"
    assert info(program, stage, "--align=axis")[name] == pytest.approx(truth, abs=within)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.lengthy
def test_nothing_is_fitted_to_an_aligned_scan(program, kind):
    stage = Stage(kind, seed=1, columns=56, off_middle=1.3).write(photons=3000)
    found = info(program, stage)
    assert not FITS & set(found["applied"])
    assert found["center"] == pytest.approx(stage.center, abs=0.5)
    assert found["misfit"] == found["misfit_before"] < 1.25


def hardened(integrals):
    return -np.log((np.exp(-1.6 * integrals) + np.exp(-0.4 * integrals)) / 2)


@pytest.mark.lengthy
@pytest.mark.parametrize("kind", ["half", "cone"])
@pytest.mark.parametrize("fault", ["hardening", "metal", "rings", "motion", "noise"])
def test_what_else_misfits_is_neither_fitted_nor_refused(program, kind, fault):
    stage = Stage(kind, seed=2, columns=56)
    stage.balls[1:4, 4] = 0.5 if fault == "metal" else stage.balls[1:4, 4]
    views = stage.integrals()
    if fault == "motion":
        stage.balls[1:20, :2] += stage.rng.normal(0, 1.5, (19, 2))
        views += np.linspace(0, 1, len(views))[:, None, None] * (stage.integrals() - views)
    stage.write(
        photons=60 if fault == "noise" else 20000,
        integrals=hardened(views) if fault in ("hardening", "metal") else views,
        gains=1 + (fault == "rings") * stage.rng.normal(0, 0.02, views.shape[1:]),
    )
    assert not FITS & set(info(program, stage)["applied"])


@pytest.mark.lengthy
def test_the_geometry_depends_on_neither_slices_nor_threads_nor_bins(program):
    stage = Stage("full", columns=48, tilt=1.5, jitter=0.7).write()
    records = []
    for flags in ["--threads=2"], ["--threads=1", "--slices=3:4", "--bin=2"]:
        program.json("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite", *stage.flags, *flags)
        records.append(recorded())
    assert all(np.array_equal(records[0][name], records[1][name]) for name in records[0])


def test_a_small_cone_has_the_same_bits_on_many_threads(program):
    """They get smaller tiles."""
    stage = Stage("cone", columns=40).write()
    words = "reconstruct", "scan.h5", *stage.flags, "--device=cpu", "--algorithm=cgls"
    runs = [
        program.json(*words, "--iterations=3", "-o", f"{n}.h5", f"--threads={n}") for n in (1, 12)
    ]
    assert runs[0]["misfit"] == runs[1]["misfit"]
    assert np.array_equal(read_volume("1.h5"), read_volume("12.h5"))


def test_flipped_and_cropped_frames_give_shifts_in_stored_pixels(program):
    stage = Stage("full", jitter=1, off_middle=2).write()
    flags = "--flip-rows", "--flip-columns", "--rows=3:36", "--columns=2:64", "--exclude-views=5"
    result, record = program.json("reconstruct", "scan.h5", "-o", "out.h5", *flags), recorded()
    assert result["center"] == pytest.approx(stage.center, abs=0.1)
    assert np.delete(record["shifts"] - stage.shifts, 5, 0).std() < 0.06
    assert np.isnan(record["view_misfits"]).nonzero()[0].tolist() == [5]


def test_a_given_centre_stays_and_the_shifts_have_no_mean(program):
    stage = Stage("full", columns=48, jitter=1).write()
    assert info(program, stage, "--center", stage.center)["warnings"] == []
    given = stage.center + 1.5
    result = program.json("reconstruct", "scan.h5", "-o", "out.h5", "--center", given)
    assert (result["center"], result["uncertainty"]["center"]) == (given, None)
    assert abs(recorded()["shifts"].mean(0)).max() < 0.01
    assert f"--center {given:g} is kept, but the views fit 23.5" in result["warnings"][0]


@pytest.mark.parametrize(
    ("fault", "flag", "key", "kept", "warning"),
    [
        ({"tilt": 2}, "--detector-tilt=0", "detector_tilt", 0, "--detector-tilt 0 is kept"),
        ({"is_reversed": True}, "--no-reverse-rotation", "reverse_rotation", False, "other way"),
        ({}, "--reverse-rotation", "reverse_rotation", True, "leave out --reverse-rotation"),
    ],
)
@pytest.mark.lengthy
def test_a_flag_is_kept_with_a_warning(program, fault, flag, key, kept, warning):
    found = info(program, Stage("cone", columns=40, **fault).write(), flag)
    assert found[key] == kept
    assert warning in "".join(found["warnings"])


def test_typed_angles_do_not_pin_the_sense_of_rotation(program):
    stage = Stage("fan", is_reversed=True, views=90).write()
    found = info(program, stage, "--angle-step=4")
    assert (found["reverse_rotation"], found["angles"]["lowest"]) == (True, pytest.approx(-356))
    assert "reverse-rotation" in found["applied"]


@pytest.mark.lengthy
def test_axis_leaves_the_views_and_off_only_measures(program):
    stage = Stage("full", columns=48, tilt=2, jitter=0.3).write()
    axis, off = (info(program, stage, f"--align={mode}") for mode in ("axis", "off"))
    assert (axis["shifts_rms"], axis["detector_tilt"]) == (0, pytest.approx(2, abs=0.3))
    assert (off["applied"], off["detector_tilt"]) == ([], None)
    assert off["misfit"] == off["misfit_before"] > axis["misfit"]


@pytest.mark.lengthy
def test_frames_on_their_side_are_transposed(reconstruct):
    stage = Stage(columns=48, rows=40)
    stage.write(integrals=stage.integrals().swapaxes(1, 2))
    (result, volume), told = reconstruct(), reconstruct("--transpose-frames")
    assert (result["transpose_frames"], result["applied"]) == (True, ["transpose-frames"])
    assert np.array_equal(volume, told[1])
    assert stage.error(result, volume) < 0.15
    assert "axis seems to run along" in "".join(reconstruct("--no-transpose-frames")[0]["warnings"])


def test_slices_count_the_transposed_rows(program):
    stage = Stage(columns=32, rows=48)
    stage.write(integrals=stage.integrals().swapaxes(1, 2))
    program.json("reconstruct", "scan.h5", "-o", "out.h5", "--slices=24:41")
    for flags, slices in ([], [0]), (["--slices=40:41"], [16]):
        program.json("sweep", "scan.h5", "-o", "out", "--overwrite", "--vary=bin=1,2", *flags)
        assert abs(read_volume("out/sweep.h5")[0] - read_volume()[slices]).max() < 1e-5
    assert "transpose-frames = true" in Path("out/best.cfg").read_text()


@pytest.mark.parametrize(("columns", "rows", "source"), [(64, 16, 90), (48, 28, 50)])
def test_a_cone_without_its_distances_is_refused(program, columns, rows, source):
    stage = Stage("cone", columns=columns, rows=rows)
    stage.vectors = orbit(stage.degrees, source)
    stage.write()
    program.refuses("reconstruct", "scan.h5", "-o", "out.h5", naming=["cone", "--source-distance"])
    assert "far better" in "".join(
        program.json("info", "scan.h5", "--geometry=parallel")["warnings"]
    )


@pytest.mark.parametrize("views", [89, 400])
def test_views_that_do_not_belong_are_left_out(program, views):
    stage = Stage(views=views, rows=16)
    frames = stage.integrals()
    frames[[20, 51]] = frames[[70, 3]]
    stage.write(integrals=frames)
    done = program.run("reconstruct", "scan.h5", "-o", "out.h5")
    assert "do not fit the others, and were left out: 20,51" in done.stderr
    program.json("reconstruct", "scan.h5", "-o", "told.h5", "--exclude-views=20,51")
    assert abs(read_volume() - read_volume("told.h5")).max() < 1e-3
    assert "20,51" in info(program, stage, "--no-drop-views")["warnings"][0]


def test_an_earlier_fit_serves_the_next_scan(program):
    stage = Stage("full", columns=48, tilt=1.5, jitter=0.7, off_middle=2).write()
    first = program.json("reconstruct", "scan.h5", "-o", "first.h5")
    words = "reconstruct", "scan.h5", "-o", "out.h5", "--overwrite"
    again = program.json(*words, "--alignment=first.h5", "--shifts=first.h5", "--align=off")
    assert [again[key] for key in ("center", "detector_tilt")] == [
        first["center"],
        first["detector_tilt"],
    ]
    assert np.array_equal(read_volume(), read_volume("first.h5"))
    program.refuses(*words, "--alignment=scan.h5", naming=["scan.h5", "alignment"])
    Stage(columns=stage.columns + 2).write()
    program.refuses(*words, "--alignment=first.h5", naming=["first.h5", "48", "50"])


def test_preprocess_saves_the_fit(program):
    stage = Stage("full", columns=48, tilt=1.5, jitter=0.7).write()
    program.json("preprocess", "scan.h5", "-o", "clean.h5")
    assert (recorded("clean.h5", "preprocessing")["shifts"] - stage.shifts).std() < 0.06
    direct = program.json("reconstruct", "scan.h5", "-o", "direct.h5")
    saved = program.json("reconstruct", "clean.h5", "-o", "out.h5")
    assert (saved["applied"], saved["detector_tilt"]) == ([], direct["detector_tilt"])


@pytest.mark.parametrize("fault", [{"tilt": 1.5}, {"jitter": 0.7}])
def test_preprocessed_views_give_the_direct_runs_volume(program, fault):
    """With both faults they are resampled twice, where a direct run needs only once."""
    Stage("full", columns=48, **fault).write()
    program.json("preprocess", "scan.h5", "-o", "clean.h5")
    direct = program.json("reconstruct", "scan.h5", "-o", "direct.h5")
    saved = program.json("reconstruct", "clean.h5", "-o", "out.h5")
    assert direct["applied"] == ["align"]
    assert (saved["applied"], saved["detector_tilt"]) == ([], direct["detector_tilt"])
    assert abs(read_volume() - read_volume("direct.h5")).max() < 1e-5


@pytest.mark.parametrize("flips", [[], ["--flip-rows"], ["--flip-columns"]])
def test_shifted_and_tilted_views_are_resampled_once(reconstruct, device, flips):
    """A second interpolation would blur these frames of noise by tens of percent."""
    rng, tilt = np.random.default_rng(0), np.radians(3)
    frames, shifts = rng.uniform(0, 1, (130, 61, 41)), rng.normal(0, 2, (130, 2))
    up, across = np.mgrid[-30:31, -20:21]
    rows = 30 + np.cos(tilt) * up + np.sin(tilt) * across * (1 if flips else -1)
    columns = 20 + np.cos(tilt) * across + np.sin(tilt) * up * (-1 if flips else 1)
    upright = [
        map_coordinates(frame, [rows + shift[1], columns + shift[0]], mode="nearest")
        for frame, shift in zip(frames, shifts, strict=True)
    ]
    np.savetxt("shifts.txt", shifts)
    flags = "--center=20", "--align=off", "--no-drop-views", "--no-beam-drift", "--pad=1"
    flags += "--slices=20:40", "--precision=fp32", f"--device={device}", *flips
    write_scan(integrals=np.array(upright))
    expected = reconstruct(*flags)[1]
    write_scan(integrals=frames)
    found = reconstruct(*flags, "--shifts=shifts.txt", "--detector-tilt=3")[1]
    assert relative_error(found[:, 10:31, 10:31], expected[:, 10:31, 10:31]) < 0.01


@pytest.mark.parametrize(
    ("kind", "more"), [("half", []), ("cone", ["--flip-rows"]), ("half", ["--bin=2"])]
)
def test_a_mask_follows_views_that_are_moved(reconstruct, kind, more):
    stage = Stage(kind, columns=48, tilt=4, jitter=2, views=40)
    frames, mask = stage.integrals(), np.ones((stage.rows, 48), "u1")
    mask[8:20, 15:21] = 0
    with h5py.File("mask.h5", "w") as file:
        file["mask"] = mask
    flags = *stage.flags, *stage.told(), "--algorithm=cgls", "--iterations=12", *more
    write_scan(integrals=frames, theta=stage.degrees)
    clean = reconstruct(*flags)[1]
    write_scan(integrals=frames + 2.0 * (1 - mask), theta=stage.degrees)
    masked = reconstruct(*flags, "--sinogram-mask=mask.h5")[0]
    error = np.linalg.norm(read_volume() - clean) / np.linalg.norm(clean)
    assert masked["residuals"][-1] < 0.1
    assert error < 0.12


@pytest.mark.parametrize(
    ("degrees", "center", "radius"),
    [
        (np.arange(360.0), 7.3, 110),  # a narrow overlap
        (np.arange(300) * 0.6, 83.4, 220),  # an interior scan
        (np.arange(283) * 0.6, 76.8, 100),  # a wide sample, 10 degrees short of a half turn
    ],
    ids=["overlap", "interior", "short arc"],
)
def test_hard_centres_are_found_and_trusted(program, degrees, center, radius):
    rng = np.random.default_rng(5)
    rods = np.vstack(
        [(5, -8, 0, radius, 0.003), grains(rng, radius**2 // 150, 0.9 * radius, 0, (2, 6), 0.005)]
    )
    rods[:, 2] = np.nan
    views = shadows(rods, orbit(degrees, None, shift=(center - 79.5, 0)), 1, 160, True)
    write_scan(integrals=views + rng.normal(0, 0.01, views.shape), theta=degrees)
    found = program.json("info", "scan.h5")
    assert found["center"] == pytest.approx(center, abs=0.3)
    assert found["center_confidence"] > 0.5
    assert not FITS & set(found["applied"])


def test_a_centre_that_nothing_shows_is_doubted(program):
    degrees, rng = np.arange(200) * 0.9, np.random.default_rng(5)
    views = shadows([(20, 0, np.nan, 250, 0.002)], orbit(degrees, None, shift=(5, 0)), 2, 160, True)
    write_scan(integrals=views + rng.normal(0, 0.015, views.shape), theta=degrees)
    found = program.json("info", "scan.h5")
    assert found["center_confidence"] < 0.5
    assert "centre is doubtful" in "".join(found["warnings"])


@pytest.mark.lengthy
def test_dark_borders_are_not_taken_for_frames_on_their_side(program):
    stage = Stage()
    frames = stage.integrals() / 4
    frames[..., :4] = 3
    assert not info(program, stage.write(integrals=frames))["transpose_frames"]


@pytest.mark.lengthy
@pytest.mark.parametrize("limit", [125, 1000])
def test_a_fit_stays_within_the_plan(program, plain_build, limit):
    stage = Stage(columns=160, jitter=1).write()
    words = "reconstruct", "scan.h5", "-o", "out.h5", "--device=cpu", "--threads=2"
    result, peak, _ = watched(program, *words, f"--memory-limit={limit}M")
    assert peak <= result["plan"]["memory"] <= limit << 20
    assert ("lack of memory" in "".join(result["warnings"])) == (limit < 200)
    assert (recorded()["shifts"] - stage.shifts).std() < 0.05
