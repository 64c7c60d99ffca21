"""What the check and the alignment cost, and what a fitted tilt costs a solver."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from machine import Machine, Row

CASES = {"P512": "parallel", "C512": "cone"}
JITTER = 2


def simulated(machine: Machine, geometry: str) -> Path:
    views, side = machine.sizes((720, 512))
    scan = machine.folder / "scan.h5"
    sizes = f"--views={views}", f"--rows={side}", f"--columns={side}"
    setup = f"--geometry={geometry}", "--detector-tilt=0.6", "--photons=10000"
    machine.run("simulate", "-o", scan, "--overwrite", "--phantom=balls", *sizes, *setup)
    return scan


def shake(scan: Path) -> None:
    """Moves each view by whole pixels, and takes the tilt out of the file."""
    with h5py.File(scan, "r+") as file:
        frames = file["exchange/data"]
        views, rows, columns = frames.shape
        corners = np.random.default_rng(1).integers(0, 2 * JITTER + 1, (views, 2))
        for view, (row, column) in enumerate(corners):
            frames[view] = np.pad(frames[view], JITTER, "edge")[row:, column:][:rows, :columns]
        del file["geometry/detector_tilt"]


def alignment(machine: Machine) -> Iterator[Row]:
    for case, geometry in CASES.items():
        scan = simulated(machine, geometry)
        row: Row = {"Case": case, "The check": machine.run("info", scan)["wall"]}
        solver = "reconstruct", scan, "--align=off", "--algorithm=cgls", "--iterations=10"
        upright = machine.timed(*solver, "--detector-tilt=0", repeats=3)["wall"]
        tilted = machine.timed(*solver, repeats=3)["wall"]
        shake(scan)
        row["A fit of the tilt and the shifts"] = machine.run("info", scan)["wall"]
        yield row | {"CGLS, upright": upright, "CGLS, tilted": tilted}
