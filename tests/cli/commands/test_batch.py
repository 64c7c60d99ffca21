"""Many scans under one set of options."""

import fcntl
import itertools
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import facilities
import h5py
import numpy as np
import pytest
from pages import NASTY, Page, column, read_table
from scans import line_integrals, read_volume, write_scan

BATCH = ("batch", "-o", "out")


def write_one(name, center=23.5, attenuation=0.02, views=40, turn=180, **replaced):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    degrees = np.arange(views) * turn / views
    balls = [(3, -2, None, 12, attenuation), (6, 2, 1, 4, attenuation)]
    write_scan(name, line_integrals(balls, degrees, 5, 48, center), theta=degrees, **replaced)
    return name


def single(program, scan, *flags):
    program.json("reconstruct", scan, "-o", "one.h5", "--overwrite", *flags)
    return read_volume("one.h5")


def outputs():
    return [row["output"] for row in read_table()]


def pack(name):
    with h5py.File(name, "r+") as file:
        frames = file["exchange"].pop("data")[:]
        file.create_dataset("exchange/data", data=frames, chunks=(1, 5, 48), compression="gzip")


@pytest.mark.parametrize("flags", [[], ["--algorithm=cgls", "--iterations=auto", "--pad=1.2"]])
def test_each_volume_is_its_single_run(program, device, flags):
    scans = [write_one(f"s{i}.h5", 23 + i / 2, views=36 + i) for i in range(4)]
    pack(scans[2])
    flags = [*flags, f"--device={device}"]
    report = program.json(*BATCH, *scans, *flags)
    assert (report["volumes"], report["computed"], report["failed"]) == (4, 4, 0)
    for scan in scans:
        assert np.array_equal(read_volume(f"out/{scan}"), single(program, scan, *flags))
    assert column("center") == pytest.approx([23, 23.5, 24, 24.5], abs=0.15)
    assert column("center_drift") == pytest.approx([-0.75, -0.25, 0.25, 0.75], abs=0.15)


def open_files(process):
    try:
        return {os.readlink(link) for link in Path(f"/proc/{process}/fd").iterdir()}
    except FileNotFoundError:
        return set()


def test_the_next_scan_is_read_meanwhile_and_a_stop_keeps_the_work(program):
    scans = [write_one(name) for name in ("a.h5", "b.h5", "c.h5")]
    Path("t.csv").write_text("scan,iterations\na,1\nb,5000000\nc,1\n")
    words = [*BATCH, *scans, "--algorithm=sirt", "--table=t.csv", "--device=cpu"]
    with subprocess.Popen(program.command(*words), stderr=subprocess.PIPE, text=True) as run:
        try:
            while str(Path("c.h5").resolve()) not in open_files(run.pid):
                assert run.poll() is None, run.stderr.read()
                time.sleep(0.01)
            assert not Path("out/b.h5").exists()
            run.terminate()
            assert run.wait(10) == 128 + signal.SIGTERM
        finally:
            run.kill()
    Path("t.csv").write_text("scan,iterations\na,1\nb,2\nc,1\n")
    assert program.json(*words)["computed"] == 2


def test_a_bad_scan_is_reported_and_the_page_has_the_worst_first(program):
    scans = [write_one(f"s{i}.h5", 28 if i == 1 else 23.5) for i in range(5)]
    write_one(scans[2], data_white=None)
    Path(scans[3]).write_text("not HDF5")
    done = program.run(*BATCH, *scans, "gone.h5")
    assert done.returncode == 1
    assert all(part in done.stderr for part in ("s3.h5 failed", "2 of 6", "s2.h5: there are no"))
    rows = read_table()
    assert [row["status"] for row in rows] == ["done"] * 3 + ["failed", "done", "failed"]
    assert "not an HDF5 file" in rows[3]["error"]
    assert "no flats" in rows[2]["warnings"]
    assert "columns from those of the scans about it" in rows[1]["warnings"]
    assert f"s1.h5: {rows[1]['warnings']}" in done.stderr
    page = Page()
    assert [int(row["id"][7:]) for row in page.all("tr", "id")][:4] == [3, 5, 1, 2]
    assert [picture.shape for picture in page.pictures()] == [(48, 48)] * 4
    assert len(page.all("circle")) == 4
    assert page.fetches_nothing()

    write_one(scans[3])
    assert program.json(*BATCH, *scans)["computed"] == 1


