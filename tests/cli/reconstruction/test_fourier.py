"""The Fourier projector in whole runs. tests/library has its accuracy."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from pages import read_table
from scans import line_integrals, read_volume, relative_error, write_scan
from scipy import ndimage

BALLS = [(6, -4, None, 40, 0.01), (12, 9, 1, 5, 0.04), (-9, -16, -1, 3, 0.06)]
RUN = ("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite", "--align=off")
FOURIER = "--projector=fourier"
CGLS = ["--algorithm=cgls", "--iterations=3"]


def kernel_and_volume(program, *flags):
    return program.json(*RUN, *flags)["kernel"], read_volume()


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--algorithm=sirt", "--iterations=12"],
        ["--algorithm=cgls", "--iterations=12"],
        ["--algorithm=tv", "--iterations=10", "--regularization=2"],
    ],
)
def test_the_tooth_differs_only_by_aliases(program, real_scans, device, flags):
    words = ["reconstruct", real_scans / "aps_tooth.h5", "-o", "out.h5", "--overwrite", *flags]
    slices = {}
    for projector in "direct", "fourier":
        result = program.json(*words, "--slices=0:1", "--device", device, "--projector", projector)
        assert (result["kernel"] == "fourier") == (projector == "fourier")
        slices[projector] = read_volume()[0]
    assert relative_error(*slices.values()) < 0.08
    assert relative_error(*(ndimage.gaussian_filter(x, 1.5) for x in slices.values())) < 0.01


@pytest.mark.parametrize("flags", [[], CGLS])
def test_auto_gives_a_trial_slice_and_any_slab_the_whole_runs_values(program, flags):
    write_scan(integrals=line_integrals(BALLS, np.arange(200) * 0.9, 10, 320, 160.2))
    flags = [*flags, "--center=160.2", "--device=cpu"]
    kernel, whole = kernel_and_volume(program, *flags)
    assert kernel == "fourier"
    assert np.array_equal(kernel_and_volume(program, *flags, "--slices=4:5")[1], whole[4:5])
    limit = program.limit_for([*RUN[:2], RUN[-1], *flags], slabs=2)
    assert np.array_equal(kernel_and_volume(program, *flags, f"--memory-limit={limit}")[1], whole)

    direct = kernel_and_volume(program, *flags, "--projector=direct")
    precise = kernel_and_volume(program, *flags, "--precision=fp32")
    assert direct[0] == precise[0] != "fourier"
    assert np.array_equal(direct[1], precise[1])


def test_some_solvers_keep_the_direct_kernel(program):
    write_scan(integrals=line_integrals(BALLS, np.arange(200) * 0.9, 1, 320, 160.2))
    flags = ["--center=160.2", "--device=cpu", "--iterations=1"]
    for method in (
        ["--algorithm=mlem", "--init=fbp"],
        ["--algorithm=sart", "--subsets=100"],
        ["--algorithm=sirt", "--relaxation=1.9"],
    ):
        kernel, volume = kernel_and_volume(program, *flags, *method)
        direct = kernel_and_volume(program, *flags, *method, "--projector=direct")
        assert (kernel, np.array_equal(volume, direct[1])) == (direct[0], True)
    masked = *flags, *method, "--volume-mask=circle", FOURIER
    assert "may diverge" in program.run(*RUN, *masked).stderr


def test_a_rod_is_even_along_slices_that_lie_between_the_rows(program):
    write_scan(integrals=line_integrals(rows=16))
    flags = "--algorithm=cgls", "--iterations=8", "--center=63.5", "--voxel-size=1,1,0.5"
    means = kernel_and_volume(program, *flags)[1][:, 48:80, 48:80].mean((1, 2))
    assert means == pytest.approx(0.02, rel=0.01)


def test_laminography_that_only_the_direct_kernels_fit_gets_them(program):
    program.json("simulate", "-o", "scan.h5", "--columns=160", "--rows=80", "--lamino-angle=30")
    flags = "--algorithm=cgls", "--iterations=1", "--center=79.5", "--device=cpu", "--views=0:12"
    flags += ("--threads=1",)
    assert kernel_and_volume(program, *flags)[0] == "fourier"
    lean = program.json(*RUN, *flags, "--projector=direct", "--dry-run")["plan"]["memory"]
    assert kernel_and_volume(program, *flags, f"--memory-limit={lean}")[0] != "fourier"
    assert program.run(*RUN, *flags, f"--memory-limit={lean}", FOURIER).returncode != 0


@pytest.mark.parametrize("precision", ["mixed", "fp32"])
def test_the_record_has_the_precision_that_it_ran_in(program, device, precision):
    write_scan()
    result = program.json(*RUN, FOURIER, "--device", device, "--precision", precision)
    assert (result["kernel"], result["precision"]) == ("fourier", precision)
    with h5py.File("out.h5") as file:
        assert file["entry/reconstruction/kernel"].asstr()[()] == "fourier"


@pytest.mark.parametrize("flags", [[], ["--algorithm=sirt", "--iterations=3"]])
def test_a_sweeps_points_are_their_single_runs(program, device, flags):
    write_scan(integrals=line_integrals(BALLS, rows=2))
    flags = [*flags, "--device", device, "--slices=0:1", "--volume-size=128,128", "--align=off"]
    varied = "--vary=center=61.5,63.5,64.25", "--vary=projector=direct,fourier"
    program.json("sweep", "scan.h5", "-o", "out", *flags, *varied)
    for row, point in zip(read_table(), read_volume("out/sweep.h5"), strict=True):
        own = f"--center={row['center']}", f"--projector={row['projector']}"
        assert relative_error(point, kernel_and_volume(program, *flags, *own)[1]) < 3e-3, row


def test_laminography_hardly_depends_on_its_slabs(program, device):
    sizes = "--columns=64", "--rows=150", "--views=60", "--lamino-angle=20", "--arc=360"
    program.json("simulate", "-o", "scan.h5", *sizes)
    flags = "--device", device, "--center=31.5"
    kernel, direct = kernel_and_volume(program, *flags)
    whole = kernel_and_volume(program, *flags, FOURIER)[1]
    part = kernel_and_volume(program, *flags, FOURIER, "--slices=70:74")[1]
    assert kernel != "fourier"
    assert relative_error(part, whole[70:74]) < 1e-3
    assert relative_error(*(ndimage.gaussian_filter(x, 1.5) for x in (whole, direct))) < 0.01


def test_a_beam_that_diverges_is_refused(program):
    write_scan()
    cone = "--geometry=cone", "--source-distance=150", "--detector-distance=150", "--pixel-size=2"
    program.refuses(*RUN, FOURIER, *cone, naming=["parallel beam", "leave out --projector"])


def test_without_cufft_a_solver_keeps_its_gpu(program, gpu):
    """A library of that name, which lacks its functions, hides the real one."""
    Path("lib").mkdir()
    for version in range(10, 14):
        Path(f"lib/libcufft.so.{version}").symlink_to(program.preloading("no_locks")["LD_PRELOAD"])
    hidden = {**os.environ}
    hidden["LD_LIBRARY_PATH"] = f"{Path.cwd()}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"
    write_scan(integrals=line_integrals(BALLS, np.arange(600) * 0.3, 1, 1536, 767.5))
    words = [*RUN, *CGLS, "--center=767.5", "--device", gpu]
    assert program.json(*words)["kernel"] == "fourier"
    assert program.json(*words, env=hidden)["kernel"] == "fp32"
    assert "cuFFT" in program.run(*words, FOURIER, env=hidden).stderr
    project = "project", "out.h5", "-o", "views.h5", "--overwrite", "--views=600", "--device", gpu
    assert "fourier kernel" in program.run(*project).stderr
    assert "fp32 kernel" in program.run(*project, env=hidden).stderr
