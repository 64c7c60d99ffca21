"""Measures the solvers' errors on noisy scans of the pebble, for docs/performance.md.

quality  SART, TV and the automatic choices against the best settings, on six kinds of scan
speed    the time to SIRT's best error at P512 and C512, and each solver's error against time

It needs CuPy, and astra_c on the PYTHONPATH.
"""

import argparse
import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import Any

import cupy
import h5py
import numpy as np

import astra_c

# Views for each column, and the arc.
SCANS = {
    "parallel": {"full": (1.5, 180), "sparse": (0.25, 180), "limited": (1, 120)},
    "cone": {"full": (2, 360), "sparse": (0.375, 360), "limited": (1, 130)},
}
LONGEST = {"sirt": 1500, "cgls": 100, "sart": 60, "mlem": 640}
WEIGHED = {"tv": 30, "lbfgs": 60, "cgls": 30}  # at their default iterations
ASTRA_GUPS = {"parallel": 221, "cone": 204}


class Scan:
    def __init__(self, programs: Path, beam: str, *flags: Any) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.program = programs / "astra-c"
        self.path, self.result = (Path(self.scratch.name, name) for name in ("scan.h5", "out.h5"))
        self.run("simulate", "-o", self.path, "--geometry", beam, "--photons", 10000, *flags)
        with h5py.File(self.path) as file:
            counts, flat, dark = (
                cupy.asarray(file[f"exchange/data{s}"][:], np.float32)
                for s in ("", "_white", "_dark")
            )
            angles = np.radians(file["exchange/theta"][:].astype(np.float64))
            self.truth = cupy.asarray(file["simulation/volume"][:])
        self.sinogram = (
            -cupy.log(cupy.maximum(counts - dark, 0.5) / (flat - dark)).swapaxes(0, 1).copy()
        )
        rows, _, columns = self.sinogram.shape
        # These are simulate's defaults.
        distance, pixel = (0.02 * columns, 0.02) if beam == "cone" else (0, 0.01)
        geometry = astra_c.Geometry.orbit(
            angles,
            rows,
            columns,
            beam=beam,
            pixel_size=pixel,
            source_distance=distance,
            detector_distance=distance,
        )
        self.projector = astra_c.Projector(geometry, device="cuda")

    def close(self) -> None:
        self.scratch.cleanup()

    def run(self, *words: Any) -> Any:
        command = [str(word) for word in (self.program, *words, "--overwrite", "--json")]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def error_of(self, *flags: Any) -> tuple[float, Any]:
        with h5py.File(self.path) as scan:
            truth = scan["simulation/volume"][:]
        center = (truth.shape[2] - 1) / 2
        report = self.run("reconstruct", self.path, "-o", self.result, "--center", center, *flags)
        with h5py.File(self.result) as file:
            difference = file["exchange/data"][:] - truth
        return float(np.linalg.norm(difference) / np.linalg.norm(truth)), report

    def curve(self, algorithm: str, passes: int, **options: Any) -> list[tuple[float, float]]:
        """After each pass, the seconds so far and the error. It ends once well past its least."""
        points: list[tuple[float, float]] = []
        seconds, start = 0.0, time.perf_counter()
        solver = astra_c.Solver(self.projector, self.sinogram, algorithm, **options)
        for _ in range(passes):
            volume = solver.run(1)
            seconds += time.perf_counter() - start
            error = cupy.linalg.norm(volume - self.truth) / cupy.linalg.norm(self.truth)
            points.append((seconds, float(error)))
            start = time.perf_counter()
            if algorithm in LONGEST and "regularization" not in options:
                best = min(range(len(points)), key=lambda i: points[i][1])
                if len(points) > 1.3 * best + 8:
                    break
        return points

    def least(self, algorithm: str, passes: int, **options: Any) -> float:
        return min(error for _, error in self.curve(algorithm, passes, **options))


