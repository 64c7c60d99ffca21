"""What a scan shows to be wrong with it is cured with no flags, and the cure is recorded."""

import h5py
import numpy as np
import pytest
import tifffile
from cones import CONE, MARKERS, chords, orbit
from facilities import corrected
from scans import DARK, FLAT, disc_mean, line_integrals, relative_error, write_scan

DEGREES = np.arange(90) * 2.0
BALLS = [(3, -2, None, 20, 0.02), (9, 6, 1, 5, 0.04), (-4, -9, -1, 4, 0.03)]
INTEGRALS = line_integrals(BALLS, DEGREES, 6, 64, 32.2)
CENTER = "--center=32.2"


def counts(integrals):
    return np.round(DARK + (FLAT - DARK) * np.exp(-integrals)).astype("u2")


@pytest.fixture
def clean(reconstruct):
    return reconstruct(CENTER, scan=write_scan("clean.h5", INTEGRALS))[1]


BEAMS = {
    "topped up": 0.12 * (np.arange(90) % 25) / 25,
    "flickering": np.random.default_rng(1).normal(0, 0.04, 90),
    "brightening": np.linspace(0, -0.15, 90),
    "stepping": 0.3 * (np.arange(90) > 50),
    "brighter than its flats": np.full(90, -0.1),
}


@pytest.mark.parametrize("beam", BEAMS)
@pytest.mark.lengthy
def test_a_beam_that_changes_is_levelled(program, reconstruct, clean, beam):
    write_scan(integrals=INTEGRALS + BEAMS[beam][:, None, None])
    result, volume = reconstruct(CENTER)
    assert (result["applied"], result["warnings"]) == (["beam-drift"], [])
    assert relative_error(volume, clean) < 0.0005
    with h5py.File("out.h5") as file:
        assert file["entry/reconstruction/applied"][()] == b"beam-drift"
    assert reconstruct(CENTER, "--no-beam-drift")[0]["applied"] == []
    kept = corrected(program, "scan.h5", "--no-beam-drift")[0]
    assert abs(kept - INTEGRALS - BEAMS[beam][:, None, None]).max() < 2e-4


@pytest.mark.parametrize("fade", [0, 0.1])
def test_a_bath_is_never_subtracted(program, fade):
    """It has flat walls that do not turn, so the edges show one level."""
    write_scan(integrals=INTEGRALS + 0.25 + np.linspace(0, fade, 90)[:, None, None])
    views, _, (warning,) = corrected(program, "scan.h5", CENTER)
    assert abs(views - INTEGRALS - 0.25).max() < 0.002
    assert "bath" in warning


def test_matter_that_sweeps_over_the_edges_is_no_drift(program):
    swinging = line_integrals(
        [(22, 0, None, 16, 0.02), (-22, 0, None, 16, 0.02)], DEGREES, 6, 64, 32
    )
    write_scan(integrals=swinging)
    assert abs(corrected(program, "scan.h5", "--center=32")[0] - swinging).max() < 2e-4


@pytest.mark.parametrize(
    ("views", "spoil"),
    [
        ([0, 1, 2, 88, 89], lambda view: 0 * view),
        ([30, 60], lambda view: 0 * view),
        (list(range(0, 90, 2)), lambda view: 0 * view),
        ([40, 41, 42, 43], lambda view: view + 5),
        ([7], lambda view: view + 2),
    ],
    ids=[
        "flats at the ends",
        "flats between",
        "a flat after each",
        "a beam dump",
        "a slow shutter",
    ],
)
def test_views_that_do_not_belong_are_left_out(reconstruct, views, spoil):
    spoiled = INTEGRALS.copy()
    spoiled[views] = spoil(spoiled[views])
    write_scan(integrals=spoiled)
    result, volume = reconstruct()
    assert result["applied"] == ["drop-views"]
    by_hand, wanted = reconstruct(f"--exclude-views={','.join(map(str, views))}")
    assert (by_hand["applied"], np.array_equal(volume, wanted)) == ([], True)
    assert "drop-views" not in reconstruct(CENTER, "--no-drop-views")[0]["applied"]


def test_flats_among_a_cone_s_views(reconstruct):
    turn = np.arange(0, 360, 5)
    spoiled = chords(orbit(turn), [(0, 0, 0, 14, 0.02), *MARKERS])
    spoiled[[10, 50]] = 0
    write_scan(integrals=spoiled, theta=turn)
    result, volume = reconstruct(*CONE)
    assert result["applied"] == ["drop-views"]
    assert np.array_equal(volume, reconstruct(*CONE, "--exclude-views=10,50")[1])


