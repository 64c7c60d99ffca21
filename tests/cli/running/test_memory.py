"""Plans and limits: what a run takes."""

import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import cones
import h5py
import numpy as np
import pytest
from scans import FLAT, PAGANIN, read_volume, relative_error, write_noise, write_scan
from volumes import watched

RUN = ("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite")
MIB = 1 << 20

TV = ["--algorithm=tv", "--iterations=1", "--subsets=2", "--regularization=1"]
HOLDING = [
    ((200, 100, 256), 180, [], 100),
    ((200, 100, 256), 180, ["--algorithm=cgls", "--iterations=1", "--rings=sort"], 130),
    ((200, 200, 256), 180, ["--algorithm=sirt", "--iterations=1", "--bin=2", "--zingers"], 120),
    ((16, 80, 384), 180, [*TV, "--prior-dimensions=3d", "--init=fbp", "--tolerance=0.1"], 220),
    ((16, 40, 384), 180, ["--algorithm=lbfgs", "--iterations=1", "--volume-mask=circle"], 170),
    ((100, 200, 256), 180, [*PAGANIN, "--detector-tilt=1", "--output-format=tiff-stack"], 200),
    ((8, 100, 640), 180, ["--output-format=zarr"], 150),
    ((300, 6, 1200), 180, ["--projector=fourier"], 150),
    (
        (40, 64, 192),
        360,
        ["--projector=fourier", "--lamino-angle=30", "--algorithm=cgls", "--iterations=1"],
        260,
    ),
    (
        (24, 400, 256),
        360,
        [
            "--geometry=cone",
            "--source-distance=900",
            "--detector-distance=0",
            "--pixel-size=1",
            "--compression=lzf",
        ],
        100,
    ),
    (
        (20, 128, 256),
        360,
        [
            "--geometry=cone",
            "--source-distance=900",
            "--detector-distance=0",
            "--pixel-size=1",
            "--algorithm=cgls",
            "--iterations=1",
        ],
        260,
    ),
]


@pytest.mark.lengthy
@pytest.mark.parametrize(("shape", "turn", "flags", "mebibytes"), HOLDING)
def test_the_process_stays_within_its_plan_and_its_limit(
    program, plain_build, device, shape, turn, flags, mebibytes
):
    limit = (mebibytes + 384 * (device == "cuda")) * MIB
    words = [
        *RUN,
        write_noise(shape, turn),
        *flags,
        "--device",
        device,
        "--threads=2",
        f"--memory-limit={limit}",
    ]
    planned = program.json(*words, "--dry-run")["plan"]
    result, peak, _ = watched(program, *words)
    assert result["plan"] == planned
    assert peak <= planned["memory"] <= limit


@pytest.mark.lengthy
@pytest.mark.parametrize("flags", [[], ["--algorithm=sirt", "--iterations=1"]])
def test_the_plan_counts_what_lies_outside_the_box(program, plain_build, device, flags):
    words = [*RUN, write_noise((12, 64, 128), 360, flat=FLAT), *flags, "--device", device]
    words += ["--geometry=cone", "--source-distance=900", "--detector-distance=0", "--pixel-size=1"]
    bare = program.json(*words, "--dry-run", "--pad=1", "--no-extend-volume")["plan"]
    result, peak, _ = watched(program, *words)
    assert (result["applied"], result["shape"]) == (["pad", "extend-volume"], [64, 128, 128])
    assert peak <= result["plan"]["memory"]
    key = "gpu_memory" if device == "cuda" else "memory"
    assert bare[key] < result["plan"][key]


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("flags", "mebibytes"),
    [
        (["--vary=center=180:200:0.5", "--holdout"], 200),
        ([*TV[:-1], "--vary=regularization=1:40:1", "--slices=0:2", "--center=190"], 200),
        (["--algorithm=cgls", "--iterations=1", "--vary=center=180:200:1", "--holdout"], 400),
    ],
)
def test_a_sweep_stays_within_its_plan(program, plain_build, device, flags, mebibytes):
    limit = (mebibytes + 384 * (device == "cuda")) * MIB
    write_noise((40, 4, 384))
    words = ["sweep", "scan.h5", "-o", "out", *flags, f"--device={device}", "--threads=2"]
    result, peak, _ = watched(program, *words, f"--memory-limit={limit}")
    assert peak <= result["plan"]["memory"] <= limit


@pytest.mark.lengthy
def test_a_batch_reads_ahead_only_within_its_limit(program, plain_build, device):
    limit = (130 + 384 * (device == "cuda")) * MIB
    center = write_noise((200, 300, 256), chunks=(1, 300, 256), compression="lzf")
    scans = [shutil.copy("scan.h5", f"{name}.h5") for name in "abc"]
    words = [
        *scans,
        "-o",
        "out",
        center,
        "--volume-size=64,64",
        f"--device={device}",
        "--threads=2",
    ]
    result, peak, _ = watched(program, "batch", *words, f"--memory-limit={limit}")
    assert (result["computed"], peak <= limit) == (3, True), peak


