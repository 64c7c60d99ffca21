"""Each solver's error against time, on a noisy scan of the pebble."""

import time
from collections.abc import Iterator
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


class Scan:
    def __init__(self, machine: Machine, beam: str) -> None:
        side, views = machine.sizes((512, 720))
        path, self.arrays = machine.folder / f"{beam}.h5", machine.arrays()
        sizes = f"--columns={side}", f"--rows={side}", f"--views={views}"
        machine.run("simulate", "-o", path, f"--geometry={beam}", "--photons=10000", *sizes)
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