def test_denser_metal_never_reads_lighter(reconstruct):
    """Behind the densest pins the counts are the dark's, or by its noise below that."""
    values = []
    for density in (0.5, 1, 2, 8):
        integrals = line_integrals([BALLS[0], (6, 4, None, 6, density)], DEGREES, 2, 64, 32.2)
        noise = np.random.default_rng(0).integers(-3, 1, integrals.shape)
        write_scan(integrals=integrals, data=(counts(integrals) + noise).astype("u2"))
        result, volume = reconstruct(CENTER)
        values.append(volume[:, np.hypot(*(np.indices((64, 64)).T - [35.5, 37.5]).T) < 7].mean())
    assert values[0] == pytest.approx(0.02 + 0.5 * (6 / 7) ** 2, rel=0.05)
    assert values == sorted(values)
    assert result["starved_samples"] > 0
    assert any("count" in warning for warning in result["warnings"])


@pytest.mark.parametrize(
    ("rows", "columns", "value"),
    [
        (slice(5, 6), slice(None), 0),
        (slice(3, 8), slice(None), DARK),
        (slice(0, 2), slice(None), 0),
        (slice(4, 7), slice(10, 50), 0),
    ],
    ids=["a row", "five rows at the dark's level", "the first rows", "a chip's edge"],
)
@pytest.mark.parametrize("flags", [[], ["--slices=4:6"], ["--bin=2"]], ids=str)
@pytest.mark.lengthy
def test_blind_rows_are_repaired_from_their_neighbours(reconstruct, rows, columns, value, flags):
    integrals = line_integrals([BALLS[0], (9, 6, None, 5, 0.04)], DEGREES, 12, 64, 32.2)
    wanted = reconstruct(CENTER, *flags, scan=write_scan("clean.h5", integrals))[1]
    views, flats = counts(integrals), np.full((3, 12, 64), FLAT, "u2")
    views[:, rows, columns] = flats[:, rows, columns] = value
    write_scan(integrals=integrals, data=views, data_white=flats)
    assert relative_error(reconstruct(CENTER, *flags)[1], wanted) < 1e-3


@pytest.mark.parametrize(("kind", "pedestal", "gain"), [("u1", 12, 150), ("i2", -900, 8000)])
def test_a_sample_that_gives_off_light_is_not_taken_for_a_shadow(
    reconstruct, clean, kind, pedestal, gain
):
    tifffile.imwrite("series.tif", np.round(pedestal + gain * INTEGRALS).astype(kind))
    result, volume = reconstruct(CENTER, "--angle-step=2", scan="series.tif")
    assert (result["applied"], result["warnings"]) == (["input-kind"], [])
    assert relative_error(volume, gain * clean) < 0.03


@pytest.mark.parametrize("beam", [[], CONE], ids=["parallel", "cone"])
@pytest.mark.parametrize("flags", [[], ["--algorithm=cgls", "--iterations=40"]], ids=str)
@pytest.mark.parametrize("size", [1.4, 3])
@pytest.mark.lengthy
def test_a_large_voxel_holds_the_mean_of_what_is_in_it(reconstruct, beam, flags, size):
    grains = [(x, y, z, 1.6, 0.1) for x, y, z in [(-12, -11, -6), (10.5, -9, 4.5), (1, 13.5, 0.7)]]
    turn = np.arange(0, 360, 3)
    integrals = chords(orbit(turn, 150 if beam else None), grains, 24, 48, parallel=not beam)
    write_scan(integrals=integrals, theta=turn)
    volume = reconstruct(*beam, "--center=23.5", f"--voxel-size={size},{size},{size}", *flags)[1]
    z, y, x = size * (np.indices(volume.shape).T - (np.array(volume.shape) - 1) / 2).T
    for x0, y0, z0, radius, density in grains:
        mass = size**3 * volume[np.sqrt((x - x0) ** 2 + (y - y0) ** 2 + (z - z0) ** 2) < 8].sum()
        assert mass == pytest.approx(4 / 3 * np.pi * radius**3 * density, rel=0.15)


@pytest.mark.parametrize("algorithm", ["cgls", "sart", "sirt"])
@pytest.mark.lengthy
def test_a_solver_stops_before_it_fits_the_noise(reconstruct, algorithm):
    degrees = np.arange(36) * 5.0
    integrals = line_integrals(BALLS[:1], degrees, 1, 64, 32.2)
    truth = 0.02 * (np.hypot(*(np.indices((64, 64)).T - [29.5, 34.5]).T) < 20)
    data = np.random.default_rng(4).poisson(400 * np.exp(-integrals))
    write_scan(integrals=integrals, data=data, data_white=np.full((1, 1, 64), 400), data_dark=None)
    result, volume = reconstruct(CENTER, f"--algorithm={algorithm}")
    assert result["applied"] == ["iterations"]
    error = relative_error(volume[0], truth)
    assert error < 0.7 * relative_error(reconstruct(CENTER)[1][0], truth)
    longer = reconstruct(CENTER, f"--algorithm={algorithm}", "--iterations=300")[1]
    assert error < relative_error(longer[0], truth)


