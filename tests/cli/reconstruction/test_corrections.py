"""The corrections as flags, on each device, against the formulas that spoiled the scan."""

import cones
import h5py
import numpy as np
import pytest
from facilities import corrected
from scans import (
    DARK,
    DISC,
    FLAT,
    disc_mean,
    line_integrals,
    relative_error,
    write_scan,
)

pytestmark = pytest.mark.lengthy

BALLS = [(9, -4, None, 30, 0.02), (15, 9, 1, 6, 0.04), (-4, -11, -2, 5, 0.03)]
MARKERS = [(20, 8, -4, 6, 0.02), (-11, 25, 0, 6, 0.04), (-6, -18, 3, 6, 0.06)]


@pytest.fixture
def views(program, device):
    return lambda *flags: corrected(program, "scan.h5", "--device", device, *flags)[0]


def test_rings_are_cut_fivefold_and_a_clean_mean_stays(reconstruct):
    write_scan()
    clean = reconstruct()[1]
    assert disc_mean(reconstruct("--rings=auto")[1]) == pytest.approx(disc_mean(clean), rel=0.005)
    gains = np.ones(128)
    gains[[33, 47, 70, 81, 95]] = 1.02
    write_scan(integrals=line_integrals() - np.log(gains))
    before, after = (relative_error(reconstruct(f"--rings={m}")[1], clean) for m in ("off", "auto"))
    assert before > 5 * after


def test_sorting_removes_a_stripe_that_depends_on_the_signal(views):
    """The other methods find no fixed offset in it, and it is too faint to be dead."""
    integrals = line_integrals([(25, 0, None, 30, 0.002)], rows=1)
    striped = integrals.copy()
    striped[..., 40] = 1.2 * (integrals[..., 40] - 0.05).clip(0) + integrals[..., 40].clip(
        None, 0.05
    )
    write_scan(integrals=striped)
    errors = [
        np.linalg.norm((views(*flags) - integrals)[..., 40])
        for flags in (["--rings=wide"], ["--rings=sort", "--ring-width=5"])
    ]
    assert errors[0] > 3 * errors[1]


def test_zingers_go_from_views_and_flats(views):
    integrals = line_integrals(BALLS, rows=4)
    struck, flats = integrals.copy(), np.full((3, 4, 128), FLAT, "u2")
    struck[[5, 90, 179], [0, 2, 3], [60, 70, 50]] = 0
    flats[1, 2, 30] = 65000
    write_scan(integrals=struck, data_white=flats)
    assert abs(views() - integrals).max() > 0.5
    assert abs(views("--zingers") - integrals).max() < 0.01


@pytest.mark.parametrize("flags", [[], ["--air-columns=2:12"], ["--flip-columns", "--columns=:90"]])
def test_beam_drift(program, views, flags):
    integrals = line_integrals(BALLS)
    write_scan(integrals=integrals + 0.1 * (1 + np.sin(np.arange(180) / 9))[:, None, None])
    assert "beam changed" in program.json("info", "scan.h5", "--no-beam-drift")["warnings"][0]
    truth = integrals[..., :90][..., ::-1] if len(flags) == 2 else integrals
    assert abs(views("--beam-drift", *flags) - truth).max() < 2e-4


def test_beam_drift_needs_air(program):
    write_scan(integrals=line_integrals([(0, 0, None, 90, 0.01)]))
    program.refuses("info", "scan.h5", "--beam-drift", naming=["neither edge", "--air-columns"])


def test_cropping_binning_flipping_and_picking(program, views):
    integrals = line_integrals(BALLS, rows=11)
    write_scan(integrals=integrals)
    flags = ["--rows=1:", "--columns=4:125", "--bin=3", "--flip-rows", "--flip-columns"]
    flags += ["--views=2:170:2", "--exclude-views=4,10:14"]
    picked = np.setdiff1d(np.arange(2, 170, 2), [4, 10, 12])
    binned = np.exp(-integrals[picked, 1:10, 4:124]).reshape(-1, 3, 3, 40, 3).mean((2, 4))
    assert abs(views(*flags) + np.log(binned)[:, ::-1, ::-1]).max() < 2e-4
    assert corrected(program, "scan.h5", *flags)[1] == pytest.approx(picked)


