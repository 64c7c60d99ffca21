"""First guesses, masks, tolerances and automatic settings, and how good the pictures are."""

from pathlib import Path

import cones
import h5py
import numpy as np
import pytest
from scans import line_integrals, read_volume, relative_error, write_scan

pytestmark = pytest.mark.lengthy

RUN = ("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite")
SMALL = (*RUN, "--center=15.5")
SOLVERS = ["sirt", "cgls", "sart", "mlem", "tv", "lbfgs"]
BALLS = [(0, 0, None, 11, 0.04), (4, -3, 1, 4, 0.05)]


def write_small(rows=6):
    integrals = line_integrals(BALLS, np.arange(36) * 5, rows, 32, 15.5)
    write_scan(integrals=integrals)
    return integrals


def save(path, values, name="exchange/data"):
    with h5py.File(path, "w") as file:
        file[name] = values


def solver(name):
    return ["--algorithm", name, *(["--regularization=10"] if name in ("tv", "lbfgs") else [])]


@pytest.mark.parametrize("name", SOLVERS)
def test_a_first_guess_from_fbp_or_a_file(program, device, name):
    write_small()
    words = [*SMALL, "--device", device, "--precision=fp32"]
    program.json(*words, "-o", "fbp.h5", "--filter=hann")
    words += [*solver(name), "--iterations=1"]
    cold = program.json(*words)
    warm, volume = program.json(*words, "--init=fbp", "--filter=hann"), read_volume()
    assert warm["residuals"][0] < 0.7 * cold["residuals"][0]
    assert warm["warnings"] == []
    program.json(*words, "--init=fbp.h5", "--slices=2:5")
    assert relative_error(read_volume(), volume[2:5]) < 1e-5


def test_sirt_goes_on_from_its_own_slices(program):
    write_small()
    words = [*SMALL, "--algorithm=sirt", "--slices=1:4"]
    program.json(*words, "--iterations=3", "-o", "three.h5")
    program.json(*words, "--iterations=2", "--init=three.h5")
    continued = read_volume()
    program.json(*words, "--iterations=5")
    assert np.array_equal(continued, read_volume())
    program.refuses(*words, "--init=three.h5", "--slices=2:5", naming=["--init", "along z"])


def test_a_tiled_run_starts_from_fdk(program, gpu):
    cones.write_orbit(np.arange(60) * 6)
    words = [*RUN, *cones.CONE, "--center=27.5", "--algorithm=sart", "--iterations=1", "--init=fbp"]
    program.json(*words, "--device=cuda")
    whole = read_volume()
    for gpus in ("cuda:0,0", "cuda:0,0,0"):
        assert program.json(*words, "--device", gpus)["plan"]["tiled"]
        assert relative_error(read_volume(), whole) < 2e-3


@pytest.mark.parametrize("name", SOLVERS)
def test_a_volume_mask_holds_voxels_still(program, device, name):
    write_small()
    mask = np.random.default_rng(1).random((6, 32, 32)) > 0.1
    save("mask.h5", mask, "support")
    words = [*SMALL, *solver(name), "--device", device, "--iterations=2", "--slices=1:5"]
    program.json(*words, "--volume-mask=mask.h5::support", "--init=fbp")
    assert np.array_equal(read_volume() != 0, mask[1:5])
    program.json(*words, "--volume-mask=circle")
    assert ((read_volume() != 0) == (np.hypot(*np.indices((32, 32)) - 15.5) <= 16)).all()


