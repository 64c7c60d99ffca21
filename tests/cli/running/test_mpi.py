"""The ranks of a real mpirun give the local result, or fail together."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import cones
import numpy as np
import pytest
from conftest import BIN
from scans import line_integrals, read_volume, relative_error, write_scan
from stages import Stage
from volumes import contents

RUN = ("reconstruct", "scan.h5", "--center=11.5")
CONE = ["--geometry=cone", "--source-distance=150", "--detector-distance=150", "--pixel-size=2"]
LAUNCHED = os.environ | {"OMPI_COMM_WORLD_SIZE": "2"}
UNDER_SRUN = os.environ | {"SLURM_STEP_NUM_TASKS": "2"}


def has_mpi():
    return b"MPI_Init_thread" in (BIN / "reconstruct").read_bytes()


@pytest.fixture
def mpirun(program, tmp_path_factory):
    """Runs a command for each rank. One that is a dict and a command has that environment."""
    if not has_mpi() or not shutil.which("mpirun"):
        pytest.skip("this build has no MPI, or there is no mpirun")
    # Two that start at once would race to make the same folder.
    settings = {"btl": "self,vader", "oob_tcp_if_include": "lo", "pml": "ob1"}
    settings["orte_tmpdir_base"] = str(tmp_path_factory.mktemp("mpi"))
    local = [word for name, value in settings.items() for word in ("--mca", name, value)]

    def launch(*ranks):
        words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *local]
        for rank in ranks:
            variables, command = (rank[0], rank[1:]) if isinstance(rank[0], dict) else ({}, rank)
            own = [f"{name}={value}" for name, value in variables.items()]
            words += ["-n", "1", "env", *own, *program.command(*command), ":"]
        return subprocess.run(
            words[:-1],
            env=program.preloading("loopback"),
            capture_output=True,
            text=True,
            check=False,
            timeout=120,
        )

    return launch


def write_tall(rows=300):
    balls = [(1, 0, None, 7, 0.02), (2, 1, 20, 3, 0.2), (-1, 2, -90, 3, 0.1)]
    write_scan(integrals=line_integrals(balls, np.arange(0, 180, 10), rows, 24, 11.5))


@pytest.mark.parametrize(
    ("ranks", "name", "flags"),
    [
        (2, "v.h5", ["--algorithm=cgls", "--iterations=auto", "--preview=v.png"]),
        (3, "v.h5", ["--compression=gzip", "--output-type=uint16"]),
        (2, "v.h5", ["--parts=3", "--slices=7:8"]),
        (2, "v.tif", ["--algorithm=sirt", "--iterations=2", "--slices=3:290"]),
        (2, "v", []),
        (3, "v.nrrd", ["--output-type=uint8"]),
        (2, "v.mrc", []),
        (3, "v.zarr", []),
    ],
)
def test_ranks_give_the_bits_of_one_process(program, mpirun, device, ranks, name, flags):
    write_tall()
    words = [*RUN, *flags, f"--device={device}", "--json"]
    done = mpirun(*[(*words, "-o", name)] * ranks)
    assert done.returncode == 0, done.stderr
    alone = program.json(*words, "-o", f"alone{name}")
    assert contents(name) == contents(f"alone{name}")
    assert json.loads(done.stdout)["bad_samples"] == alone["bad_samples"]
    assert (done.stderr.count("wrote "), list(Path().glob(".*.part"))) == (1, [])


@pytest.mark.parametrize("flags", [[], ["--compression=gzip"], ["--algorithm=cgls"]])
def test_ranks_widen_the_integers_range_together(program, mpirun, flags):
    """Only the last rank's slices have the grain, and none of those set the first range."""
    balls = [(1, 0, None, 7, 0.02), (2, 1, 112, 3, 0.5)]
    write_scan(integrals=line_integrals(balls, np.arange(0, 180, 10), 300, 24, 11.5))
    words = [*RUN, "--output-type=uint8", "--device=cpu", *flags]
    done = mpirun(*[(*words, "-o", "out.h5")] * 2)
    assert "made again" in done.stderr
    assert program.json(*words, "-o", "alone.h5")["output_range"][1] > 0.5
    assert contents("out.h5") == contents("alone.h5")


