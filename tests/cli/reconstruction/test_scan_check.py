"""What `info` and a run say about a scan, and that the fix which they name is one."""

import re

import numpy as np
import pytest
from facilities import corrected
from scans import DARK, FLAT, line_integrals, write_scan

BALLS = [(9, -4, None, 38, 0.02), (15, 9, 1, 6, 0.04), (-4, -11, -2, 5, 0.03)]
INTEGRALS = line_integrals(BALLS, center=66.3)


def noisy(integrals, photons, seed=0):
    rng = np.random.default_rng(seed)
    flats = rng.poisson(photons, (20, *integrals.shape[1:]))
    return {"data": rng.poisson(photons * np.exp(-integrals)) + DARK, "data_white": flats + DARK}


def warnings_of(program, *flags):
    told = program.json("info", "scan.h5", *flags)["warnings"]
    assert (
        program.json("reconstruct", "scan.h5", "-o", "o.h5", "--overwrite", *flags)["warnings"]
        == told
    )
    return told


@pytest.mark.parametrize("photons", [300, 5000, 60000])
def test_a_clean_scan_gives_no_warning(program, photons):
    write_scan(integrals=INTEGRALS, **noisy(INTEGRALS, photons))
    assert warnings_of(program) == []


@pytest.mark.parametrize("geometry", ["parallel", "fan", "cone"])
@pytest.mark.lengthy
def test_a_simulated_scan_gives_no_warning(program, geometry):
    size = ["--columns=96", "--views=120", "--rows=16", "--photons=2000"]
    program.json("simulate", "-o", "scan.h5", "--geometry", geometry, *size)
    assert warnings_of(program) == []


@pytest.mark.parametrize("top", [255, 4095, 65520, 65535])
def test_saturation(program, top):
    flats = np.full((3, 2, 128), top, "f4")
    write_scan(
        data=np.minimum(1.01 * top * np.exp(-INTEGRALS), top), data_white=flats, data_dark=None
    )
    told = warnings_of(program)
    assert [text[:23] for text in told] == ["the flats are saturated", "the views are saturated"]
    assert all(f"at {top}" in text and "shorter exposure" in text for text in told)


@pytest.mark.parametrize("left", [0, 0.002, 0.5])
def test_beam_loss_is_named_with_the_views_to_leave_out(program, left):
    beam = np.ones(180)
    beam[[0, 40, 41, 179]] = left
    write_scan(data=np.round(DARK + (FLAT - DARK) * beam[:, None, None] * np.exp(-INTEGRALS)))
    assert program.json("info", "scan.h5", "--center=66.3")["warnings"] == []
    kept = warnings_of(program, "--no-drop-views", "--no-beam-drift")
    lost = next(text for text in kept if "4 of 180 views" in text)
    fix = re.search(r"--exclude-views [0-9:,]*[0-9]", lost)[0].split()
    assert fix[1] == "0,40:42,179"
    assert warnings_of(program, *fix, "--center=66.3") == []


def test_lost_views_leave_a_gap(program):
    kept = np.r_[:70, 75:180]
    write_scan(integrals=INTEGRALS[kept], theta=kept)
    (warning,) = warnings_of(program)
    assert "a gap from 69 to 75 degrees" in warning


def test_dead_pixels(program):
    frames = noisy(INTEGRALS, 5000)
    for values in frames.values():
        values[:, 1, 50] = DARK + np.random.default_rng(1).integers(0, 4, len(values))
    write_scan(**frames)
    (warning,) = warnings_of(program)
    assert re.match("dead pixels.*: 1 of 256 .*--rings auto", warning)


@pytest.mark.lengthy
def test_a_sample_that_leaves_the_view_for_a_while_is_truncated(program):
    write_scan(integrals=line_integrals([(30, 0, None, 45, 0.02)]))
    (warning,) = warnings_of(program, "--pad=1")
    assert "truncated" in warning
    assert warnings_of(program, "--pad=auto") == []
    assert program.json("info", "scan.h5")["applied"] == ["pad"]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.lengthy
