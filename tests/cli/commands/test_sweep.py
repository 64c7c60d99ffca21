"""Each point of a sweep is its single run, whatever it shares with the others."""

import itertools
import shutil
import signal
from pathlib import Path

import cones
import h5py
import numpy as np
import pytest
from pages import column, read_table
from scans import PAGANIN, line_integrals, read_volume, relative_error, write_scan

BALLS = [(3, -2, None, 14, 0.02), (6, 2, 1, 4, 0.05), (-4, -6, -1, 3, 0.08)]
SWEEP = ("sweep", "scan.h5", "-o", "out")
CONE = ["--geometry=cone", "--source-distance=150", "--detector-distance=150", "--pixel-size=2"]
FAN = ["--geometry=fan", *CONE[1:]]
CENTERS = "center=22.75,23.25,24.25,25.25"


def write_noisy(rows=6, views=40, turn=180):
    degrees = np.arange(views) * turn / views
    clean = line_integrals(BALLS, degrees, rows, 48, 24.25)
    noise = np.random.default_rng(1).normal(0, 0.01, clean.shape)
    write_scan(integrals=clean + noise, theta=degrees)


def vary(*settings):
    return [f"--vary={setting}" for setting in settings]


def flags_of(row, names):
    return [f"--{name}={row[name]}" for name in names]


def assert_points_are_single_runs(program, flags, varied, device, bound=1e-4):
    """CGLS and L-BFGS are compared by their residual, as rounding moves their iterates."""
    flags = [*flags, f"--device={device}", "--precision=fp32"]
    report = program.json(*SWEEP, *flags, *vary(*varied))
    points, names = read_volume("out/sweep.h5"), [setting.split("=")[0] for setting in varied]
    with h5py.File("out/sweep.h5") as file:
        voxel = file["exchange/data"].attrs["voxel_size"][2]
    grid = ["--slices={}:{}".format(*report["slices"]), f"--voxel-size={voxel}"]
    grid.append("--volume-size={2},{1}".format(*report["shape"]))
    for row, point in zip(read_table(), points, strict=True):
        words = ["reconstruct", "scan.h5", "-o", "one.h5", "--overwrite", *flags, *grid]
        single = program.json(*words, *flags_of(row, names))
        is_krylov = single["algorithm"] in ("cgls", "lbfgs")
        assert relative_error(point, read_volume("one.h5")) < (2e-2 if is_krylov else bound), row
        if "residuals" in single:
            expected = pytest.approx(single["residuals"][-1], rel=1e-2 if is_krylov else 1e-3)
            assert float(row["residual"]) == expected, row
    return report


TV = ["--algorithm=tv", "--min=0", "--subsets=4"]
SHARING = {  # flags, what varies, and then the openings, corrections and runs that it takes
    "fbp": ([], [CENTERS, "filter=ramp,hann"], (1, 1, 2)),
    "tv": (TV, ["center=23.25,25.25", "regularization=0,30", "iterations=5,2"], (1, 1, 1)),
    "cgls": (["--algorithm=cgls", "--iterations=4"], [CENTERS, "regularization=0,50"], (1, 1, 2)),
    "lbfgs": (
        ["--algorithm=lbfgs", "--iterations=4", "--photon-weights", "--slices=2:4"],
        ["prior=huber,tikhonov", "regularization=3,100", "center=23,25"],
        (1, 1, 2),
    ),
    "algorithms": (
        ["--iterations=3", "--init=fbp", "--volume-mask=circle"],
        ["algorithm=fbp,sirt,sart,mlem", "center=23,25"],
        (1, 1, 4),
    ),
    "tolerance": (
        ["--algorithm=sirt", "--tolerance=0.05"],
        ["center=20,24", "iterations=3,40"],
        (1, 1, 1),
    ),
    "3d prior": (
        [*TV, "--prior-dimensions=3d"],
        ["regularization=0,30", "iterations=2,3"],
        (1, 2, 2),
    ),
    "auto": (["--algorithm=cgls"], ["iterations=2,auto", "regularization=10,auto"], (1, 1, 4)),
    "corrections": (
        ["--center=24.25"],
        ["rings=off,sort", "beam-hardening=1,0;1,0.3", "filter=ramp,hann"],
        (1, 4, 4),
    ),
    "reading": ([], ["views=::2,:30", "center=auto,24", "mask-circle=0.5,1"], (4, 4, 8)),
    "padding": (["--pad=1.5"], ["center=23,24"], (2, 2, 2)),
    "tilt": (["--detector-tilt=2"], ["center=23,24", "filter=ramp,hann"], (1, 2, 4)),
}