@pytest.mark.parametrize("each_view", [False, True])
@pytest.mark.parametrize(
    "flags",
    [
        ["--algorithm=cgls", "--iterations=5"],
        ["--algorithm=sart", "--bin=2", "--flip-rows", "--flip-columns", "--columns=1:31"],
        ["--algorithm=tv", "--iterations=3", "--views=1::2", "--rows=1:20", "--pad=1.2"],
        ["--algorithm=sart", "--init=fbp", "--center=auto", "--rings=auto", "--zingers", "--bin=2"],
    ],
)
def test_masked_pixels_are_ignored_however_the_frames_are_cut(program, device, flags, each_view):
    integrals = write_small(20)
    mask = np.random.default_rng(1).random(integrals.shape if each_view else (20, 32)) > 0.03
    mask[..., :2] = False  # from which padding would be drawn
    save("mask.h5", mask.astype("u1") * 255)
    words = [*SMALL, *flags, "--device", device, "--sinogram-mask=mask.h5"]
    clean, volume = program.json(*words), read_volume()
    write_scan(integrals=np.where(mask, integrals, 3))
    spoiled = program.json(*words)
    assert (spoiled["residuals"], spoiled["bad_samples"]) == (clean["residuals"], 0)
    assert spoiled["warnings"] == clean["warnings"]
    assert np.array_equal(read_volume(), volume)
    program.json(*words[:-1])
    assert relative_error(read_volume(), volume) > 0.1


def test_a_first_guess_bridges_masked_pixels(program, device):
    write_small()
    words = [*SMALL, "--algorithm=sart", "--iterations=1", "--init=fbp", "--device", device]
    program.json(*words)
    whole = read_volume()
    save("mask.h5", np.tile(np.arange(32) != 12, (6, 1)))
    program.json(*words, "--sinogram-mask=mask.h5")
    assert relative_error(read_volume(), whole) < 0.05


def test_views_that_are_masked_whole_are_left_out(program):
    integrals = write_small(2)
    save("mask.h5", np.ones(integrals.shape) * (np.arange(36) % 2)[:, None, None])
    words = [*SMALL, "--algorithm=sart", "--iterations=auto"]
    fewer, volume = program.json(*words, "--views=1::2"), read_volume()
    assert program.json(*words, "--sinogram-mask=mask.h5")["iterations"] == fewer["iterations"] > 1
    assert relative_error(read_volume(), volume) < 1e-5


@pytest.mark.parametrize("flags", [["--prior-dimensions=3d"], ["--lamino-angle=1", "--flip-rows"]])
def test_choices_are_made_where_the_sample_is(program, device, flags):
    integrals = line_integrals([(0, 0, -17, 5, 0.1)], np.arange(16) * 22.5, 48, 16, 7.5)
    noisy = integrals + np.random.default_rng(1).normal(0, 0.02, integrals.shape)
    write_scan(
        integrals=integrals, theta=np.arange(16) * 22.5, data=noisy, data_white=None, data_dark=None
    )
    words = [*RUN, "--center=7.5", "--input-kind=attenuation", "--algorithm=tv", "--device", device]
    words += ["--iterations=8", "--threads=1"]
    assert not any("doubtful" in text for text in program.json(*words, *flags)["warnings"])
    assert read_volume().max() == pytest.approx(0.1, rel=0.2)
    assert "show only air or noise" in program.json(*words, "--slices=30:38")["warnings"][-1]


def test_tv_is_not_stopped_by_its_slow_start(program, device):
    write_small()
    words = [*SMALL, *solver("tv"), "--device", device, "--subsets=1", "--init=fbp"]
    assert program.json(*words, "--tolerance=0.01")["iterations"] >= 5


def test_slabs_under_a_3d_prior_stop_together(program, device):
    balls = [(0, 0, None, 6, 0.01), (0, 0, 55, 5, 0.1)]
    write_scan(integrals=line_integrals(balls, np.arange(12) * 15, 140, 16, 7.5))
    words = [*RUN, "--center=7.5", *solver("lbfgs"), "--prior-dimensions=3d", "--device", device]
    result, volume = program.json(*words, "--tolerance=0.01"), read_volume()
    assert result["plan"]["slabs"] > 1
    assert 5 < result["iterations"] < 60
    program.json(*words, "--iterations", result["iterations"])
    assert np.array_equal(read_volume(), volume)
    warnings = program.json(*words, "--tolerance=0.01", "--iterations=2")["warnings"]
    assert "was not met in 2 iterations" in warnings[-1]


