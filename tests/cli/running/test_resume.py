"""Runs that are stopped, killed or short of disk go on to the bits of an unbroken one."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import cones
import h5py
import numpy as np
import pytest
from scans import PAGANIN, line_integrals, read_volume, write_scan
from stages import Stage
from volumes import contents

WORK = Path(".out.h5.part")
BALLS = [(1, 0, None, 5, 0.02), (2, 1, 20, 3, 0.2), (-1, 2, -40, 3, 0.1)]
CGLS = ["--algorithm=cgls", "--iterations=4", "--checkpoint-interval=0"]
ENDLESS = ["--algorithm=sirt", "--iterations=5000000", "--checkpoint-interval=0.05"]


def write_tall_scan(rows=270, columns=16, views=12):
    """It takes three slabs or more on any device."""
    degrees = np.arange(views) * 180 / views
    write_scan(integrals=line_integrals(BALLS, degrees, rows, columns, (columns - 1) / 2))
    return ["reconstruct", "scan.h5", f"--center={(columns - 1) / 2}"]


def remove(*names):
    for name in map(Path, names):
        shutil.rmtree(name) if name.is_dir() else name.unlink(missing_ok=True)


def unbroken(program, words, name):
    program.json(*words, "-o", name)
    found = contents(name)
    remove(name, f"{name}.parts", "out.raw")
    return found


def interrupt(program, words, variable, count):
    return program.run(*words, env=program.preloading("full_disk") | {variable: str(count)})


def slices_written(folder=WORK):
    text = (folder / "checkpoint").read_text() if (folder / "checkpoint").exists() else ""
    return int(text.partition("slices_written ")[2].partition("\n")[0] or 0)


def stop_after_a_slab(program, words):
    for writes in range(50, 2000, 30):
        assert interrupt(program, words, "WRITES_LEFT", writes).returncode == 1
        if slices_written():
            return slices_written()
    raise AssertionError("no slab was kept")


@contextmanager
def running(program, words, until, **options):
    with subprocess.Popen(
        program.command(*words), stderr=subprocess.PIPE, text=True, **options
    ) as run:
        try:
            while not until():
                assert run.poll() is None, run.stderr.read()
                time.sleep(0.002)
            yield run
        finally:
            run.kill()


def has_iterate():
    return any(WORK.glob("iterate_*"))


def stop_with_an_iterate(program, words):
    count = 0
    while not has_iterate():
        remove(WORK)
        count += 15
        assert interrupt(program, words, "CHANGES_LEFT", count).returncode == -signal.SIGKILL


JOBS = [
    ("out.h5", []),
    ("out.h5", ["--parts=3", "--output-type=uint16", "--preview=p.png"]),
    ("out.h5", ["--compression=gzip", *CGLS]),
    ("out.tif", ["--algorithm=sirt", "--iterations=4", "--checkpoint-interval=0"]),
    ("out", PAGANIN),
    ("out.zarr", ["--volume-size=140,32"]),
]


@pytest.mark.lengthy
@pytest.mark.parametrize(("name", "flags"), JOBS)
def test_ten_kills_at_random_moments_for_each_job(program, device, name, flags):
    words = [*write_tall_scan(270, 32, 24), *flags, "--device", device]

    def run_for(seconds):
        """From the note of its plan, which is when it begins to write. Gives how long it ran."""
        with running(program, [*words, "-o", name], lambda: True) as run:
            while " slab" not in (run.stderr.readline() or " slab"):
                pass
            start = time.monotonic()
            time.sleep(seconds) if seconds else run.wait()
        return time.monotonic() - start, run.returncode

    whole, _ = run_for(None)
    expected, moments, kills = contents(name), random.Random(f"{name}{flags}"), 0
    while kills < 10:
        remove(name, f"{name}.parts", f".{name}.part")
        was_killed = run_for(moments.uniform(0, whole))[1] == -signal.SIGKILL
        kills += was_killed
        whole *= 1 if was_killed else 0.8
        if not Path(name).exists():
            program.json(*words, "-o", name)
        assert contents(name) == expected


@pytest.mark.lengthy
@pytest.mark.parametrize("variable", ["CHANGES_LEFT", "WRITES_LEFT"])
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("out.h5", CGLS),
        ("out.h5", ["--parts=2"]),
        ("out.h5", ["--compression=lzf"]),
        ("out.tif", []),
        ("out.nrrd", []),
        ("out.nhdr", []),
        ("out.mrc", []),
        ("out.zarr", []),
        ("out", []),
    ],
)
def test_a_kill_or_a_full_disk_at_any_step(program, variable, name, flags):
    """It replaces an earlier output, which must stay whole or be gone."""
    words = [*write_tall_scan(4, 8), *flags, "--device=cpu", "--threads=1", "--overwrite"]
    words.append(f"--memory-limit={program.limit_for(words, slabs=2)}")
    expected = unbroken(program, words, name)
    program.json(*words, "-o", name, "--bin=2")
    resumed = set()
    for count in range(1000):
        earlier = contents(name)
        done = interrupt(program, [*words, "-o", name], variable, count)
        if done.returncode == 0 and "No space left" not in done.stderr:
            break
        if variable == "CHANGES_LEFT":
            assert done.returncode == -signal.SIGKILL
        else:
            assert done.returncode == 1, done.stderr
            assert f"cannot write {name}: No space left on device\n" in done.stderr
            assert (
                Path(f".{name}.part").exists() == ("work so far is kept" in done.stderr)
                or name == "out"
            )
        has_values = Path(name).exists() and Path(name.replace(".nhdr", ".raw")).exists()
        assert name == "out" or not has_values or contents(name) in (earlier, expected)
        resumed.add(program.json(*words, "-o", name)["resumed_slices"])
        assert contents(name) == expected
        assert not list(Path().rglob(".*"))
    assert resumed == {0, 2, 4}


@pytest.mark.parametrize("flags", [[], ["--parts=2"], ["--output-format=tiff-stack"]])
@pytest.mark.lengthy
def test_a_kill_as_the_output_moves_in_needs_no_overwrite(program, flags):
    words = [*write_tall_scan(2, 8), "-o", "out.h5", "--device=cpu", *flags]
    for count in range(0, 1000):
        remove(WORK)
        assert interrupt(program, words, "CHANGES_LEFT", count).returncode == -signal.SIGKILL
        if any(Path().glob("out.h5*")):
            break
    assert program.json(*words)["resumed_slices"] == 2
    assert not WORK.exists()


@pytest.mark.lengthy
def test_a_kill_between_the_halves_needs_no_overwrite(program):
    words = [*write_tall_scan(2, 8), "-o", "out.h5", "--device=cpu", "--halves"]
    for count in range(0, 1000, 5):
        remove(WORK, ".out_even.h5.part", "out.h5", "out_even.h5")
        assert interrupt(program, words, "CHANGES_LEFT", count).returncode == -signal.SIGKILL
        if Path(".out_odd.h5.part").exists():
            break
    assert program.json(*words)["resumed_slices"] == 2
    assert Path("out_odd.h5").exists()
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    "flags",
    [
        ["sart", "--tolerance=0.02", "--init=fbp"],
        ["mlem", "--subsets=3", "--iterations=auto"],
        ["tv", "--prior-dimensions=3d", "--iterations=8"],
        ["lbfgs", "--iterations=12", "--min=0", "--tolerance=0.02"],
        ["lbfgs", "--regularization=9", "--prior-dimensions=3d", "--tolerance=0.02"],
    ],
)
def test_every_solver_goes_on_with_its_whole_state(program, device, flags):
    words = [*write_tall_scan(12), "--device", device, "--threads=1", "--algorithm", *flags]
    whole, expected = program.json(*words, "-o", "out.h5"), contents("out.h5")
    remove("out.h5")
    words += ["-o", "out.h5", "--checkpoint-interval=0"]
    stop_with_an_iterate(program, words)
    done = program.run(*words, "--json")
    result = json.loads(done.stdout)
    assert (result["resumed_iterations"] > 0, "choosing" in done.stderr) == (True, False)
    assert contents("out.h5") == expected
    for key in ("iterations", "regularization", "regularization_curve", "iterations_curve"):
        assert result[key] == whole[key]


@pytest.mark.lengthy
def test_a_fitted_geometry_is_kept(program):
    Stage("full", columns=40, tilt=1.5, jitter=1).write()
    words = ["reconstruct", "scan.h5", *CGLS]
    expected = unbroken(program, words, "out.h5")
    stop_with_an_iterate(program, [*words, "-o", "out.h5"])
    result = program.json(*words, "-o", "out.h5", "--threads=1")
    assert result["resumed_iterations"] > 0
    assert result["shifts_rms"] > 0.5
    assert contents("out.h5") == expected


def test_a_changed_part_of_the_first_guess_never_resumes(program):
    words = [*write_tall_scan(12), "--device=cpu", "--threads=1"]
    program.json(*words, "-o", "guess.h5", "--parts=2")
    words += ["-o", "out.h5", "--algorithm=sart", "--init=guess.h5", "--checkpoint-interval=0"]
    stop_with_an_iterate(program, words)
    with h5py.File("guess.h5.parts/part_001.h5", "r+") as part:
        part["exchange/data"][0] = 1
    result = program.json(*words)
    assert result["resumed_iterations"] == 0
    assert "the input has changed" in result["warnings"][-1]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("algorithm", ["sirt", "cgls"])
@pytest.mark.lengthy
def test_a_cone_goes_on_from_its_saved_iteration(program, device, algorithm, stop):
    cones.write_orbit(np.arange(0, 360, 20), rows=12)
    words = ["reconstruct", "scan.h5", *cones.CONE, "--center=27.5", "--algorithm", algorithm]
    words += [
        "--device=cuda:0,0" if device == "cuda" and stop == signal.SIGTERM else f"--device={device}"
    ]
    words.append(f"--iterations={400 if device == 'cuda' else 40}")
    expected = unbroken(program, words, "out.h5")
    saving = [*words, "-o", "out.h5", "--checkpoint-interval=0"]
    with running(
        program,
        saving,
        has_iterate,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        run.send_signal(stop)
        assert run.wait() == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert not Path("out.h5").exists()
    assert program.json(*words, "-o", "out.h5", "--threads=1")["resumed_iterations"] > 0
    assert contents("out.h5") == expected


def spoil_a_digit():
    text = (WORK / "checkpoint").read_text()
    (WORK / "checkpoint").write_text(text.replace("band_rows 64", "band_rows 24"))


def touch_a_frame():
    before = os.stat("scan.h5")
    with h5py.File("scan.h5", "r+") as file:
        file["exchange/data"][0, 0, 8] += 1000
    os.utime("scan.h5", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "flags", "naming"),
    [
        (lambda: None, ["--filter=hann"], "--filter has changed"),
        (touch_a_frame, [], "the input has changed"),
        (lambda: np.savetxt("angles.txt", np.arange(12) * 15.01), [], "the input has changed"),
        (lambda: os.truncate(WORK / "volume", 5000), [], "some of it is gone"),
        (lambda: os.truncate(WORK / "checkpoint", 300), [], "is damaged"),
        (spoil_a_digit, [], "is damaged"),
        (lambda: None, ["--rings=auto"], "--rings has changed"),
    ],
)
def test_nothing_changed_or_damaged_goes_on(program, change, flags, naming):
    np.savetxt("angles.txt", np.arange(12) * 15)
    words = [*write_tall_scan(), "--angles=angles.txt", "--device=cpu"]
    stop_after_a_slab(program, [*words, "-o", "out.h5"])
    change()
    result = program.json(*words, *flags, "-o", "out.h5")
    assert result["resumed_slices"] == 0
    assert naming in result["warnings"][-1]
    assert contents("out.h5") == unbroken(program, [*words, *flags], "plain.h5")


@pytest.mark.parametrize("pattern", [b"scan.h5", b"block%b.h5"])
def test_a_changed_source_of_a_virtual_scan_is_noticed(program, pattern):
    words = [*write_tall_scan(), "--device=cpu", "-o", "out.h5"]
    words[1] = shutil.copy("scan.h5", "master.h5")
    os.symlink("scan.h5", "block0.h5")
    with h5py.File("master.h5", "r+") as file:
        shape, many = file["exchange/data"].shape, h5py.h5s.UNLIMITED
        del file["exchange/data"]
        whole = h5py.h5s.create_simple(shape, (many, *shape[1:]))
        whole.select_hyperslab((0, 0, 0), (many if b"%" in pattern else 1, 1, 1), shape, shape)
        terms = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        terms.set_virtual(whole, pattern, b"exchange/data", h5py.h5s.create_simple(shape))
        h5py.h5d.create(file["exchange"].id, b"data", h5py.h5t.NATIVE_UINT16, whole, terms)
    stop_after_a_slab(program, words)
    touch_a_frame()
    assert program.json(*words)["resumed_slices"] == 0


def test_another_scan_of_the_same_size_and_times_does_not_go_on(program):
    words = [*write_tall_scan(), "--device=cpu", "-o", "out.h5"]
    os.link("scan.h5", "other.h5")
    stop_after_a_slab(program, words)
    assert program.json("reconstruct", "other.h5", *words[2:])["resumed_slices"] == 0


def test_a_gpu_that_is_away_costs_no_work(program, gpu):
    words = [*write_tall_scan(), "-o", "out.h5"]
    finished = stop_after_a_slab(program, words)
    done = program.run(*words, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert (done.returncode, "start afresh with --device cpu" in done.stderr) == (1, True)
    assert program.json(*words)["resumed_slices"] == finished


def kill_as_it_moves_in(program, words):
    for count in range(1000):
        remove(WORK)
        assert interrupt(program, words, "CHANGES_LEFT", count).returncode == -signal.SIGKILL
        if (WORK / "checkpoint").exists() and "stamp 0" not in (WORK / "checkpoint").read_text():
            return


@pytest.mark.lengthy
def test_a_whole_file_in_the_work_folder_replaces_no_stranger_and_is_not_taken_for_an_older(
    program,
):
    words = [*write_tall_scan(2, 8), "-o", "out.h5", "--device=cpu", "--overwrite"]
    program.json(*words, "--bin=2")
    kill_as_it_moves_in(program, words)
    os.rename("out.h5", "older.h5")
    Path("out.h5").write_text("mine")
    assert "even --overwrite keeps it" in program.run(*words).stderr
    os.rename("older.h5", "out.h5")
    os.remove(WORK / "volume")
    assert program.json(*words)["resumed_slices"] == 0
    assert read_volume().shape == (2, 8, 8)


def test_a_stack_that_lost_a_slice_on_its_way_in_is_made_again(program):
    words = [*write_tall_scan(2, 8), "-o", "out.h5", "--device=cpu", "--output-format=tiff-stack"]
    kill_as_it_moves_in(program, words)
    os.remove(WORK / "volume" / "slice_00001.tif")
    assert program.json(*words)["resumed_slices"] == 0
    assert len(os.listdir("out.h5")) == 2


def test_a_refusal_or_a_dry_run_keeps_the_work_and_other_means_go_on_from_it(program, device):
    words = [*write_tall_scan(), "--device", device]
    expected = unbroken(program, [*words, "--preview=whole.png"], "out.h5")
    thin = (
        f"--memory-limit={program.limit_for(words, slabs=6)}" if device == "cpu" else "--threads=2"
    )
    words += ["-o", "out.h5"]
    scan = Path("scan.h5").read_bytes(), os.stat("scan.h5").st_ctime_ns
    finished = stop_after_a_slab(program, words)
    assert program.run(*words, "--filter=hann", "--memory-limit=1M").returncode == 1
    assert "would remove" in program.json(*words, "--filter=hann", "--dry-run")["warnings"][0]
    assert program.json(*words, "--dry-run")["resumed_slices"] == finished
    assert program.json(*words, thin, "--preview=p.png")["resumed_slices"] == finished
    assert contents("out.h5") == expected
    assert Path("p.png").read_bytes() == Path("whole.png").read_bytes()
    assert (Path("scan.h5").read_bytes(), os.stat("scan.h5").st_ctime_ns) == scan


def test_fdk_keeps_its_cuts_or_says_that_they_no_longer_fit(program):
    cones.write_orbit(np.arange(0, 360, 18))  # too few for a trial volume, which needs more
    words = ["reconstruct", "scan.h5", *cones.CONE, "--center=27.5", "--device=cpu"]
    some, less = (f"--memory-limit={program.limit_for(words, slabs=n)}" for n in (2, 8))
    expected = unbroken(program, [*words, some], "out.h5")
    words += ["-o", "out.h5"]
    assert interrupt(program, [*words, some], "WRITES_LEFT", 25).returncode == 1
    refused = program.run(*words, less)
    assert (refused.returncode, "remove that folder" in refused.stderr) == (1, True)
    assert program.json(*words)["resumed_slices"] == 16
    assert contents("out.h5") == expected


def test_a_scan_that_changes_under_a_run_draws_a_warning(program):
    words = [*write_tall_scan(2), "-o", "out.h5", "--device=cpu", "--threads=1"]
    with running(
        program,
        [*words, "--algorithm=sirt", "--iterations=300", "--checkpoint-interval=0"],
        has_iterate,
    ) as run:
        os.utime("scan.h5")
        assert "changed while they were read" in run.communicate()[1]


def test_a_later_checkpoint_is_left_alone(program):
    words = [*write_tall_scan(2), "-o", "out.h5"]
    WORK.mkdir()
    (WORK / "checkpoint").write_text("astra_c checkpoint 3\n")
    done = program.run(*words)
    assert (done.returncode, "a later astra_c" in done.stderr) == (2, True)
    assert os.listdir(WORK) == ["checkpoint"]


@pytest.mark.parametrize("has_locks", [True, False])
def test_two_runs_cannot_share_an_output(program, has_locks):
    words = [*write_tall_scan(2), "-o", "out.h5", "--device=cpu", "--threads=1"]
    environment = None if has_locks else program.preloading("no_locks")
    with running(program, [*words, *ENDLESS], has_iterate, env=environment) as first:
        for flags in ([], ENDLESS):
            second = program.run(*words, *flags, "--overwrite", env=environment)
            assert second.returncode == 2
            assert f"another run (process {first.pid} on " in second.stderr
        assert first.poll() is None
    program.json(*words, env=environment)
    assert read_volume().shape == (2, 16, 16)


def test_a_stop_that_is_not_heeded_ends_the_program_all_the_same(program):
    """Its notes go into a pipe that is full, so it stands still."""
    ours, theirs = os.pipe()
    os.set_blocking(theirs, False)
    with open(theirs, "wb", buffering=0, closefd=False) as pipe:
        while pipe.write(b"."):
            pass
    os.set_blocking(theirs, True)
    with subprocess.Popen(
        program.command(*write_tall_scan(2), "-o", "out.h5"), stderr=theirs
    ) as run:
        while not WORK.exists():
            time.sleep(0.002)
        time.sleep(0.3)
        run.terminate()
        try:
            assert run.wait(60) == 128 + signal.SIGTERM
        finally:
            run.kill()
    os.close(ours)
    os.close(theirs)