@pytest.mark.parametrize("case", SHARING)
@pytest.mark.lengthy
def test_points_equal_single_runs_and_share_their_work(program, device, case):
    flags, varied, shared = SHARING[case]
    write_noisy()
    report = assert_points_are_single_runs(program, flags, varied, device)
    assert (report["openings"], report["corrections"], report["runs"]) == shared


@pytest.mark.parametrize(
    ("flags", "varied"),
    [
        ([], ["center=24,12,13"]),  # whose weights differ, as two are offset
        (FAN, ["center=23,24,30", "algorithm=fbp,sirt"]),
        (FAN, ["source-distance=150,300"]),
        ([*CONE, "--iterations=2"], ["center=23,24", "algorithm=fbp,cgls"]),
        ([*CONE, *TV, "--init=fbp", "--center=24"], ["regularization=1,30", "iterations=1,2"]),
        (["--center=24", "--volume-size=48,48,6"], ["lamino-angle=0,5"]),
    ],
)
@pytest.mark.lengthy
def test_points_of_a_full_turn_equal_single_runs(program, device, flags, varied):
    write_noisy(turn=360)
    assert_points_are_single_runs(program, ["--iterations=3", *flags], varied, device)


def test_batched_variants_have_their_own_masks_and_first_guess(program, device):
    write_noisy()
    random = np.random.default_rng(2)
    with h5py.File("side.h5", "w") as file:
        file["rays"] = random.random((40, 6, 48)) > 0.1
        file["voxels"] = random.random((6, 48, 48)) > 0.1
        file["guess"] = 0.01 * random.random((6, 48, 48))
    flags = ["--sinogram-mask=side.h5::rays", "--volume-mask=side.h5::voxels", "--slices=1:4"]
    flags += ["--init=side.h5::guess", "--iterations=3"]
    assert_points_are_single_runs(program, flags, ["algorithm=fbp,sart", "center=23,26"], device)


def test_one_slice_has_the_margins_that_paganin_needs(program, device):
    write_noisy(rows=40)
    flags = [*PAGANIN, "--center=24.25", f"--device={device}", "--precision=fp32"]
    program.json(*SWEEP, *flags, "--vary=paganin=1:100:x10")
    for value, point in zip((1, 10, 100), read_volume("out/sweep.h5"), strict=True):
        program.json("reconstruct", "scan.h5", "-o", f"{value}.h5", *flags, f"--paganin={value}")
        assert relative_error(point[0], read_volume(f"{value}.h5")[20]) < 1e-3


def test_mixed_precision_rides_the_tensor_kernel(program, gpu):
    write_noisy()
    flags = [*TV, "--iterations=5", "--device=cuda"]
    program.json(*SWEEP, *flags, *vary("center=22:26:1", "regularization=3,30"))
    assert '"tensor"' in next(Path("out/.astra_c").glob("*/00000.json")).read_text()
    for row, point in zip(read_table(), read_volume("out/sweep.h5"), strict=True):
        own = flags_of(row, ["center", "regularization"])
        program.json("reconstruct", "scan.h5", "-o", "one.h5", "--overwrite", *flags, *own)
        assert relative_error(point[0], read_volume("one.h5")[3]) < 5e-3


def test_other_bins_give_the_slice_that_has_the_same_rows(program):
    write_noisy(rows=12)
    program.json(*SWEEP, "--center=24.25", "--slices=6:9", "--vary=bin=1,2")
    grid = ["--center=24.25", "--voxel-size=1", "--volume-size=48,48"]
    program.json("reconstruct", "scan.h5", "-o", "one.h5", "--bin=2", *grid)
    assert relative_error(read_volume("out/sweep.h5")[1], read_volume("one.h5")[[3, 3, 4]]) < 1e-4