def test_a_tolerance_ends_the_run(program, device):
    write_small(140)
    words = [*SMALL, "--algorithm=cgls", "--device", device, "--tolerance=0.01"]
    result, volume = program.json(*words), read_volume()
    assert len(result["residuals"]) == result["iterations"] < 15
    assert (result["warnings"], result["plan"]["slabs"] > 1) == ([], True)
    program.json(*words, "--slices=60:80")
    assert np.array_equal(read_volume(), volume[60:80])
    assert "was not met in 2 iterations" in program.json(*words, "--iterations=2")["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        (["--subsets=37"], ["--subsets is 37", "36 views"]),
        (["--regularization=-1"], ["--regularization", "0 or more"]),
        (["--regularization=1e30"], ["regularization is 1e+30"]),
        (["--tolerance=2"], ["--tolerance is 2"]),
        (["--views=0:36:6"], ["6 views are too few", "--regularization"]),
        (["--init=nowhere.h5"], ["--init nowhere.h5", "No such file"]),
        (["--init=scan.h5"], ["--init", "this is a scan"]),
        (["--init=flat.h5"], ["--init flat.h5 is 1 x 6 x 32", "6 x 32 x 32"]),
        (["--init=nan.h5"], ["nan.h5: voxel (0, 0, 0) is nan"]),
        (["--init=nan.h5", "-o", "nan.h5"], ["is the file of --init"]),
        (["--volume-mask=zeros.h5"], ["--volume-mask zeros.h5 is 0 all over"]),
        (["--sinogram-mask=hidden.h5"], ["--sinogram-mask hidden.h5 hides every pixel"]),
        (["--init=two.h5", "--slices=0:2", "--prior-dimensions=3d"], ["ties --slices to"]),
        (["--sinogram-mask=nan.h5"], ["--sinogram-mask nan.h5", "36 x 6 x 32"]),
    ],
)
def test_bad_settings_are_refused(program, flags, naming):
    write_small()
    save("flat.h5", np.ones((6, 32)))
    save("hidden.h5", np.zeros((6, 32), "u1"))
    save("zeros.h5", np.zeros((32, 32)))
    save("two.h5", np.zeros((2, 32, 32)))
    save("nan.h5", np.full((32, 32), np.nan))
    program.refuses(*SMALL, "--algorithm=tv", *flags, naming=naming)


def test_a_fault_in_the_last_slab_of_a_guess_is_found_before_the_first(program):
    write_small(140)
    guess = np.zeros((140, 32, 32))
    guess[139, 3, 4] = np.inf
    save("guess.h5", guess)
    program.refuses(*SMALL, "--algorithm=sart", "--init=guess.h5", naming=["(139, 3, 4) is inf"])
    assert not Path(".out.h5.part").exists()


def test_settings_without_effect_are_named(program):
    write_small()
    flags = ["--subsets=2", "--regularization=1", "--prior=huber", "--photon-weights"]
    warnings = program.json(*SMALL, "--algorithm=sirt", "--iterations=1", *flags)["warnings"]
    assert sorted(text.split()[0] for text in warnings) == sorted(f.split("=")[0] for f in flags)


@pytest.mark.parametrize(
    ("columns", "views", "arc", "passes"),
    [
        (512, 512, 180, 17),
        (1024, 1024, 180, 25),
        (512, 200, 180, 30),
        (512, 512, 120, 30),
        (256, 400, 180, 30),
    ],
)
def test_tv_takes_fewer_passes_only_where_the_views_leave_no_gaps(
    program, columns, views, arc, passes
):
    angles, center = np.arange(views) * arc / views, (columns - 1) / 2
    write_scan(integrals=line_integrals(BALLS, angles, 1, columns, center), theta=angles)
    words = [
        *RUN,
        *solver("tv"),
        f"--center={center}",
        "--align=off",
        "--volume-size=8,8",
        "--no-extend-volume",
    ]
    assert program.json(*words)["iterations"] == passes