@pytest.mark.lengthy
def test_the_alignment_leaves_cuda_its_share_of_the_limit(program):
    center = write_noise((200, 300, 256), chunks=(1, 300, 256), compression="lzf")
    words = [*RUN, center, "--volume-size=64,64", "--threads=2", "--dry-run"]
    plan = program.json(*words, "--device=cuda", "--memory-limit=514M")["plan"]
    assert 384 * MIB < plan["memory"] <= 514 * MIB


@pytest.mark.lengthy
def test_ten_times_the_rows_take_no_more_memory(program, plain_build):
    peaks = []
    for rows in (128, 1280):
        words = [
            *RUN,
            write_noise((30, rows, 160)),
            "--device=cpu",
            "--threads=2",
            "--memory-limit=120M",
        ]
        peaks.append(watched(program, *words)[1])
    assert peaks[1] < 1.05 * peaks[0] < read_volume().nbytes


@pytest.mark.parametrize("uses_scratch", [False, True])
def test_a_compressed_frame_is_read_once_however_many_slabs(program, plain_build, uses_scratch):
    shape = (200, 1024, 128)
    words = [*RUN, write_noise(shape), "--device=cpu", "--threads=2", "--volume-size=8,8"]
    program.json(*words)
    expected = read_volume()
    write_noise(shape, chunks=(1, *shape[1:]), compression="gzip", compression_opts=1)
    Path("scratch").mkdir()
    limit = ["--memory-limit=140M", "--scratch=scratch"] if uses_scratch else []
    result, peak, read = watched(program, *words, *limit)
    assert np.array_equal(read_volume(), expected)
    assert result["plan"]["slabs"] >= 16
    assert (result["plan"]["scratch"] > 0, os.listdir("scratch")) == (uses_scratch, [])
    assert read < 1.2 * (os.path.getsize("scan.h5") + result["plan"]["scratch"])
    assert peak <= result["plan"]["memory"]


@pytest.mark.lengthy
@pytest.mark.parametrize("flags", [[*TV, "--min=0"], ["--algorithm=cgls", "--iterations=2"]])
def test_a_solver_keeps_in_scratch_what_ram_lacks(program, plain_build, flags):
    words = [*RUN, write_noise((720, 192, 192), 360), *cones.CONE, "--device=cpu", "--threads=2"]
    words += [*flags, "--volume-size=16,16,192", "--no-extend-volume"]
    roomy, expected = program.json(*words)["plan"], read_volume()
    Path("scratch").mkdir()
    limit = roomy["memory"] - 100 * MIB
    words += [f"--memory-limit={limit}", "--scratch=scratch"]
    assert "min in all" in program.run(*words, "--dry-run").stderr
    result, peak, _ = watched(program, *words)
    assert np.array_equal(read_volume(), expected)
    assert (roomy["scratch"], result["plan"]["scratch"] > 0, os.listdir("scratch")) == (0, True, [])
    assert peak <= result["plan"]["memory"] <= limit