@pytest.mark.parametrize(
    ("varied", "values"),
    [
        ("center=23.9:24.2:0.1", ["23.9", "24", "24.1", "24.2"]),
        ("center=25:23:-1", ["25", "24", "23"]),
        ("min=-0.2:0.1:0.1", ["-0.2", "-0.1", "0", "0.1"]),
        ("--regularization=0,0.001:0.1:x10", ["0", "0.001", "0.01", "0.1"]),
        ("iterations=1:4:x1.5", ["1", "2", "3"]),
        ("pixel_size=1um:2um:0.5um", ["0.001mm", "0.0015mm", "0.002mm"]),
        ("exclude-views=1,2;3:5", ["1,2", "3:5"]),
    ],
)
def test_steps_include_their_stop(program, varied, values):
    write_noisy(rows=1, views=8)
    program.json(*SWEEP, "--center=24", f"--vary={varied}")
    assert [next(iter(row.values())) for row in read_table()] == values


def test_rows_follow_the_grid_with_the_last_setting_fastest(program):
    write_noisy()
    program.json(*SWEEP, *vary("filter=hann,ramp", "center=25,23.5,24"))
    expected = list(itertools.product(["hann", "ramp"], [25, 23.5, 24]))
    assert [(row["filter"], float(row["center"])) for row in read_table()] == expected
    with h5py.File("out/sweep.h5") as file:
        points = file["entry/sweep/points"]
        assert list(zip(points["filter"].asstr(), points["center"], strict=True)) == expected
        assert file["exchange/data"].shape == (6, 1, 48, 48)
        assert (file.attrs["format"], file.attrs["format_version"]) == ("astra_c sweep", 1)