@pytest.mark.parametrize("name", ["sart", "tv"])
def test_a_pass_s_running_residual_lies_between_those_of_its_ends(program, device, name):
    write_small()
    words = [*SMALL, *solver(name), "--subsets=4", "--device", device, "--precision=fp32"]
    running = program.json(*words, "--iterations=2")["residuals"]
    exact = program.json(*words, "--iterations=2", "--tolerance=1e-30")["residuals"]
    assert exact[0] < running[0] < 1
    assert running[1] == pytest.approx(exact[1], rel=1e-6)


def test_weights_that_share_a_stack_score_as_they_do_alone(program, gpu):
    write_small(64)
    words = [*SMALL, "--algorithm=tv", "--iterations=8", "--precision=fp32"]
    alone, together = (program.json(*words, f"--device={name}") for name in ("cpu", gpu))
    for key in "values", "errors":
        expected = alone["regularization_curve"][key]
        assert together["regularization_curve"][key] == pytest.approx(expected, rel=1e-3)
    assert together["regularization"] == alone["regularization"]


def test_choices_are_recorded_and_repeat_in_any_slab(program, device):
    write_small(24)
    words = [*SMALL, "--algorithm=lbfgs", "--device", device, "--threads=2"]
    automatic = [*words, "--iterations=auto", "--init=fbp", "--volume-size=24,24"]
    result, volume = program.json(*automatic), read_volume()
    with h5py.File("out.h5") as file:
        record = file["entry/reconstruction"]
        for name in ("regularization", "iterations"):
            curve = result[f"{name}_curve"]
            assert record[f"parameters/{name}"][()] == result[name] in curve["values"]
            assert record[f"{name}_curve/errors"][:] == pytest.approx(curve["errors"], rel=1e-11)
            assert curve["errors"][curve["values"].index(result[name])] < 1.002 * min(
                curve["errors"]
            )
    given = [f"--{name}={result[name]}" for name in ("regularization", "iterations")]
    assert program.json(*automatic, *given)["regularization_curve"] is None
    assert np.array_equal(read_volume(), volume)
    flag = "--memory-limit" if device == "cpu" else "--gpu-memory-limit"
    program.json(*automatic, flag, program.limit_for(automatic, flag, slabs=3))
    assert np.array_equal(read_volume(), volume)


@pytest.mark.parametrize(
    ("beam", "columns", "rows", "views", "arc", "seed"),
    [
        ("parallel", 96, 2, 144, 180, 1),
        ("parallel", 96, 2, 24, 180, 2),
        ("parallel", 96, 2, 96, 120, 3),
        ("cone", 48, 24, 20, 360, 4),
    ],
)
def test_pictures_beat_sirts_best(program, device, beam, columns, rows, views, arc, seed):
    sizes = ["--columns", columns, "--rows", rows, "--views", views, "--arc", arc, "--seed", seed]
    program.json("simulate", "-o", "scan.h5", "--geometry", beam, "--photons=5000", *sizes)
    with h5py.File("scan.h5") as file:
        truth = file["simulation/volume"][:]

    def error(*flags):
        fixed = ["--center", (columns - 1) / 2, "--device", device, "--threads=1"]
        result = program.json(*RUN, *fixed, "--algorithm", *flags)
        return relative_error(read_volume(), truth), result

    passes, sirt = 0, []
    while len(sirt) < 2 or (sirt[-1] < 0.995 * sirt[-2]):
        more = max(passes // 4, 20)
        sirt.append(error("sirt", "--iterations", more, *["--init=last.h5"] * (passes > 0))[0])
        passes += more
        Path("out.h5").replace("last.h5")
    if views > columns:
        assert min(error("sart", "--iterations", n)[0] for n in (3, 6)) < 1.1 * min(sirt)
    assert error("sirt", "--iterations=auto")[0] < 1.15 * min(sirt)
    cgls = min(error("cgls", "--iterations", n)[0] for n in (6, 8, 10, 13, 17, 25))
    assert error("cgls", "--iterations=auto")[0] < 1.15 * cgls
    tv, result = error("tv", "--min=0")
    assert tv < 0.6 * min(sirt)
    for factor in (0.5, 2):
        weight = factor * result["regularization"]
        assert tv < 1.15 * error("tv", "--min=0", "--regularization", weight)[0]