@pytest.mark.lengthy
@pytest.mark.parametrize("is_virtual", [False, True])
def test_what_hdf5_keeps_for_itself_is_in_the_plan(program, plain_build, is_virtual):
    """That is the index of many chunks, or the caches of many sources."""
    shape = (100, 64, 256)
    center = write_noise(shape, chunks=(1, 1, 16))
    with h5py.File("scan.h5", "r+") as file:
        layout = h5py.VirtualLayout(shape, "u2")
        for view in range(shape[0] * is_virtual):
            with h5py.File(f"{view}.h5", "w") as source:
                source.create_dataset("frame", data=file["exchange/data"][0], compression="gzip")
            layout[view] = h5py.VirtualSource(f"{view}.h5", "frame", shape[1:])
        if is_virtual:
            del file["exchange/data"]
            file.create_virtual_dataset("exchange/data", layout)
    words = [*RUN, center, "--device=cpu", "--threads=1", "--volume-size=8,8"]
    if is_virtual:
        program.refuses(
            *words,
            naming=["virtual sources", "ulimit -n"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        )
    result, peak, _ = watched(program, *words)
    assert peak <= result["plan"]["memory"]


def write_empty_scan(shape, turn):
    """Its frames take no room, and all but a few rows are never read."""
    write_scan(
        integrals=np.zeros((1, *shape[1:])), data=None, theta=np.arange(shape[0]) * turn / shape[0]
    )
    with h5py.File("scan.h5", "r+") as file:
        file["frame"] = np.full((1, *shape[1:]), FLAT, "u2")
        layout = h5py.VirtualLayout(shape, "u2")
        for view in range(shape[0]):
            layout[view] = h5py.VirtualSource(file["frame"])[0]
        file.create_virtual_dataset("exchange/data", layout)
    return f"--center={(shape[2] - 1) / 2}"


LARGE_CONE = [
    "--geometry=cone",
    "--source-distance=2048",
    "--detector-distance=2048",
    "--pixel-size=2",
]


def test_a_dry_run_plans_for_a_gpu_that_is_not_there(program):
    words = [
        *RUN,
        write_empty_scan((24, 1024, 1024), 360),
        *LARGE_CONE,
        "--dry-run",
        "--memory-limit=64G",
    ]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    shown = program.run(*words, "--device=cuda", env=hidden)
    assert "planning for a GPU of 8.0 GiB" in shown.stderr
    assert re.fullmatch(
        r"volume +1024 x 1024 x 1024 .*\nslabs +4 of 256 slices.*\n"
        r"GPU memory +[\d.]+ GiB\nRAM +\d+ MiB\n"
        r"disk +4.1 GiB.*\nscratch +none\ntime +about 0:00:\d\d.*\n",
        shown.stdout,
    )
    plan = program.json(*words, "--algorithm=cgls", "--gpu-memory-limit=1G", env=hidden)["plan"]
    assert (plan["tiled"], plan["gpu_memory"]) == (True, 1 << 30)
    assert 12 << 30 < plan["memory"] < 14 << 30
    assert os.listdir() == ["scan.h5"]


@pytest.mark.lengthy
def test_tv_of_a_lab_scan_fits_a_workstation(program):
    words = [*RUN, write_empty_scan((2880, 2048, 2048), 360), "--algorithm=tv", "--min=0"]
    words += ["--geometry=cone", "--source-distance=4096", "--detector-distance=4096"]
    words += ["--pixel-size=2", "--dry-run", "--memory-limit=120G", "--gpu-memory-limit=24G"]
    plan = program.json(*words, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})["plan"]
    assert plan["tiled"]
    assert 0 < plan["scratch"] < 140 << 30


@pytest.mark.lengthy
def test_the_planned_time_counts_whole_groups_of_slices(program):
    words = [*RUN, write_empty_scan((360, 64, 1024), 180), "--dry-run", "--gpu-memory-limit=8G"]
    words += ["--device=cuda", "--algorithm=sirt", "--iterations=100000", "--projector=direct"]

    def planned(slices, precision):
        flags = f"--slices=0:{slices}", f"--precision={precision}"
        return program.json(*words, *flags)["plan"]["seconds"]

    assert planned(32, "fp32") == pytest.approx(planned(64, "fp32"), rel=0.01)
    assert planned(16, "fp32") == pytest.approx(2 * planned(8, "fp32"), rel=0.01)
    assert planned(8, "mixed") == pytest.approx(planned(64, "mixed"), rel=0.01)
    assert planned(16, "mixed") < planned(16, "fp32")


@pytest.mark.parametrize(
    "flags",
    [
        [],
        [
            *cones.CONE,
            "--algorithm=cgls",
            "--iterations=1",
            "--voxel-size=0.3",
            "--volume-size=20,20,20",
        ],
    ],
)
def test_what_cannot_fit_is_refused_with_a_limit_that_would_do(program, device, flags):
    words = [*RUN, write_noise((20, 16, 40), 360), "--device", device, *flags]
    for flag in ["--memory-limit", "--gpu-memory-limit"][: 1 + (device == "cuda")]:
        program.refuses(
            *words, f"{flag}=1M", naming=["needs at least", f"{flag} is 1 MiB"], status=1
        )
        need = re.search(r"at least (\d+ MiB)", program.run(*words, f"{flag}=1M").stderr)[1]
        program.json(*words, flag, need)
        Path("out.h5").unlink()


@pytest.mark.parametrize(
    ("flag", "naming"),
    [
        ("--memory-limit=lots", "such as 512M"),
        ("--memory-limit=16", "with its unit"),
        ("--gpu-memory-limit=-1G", "such as 512M"),
        ("--device=cuda:0,", "cuda:0,1"),
        ("--scratch=absent", "--scratch must be a folder"),
        ("--checkpoint-interval=-1", "0 or more"),
    ],
)
def test_bad_means_are_refused(program, flag, naming):
    write_scan()
    program.refuses(*RUN, flag, naming=[naming])


