"""Times our SIRT iteration on the CPU against the ASTRA Toolbox's projector pair, in one run.

Needs `pip install astra-toolbox`. Both work on 512 x 512 slices with 720 views; ASTRA's CPU
projectors take one slice at a time, on one core.
"""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

import astra
import numpy as np

SIDE, VIEWS, SLICES = 512, 720, 64


def astra_pair_seconds() -> float:
    """One forward and one back projection of one slice, with the `linear` (Joseph) projector."""
    volume_geometry = astra.create_vol_geom(SIDE, SIDE)
    beam = astra.create_proj_geom("parallel", 1, SIDE, np.arange(VIEWS) * np.pi / VIEWS)
    projector = astra.create_projector("linear", beam, volume_geometry)
    image = np.random.default_rng(0).random((SIDE, SIDE), dtype=np.float32)
    volume = astra.data2d.create("-vol", volume_geometry, image)
    back = astra.data2d.create("-vol", volume_geometry)
    sinogram = astra.data2d.create("-sino", beam)
    shared = {"ProjectorId": projector, "ProjectionDataId": sinogram}
    pair = [
        astra.algorithm.create({"type": "FP", "VolumeDataId": volume, **shared}),
        astra.algorithm.create({"type": "BP", "ReconstructionDataId": back, **shared}),
    ]
    times = []
    for _ in ("warm-up", "timed"):
        start = time.perf_counter()
        for algorithm in pair:
            astra.algorithm.run(algorithm)
        times.append(time.perf_counter() - start)
    return times[-1]


def our_iteration_seconds(program: Path, threads: int) -> float:
    """One SIRT iteration over the stack, for each slice."""
    flags = ["--case=P512x64", "--device=cpu", f"--threads={threads}", "--repeats=1"]
    done = subprocess.run([program, "bench", "--json", *flags], stdout=subprocess.PIPE, check=True)
    rows = json.loads(done.stdout)["results"]
    (seconds,) = (row["seconds"] for row in rows if row["operation"] == "SIRT iteration")
    return float(seconds) / SLICES


def show(name: str, seconds: float, remark: str = "") -> None:
    gups = SIDE * SIDE * VIEWS / seconds / 1e9
    print(f"{name:28}{1e3 * seconds:9.1f} ms a slice {gups:7.3f} GUPS  {remark}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/bin/astra-c"))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()

    # Taking turns spreads a busy machine's slow spells over all three.
    rounds = [
        (astra_pair_seconds(), *(our_iteration_seconds(arguments.program, n) for n in (1, 2)))
        for _ in range(arguments.rounds)
    ]
    peer, one, two = (statistics.median(times) for times in zip(*rounds, strict=True))
    gains = sorted(times[1] / times[2] for times in rounds)
    show(f"ASTRA {astra.__version__} pair, 1 core", peer)
    show("astra_c SIRT, 1 core", one, f"{peer / one:.1f} times ASTRA")
    show("astra_c SIRT, 2 cores", two, f"{one / two:.2f} times one core")
    print(f"In single rounds, two cores gave {gains[0]:.2f} to {gains[-1]:.2f} times one.")


if __name__ == "__main__":
    main()
