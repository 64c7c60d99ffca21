"""Usage, what a run does to the files around it, and the smaller commands."""

import os
import pty
import re
import resource
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from scans import disc_mean, read_volume, relative_error, write_scan

RUN = ("reconstruct", "scan.h5", "-o", "out.h5")
FAN = ("--geometry=fan", "--source-distance=500", "--detector-distance=0")
COMMANDS = ("reconstruct", "info", "preprocess", "simulate", "project", "selftest", "bench")
ANALYSES = ("edges", "segment", "tessellate")


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        (["--algorithm", "art"], ['"art"', "fbp/fdk|sirt|cgls"]),
        (["--algo", "sirt"], ["no option --algo"]),
        (["--no-center"], ["no option --no-center"]),
        (["--center"], ["--center needs a value"]),
        (["--center", "nan"], ['--center cannot be "nan"']),
        (["--center", "63,5"], ['--center cannot be "63,5"']),
        (["--center", "500"], ["off the detector", "0 to 127"]),
        (["--iterations", "0"], ["--iterations", "whole number"]),
        (["--iterations", "99999999999999999999"], ["--iterations"]),
        (["--slices", "1"], ["--slices", "A:B"]),
        (["--slices", "1:1"], ["--slices", "A:B"]),
        (["--slices", "0:3"], ["--slices", "2 rows"]),
        (["--pixel-size", "3in"], ["--pixel-size", "um"]),
        (["--pixel-size", "-1"], ["--pixel-size", "above 0"]),
        (["--voxel-size", "1e-7"], ["--voxel-size", "limit"]),
        (["--min", "2", "--max", "1"], ["--min (2)", "--max (1)"]),
        (["--relaxation", "2"], ["--relaxation"]),
        (["--angle-start", "5"], ["--angle-step"]),
        (["--device", "cuda:x"], ["cuda:N"]),
        (["--preview", "out.h5"], ["out.h5 must end in .png"]),
        (["--preview", "absent/p.png"], ["absent/p.png", "folder does not exist"]),
        (["--preview", "p.jpg"], ["must end in .png"]),
        (["--voxel-size", "2um"], ["--pixel-size"]),
        (["--voxel-size", "1,2"], ["one length above 0 or three"]),
        (["--volume-center", "1"], ["two or three lengths"]),
        (["--source-distance", "100"], ["would ignore --source-distance", "--geometry"]),
        (["--axis-offset", "1"], ["would ignore --axis-offset"]),
        (["--vectors", "v.txt"], ["would ignore --vectors"]),
        (["--geometry", "cone-vec"], ["needs --vectors"]),
        (["--geometry", "cone"], ["needs --source-distance and --detector-distance"]),
        ([*FAN, "--source-distance=30"], ["source at (0, -30, 0) is inside the volume"]),
        ([*FAN, "--detector-distance=-5"], ["detector distance is -5"]),
        ([*FAN, "--volume-size=9,9,9"], ["2 rows", "9 slices", "--slices"]),
        (["--lamino-angle", "90"], ["90 degrees"]),
        (["other.h5"], ['"other.h5"']),
    ],
)
def test_bad_usage_is_refused(program, flags, naming):
    write_scan()
    program.refuses(*RUN, *flags, naming=naming)


def test_help_and_missing_words(program):
    program.refuses("reconstruct", "scan.h5", naming=["-o is missing"])
    program.refuses("info", naming=["the scan is missing"])
    program.refuses("rebuild", naming=['no command "rebuild"'])
    for command in COMMANDS:
        assert command in program.run("--help").stdout
        assert "--json" in program.run(command, "--help").stdout


@pytest.mark.parametrize(("commands", "page"), [(COMMANDS, "command-line"), (ANALYSES, "analysis")])
def test_the_manual_lists_every_flag(program, commands, page):
    manual = (Path(__file__).parents[3] / "docs" / f"{page}.md").read_text()
    for command in commands:
        flags = re.findall(r"^  (--[a-z-]+)", program.run(command, "--help").stdout, re.M)
        assert flags
        assert [flag for flag in flags if not re.search(f"{flag}[ `]", manual)] == []