@pytest.mark.parametrize("algorithm", ["fbp", "cgls"])
@pytest.mark.parametrize(
    "flags",
    [
        ["--bin=2"],
        ["--columns=21:126"],
        ["--columns=21:126", "--bin=2", "--flip-columns", "--flip-rows"],
    ],
)
def test_the_centre_stays_in_stored_pixels(reconstruct, algorithm, flags):
    write_scan(integrals=line_integrals(MARKERS, rows=24, center=70.25))
    result, volume = reconstruct("--algorithm", algorithm, *flags)
    assert result["center"] == pytest.approx(70.25, abs=0.25)
    assert result["voxel_size"] == [2 if "--bin=2" in flags else 1] * 3
    sign = -1 if "--flip-rows" in flags else 1
    turned = [(sign * x, sign * y, sign * z, *rest) for x, y, z, *rest in MARKERS]
    assert cones.worst_miss(balls=turned) < 0.1 * result["voxel_size"][0]
    assert np.array_equal(
        volume, reconstruct("--algorithm", algorithm, *flags, "--center", result["center"])[1]
    )


@pytest.mark.parametrize("kind", ["orbit", "tilted", "vectors"])
def test_a_cropped_and_binned_cone_keeps_its_place(program, reconstruct, kind):
    degrees, tilt = np.arange(0, 360, 4.0), 4 * (kind == "tilted")
    vectors = cones.orbit(degrees, shift=(1.5, 0), tilt=tilt)
    write_scan(integrals=cones.chords(vectors)[:, ::-1], theta=degrees)
    np.savetxt("v.txt", vectors)
    flags = (
        ["--geometry=cone-vec", "--vectors=v.txt"]
        if kind == "vectors"
        else [*cones.CONE, f"--detector-tilt={tilt}"]
    )
    flags += ["--flip-rows", "--rows=3:", "--columns=:53", "--bin=2"]
    volume = reconstruct(*flags)[1]
    assert cones.worst_miss() < 0.3
    program.json("preprocess", "scan.h5", "-o", "pre.h5", *flags)
    center = (
        []
        if kind == "vectors"
        else ["--center", (program.json("info", "scan.h5", *flags)["center"] - 0.5) / 2]
    )
    assert relative_error(reconstruct(*center, scan="pre.h5")[1], volume) < 1e-4


def test_preprocess_keeps_the_unit_of_an_unknown_pixel(program, reconstruct):
    write_scan()
    program.json("preprocess", "scan.h5", "-o", "pre.h5", "--bin=2", "--compression=gzip")
    result, volume = reconstruct(scan="pre.h5")
    assert (result["voxel_size"], result["length_unit"], result["warnings"]) == (
        [2] * 3,
        "pixel",
        [],
    )
    assert disc_mean(volume, 20) == pytest.approx(0.02, rel=0.01)
    with h5py.File("pre.h5") as file:
        assert file["preprocessing/parameters/bin"][()] == 2
    program.refuses("preprocess", "pre.h5", "-o", "pre.h5", "--overwrite", naming=["scan itself"])


@pytest.mark.parametrize(
    ("heading", "order"),
    [
        ("", 1),
        ("dx dy", 1),
        ("# Survey of X-rays", 1),
        ("# dy dx", -1),
        ("Row_shift;Col_shift\n", -1),
    ],
)
def test_shifts_are_undone(views, heading, order):
    shifts = np.random.default_rng(2).uniform(-2.5, 2.5, (180, 2))
    angle, row, column = np.ogrid[:180, :30, :64]

    def blob(across, up):
        t = column - 31.5 - 8 * np.cos(np.deg2rad(angle)) - across
        return np.exp(-(t**2 + (row - 14 - up) ** 2) / 18)

    write_scan(integrals=blob(*shifts.T[..., None, None]))
    np.savetxt("shifts.txt", shifts[:, ::order], header=heading, comments="")
    assert abs(views("--shifts=shifts.txt") - blob(0, 0)).max() < 0.005


def test_beam_hardening_is_undone(reconstruct):
    true = line_integrals()
    write_scan(integrals=(np.sqrt(1 + 4 * 0.3 * true) - 1) / (2 * 0.3))
    assert disc_mean(reconstruct()[1]) < 0.016
    assert disc_mean(reconstruct("--beam-hardening=1,0.3")[1]) == pytest.approx(0.02, rel=0.002)


