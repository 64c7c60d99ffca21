"""What the check and the alignment cost, and what a fitted tilt costs a solver."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from machine import Machine, Row

CASES = {"P512": "parallel", "C512": "cone"}


def simulated(machine: Machine, geometry: str, tilt: float) -> Path:
    views, side = machine.sizes((720, 512))
    scan = machine.folder / "scan.h5"
    sizes = f"--views={views}", f"--rows={side}", f"--columns={side}", "--photons=10000"
    machine.run(
        "simulate",
        "-o",
        scan,
        "--overwrite",
        "--phantom=balls",
        *sizes,
        f"--geometry={geometry}",
        f"--detector-tilt={tilt}",
    )
    return scan


def shake(scan: Path) -> None:
    """Moves each view by whole pixels, and takes the tilt out of the file."""
    with h5py.File(scan, "r+") as file:
        frames = file["exchange/data"]
        for view, shift in enumerate(np.random.default_rng(1).integers(-2, 3, (len(frames), 2))):
            frames[view] = np.roll(frames[view], shift, (0, 1))
        del file["geometry/detector_tilt"]


def alignment(machine: Machine) -> Iterator[Row]:
    solver = "--algorithm=cgls", "--iterations=10"
    for case, geometry in CASES.items():
        scan = simulated(machine, geometry, 0)
        row: Row = {"Case": case, "The check": machine.run("info", scan)["wall"]}
        upright = machine.timed("reconstruct", scan, *solver)["wall"]
        scan = simulated(machine, geometry, 0.6)
        tilted = machine.timed("reconstruct", scan, *solver)["wall"]
        shake(scan)
        row["A fit of the tilt and the shifts"] = machine.run("info", scan)["wall"]
        yield row | {"CGLS, upright": upright, "CGLS, tilted": tilted}