def test_a_rerun_does_only_what_is_missing_or_has_changed(program):
    scans = [write_one(f"s{i}.h5") for i in range(4)]
    assert [program.json(*BATCH, *scans, f"--shard={i}/3")["computed"] for i in (0, 3)] == [2, 0]
    assert not Path("out/results.csv").exists()
    assert program.run(*BATCH, *scans, "--merge").returncode == 1
    assert [row["status"] for row in read_table()] == ["done", "missing", "missing", "done"]
    Path("out/s0.h5").unlink()
    assert program.json(*BATCH, *scans)["computed"] == 3

    before = read_volume("out/s1.h5")
    done = program.run(*BATCH, *scans, "--filter=hann")
    assert (done.returncode, done.stderr.count("add --overwrite")) == (1, 4)
    assert np.array_equal(read_volume("out/s1.h5"), before)
    assert program.json(*BATCH, *scans)["computed"] == 0
    write_one(scans[1], attenuation=0.03)
    assert program.json(*BATCH, *scans, "--overwrite")["computed"] == 1
    assert not np.array_equal(read_volume("out/s1.h5"), before)


def test_reading_a_scan_is_no_change_of_it(program):
    program.json(*BATCH, write_one("a.h5"))
    Path("archived.h5").write_bytes(Path("a.h5").read_bytes())
    assert program.json(*BATCH, "a.h5")["computed"] == 0