def judge(scan: Scan) -> dict[str, float]:
    """Errors over those that they should match."""
    best = {name: scan.least(name, passes) for name, passes in LONGEST.items()}
    ratios = {"sart": scan.least("sart", 6) / best["sirt"]}
    for name in LONGEST:
        error, _ = scan.error_of("--algorithm", name, "--iterations", "auto")
        ratios[f"{name} passes"] = error / best[name]
    for name, passes in WEIGHED.items():
        bound = {} if name == "cgls" else {"min": 0}
        flags = ["--algorithm", name, "--regularization=auto", *(f"--{k}=0" for k in bound)]
        error, report = scan.error_of(*flags)
        weights = report["regularization"] * 2 ** np.arange(-2, 2.1, 0.5)
        errors = [scan.curve(name, passes, regularization=w, **bound)[-1][1] for w in weights]
        ratios[f"{name} weight"] = error / min(errors)
        if name == "tv":
            ratios["tv"] = error / best["sirt"]
    return ratios


def judge_kind(given: argparse.Namespace, beam: str, kind: str) -> str:
    """The worst of the seeds."""
    density, arc = SCANS[beam][kind]
    columns = given.columns if beam == "parallel" else given.columns // 2
    flags = ["--columns", columns, "--rows", 8 if beam == "parallel" else columns // 2]
    flags += ["--views", round(density * columns), "--arc", arc]
    worst: dict[str, float] = {}
    for seed in range(1, given.seeds + 1):
        with closing(Scan(given.bin, beam, *flags, "--seed", seed)) as scan:
            worst = {key: max(value, worst.get(key, 0)) for key, value in judge(scan).items()}
    return f"{beam} {kind}: " + ", ".join(f"{key} {value:.2f}" for key, value in worst.items())


def quality(given: argparse.Namespace) -> None:
    # Threads use a GPU together, where processes would take turns at every wait.
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(judge_kind, given, b, kind) for b in SCANS for kind in SCANS[b]]
        for job in as_completed(jobs):
            print(job.result(), flush=True)


def speed(given: argparse.Namespace) -> None:
    curves = {}
    for beam, astra_gups in ASTRA_GUPS.items():
        side, views = given.side, given.side * 45 // 32
        scan = Scan(given.bin, beam, "--columns", side, "--rows", side, "--views", views)
        weight = scan.error_of("--algorithm=tv", "--min=0")[1]["regularization"]
        prior = {"regularization": weight, "min": 0}
        own = curves[beam] = {
            "sirt": scan.curve("sirt", 1000),
            "cgls": scan.curve("cgls", 60),
            "sart": scan.curve("sart", 20),
            "mlem": scan.curve("mlem", 20, subsets=16),
            "tv": scan.curve("tv", 30, **prior),
            "lbfgs": scan.curve("lbfgs", 60, **prior),
        }
        scan.close()
        passes, (_, best) = min(enumerate(own["sirt"], 1), key=lambda point: point[1][1])
        astra = passes * side**3 * views / astra_gups / 1e9
        print(
            f"{beam}: SIRT's best error is {best:.4f} in {passes} passes, {astra:.1f} s of ASTRA's"
        )
        print(f"  the weight is {weight:.3g}")
        for name, points in own.items():
            least = min(error for _, error in points)
            reached = [(i, t) for i, (t, error) in enumerate(points, 1) if error <= best]
            when = ", in {} passes and {:.3f} s".format(*reached[0]) if reached else ", never"
            times = f", {astra / reached[0][1]:.0f} times sooner" if reached else ""
            print(f"  {name}: least {least / best:.3f} of that{when}{times}", flush=True)
    if given.curves:
        given.curves.write_text(json.dumps(curves))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=["quality", "speed"])
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--columns", type=int, default=256, help="for quality; a cone has half")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--side", type=int, default=512, help="for speed")
    parser.add_argument("--curves", type=Path, help="saves speed's, for tools/plot_solvers.py")
    given = parser.parse_args()
    for part in given.parts:
        {"quality": quality, "speed": speed}[part](given)


if __name__ == "__main__":
    main()
