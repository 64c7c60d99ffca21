"""The solvers' times, and their errors on a noisy scan of the pebble."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from machine import Machine, Row

import astra_c

# Each with its options, and the most passes that it gets. SIRT is first, as it sets the mark.
SOLVERS: dict[str, tuple[Row, int]] = {
    "sirt": ({}, 1000),
    "cgls": ({}, 60),
    "sart": ({}, 20),
    "mlem": ({"subsets": 16}, 20),
    "tv": ({"min": 0}, 20),
    "lbfgs": ({"min": 0}, 40),
}
REGULARIZED = "tv", "lbfgs"
# The weights that `auto` chooses for these scans. Its search would double the benchmark's time.
WEIGHTS = {"parallel": 4, "cone": 2}
CUBE = 720, 512, 512


def simulated(machine: Machine, beam: str, shape: tuple[int, int, int]) -> Path:
    (views, rows, columns), path = machine.sizes(shape), machine.folder / f"{beam}.h5"
    sizes = f"--columns={columns}", f"--rows={rows}", f"--views={views}"
    machine.run("simulate", "-o", path, f"--geometry={beam}", "--photons=10000", *sizes)
    return path


class Scan:
    def __init__(self, machine: Machine, beam: str) -> None:
        (side,), self.arrays = machine.sizes((512,)), machine.arrays()
        path = simulated(machine, beam, CUBE)
        with h5py.File(path) as file:
            counts, flat, dark = (
                self.arrays.asarray(file[f"exchange/data{stack}"][:]).astype(np.float32)
                for stack in ("", "_white", "_dark")
            )
            angles = np.radians(file["exchange/theta"][:].astype(np.float64))
            self.truth = self.arrays.asarray(file["simulation/volume"][:])
        transmission = self.arrays.maximum(counts - dark, 0.5) / (flat - dark)
        self.sinogram = -self.arrays.log(transmission).swapaxes(0, 1).copy()
        # These are simulate's defaults.
        distance, pixel = (0.02 * side, 0.02) if beam == "cone" else (0, 0.01)
        lengths: Row = {"source_distance": distance, "detector_distance": distance}
        geometry = astra_c.Geometry.orbit(
            angles, side, side, beam=beam, pixel_size=pixel, **lengths
        )
        self.projector = astra_c.Projector(geometry, device=machine.device)

    def error_of(self, volume: Any) -> float:
        norm = self.arrays.linalg.norm
        return float(norm(volume - self.truth) / norm(self.truth))

    def curve(self, algorithm: str, passes: int, options: Row) -> list[tuple[float, float]]:
        """After each pass, the seconds so far and the error. It ends once past its least."""
        points: list[tuple[float, float]] = []
        seconds, start = 0.0, time.perf_counter()
        solver = astra_c.Solver(self.projector, self.sinogram, algorithm, **options)
        for _ in range(passes):
            volume = solver.run(1)
            seconds += time.perf_counter() - start
            points.append((seconds, self.error_of(volume)))
            start = time.perf_counter()
            best = min(range(len(points)), key=lambda i: points[i][1])
            if algorithm not in REGULARIZED and len(points) > best + 12:
                break
        return points


def solvers(machine: Machine) -> Iterator[Row]:
    for case, beam in ("P512", "parallel"), ("C512", "cone"):
        scan, mark = Scan(machine, beam), 0.0
        for name, (options, passes) in SOLVERS.items():
            weight = {"regularization": WEIGHTS[beam]} if name in REGULARIZED else {}
            points = scan.curve(name, passes, options | weight)
            least = min(error for _, error in points)
            mark = mark or least
            reached = next((i for i, (_, error) in enumerate(points) if error <= mark), None)
            flags = "".join(f" --{key} {value}" for key, value in options.items())
            yield {
                "Case": case,
                "Solver": f"`{name}{flags}`",
                "Passes to the mark": None if reached is None else reached + 1,
                "Seconds to the mark": None if reached is None else points[reached][0],
                "Least error": least,
                "curve": points,
            }


def passes(machine: Machine) -> Iterator[Row]:
    for case, beam, shape in ("P2048", "parallel", (1800, 128, 2048)), ("C512", "cone", CUBE):
        views, rows, side = machine.sizes(shape)
        arc, distance, pixel = (2 * np.pi, 2 * side, 2) if beam == "cone" else (np.pi, 0, 1)
        lengths: Row = {"source_distance": distance, "detector_distance": distance}
        geometry = astra_c.Geometry.orbit(
            np.arange(views) * arc / views, rows, side, beam=beam, pixel_size=pixel, **lengths
        )
        op = astra_c.Projector(geometry, device=machine.device, projector="direct")
        sinogram = machine.arrays().random.default_rng(1).random(op.sinogram_shape, np.float32)
        seconds = {}
        tv: Row = {"min": 0, "regularization": 2}
        for name, options in ("cgls", {}), ("sart", {}), ("tv", tv):
            with astra_c.Solver(op, sinogram, name, **options) as solver:
                solver.run(1)
                seconds[name] = machine.seconds(partial(solver.run, 1))
        yield {
            "Case": case,
            "A CGLS iteration, in seconds": seconds["cgls"],
            "A SART pass, in those": seconds["sart"] / seconds["cgls"],
            "A TV pass": seconds["tv"] / seconds["cgls"],
        }


def tv(machine: Machine) -> Iterator[Row]:
    for case, beam, shape in ("P2048x64", "parallel", (1800, 64, 2048)), ("C512", "cone", CUBE):
        scan, volume = simulated(machine, beam, shape), machine.folder / "volume.h5"
        words = ["reconstruct", scan, "-o", volume, "--overwrite", "--algorithm=tv", "--min=0"]
        words += [f"--device={machine.device}"]
        run = machine.run(*words)
        row: Row = {"Case": case, "Seconds": run["wall"], "Passes": run["iterations"]}
        row |= {"Weight": f"{run['regularization']:g}", "Error": error_in(volume, scan)}
        if run["iterations"] < 30:
            machine.run(*words, f"--regularization={row['Weight']}", "--iterations=30")
            row["Over that of 30 passes"] = f"{row['Error'] / error_in(volume, scan) - 1:+.1%}"
        yield row


def error_in(volume: Path, scan: Path) -> float:
    with h5py.File(volume) as made, h5py.File(scan) as truth:
        pairs = zip(made["exchange/data"], truth["simulation/volume"], strict=True)
        wrong, whole = np.sum([(np.vdot(a - b, a - b), np.vdot(b, b)) for a, b in pairs], axis=0)
    return float(np.sqrt(wrong / whole))
