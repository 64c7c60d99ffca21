"""Job arrays under a real Slurm give the local result."""

import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import slurm
from pages import NASTY, read_table
from scans import line_integrals, read_volume, write_scan

SWEEP = ["--algorithm=sirt", "--device=cpu", "--vary=center=14:17:0.5", "--vary=iterations=2,1500"]


def write_small(name="scan.h5", center=15.5):
    return write_scan(
        name, line_integrals([(2, 1, None, 9, 0.02)], np.arange(0, 180, 5), 3, 32, center)
    )


@pytest.fixture
def cluster(program):
    if slurm.lacking():
        pytest.skip(f"there is no {slurm.lacking()[0]}")
    with slurm.private_cluster(program.preloading("loopback")) as started:
        yield started


@pytest.mark.lengthy
def test_a_sweep_with_a_cancelled_task_gives_the_local_result(program, cluster):
    scan, folder = write_small(f"{NASTY}\r\n.h5"), Path(f"{NASTY}\\n")
    program.json("sweep", scan, "-o", "local", *SWEEP)
    program.json("sweep", scan, "-o", folder, *SWEEP, "--slurm=3", "--sbatch=--comment=it's $HOME")
    assert [path.name for path in folder.iterdir()] == ["submit.sh"]

    tasks = re.search(r"tasks as job (\d+)", cluster.run(folder / "submit.sh", "--hold"))[1]
    assert "it's $HOME" in cluster.run("scontrol", "show", "job", tasks)
    cluster.run("scontrol", "release", f"{tasks}_1")
    slurm.wait_until(lambda: list(folder.glob(".astra_c/*/0*.json")))
    cluster.run("scancel", f"{tasks}_1")
    cluster.run("scontrol", "release", ",".join(cluster.jobs("--states=pending")))
    cluster.drain()
    assert "are not done" in (folder / "logs/merge.log").read_text()
    assert not (folder / "sweep.h5").exists()

    cluster.run(folder / "submit.sh")
    cluster.drain()
    assert np.array_equal(read_volume(folder / "sweep.h5"), read_volume("local/sweep.h5"))
    assert read_table(folder) == read_table("local")
    assert "computed 0 of" in (folder / "logs/task-0.log").read_text()
    assert not {"d", "e"} & {path.name for path in Path().rglob("*")}


@pytest.mark.lengthy
def test_a_batch_with_a_cancelled_task_gives_the_local_result(program, cluster):
    scans = [write_small(f"s{i}.h5", 15 + i / 2) for i in range(4)]
    words = [*scans, "gone.h5", "--device=cpu", "--output-type=uint16", "--output-range=shared"]
    program.run("batch", "-o", "local", *words)
    program.json("batch", "-o", "out", *words, "--slurm=2", "--overwrite")
    tasks = re.search(r"tasks as job (\d+)", cluster.run("out/submit.sh", "--hold"))[1]
    cluster.run("scancel", f"{tasks}_1")
    cluster.run("scontrol", "release", ",".join(cluster.jobs("--states=pending")))
    cluster.drain()
    assert [row["status"] for row in read_table()] == ["done", "missing"] * 2 + ["failed"]

    cluster.run("out/submit.sh", "--array=1")
    cluster.drain()
    for scan in scans:
        assert np.array_equal(read_volume(f"out/{scan}"), read_volume(f"local/{scan}"))
    timeless = [[row | {"seconds": ""} for row in read_table(name)] for name in ("out", "local")]
    assert timeless[0] == timeless[1]
    assert "wrote out/s1.h5" in Path("out/logs/task-1.log").read_text()


def options_of(program, *words, job=0):
    """What the script gives sbatch for its tasks, or for job 1, their merge."""
    program.json("sweep", "scan.h5", "-o", "out", *words)
    Path("sbatch").write_text('#!/bin/sh\necho "$@" >>../calls\necho 1\n')
    Path("sbatch").chmod(0o700)
    Path("calls").write_text("")
    mocked = os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    subprocess.run(["out/submit.sh"], env=mocked, check=True, capture_output=True)
    call = Path("calls").read_text().splitlines()[job].split()
    return dict(option.split("=", 1) for option in call if "=" in option)


def test_memory_and_time_follow_the_plan(program):
    write_small()
    heavy = ["--algorithm=sirt", "--iterations=3000", "--vary=center=8:23.75:0.25"]
    heavy += ["--volume-size=1000,1000", "--device=cpu"]
    plan = program.json("sweep", "scan.h5", "-o", "out", *heavy, "--threads=2", "--dry-run")["plan"]
    one, four = (options_of(program, *heavy, f"--slurm={count}") for count in (1, 4))
    assert plan["seconds"] < 60 * int(one["--time"]) < 5 * plan["seconds"]
    spare_minutes = 5
    assert int(four["--time"]) - spare_minutes == math.ceil(
        (int(one["--time"]) - spare_minutes) / 4
    )
    assert plan["memory"] < int(one["--mem"][:-1]) << 20 < 2 * plan["memory"] + (1 << 30)
    assert (four["--array"], "--gres" in four) == ("0-3", False)


def test_gpus_are_asked_for_on_a_node_without_any(program):
    write_small()
    words = ["--vary=center=15,16", "--slurm=9"]
    options = options_of(program, *words, "--device=cuda")
    assert (options["--gres"], options["--array"]) == ("gpu:1", "0-1")
    options = options_of(program, *words, "--sbatch=--gpus=a100:1", "--sbatch=--mem-per-gpu=8G")
    assert not {"--gres", "--mem"} & set(options)
    if shutil.which("shellcheck"):
        subprocess.run(["shellcheck", "out/submit.sh"], check=True)


def test_a_strangers_script_is_kept(program):
    write_small()
    Path("out").mkdir()
    Path("out/submit.sh").write_text("mine")
    words = ["--vary=center=15,16", "--slurm=2", "--overwrite"]
    program.refuses("sweep", "scan.h5", "-o", "out", *words, naming=["submit.sh exists"])
    assert Path("out/submit.sh").read_text() == "mine"


@pytest.mark.parametrize(
    ("site", "wanted", "unwanted"),
    [
        (["--gres=lscratch:100"], {"--gres": "gpu:1,lscratch:100"}, []),
        (["--gres=tmp:5", "--gres=gpu:a100:2"], {"--gres": "tmp:5,gpu:a100:2"}, []),
        (["--gpus-per-node=1"], {"--gpus-per-node": "1"}, ["--gres"]),
        (["--gpus-per-task=1", "--gres=tmp:5"], {"--gres": "tmp:5"}, []),
        (["--mem-per-cpu=2G"], {"--mem-per-cpu": "2G", "--gres": "gpu:1"}, ["--mem"]),
        (["--cpus-per-gpu=4"], {"--cpus-per-gpu": "4"}, ["--cpus-per-task"]),
    ],
)
def test_a_site_s_options_join_ours_or_take_their_place(program, site, wanted, unwanted):
    write_small()
    words = ["--vary=center=15,16", "--slurm=2", "--device=cuda"]
    words += [f"--sbatch={option}" for option in site]
    options = options_of(program, *words)
    assert wanted.items() <= options.items()
    assert not set(unwanted) & set(options)
    merge = options_of(program, *words, job=1)
    assert not any("gpu" in name or name == "--gres" for name in merge)


def test_an_array_keeps_to_slurm_s_default_limit(program):
    write_small()
    words = ["--vary=center=8:23:0.01", "--slurm=1500", "--device=cpu"]
    assert options_of(program, *words)["--array"] == "0-1000"
