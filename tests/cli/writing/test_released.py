"""What a release stored still opens. tests/released/write.sh says how the files were made."""

import json
import os
import re
import subprocess
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from pages import read_table
from scans import read_volume, relative_error

RELEASES = sorted(Path(__file__).parents[2].glob("released/*.tar.xz"))
CPU = ["--device=cpu", "--precision=fp32", "--center=7.5"]
SWEEP = ["sweep", "scan.h5", *CPU, "--algorithm=sirt", "--vary=min=0,0.01"]
BATCH = ["batch", "scan.h5", "other.h5", *CPU, "--algorithm=sirt"]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name, autouse=True)
def unpacked(request, program, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall()
    for name, value in program.preloading("same_place").items():
        monkeypatch.setenv(name, value)


def projected(program, volume):
    program.json("project", volume, "-o", "seen.h5", "--overwrite", "--views=16", "--device=cpu")
    return read_volume("seen.h5")


@pytest.mark.parametrize("name", ["volume.h5", "packed.h5", "parted.h5", "volume.tif", "slices"])
def test_a_volume_opens_with_its_scale_and_can_be_replaced(program, name):
    assert relative_error(projected(program, name), read_volume("projected.h5")) < 1e-3
    parts = ["--parts=3"] * (name == "parted.h5")
    program.json("reconstruct", "scan.h5", "-o", name, *CPU, "--overwrite", *parts)
    assert relative_error(projected(program, name), read_volume("projected.h5")) < 1e-3


def test_a_part_opens_by_itself(program):
    program.json("edges", "parted.h5.parts/part_001.h5", "-o", "edges.h5")
    assert read_volume("edges.h5").shape == (2, 8, 16)


@pytest.mark.parametrize("name", ["scan.h5", "corrected.h5"])
def test_a_computed_scan_gives_the_volume_that_it_gave(program, name):
    program.json("reconstruct", name, "-o", "out.h5", *CPU)
    assert relative_error(read_volume(), tifffile.imread("volume.tif")) < 1e-5


def test_a_projected_scan_keeps_its_geometry(program):
    info = program.json("info", "projected.h5")
    assert (info["input_kind"], info["pixel_size"]) == ("attenuation", pytest.approx(0.01))


def test_an_analysis_opens_and_can_be_replaced_with_its_table(program):
    heading, labels = Path("labels.csv").read_text().splitlines()[0], read_volume("labels.h5")
    program.json("segment", "labels.h5", "-o", "again.h5", "--threshold=0.5", "--smooth=0")
    assert np.array_equal(read_volume("again.h5") > 0, labels > 0)
    program.json("segment", "volume.h5", "-o", "labels.h5", "--overwrite")
    assert Path("labels.csv").read_text().startswith(heading)


def test_a_sweep_s_config_file_is_taken(program):
    result = program.json("reconstruct", "scan.h5", "-o", "out.h5", "--config=sweep/best.cfg")
    assert (result["algorithm"], result["center"]) == ("sirt", 7.5)
    assert read_volume().min() == pytest.approx(0.01)


def test_a_finished_sweep_is_scored_again_as_it_stands(program):
    before = read_volume("sweep/sweep.h5")
    result = program.json(*SWEEP, "-o", "sweep", "--truth=scan.h5")
    assert (result["computed"], result["best"]["by"]) == (0, "truth_error")
    assert np.array_equal(read_volume("sweep/sweep.h5"), before)
    os.utime("scan.h5")
    program.refuses(*SWEEP, "-o", "sweep", naming=["another sweep", "--overwrite"])


def test_a_finished_batch_is_done_until_a_scan_changes(program):
    before = read_volume("batch/scan.h5")
    assert program.json(*BATCH, "-o", "batch")["computed"] == 0
    assert [row["status"] for row in read_table("batch")] == ["done"] * 2
    os.utime("other.h5")
    assert program.json(*BATCH, "-o", "batch", "--overwrite")["computed"] >= 1
    assert read_volume("batch/scan.h5").shape == before.shape


def iterations_of(volume):
    with h5py.File(volume) as file:
        return file["entry/reconstruction/parameters/iterations"][()]


def run_script(program, folder, *tasks):
    """As Slurm would, with this program and this folder in place of those that it names."""
    text = Path(folder, "submit.sh").read_text()
    text = re.sub(r"cd '.*'\n    exec '.*?'", f"exec '{program.command('batch')[0]}'", text)
    for task in tasks:
        step = "merge" if task is None else "task"
        own = os.environ | {"SLURM_ARRAY_TASK_ID": str(task)}
        done = subprocess.run(["bash", "-c", text, "submit.sh", step], env=own, check=False)
    return done.returncode


@pytest.mark.parametrize("by_script", [False, True])
def test_an_unfinished_sweep_is_redone_whole(program, by_script):
    if by_script:
        assert run_script(program, "half_sweep", 1, None) != 0
        assert run_script(program, "half_sweep", 0, 1, None) == 0
    else:
        assert program.json(*SWEEP, "-o", "half_sweep")["computed"] == 2
    program.json(*SWEEP, "-o", "fresh")
    assert np.array_equal(read_volume("half_sweep/sweep.h5"), read_volume("fresh/sweep.h5"))


@pytest.mark.parametrize("by_script", [False, True])
def test_an_unfinished_batch_is_redone_whole(program, by_script):
    begun_with = iterations_of("half_batch/scan.h5")
    if by_script:
        assert run_script(program, "half_batch", 1, None) != 0
        assert run_script(program, "half_batch", 0, 1, None) == 0
    else:
        assert program.json(*BATCH, "-o", "half_batch")["computed"] == 2
    assert iterations_of("half_batch/scan.h5") == iterations_of("half_batch/other.h5") != begun_with


def test_a_stopped_run_is_redone_whole(program):
    words = ["reconstruct", "tall.h5", "--device=cpu", "--center=3.5", "--algorithm=cgls"]
    result = program.json(*words, "-o", "stopped.h5")
    assert (result["resumed_slices"], result["resumed_iterations"]) == (0, 0)
    assert "the release of astra_c has changed" in json.dumps(result["warnings"])
    program.json(*words, "-o", "fresh.h5")
    assert np.array_equal(read_volume("stopped.h5"), read_volume("fresh.h5"))
    assert not Path(".stopped.h5.part").exists()