@pytest.mark.lengthy
def test_ranks_share_a_fitted_geometry(program, mpirun):
    Stage("full", columns=40, rows=70, tilt=1.5, jitter=1).write()
    words = "reconstruct", "scan.h5", "--device=cpu", "--json"
    done = mpirun(*[(*words, "-o", "out.h5", f"--threads={count}") for count in (1, 2)])
    assert "2 slabs" in done.stderr
    assert (
        json.loads(done.stdout)["shifts_rms"]
        == program.json(*words, "-o", "alone.h5")["shifts_rms"]
        > 0.5
    )
    assert relative_error(read_volume(), read_volume("alone.h5")) < 1e-5


def test_ranks_share_fdk(program, mpirun, device):
    cones.write_orbit(np.arange(0, 360, 6))
    words = ["reconstruct", "scan.h5", *CONE, f"--device={device}", "--precision=fp32"]
    done = mpirun(*[(*words, "-o", "out.h5")] * 2)
    assert "2 slabs" in done.stderr
    program.json(*words, "-o", "alone.h5")
    assert relative_error(read_volume(), read_volume("alone.h5")) < 1e-5


def assert_as_alone(program, done, words, tolerance):
    assert done.returncode == 0, done.stderr
    shared, alone = json.loads(done.stdout), program.json(*words, "-o", "alone.h5")
    assert relative_error(read_volume().astype(float), read_volume("alone.h5")) < tolerance
    assert shared["residuals"] == pytest.approx(alone["residuals"], rel=10 * tolerance)
    for name in "regularization", "output_range":
        assert (shared.get(name) or 0) == pytest.approx(alone.get(name) or 0, rel=tolerance)


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        (2, ["--algorithm=cgls", "--regularization=1"]),
        (3, ["--algorithm=sirt", "--min=0", "--volume-mask=circle", "--slices=3:9"]),
        (2, ["--algorithm=sart", "--subsets=7", "--tolerance=0.4"]),
        (2, ["--algorithm=mlem", "--subsets=4", "--output-type=uint16"]),
        (2, ["--algorithm=tv", "--subsets=4"]),
        (3, ["--algorithm=tv", "--regularization=30", "--subsets=4", "--photon-weights"]),
        (3, ["--algorithm=lbfgs", "--regularization=30", "--min=0"]),
        (2, ["--algorithm=cgls", "--init=fbp"]),
        (3, ["--algorithm=cgls", "--lamino-angle=25"]),
        (2, ["--algorithm=cgls", "--lamino-angle=25", "--projector=warp"]),
    ],
)
def test_ranks_share_a_solver_s_volume(program, mpirun, device, ranks, flags):
    cones.write_orbit(np.arange(0, 360, 12), lamino=25 * ("--lamino-angle=25" in flags))
    words = ["reconstruct", "scan.h5", *CONE, "--center=27.5", f"--device={device}", "--json"]
    words += ["--precision=fp32", "--iterations=4", *flags]
    done = mpirun(*[(*words, "-o", "out.h5")] * ranks)
    assert f"{ranks} slabs" in done.stderr
    assert_as_alone(program, done, words, 1e-3 if "--algorithm=tv" in flags else 1e-4)