GROUPS = {
    "0::/job/step\n": {
        "job/memory.max": 300 * MIB,
        "job/memory.current": 250 * MIB,
        "job/memory.stat": f"anon 1\ninactive_file {100 * MIB}\nactive_file {50 * MIB}",
        "job/step/memory.max": "max",
        "job/step/cpu.max": "50000 100000",
    },
    "5:cpu,cpuacct:/job\n4:memory:/job/step\n": {
        "memory/job/memory.limit_in_bytes": 300 * MIB,
        "memory/job/memory.usage_in_bytes": 100 * MIB,
        "memory/job/step/memory.limit_in_bytes": 9223372036854771712,
        "cpu/job/cpu.cfs_quota_us": 100000,
        "cpu/job/cpu.cfs_period_us": 100000,
    },
}


@pytest.mark.parametrize("membership", GROUPS)
def test_defaults_keep_within_control_groups(program, membership):
    files = {f"sys/fs/cgroup/{name}": text for name, text in GROUPS[membership].items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    environment = program.preloading("cgroups") | {"FAKE_ROOT": os.getcwd()}
    environment.pop("OMP_NUM_THREADS", None)
    words = [*RUN, write_empty_scan((24, 256, 1024), 180), "--device=cpu", "--dry-run", "--json"]
    done = program.run(*words, env=environment)
    assert "device cpu (1 thread)" in done.stderr
    assert 120 * MIB < json.loads(done.stdout)["plan"]["memory"] < 200 * MIB


def test_the_default_threads_follow_the_affinity(program):
    write_scan()
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    done = program.run(
        *RUN,
        "--device=cpu",
        env=environment,
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
    )
    assert "device cpu (1 thread)" in done.stderr


@pytest.mark.skipif("ASTRA_C_LARGE_TESTS" not in os.environ, reason="set ASTRA_C_LARGE_TESTS=1")
@pytest.mark.parametrize(
    ("shape", "flags"),
    [
        (
            (24, 768, 1024),
            [*LARGE_CONE, "--volume-size=1024,1024,1024", "--algorithm=cgls", "--iterations=2"],
        ),
        ((24, 512, 512), [*LARGE_CONE, "--detector-tilt=1", "--algorithm=sirt", "--iterations=2"]),
        ((720, 512, 512), [*LARGE_CONE, "--rings=sort", "--zingers"]),
        ((360, 256, 512), [*LARGE_CONE, "--lamino-angle=20"]),
        ((360, 200, 512), [*PAGANIN, "--detector-tilt=1", "--bin=2"]),
        ((720, 256, 768), ["--algorithm=cgls", "--iterations=2", "--supersampling=2"]),
        ((180, 256, 384), ["--algorithm=tv", "--iterations=2", "--prior-dimensions=3d"]),
        ((24, 512, 512), [*LARGE_CONE, "--algorithm=lbfgs", "--iterations=2", "--init=fbp"]),
    ],
)
def test_an_idle_gpu_stays_within_its_limit(program, gpu, shape, flags):
    """For the first, the limit is a quarter of the volume."""
    words = [*RUN, write_noise(shape, 360), *flags, "--device=cuda", "--slices=40:"]
    whole, expected = program.json(*words), read_volume()[::9]
    query = [shutil.which("nvidia-smi"), "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    with subprocess.Popen(
        [*query, "--id=0", "-lms", "5"], stdout=subprocess.PIPE, text=True
    ) as watcher:
        try:
            result = program.json(*words, "--gpu-memory-limit=1G")
        finally:
            watcher.terminate()
        used = [int(line) for line in watcher.stdout]
    assert (
        (max(used) - min(used)) * MIB
        <= result["plan"]["gpu_memory"]
        <= 1 << 30
        < whole["plan"]["gpu_memory"]
    )
    assert max(used) - min(used) > 300
    assert result.get("residuals", []) == pytest.approx(whole.get("residuals", []), rel=0.01)
    assert relative_error(read_volume()[::9], expected) < 1e-2


@pytest.mark.skipif("ASTRA_C_LARGE_TESTS" not in os.environ, reason="set ASTRA_C_LARGE_TESTS=1")
def test_tv_of_a_volume_that_neither_the_gpu_nor_the_ram_holds(program, gpu):
    """It is an eighth of a lab's scan, under an eighth of a workstation's memory."""
    words = [*RUN, write_noise((1440, 1024, 1024), 360, FLAT), *LARGE_CONE, "--device=cuda"]
    words += ["--algorithm=tv", "--min=0", "--regularization=2", "--iterations=1"]
    words += ["--no-extend-volume", "--pad=1"]
    whole, expected = program.json(*words), read_volume()[::50]
    result, peak, _ = watched(program, *words, "--memory-limit=16G", "--gpu-memory-limit=3G")
    assert result["plan"]["tiled"]
    assert peak <= result["plan"]["memory"] <= 16 << 30
    assert result["residuals"] == pytest.approx(whole["residuals"], rel=1e-3)
    assert relative_error(read_volume()[::50], expected) < 1e-2