def test_too_few_views_to_hold_out_get_the_usual_iterations(reconstruct):
    write_scan(integrals=INTEGRALS[::15])
    result, _ = reconstruct(CENTER, "--algorithm=sirt")
    assert (result["iterations"], result["applied"]) == (300, [])


@pytest.mark.parametrize(("height", "value"), [(0, 0.03), (9, 0.03), (0, 0.12)])
@pytest.mark.lengthy
def test_sorting_rings_spares_a_thin_sheet(reconstruct, height, value):
    """It is 44 pixels long and 2 thick. A ray is in it while between both pairs of faces."""
    angles, t = np.deg2rad(np.arange(180) + 0.01)[:, None, None], np.arange(64) - 31.5
    ends = np.sort([(t * np.cos(angles) - x) / np.sin(angles) for x in (-22, 22)], 0)
    faces = np.sort([(height + y - t * np.sin(angles)) / np.cos(angles) for y in (-1, 1)], 0)
    enters, leaves = np.maximum(ends[0], faces[0]), np.minimum(ends[1], faces[1])
    write_scan(integrals=value * np.maximum(leaves - enters, 0))
    sheet = np.s_[0, 31 + height : 33 + height, 14:50]
    plain, ringless = (reconstruct("--center=31.5", f"--rings={how}")[1] for how in ("off", "sort"))
    assert plain[sheet].mean() == pytest.approx(value, rel=0.1)
    assert ringless[sheet].mean() == pytest.approx(plain[sheet].mean(), rel=0.1)


@pytest.mark.parametrize("top", [60000, 15000])
def test_a_beam_that_is_clipped_at_any_level_is_named(program, top):
    rng = np.random.default_rng(2)
    data, flats = (rng.poisson(1.15 * top * np.exp(-p)) for p in (INTEGRALS, 0 * INTEGRALS[:3]))
    write_scan(integrals=INTEGRALS, data=data.clip(0, top), data_white=flats.clip(0, top))
    warnings = program.json("info", "scan.h5")["warnings"]
    assert any("saturated" in text and str(top) in text for text in warnings)


def test_cures_reach_the_saved_views_and_are_not_made_twice(program, reconstruct):
    spoiled = INTEGRALS + BEAMS["topped up"][:, None, None]
    spoiled[20] = 0
    write_scan(integrals=spoiled)
    assert abs(corrected(program, "scan.h5")[0] - np.delete(INTEGRALS, 20, 0)).max() < 1e-3
    with h5py.File("pre.h5") as file:
        assert file["preprocessing/applied"][()] == b"drop-views,beam-drift"
    result, volume = reconstruct(scan="pre.h5")
    assert result["applied"] == []
    assert disc_mean(volume, 8) == pytest.approx(disc_mean(reconstruct()[1], 8), rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_noise_of_one_dim_flat_is_no_matter_at_the_edges(program, seed):
    rng = np.random.default_rng(seed)
    data, flat = (rng.poisson(80 * np.exp(-p)) for p in (INTEGRALS / 10, 0 * INTEGRALS[:1]))
    write_scan(integrals=INTEGRALS, data=data, data_white=flat, data_dark=None)
    assert program.json("info", "scan.h5", CENTER)["applied"] == []


def test_an_infinite_attenuation_is_dense(reconstruct):
    integrals = line_integrals([BALLS[0], (6, 4, None, 6, 3)], DEGREES, 2, 64, 32.2)
    logged = np.where(integrals > 9, np.inf, integrals)
    write_scan(integrals=integrals, data=logged, data_white=None, data_dark=None)
    assert reconstruct(CENTER, "--input-kind=attenuation")[1][:, 32:40, 34:42].mean() > 0.45


def test_what_preprocess_was_told_to_keep_stays(program):
    spoiled = INTEGRALS + BEAMS["topped up"][:, None, None]
    spoiled[20] -= INTEGRALS[20]
    write_scan(integrals=spoiled)
    corrected(program, "scan.h5", "--no-beam-drift", "--no-drop-views")
    assert program.json("info", "pre.h5")["applied"] == []