def test_a_shared_volume_goes_on_from_its_iterates(program, mpirun):
    cones.write_orbit(np.arange(0, 360, 12))
    words = ["reconstruct", "scan.h5", *CONE, "--center=27.5", "--device=cpu", "--json"]
    words += ["--algorithm=tv", "--regularization=30", "--iterations=9", "--checkpoint-interval=0"]
    broken = {"LD_PRELOAD": program.preloading("full_disk")["LD_PRELOAD"], "CHANGES_LEFT": 250}
    assert mpirun((*words, "-o", "out.h5"), (broken, *words, "-o", "out.h5")).returncode != 0
    done = mpirun(*[(*words, "-o", "out.h5")] * 2)
    assert 0 < json.loads(done.stdout)["resumed_iterations"] < 9
    assert mpirun(*[(*words, "-o", "unbroken.h5")] * 2).returncode == 0
    assert contents("out.h5") == contents("unbroken.h5")


def test_each_rank_plans_for_its_share_of_a_volume(program, mpirun):
    cones.write_orbit(np.arange(0, 360, 12))
    words = ["reconstruct", "scan.h5", *CONE, "--center=27.5", "--device=cpu", "--json"]
    words += [
        "--algorithm=cgls",
        "--voxel-size=0.1",
        "--dry-run",
        "--memory-limit=8G",
        "-o",
        "o.h5",
    ]
    shared = json.loads(mpirun(*[words] * 3).stdout)["plan"]
    assert shared["memory"] < 0.45 * program.json(*words)["plan"]["memory"]


@pytest.mark.parametrize(
    ("flags", "other_flags", "cause"),
    [
        (["--lamino-angle=9", "--algorithm=cgls", "--projector=fourier"], [], "Fourier projector"),
        (["--algorithm=tv", "--prior-dimensions=3d"], [], "a 3D prior couples"),
        ([], ["--filter=hann"], "rank 1: --filter is not the same"),
        ([], ["-o", "other.h5"], "rank 1: rank 0 works in"),
        ([], ["--flats=gone.h5"], "rank 1: "),
    ],
)
def test_what_ranks_cannot_share_is_refused_once(program, mpirun, flags, other_flags, cause):
    write_tall(rows=8)
    words = [*RUN, "-o", "out.h5", *flags]
    done = mpirun(words, [*words, *other_flags])
    assert (done.returncode, done.stderr.count(cause)) == (2, 1), done.stderr
    assert [path.name for path in Path().iterdir()] == ["scan.h5"]


@pytest.mark.parametrize("variable", ["WRITES_LEFT", "CHANGES_LEFT"])
def test_a_failed_rank_fails_the_job_and_the_work_is_kept(program, mpirun, variable):
    write_tall()
    words = [*RUN, "--algorithm=sirt", "--iterations=2", "--device=cpu"]
    broken = {"LD_PRELOAD": program.preloading("full_disk")["LD_PRELOAD"], variable: 100}
    done = mpirun((*words, "-o", "out.h5"), (broken, *words, "-o", "out.h5"))
    assert done.returncode != 0
    assert variable == "CHANGES_LEFT" or "rank 1: cannot write out.h5" in done.stderr
    assert not Path("out.h5").exists()
    done = mpirun(*[(*words, "-o", "out.h5", "--json")] * 3)
    assert json.loads(done.stdout)["resumed_slices"] == 128
    program.json(*words, "-o", "alone.h5")
    assert contents("out.h5") == contents("alone.h5")


@pytest.mark.parametrize("launched", [LAUNCHED, UNDER_SRUN], ids=["mpirun", "srun"])
def test_other_commands_refuse_several_ranks_unless_told_to_work_alone(program, launched):
    write_tall(rows=2)
    words = ("sweep", "scan.h5", "-o", "out", "--vary=center=11,12")
    program.refuses(*words, naming=["2 ranks", "--shard"], env=launched)
    assert program.json(*words, "--no-mpi", env=launched)["computed"] == 2
    assert program.json(*RUN, "-o", "out.h5", "--no-mpi", env=launched)["shape"][0] == 2


def test_a_build_without_mpi_refuses_several_ranks(program):
    if has_mpi():
        pytest.skip("this build has MPI")
    write_tall(rows=2)
    program.refuses(*RUN, "-o", "out.h5", naming=["ASTRA_C_MPI=ON"], env=LAUNCHED)