def propagated(integrals, delta_over_beta, kev, distance, pixel):
    """The intensity behind a sample of one material, by Fresnel's propagator; lengths are mm."""
    wave = np.exp(-integrals / 2 * (1 + 1j * delta_over_beta))
    fy, fx = np.meshgrid(*(np.fft.fftfreq(n, pixel) for n in wave.shape[1:]), indexing="ij")
    chirp = np.exp(-1j * np.pi * 1.239842e-6 / kev * distance * (fx**2 + fy**2))
    return abs(np.fft.ifft2(np.fft.fft2(wave) * chirp)) ** 2


def soft_ball(views, rows, columns):
    angle, row, column = np.ogrid[:views, :rows, :columns]
    t = column - (columns - 1) / 2 - 5 * np.cos(np.pi * angle / views)
    return 0.01 * (1 - (t**2 + (row - rows / 2) ** 2) / 18**2).clip(0) ** 2


@pytest.mark.parametrize(
    "flags",
    [
        ["--pixel-size=1um", "--propagation-distance=20"],
        [
            "--pixel-size=4um",
            "--geometry=cone",
            "--source-distance=26.667",
            "--detector-distance=80",
        ],
    ],
)
def test_paganin_undoes_a_simulated_propagation(views, flags):
    integrals = soft_ball(9, 80, 96)
    intensity = propagated(integrals, 300, 20, 20, 1e-3)
    write_scan(integrals=integrals, data=intensity, data_white=None, data_dark=None)
    flags = [*flags, "--input-kind=transmission"]
    assert relative_error(-np.log(intensity), integrals) > 0.5
    assert relative_error(views(*flags, "--paganin=300", "--energy=20"), integrals) < 0.02


def test_one_slice_equals_that_of_the_whole_with_every_correction(reconstruct):
    rng = np.random.default_rng(4)
    write_scan(integrals=50 * soft_ball(24, 150, 56) + rng.normal(0, 0.01, (24, 150, 56)))
    np.savetxt("shifts.txt", rng.uniform(-3, 3, (24, 2)))
    flags = ["--paganin=300", "--energy=20", "--propagation-distance=20", "--pixel-size=1um"]
    flags += ["--zingers", "--rings=sort", "--air-columns=0:3", "--beam-drift", "--flip-rows"]
    flags += ["--shifts=shifts.txt", "--center=27.5", "--beam-hardening=1,0.1", "--pad=1.2"]
    whole = reconstruct(*flags)[1]
    assert relative_error(reconstruct(*flags, "--slices=63:64")[1][0], whole[63]) < 1e-3


@pytest.mark.parametrize("algorithm", ["fbp", "cgls"])
@pytest.mark.parametrize("pad", ["auto", 1.875])
def test_a_sample_wider_than_the_view_is_padded(reconstruct, algorithm, pad):
    inside = [(0, 0, None, 60, 0.02), (9, 5, None, 4, 0.01), (-12, 3, None, 3, -0.01)]
    write_scan(integrals=line_integrals(inside, columns=64, center=31.5))
    result, volume = reconstruct("--algorithm", algorithm, "--pad=1", "--no-extend-volume")
    assert any("leave out" in warning for warning in result["warnings"])
    assert disc_mean(volume, 30) > 0.021
    result, volume = reconstruct("--algorithm", algorithm, "--pad", pad)
    assert result["warnings"] == []
    assert result["shape"][1] == (64 if algorithm == "fbp" else pytest.approx(120, abs=2))
    assert disc_mean(volume, 30) == pytest.approx(0.02, rel=0.02)


@pytest.mark.parametrize("width", [255, 256, 257])
def test_a_disc_that_fills_the_view_does_not_cup(reconstruct, width):
    radius = 0.475 * width
    disc = [(0, 0, None, radius, 0.005)]
    write_scan(integrals=line_integrals(disc, rows=1, columns=width, center=(width - 1) / 2))
    result, (image,) = reconstruct()
    distance = np.hypot(*(np.indices(image.shape) - (width - 1) / 2))
    rim = image[abs(distance - 0.8 * radius) < 2].mean()
    assert image[distance < 4].mean() == pytest.approx(rim, rel=0.005)
    assert result["warnings"] == []