def test_the_centre_holds_with_rings_noise_and_truncation(program, seed):
    rng = np.random.default_rng(seed)
    center, degrees = rng.uniform(110, 146), np.arange(0, 180, 0.5)
    grains = [
        (*rng.uniform(-110, 110, 2), None, rng.uniform(2, 9), rng.uniform(-0.004, 0.01))
        for _ in range(60)
    ]
    integrals = line_integrals([(10, 5, None, 190, 0.004), *grains], degrees, 4, 256, center)
    stripes = rng.normal(0, 0.01, (4, 256))
    stripes[:, rng.choice(256, 8)] += 0.1
    stripes[:, 120:129] += 0.05
    write_scan(integrals=integrals, **noisy(integrals + stripes, 3000, seed))
    info = program.json("info", "scan.h5", "--pad=auto")
    assert (info["center"], info["advised"]) == (pytest.approx(center, abs=0.25), ["rings"])
    assert len(info["warnings"]) == 1
    assert info["center_confidence"] > 0.5


def test_a_centre_in_noise_has_little_confidence(program):
    write_scan(**noisy(0 * INTEGRALS, 1000))
    assert program.json("info", "scan.h5")["center_confidence"] < 0.5
    assert "centre is doubtful" in warnings_of(program)[0]
    assert program.json("info", "scan.h5", "--center=60")["center_confidence"] is None


def test_a_guess_of_the_angles_unit_is_printed(program):
    write_scan(units=None)
    assert "taken as degrees" in program.run("info", "scan.h5").stdout
    assert "taken as degrees" in program.run("reconstruct", "scan.h5", "-o", "o.h5").stderr
    write_scan(theta=292.18 + np.deg2rad(np.arange(180)), units=None)
    (warning,) = warnings_of(program)
    assert "taken as radians; --angle-unit" in warning


@pytest.mark.parametrize("lowest", [0, -180])
def test_angles_that_wrap_leave_no_gap(program, lowest):
    degrees = np.arange(180.0) + lowest + 270
    integrals = line_integrals(BALLS, degrees, center=66.3)
    write_scan(integrals=integrals, theta=(degrees - lowest) % 360 + lowest)
    assert warnings_of(program) == []


def test_a_band_of_dim_pixels_is_dead_and_leaves_the_centre(program):
    frames = noisy(INTEGRALS, 20000)
    for values in frames.values():
        values[..., 50:56] = DARK + 200
    write_scan(**frames)
    assert "next to no beam: 12 of 256" in warnings_of(program)[0]
    assert program.json("info", "scan.h5")["center"] == pytest.approx(66.3, abs=0.25)


@pytest.mark.parametrize(
    ("stack", "level", "spoiled", "told"),
    [
        ("data_dark", DARK, FLAT, "1 of 4 darks"),
        ("data_white", FLAT, DARK + 3, "1 of 4 flats"),
        ("data_white", FLAT, DARK + (FLAT - DARK) * np.exp(-INTEGRALS[0]), "1 of 4 flats"),
    ],
    ids=["beam on", "shutter closed", "sample in the way"],
)
def test_a_spoiled_flat_or_dark_is_left_out(program, stack, level, spoiled, told):
    frames = np.full((4, 2, 128), level, "u2")
    frames[2] = spoiled
    write_scan(integrals=INTEGRALS, **{stack: frames})
    views, _, (warning,) = corrected(program, "scan.h5")
    assert told in warning
    assert abs(views - INTEGRALS).max() < 1e-3


def test_several_exposures_at_each_angle_leave_no_doubt(program):
    degrees = np.repeat(np.arange(0, 180.0, 2), 3)
    write_scan(theta=degrees, **noisy(line_integrals(BALLS, degrees, center=66.3), 5000))
    info = program.json("info", "scan.h5")
    assert (info["center"], info["warnings"]) == (pytest.approx(66.3, abs=0.25), [])