def test_no_freed_memory_is_read_as_hdf5_closes_a_file(program):
    """The sanitizers do not see into HDF5."""
    environment = os.environ | {
        "MALLOC_PERTURB_": "165",
        "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
    }
    program.json("simulate", "-o", "scan.h5", "--columns=16", "--views=16", env=environment)
    program.json(*RUN, env=environment)


def test_no_file_is_lost(program):
    write_scan()
    program.json(*RUN, "--preview=p.png")
    program.refuses(*RUN, naming=["out.h5 exists", "--overwrite"])
    assert program.json(*RUN, "--overwrite", "--preview=p.png", "--slices=:1")["shape"][0] == 1
    program.refuses(*RUN, "--overwrite", "--angle-step=0", naming=["one angle"])

    write_scan("other.h5")
    Path("photo.png").write_bytes(b"\x89PNG of something else")
    program.refuses(*RUN, "--overwrite", "-o", "./scan.h5", naming=["the scan itself"])
    program.refuses(*RUN, "--overwrite", "-o", "other.h5", naming=["even --overwrite"])
    program.refuses(*RUN, "--overwrite", "--preview=photo.png", naming=["photo.png"])
    program.refuses("simulate", "-o", "out.h5", "--overwrite", naming=["even --overwrite"])


def test_a_limit_on_file_size_is_met_before_the_work(program):
    write_scan()
    program.refuses(
        *RUN,
        naming=["cannot write out.h5", "ulimit -f"],
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (140000, 140000)),
    )


def test_what_cannot_fit_or_run_fails_at_once(program):
    write_scan()
    program.refuses(*RUN, "--volume-size=9000000,9000000", naming=["GiB"], status=1)
    program.refuses(*RUN, "--device=cuda:99", naming=["CUDA"], status=1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_shows_time_left_and_a_signal_stops_the_run(program, device, stop):
    write_scan()
    ours, theirs = pty.openpty()
    flags = ["--algorithm=sirt", "--iterations=5000000", "--device", device, "--preview=p.png"]
    with subprocess.Popen(
        program.command(*RUN, *flags),
        stderr=theirs,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as run:
        os.close(theirs)
        shown = b""
        while not re.search(rb"\r\[[#.]+\] +\d+% +\d+:\d\d:\d\d left", shown):
            shown += os.read(ours, 1000)
        run.send_signal(stop)
        assert run.wait() == 128 + stop
    os.close(ours)
    assert [path.name for path in Path().iterdir()] == ["scan.h5"]


@pytest.mark.parametrize("phantom", ["pebble", "disc", "markers"])
def test_a_simulated_scan_gives_back_its_truth(program, phantom):
    flags = ["--phantom", phantom, "--columns=256", "--rows=5", "--views=360", "--center=130.3"]
    assert program.json("simulate", "-o", "scan.h5", *flags)["shape"] == [360, 5, 256]
    result = program.json(*RUN)
    assert result["center"] == pytest.approx(130.3, abs=0.25)
    assert (result["voxel_size"], result["warnings"]) == ([0.01] * 3, [])
    with h5py.File("scan.h5") as file:
        truth = file["simulation/volume"][:]
    volume = read_volume()
    assert relative_error(volume, truth) < 0.15
    assert np.median(volume[truth > 0] / truth[truth > 0]) == pytest.approx(1, abs=0.01)
    if phantom == "disc":
        assert disc_mean(volume, 80) == pytest.approx(1, rel=0.01)


def test_bench_times_the_analyses(program, gpu):
    rows = program.json("bench", "--case=analysis256", f"--device={gpu}", "--repeats=1")["results"]
    sobel, watershed = (
        next(r for r in rows if r["operation"] == n) for n in ("Sobel", "watershed")
    )
    assert sobel["rate"] == pytest.approx(8 * 256**3 / sobel["seconds"] / 1e9)
    assert 5000 < int(watershed["detail"].split()[0]) < 12000


@pytest.mark.lengthy
def test_bench_reports_rates_that_follow_from_its_times(program):
    report = program.json("bench", "--case=arrays", "--device=cpu", "--repeats=1")
    rows = {row["operation"]: row for row in report["results"]}
    gigabytes = 64 * 1024 * 1024 * 4 / 1e9
    for operation, passes in [("copy", 2), ("add product", 4), ("sum", 1)]:
        assert rows[operation]["rate"] * rows[operation]["seconds"] == pytest.approx(
            passes * gigabytes
        )