@pytest.mark.parametrize(
    ("flag", "pattern"),
    [
        ("--output-format=h5", "a.h5"),
        ("--output-format=tiff", "a.tif"),
        ("--output-format=tiff-stack", "a/*.tif"),
        ("--output-format=nrrd", "a.nrrd"),
        ("--output-format=nhdr", "a.raw"),
        ("--output-format=mrc", "a.mrc"),
        ("--output-format=zarr", "a.zarr/0/c/0/0/0"),
        ("--parts=2", "a.h5.parts/*.h5"),
    ],
)
def test_a_volume_that_was_cut_short_is_not_done(program, flag, pattern):
    words = [*BATCH, write_one("a.h5"), flag]
    program.json(*words)
    victim = max(Path("out").glob(pattern))
    size = victim.stat().st_size
    os.truncate(victim, size // 2)
    done = program.run(*words)
    assert (done.returncode, read_table()[0]["status"]) == (1, "failed")
    assert "damaged" in done.stderr
    assert victim.stat().st_size == size // 2
    for path in Path("out").glob("a*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert program.json(*words)["computed"] == 1
    assert victim.stat().st_size == size


def test_a_volume_that_was_repacked_is_still_done(program):
    program.json(*BATCH, write_one("a.h5"))
    with h5py.File("small.h5", "w") as file:
        file["exchange/data"] = read_volume("out/a.h5").astype("f2")
    Path("small.h5").replace("out/a.h5")
    assert program.json(*BATCH, "a.h5", "--overwrite")["computed"] == 0


def test_a_volume_that_another_task_is_at_is_left_to_it(program):
    scans = [write_one("a.h5"), write_one("b.h5")]
    program.json(*BATCH, *scans, "--shard=1/2")
    claim = Path("out/.astra_c/volumes/.a.h5.json.part")
    claim.mkdir()
    with open(claim / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        report = program.json(*BATCH, *scans, "--shard=0/2")
    assert (report["computed"], report["failed"], report["missing"]) == (0, 0, 1)
    assert program.json(*BATCH, *scans)["computed"] == 1


@pytest.mark.lengthy
def test_a_kill_at_any_moment_loses_nothing(program):
    words = [*BATCH, write_one("a.h5", views=8), "--center=23.5", "--device=cpu"]
    expected = single(program, "a.h5", *words[-2:])
    for count in itertools.count(step=2):
        environment = program.preloading("full_disk") | {"CHANGES_LEFT": str(count)}
        status = program.run(*words, env=environment).returncode
        program.json(*words)
        assert np.array_equal(read_volume("out/a.h5"), expected)
        shutil.rmtree("out")
        if status == 0:
            break
    assert count > 10


def test_stems_that_collide_take_their_folders(program):
    scans = ["mon/a/scan.h5", "tue/a/scan.h5", "tue/b/scan.h5", "x.y.h5", "x.y.nxs"]
    program.json(*BATCH, *map(write_one, scans), scans[0], "--center=23.5")
    assert outputs() == ["mon_a_scan.h5", "tue_a_scan.h5", "b_scan.h5", "x.y.h5", "x.y_2.h5"]


def test_volumes_keep_their_names_as_scans_arrive(program):
    program.json(*BATCH, write_one("tue/scan.h5"), write_one("x.nxs"))
    scans = [write_one("mon/scan.h5"), "tue/scan.h5", write_one("x.h5"), "x.nxs"]
    assert [program.json(*BATCH, *scans)["computed"] for _ in range(2)] == [2, 0]
    assert outputs() == ["mon_scan.h5", "scan.h5", "x_2.h5", "x.h5"]


def test_a_quoted_glob_is_many_scans_in_natural_order(program):
    for name in ("in/s10.h5", "in/s9.h5"):
        write_one(name)
    program.json(*BATCH, "in/*.h5", "--output-format=tiff-stack", "--center=23.5")
    assert outputs() == ["s9", "s10"]
    assert len(list(Path("out/s9").glob("slice_*.tif"))) == 5


def test_the_scans_own_folder_keeps_them(program):
    before = Path(write_one("a.h5")).read_bytes()
    done = program.run("batch", "a.h5", "-o", ".", "--overwrite")
    assert (done.returncode, Path("a.h5").read_bytes()) == (1, before)
    assert "is the scan itself" in done.stderr


def test_entry_all_gives_a_volume_for_each(program):
    facilities.save("two.nxs", facilities.nxtomo("entry1") | facilities.nxtomo("entry2"))
    program.json(*BATCH, "two.nxs", write_one("plain.h5"), "--entry=all")
    assert outputs() == ["two_entry1.h5", "two_entry2.h5", "plain.h5"]
    with h5py.File("out/two_entry2.h5") as file:
        assert file["entry/reconstruction/parameters/entry"][()] == b"/entry2"


def test_a_series_gives_a_volume_for_each_run_of_views(program):
    write_one("spin.h5", views=100, turn=450)
    program.json(*BATCH, "spin.h5", "--series=40:25", "--device=cpu")
    assert [row["views"] for row in read_table()] == ["0:40", "25:65", "50:90"]
    expected = single(program, "spin.h5", "--views=25:65", "--device=cpu")
    assert np.array_equal(read_volume("out/spin_0001.h5"), expected)


def test_a_shared_range_spans_the_series(program):
    scans = [write_one(f"s{i}.h5", attenuation=0.01 * (i + 1)) for i in range(3)]
    words = [*BATCH, *scans, "--output-type=uint16", "--output-range=shared"]
    for shard in (0, 1):
        assert program.json(*words, f"--shard={shard}/2")["warnings"] == []
    scales = set()
    for scan in scans:
        with h5py.File(f"out/{scan}") as file:
            data = file["exchange/data"]
            factor, offset = data.attrs["scale_factor"], data.attrs["add_offset"]
            assert np.abs(offset + factor * data[:] - single(program, scan)).max() < factor
        scales.add((factor, offset))
    assert len(scales) == 1
    assert program.json(*words)["computed"] == 0


TABLES = [
    'scan,center,filter,exclude-views\nin/a.h5,22.5,hann,"3,7"\nin/b.h5,,,\n',
    "\ufeffRun 7\r\n\r\nCenter;File;Filter;Exclude views;Notes\r\n22,5;a;Hann;3,7;fine\r\n;;;;\r\n",
    '# by hand\nscan\t--center\tfilter\texclude_views\t# who\na.h5\t22.5\thann\t3,7\t"x\ny"',
]


@pytest.mark.parametrize("table", TABLES)
def test_a_table_gives_flags_for_each_scan(program, table):
    scans = [write_one("in/a.h5"), write_one("in/b.h5")]
    Path("t.csv").write_bytes(table.encode())
    program.json(*BATCH, *scans, "--table=t.csv", "--center=24")
    own = ["--center=22.5", "--filter=hann", "--exclude-views=3,7"]
    assert np.array_equal(read_volume("out/a.h5"), single(program, scans[0], *own))
    assert list(column("center")) == [22.5, 24]


def test_a_cell_is_the_path_of_a_scan_or_else_the_end_of_one(program):
    Path("t.csv").write_text("scan,center\na.h5,23\nb.h5,24\n")
    write_one("b.h5")
    scans = [write_one(name) for name in ("a.h5", "in/a.h5", "in/b.h5")]
    program.json(*BATCH, *scans, "--table=t.csv", "--center=22")
    assert list(column("center")) == [23, 22, 24]


def test_a_table_without_rows_draws_a_warning(program):
    Path("t.csv").write_text("scan,center,Remarks\n")
    assert "no rows" in program.json(*BATCH, write_one("a.h5"), "--table=t.csv")["warnings"][0]


def test_a_table_may_list_the_scans_and_one_twice(program):
    write_one("a.h5")
    Path("t.csv").write_text("scan,center\na.h5,23\na.h5,24\n")
    program.json(*BATCH, "--table=t.csv")
    assert (outputs(), list(column("center"))) == (["a.h5", "a_2.h5"], [23, 24])
    report = program.json("batch", write_one("b.h5"), "-o", "other", "--table=t.csv")
    assert "name none of the scans" in report["warnings"][0]


@pytest.mark.parametrize(
    ("table", "naming"),
    [
        ("scan,centre\na.h5,3\n", ["line 1", '"centre"']),
        ("scan,center\na.h5,23,5\n", ["line 2", "no heading"]),
        ("scan,center\n\na.h5,left\n", ["line 3", '"left"']),
        ("scan,center\n,23\n", ["line 2", "names no scan"]),
        ("scan,center,center\na.h5,1,2\n", ["two columns"]),
        ('scan,center\n"a.h5,23\n', ["quotes"]),
        ("a.h5,23\n", ['headed "scan"']),
        ("scan,min,max\na.h5,2,1\n", ["a.h5", "--min (2)"]),
    ],
)
def test_a_bad_table_is_refused_before_any_work(program, table, naming):
    Path("t.csv").write_text(table)
    program.refuses(*BATCH, write_one("a.h5"), "--table=t.csv", naming=naming)


@pytest.mark.parametrize(
    ("words", "naming"),
    [
        ([], ["no scans"]),
        (["a.h5", "--series=0"], ["LENGTH"]),
        (["a.h5", "--series=4:"], ["LENGTH"]),
        (["a.h5", "--series=1", "--views=0:20000"], ["limit of 10000"]),
        (["a.h5", "--slurm=2", "--shard=0/2"], ["leave those out"]),
        (["gone.h5", "--slurm=2"], ["none of the scans"]),
        (["a.h5", "--slurm=2", "--sbatch=gpu"], ["one word"]),
    ],
)
def test_a_bad_batch_is_refused_before_any_work(program, words, naming):
    write_one("a.h5")
    program.refuses(*BATCH, *words, naming=naming)


def test_a_dry_run_writes_nothing(program):
    scans = [write_one("a.h5"), write_one("b.h5")]
    plan = program.json(*BATCH, *scans, "--dry-run")["plan"]
    assert plan["disk"] > 2 * 5 * 48 * 48 * 4
    assert not Path("out").exists()


def test_names_stay_text(program):
    scans = [write_one(f"{NASTY}.h5"), f"gone {NASTY}\n.h5"]
    assert program.run(*BATCH, *scans).returncode == 1
    page = Page()
    assert not page.all("script")
    assert all(scan in page.text for scan in scans)
    assert [row["scan"] for row in read_table()] == [f"'{scans[0]}", scans[1]]


def test_a_volume_that_the_shared_range_would_cut_gets_a_wider_one(program):
    words = [*BATCH, write_one("light.h5"), "--output-type=uint16", "--output-range=shared"]
    program.json(*words)
    program.json(*words, write_one("dense.h5", attenuation=0.08))
    assert ["shared range" in row["warnings"] for row in read_table()] == [False, True]
    with h5py.File("out/dense.h5") as file:
        data = file["exchange/data"]
        values = data.attrs["add_offset"] + data.attrs["scale_factor"] * data[:]
    assert values.max() == pytest.approx(single(program, "dense.h5").max(), rel=1e-3)