@pytest.mark.parametrize(
    ("center", "flags"), [(14.3, []), (113.6, ["--bin=2"]), (14.3, ["--pad=auto", "--columns=:80"])]
)
def test_half_acquisition(reconstruct, center, flags):
    degrees, rng = np.arange(0, 360, 1.0), np.random.default_rng(1)
    grains = [(*rng.uniform(-45, 45, 2), None, 3, 0.01 * (-1) ** i) for i in range(30)]
    integrals = line_integrals([(0, 0, None, 100, 0.01), *grains], degrees, center=center)
    write_scan(data=rng.poisson((FLAT - DARK) * np.exp(-integrals)) + DARK, theta=degrees)
    result, volume = reconstruct(*flags)
    assert (result["center"], result["warnings"]) == (pytest.approx(center, abs=0.25), [])
    width = result["shape"][1] * result["voxel_size"][1]
    assert width == pytest.approx(
        2 * max(center, (79 if "--pad=auto" in flags else 127) - center), abs=4
    )
    assert disc_mean(volume, 70 / result["voxel_size"][1]) == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        (["--rows=1:9"], ["--rows", "2 rows"]),
        (["--views=170:181"], ["--views", "180 views"]),
        (["--exclude-views=3-5"], ["3,17,40:46"]),
        (["--exclude-views=180"], ["the last is 179"]),
        (["--exclude-views=:"], ["leave no view"]),
        (["--bin=129"], ["128 columns"]),
        (["--columns=0:50", "--center=63.5"], ["off the detector", "0 to 49"]),
        (["--rings=sort", "--ring-width=8"], ["must be odd"]),
        (["--pad=0.5"], ["from 1 to 8"]),
        (["--paganin=100"], ["--pixel-size --energy --propagation-distance"]),
        (["--beam-hardening=1,1e38,1e38"], ["overflows"]),
        (["--angles=a.txt", "--angle-step=1"], ["either --angles"]),
    ],
)
def test_bad_corrections_are_refused(program, flags, naming):
    write_scan(integrals=line_integrals(DISC))
    program.refuses("reconstruct", "scan.h5", "-o", "out.h5", *flags, naming=naming)


@pytest.mark.parametrize("rows", ["40:50", "2:20"])
def test_a_cones_cropped_rows_give_the_slices_that_they_see(program, reconstruct, rows):
    size = ["--columns=96", "--rows=64", "--views=120"]
    program.json("simulate", "-o", "scan.h5", "--geometry=cone", *size)
    whole, slices = reconstruct("--center=47.5", "--slices", rows)
    cropped, volume = reconstruct("--center=47.5", "--rows", rows)
    assert cropped["origin"] == pytest.approx(whole["origin"])
    middle = np.s_[3:-3, 36:60, 36:60]
    assert relative_error(volume[middle], slices[middle]) < 1e-3


@pytest.mark.parametrize("flags", [["--center=62"], ["--pad=1.2"]])
def test_a_preprocessed_scan_keeps_its_centre_and_is_not_padded_twice(program, reconstruct, flags):
    write_scan(integrals=line_integrals([(0, 0, None, 70 if "pad" in flags[0] else 50, 0.02)]))
    direct = reconstruct(*flags)[0]
    added = program.json("preprocess", "scan.h5", "-o", "pre.h5", *flags)["shape"][2] - 128
    later = reconstruct(scan="pre.h5")[0]
    assert later["center"] - added / 2 == direct["center"]
    assert [w.split(";")[0].removeprefix("the file's ") for w in later["warnings"]] == [
        w.split(";")[0] for w in direct["warnings"] if "is kept, but" in w
    ]
    assert reconstruct("--center=60", scan="pre.h5")[0]["center"] == 60


def test_paganins_traps_are_named(program):
    write_scan(integrals=line_integrals(rows=24))
    phase = ["--paganin=100", "--energy=20", "--propagation-distance=20", "--pixel-size=1um"]
    assert "--slices" in corrected(program, "scan.h5", *phase, "--rows=5:6")[2][0]
    assert corrected(program, "scan.h5", *phase, "--beam-hardening=1,0.1")[2] == []
    assert program.json("info", "pre.h5")["warnings"] == []
    for flags in (phase, ["--beam-hardening=1,0.1"]):
        assert "a second time" in program.json("info", "pre.h5", *flags)["warnings"][0]
    program.refuses("info", "scan.h5", *phase, "--energy=20000", naming=["keV"])