@pytest.mark.parametrize(
    ("words", "naming"),
    [
        ([], ["nothing is varied"]),
        (vary("centre=1,2"), ['no setting "centre"']),
        (vary("center"), ["NAME=A,B,C"]),
        (vary("center="), ["empty value"]),
        (vary("center=25:20:1"), ["is empty"]),
        (vary("center=20:25:0"), ["is empty"]),
        (vary("regularization=0:1:x2"), ["is empty"]),
        (vary("center=20:25"), ["START:STOP:STEP"]),
        (vary("center=0:1e30:1"), ["1e+30 points", "10000"]),
        (vary("center=0:40:0.1", "min=0:1:0.01"), ["40501 points"]),
        (vary("filter=ramp,sharp"), ['"sharp"']),
        (vary("iterations=1:2:0.5"), ["whole number"]),
        (vary("center=1", "center=2"), ["twice"]),
        (vary("voxel-size=1,2"), ["one output grid"]),
        (vary("compression=none,gzip"), ["does not change"]),
        (vary("center=24,25,60"), ["--center=60", "off the detector"]),
        (vary("bin=1,99"), ["--bin=99"]),
        (["--algorithm=sart", *vary("subsets=2,99")], ["--subsets=99", "40 views"]),
        (["--algorithm=tv", *vary("regularization=1,1e-30")], ["1e-30"]),
        ([*vary("center=24"), "--best-by=truth"], ["--truth"]),
        ([*vary("center=24"), "--truth=scan.h5"], ["--truth", "this is a scan"]),
        ([*vary("center=24"), "--holdout", "--views=:6"], ["too few"]),
        ([*vary("center=24"), "--shard=3/2"], ["I/N"]),
        ([*vary("center=24"), "--shard=0/2", "--merge"], ["--merge"]),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(program, words, naming):
    write_noisy()
    program.refuses(*SWEEP, *words, naming=naming)


def results(folder="out"):
    return read_volume(f"{folder}/sweep.h5").tobytes(), read_table(folder)


GRID = [*TV, "--holdout", *vary(CENTERS, "regularization=3:48:x4", "iterations=2,3")]


def test_shards_give_the_same_bits_and_a_rerun_does_only_what_is_missing(program, device):
    write_noisy()
    words = [*GRID, f"--device={device}"]
    program.json("sweep", "scan.h5", "-o", "whole", *words)
    counts = [program.json(*SWEEP, *words, f"--shard={i}/3")["computed"] for i in (1, 3, 0)]
    assert counts == [8, 8, 0]
    assert not Path("out/sweep.h5").exists()
    program.refuses(*SWEEP, *words, "--merge", naming=["8 of the 24"], status=1)
    next(Path("out/.astra_c").glob("*/*.f32")).write_bytes(b"cut short")
    assert program.json(*SWEEP, *words)["computed"] == 9
    assert results() == results("whole")
    assert not list(Path("out").rglob("*.f32"))

    Path("out/best.cfg").write_text("edited")
    Path("out/results.csv").unlink()
    assert program.json(*SWEEP, *words)["computed"] == 0
    assert results() == results("whole")
    assert Path("out/best.cfg").read_text() == "edited"


@pytest.mark.lengthy
@pytest.mark.parametrize("variable", ["CHANGES_LEFT", "WRITES_LEFT"])
def test_a_kill_or_a_full_disk_at_any_moment_loses_nothing(program, variable):
    write_noisy(rows=1, views=8)
    words = ["--center=24", "--device=cpu", *vary("filter=ramp,hann")]
    program.json("sweep", "scan.h5", "-o", "whole", *words)
    for count in itertools.count():
        environment = program.preloading("full_disk") | {variable: str(count)}
        status = program.run(*SWEEP, *words, env=environment).returncode
        assert status in (0, -signal.SIGKILL if variable == "CHANGES_LEFT" else 1)
        program.json(*SWEEP, *words)
        assert results() == results("whole")
        shutil.rmtree("out")
        if status == 0:
            break
    assert count > 5


@pytest.mark.parametrize("case", ["stack", "cone"])
def test_a_memory_limit_changes_no_point(program, device, case):
    if case == "stack":
        write_noisy(rows=70)
        words = [*TV, "--iterations=2", "--slices=0:70", *vary("regularization=3,30")]
    else:
        cones.write_orbit(np.arange(0, 360, 10))
        words = [*CONE, "--slices=0:32", *vary("filter=ramp,hann")]
    words += ["--center=24", f"--device={device}", "--precision=fp32"]
    flag, key = ("--memory-limit", "memory") if device == "cpu" else ("--gpu-memory-limit", None)
    plan = program.json("sweep", "scan.h5", "-o", "whole", *words)["plan"]
    limit = plan[key or "gpu_memory"] - 1
    assert program.json(*SWEEP, *words, f"{flag}={limit}")["plan"][key or "gpu_memory"] <= limit
    assert relative_error(read_volume("out/sweep.h5"), read_volume("whole/sweep.h5")) < 1e-5
    if case == "stack":
        assert column("residual") == pytest.approx(column("residual", "whole"), rel=1e-6)


def test_another_sweep_is_only_replaced_with_overwrite(program):
    write_noisy()
    program.json(*SWEEP, "--vary=center=23,24")
    before = results()
    program.refuses(*SWEEP, "--vary=center=23,25", naming=["--vary center", "--overwrite"])
    program.refuses(*SWEEP, "--vary=center=23,24", "--zingers", naming=["--zingers has changed"])
    program.refuses("batch", "scan.h5", "-o", "out", naming=["holds a sweep"])
    write_noisy(views=30)
    program.refuses(*SWEEP, "--vary=center=23,24", naming=["the input has changed"])
    assert results() == before
    assert program.json(*SWEEP, "--vary=center=23,24", "--overwrite")["computed"] == 2
    assert results() != before
    assert len(list(Path("out/.astra_c").glob("*/request.json"))) == 1


def test_a_strangers_files_are_kept(program):
    write_noisy()
    Path("out").mkdir()
    Path("out/results.csv").write_text("mine")
    program.refuses(*SWEEP, "--vary=center=23,24", "--overwrite", naming=["results.csv exists"])
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_a_folder_from_a_later_release_is_refused(program):
    write_noisy()
    program.json(*SWEEP, "--vary=center=23,24")
    Path("out/.astra_c/format.json").write_text('{"kind": "sweep", "version": 3}')
    program.refuses(*SWEEP, "--vary=center=23,24", naming=["later astra_c"])
