"""Sweeps and batches."""

import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

import astra_c

pytestmark = pytest.mark.filterwarnings("ignore::astra_c.ScanWarning")


@pytest.fixture(autouse=True)
def _scan(_in_a_folder_of_its_own):
    astra_c.simulate("scan.h5", columns=48, rows=2, views=60, center=25)


def test_a_sweep_finds_the_centre_and_reconstruct_takes_its_best():
    vary = {"center": np.arange(23, 27.5, 0.5), "beam_hardening": [(1, 0), (1, 0.5)]}
    report = astra_c.sweep("scan.h5", "tries", vary, truth="scan.h5")
    assert (report.points, report.computed, len(report.table)) == (18, 18, 18)
    assert report.best == {"center": "25.0", "beam_hardening": "1,0"}
    assert report.best_score == pytest.approx(min(float(r[report.best_by]) for r in report.table))
    assert astra_c.reconstruct("scan.h5", "a.h5", config="tries/best.cfg").center == 25
    assert astra_c.reconstruct("scan.h5", "b.h5", **report.best).center == 25


def test_shards_give_the_whole_once_they_are_merged():
    vary = {"center": "24:26:0.25"}
    parts = [astra_c.sweep("scan.h5", "parts", vary, shard=(i, 2)) for i in range(2)]
    assert sum(part.computed for part in parts) == 9
    assert parts[0].best == {}
    pairs = {"beam_hardening": [(1, 0.3)], "views": [(0, 40), (0, 60)]}
    assert astra_c.sweep("scan.h5", "pairs", pairs, center=25).points == 2
    merged = astra_c.sweep("scan.h5", "parts", vary, merge=True)
    assert merged.best == astra_c.sweep("scan.h5", "whole", vary).best


def test_a_batch_goes_on_past_a_bad_scan():
    Path("bad.h5").write_text("not a scan")
    with pytest.warns(astra_c.ScanWarning, match="bad.h5"):
        report = astra_c.batch([Path("bad.h5"), "scan.h5"], "volumes")
    assert (report.volumes, report.computed, report.failed) == (2, 1, 1)
    assert [row["status"] for row in report.table] == ["failed", "done"]
    astra_c.reconstruct("scan.h5", "alone.h5")
    with h5py.File("volumes/scan.h5") as ours, h5py.File("alone.h5") as alone:
        np.testing.assert_array_equal(ours["exchange/data"], alone["exchange/data"])
    assert astra_c.batch("scan.h5", "series", series=(40, 10), center=25).computed == 3


def test_a_batch_is_done_again_for_other_flats():
    with h5py.File("scan.h5") as file:
        flats = file["exchange/data_white"][:]
    counts = [
        astra_c.batch("scan.h5", "volumes", flats=given, overwrite=True).computed
        for given in (flats, flats, flats + 1)
    ]
    assert counts == [1, 0, 1]


@pytest.mark.parametrize("command", ["sweep", "batch"])
def test_the_jobs_of_slurm_do_the_work(command):
    given = {"slurm": 1, "sbatch": "--partition=gpu", "slices": (0, 1), "filter": "hann"}
    if command == "sweep":
        assert astra_c.sweep("scan.h5", "out", {"center": [24, 25]}, **given).points == 2
    else:
        assert astra_c.batch("scan.h5", "out", **given).volumes == 1
    assert "'--partition=gpu'" in Path("out/submit.sh").read_text()
    for job in "task", "merge":
        environment = os.environ | {"SLURM_ARRAY_TASK_ID": "0"}
        subprocess.run(["out/submit.sh", job], env=environment, capture_output=True, check=True)
    with h5py.File("out/sweep.h5" if command == "sweep" else "out/scan.h5") as file:
        assert file["exchange/data"].shape[-3:] == (1, 48, 48)


def test_mistakes_are_named():
    mistakes = {
        "cannot see an array": {"slurm": 2, "angles": np.arange(60)},
        "`sbatch` cannot be": {"slurm": 2, "sbatch": ["gpu"]},
        "I from 0 to N - 1": {"shard": (2, 2)},
    }
    for message, given in mistakes.items():
        with pytest.raises(astra_c.BadInputError, match=message):
            astra_c.sweep("scan.h5", "out", {"center": [24, 25]}, **given)
