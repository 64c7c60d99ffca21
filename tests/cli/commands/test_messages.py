"""Slips that a run could survive, and the words that put them right."""

from pathlib import Path

import pytest
from scans import write_scan

RUN = ("reconstruct", "scan.h5", "-o", "out.h5")


@pytest.fixture(autouse=True)
def _scan(program):
    write_scan()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("centre", "center"), ("regularisation", "regularization"), ("pixel_size", "pixel-size")],
)
def test_a_misspelt_flag_gets_the_nearest(program, typed, meant):
    program.refuses(*RUN, f"--{typed}=1", naming=[f"no option --{typed}; try --{meant},"])


def test_a_flag_that_is_like_none_gets_the_help(program):
    program.refuses(*RUN, "--xyz", naming=["no option --xyz; see astra-c reconstruct --help"])


def test_a_pattern_that_the_shell_expanded(program):
    program.refuses(*RUN, "scan2.h5", naming=['"scan2.h5" after "scan.h5"', "quote", "batch"])


def test_a_config_file_cannot_name_the_output(program):
    Path("my.cfg").write_text("output = other.h5\n")
    program.refuses(*RUN, "--config=my.cfg", naming=["line 1", "on the command line"])


@pytest.mark.parametrize(
    "words",
    [
        ["reconstruct", "scan.h5", "-o", "out.npy"],
        ["reconstruct", "scan.h5", "-o", "out.VGI"],
        ["preprocess", "scan.h5", "-o", "out.nii"],
        ["simulate", "-o", "out.tif"],
    ],
)
def test_hdf5_is_not_written_under_another_format_s_name(program, words):
    program.refuses(*words, naming=[f"{words[-1]} would be HDF5", ".h5"])


def test_a_stated_format_beats_the_name(program):
    program.json("reconstruct", "scan.h5", "-o", "out.vol", "--output-format=h5")
    assert Path("out.vol").read_bytes().startswith(b"\x89HDF")


def test_a_folder_s_refusal_says_which_slices_would_go(program):
    words = ["reconstruct", "scan.h5", "-o", "slices"]
    program.json(*words)
    program.refuses(*words, naming=["--overwrite to replace every slice"])
    program.refuses(*words, "--slices=0:1", naming=["--overwrite to replace each such slice"])


def test_a_mask_in_per_cent(program):
    assert "a share, such as 0.95" in program.json(*RUN, "--mask-circle=95")["warnings"][0]


def test_a_gap_that_a_flag_made(program):
    (warning,) = program.json(*RUN, "--exclude-views=10:13")["warnings"]
    assert "check --exclude-views" in warning


def test_a_lack_of_memory_counts_no_absent_gpu(program, why_no_gpu):
    if not why_no_gpu:
        pytest.skip("there is a GPU")
    auto, cpu = (program.run(*RUN, "--memory-limit=2M", f"--device={d}") for d in ("auto", "cpu"))
    assert "--memory-limit" in cpu.stderr
    assert (auto.returncode, auto.stderr) == (cpu.returncode, cpu.stderr)


def test_an_analysis_says_that_it_took_a_simulation_s_truth(program):
    program.json("simulate", "-o", "made.h5", "--columns=16", "--rows=4", "--views=8")
    assert "its true volume" in program.run("edges", "made.h5", "-o", "edges.h5").stderr


@pytest.mark.parametrize("flags", [[], ["--holdout"]])
def test_a_sweep_of_corrections_trusts_no_score(program, flags):
    words = ["sweep", "scan.h5", "-o", "out", "--vary=zingers=false,true", *flags]
    (warning,) = program.json(*words)["warnings"]
    assert "no score but --truth can compare values of --zingers" in warning


def test_a_score_may_be_named_as_its_column_is(program):
    words = ["--vary=filter=ramp,hann", "--holdout", "--best-by=holdout_error"]
    assert program.json("sweep", "scan.h5", "-o", "out", *words)["best"]["by"] == "holdout_error"


def test_a_batch_says_why_a_volume_is_outdated(program):
    program.json("batch", "scan.h5", "-o", "out")
    done = program.run("batch", "scan.h5", "-o", "out", "--filter=hann")
    assert "its settings have changed, and out/scan.h5 exists" in done.stderr
