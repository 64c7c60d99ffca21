"""How far --rings cuts the error that stripes leave in a slice.

The sample is a disc beside the axis with a smaller one in it. Each detector row has stripes and
noise of its own. A cut is the slice's L2 distance from that of the same scan without stripes, with
--rings off, over that distance with the method: so harm to the sample counts against it.
"""

from collections.abc import Callable, Iterator

import h5py
import numpy as np
from machine import Machine, Row
from numpy.typing import NDArray

Values = NDArray[np.float64]
Stripes = Callable[[np.random.Generator, int], Values]

ROWS, PHOTONS, METHODS = 9, 10_000, ("auto", "sort")
# x, y and radius as shares of the detector, and the attenuation along the diameter.
DISCS = [(0.06, 0.02, 0.31, 1.6), (0.12, -0.07, 0.05, 0.36)]


def five_columns(random: np.random.Generator, columns: int) -> Values:
    gains = np.ones(columns)
    gains[random.choice(columns, 5, replace=False)] += 0.02 * random.choice([-1, 1], 5)
    return gains


def every_column(random: np.random.Generator, columns: int) -> Values:
    return 1 + 0.01 * random.standard_normal(columns)


def blurred(random: np.random.Generator, columns: int, width: int = 1) -> Values:
    bell = np.exp(-((np.arange(-4 * width, 4 * width + 1) / width) ** 2) / 2)
    return np.convolve(every_column(random, columns + 8 * width), bell / bell.sum(), "valid")


def soft(random: np.random.Generator, columns: int) -> Values:
    return 1 + 3 * (blurred(random, columns, 3) - 1)


def transmission(angles: Values, columns: int) -> Values:
    """In (view, row, column) order."""
    place = (np.arange(columns) - (columns - 1) / 2) / columns
    integrals = np.zeros((len(angles), columns))
    for x, y, radius, peak in DISCS:
        across = place - (x * np.cos(angles) + y * np.sin(angles))[:, None]
        integrals += peak * np.sqrt(np.maximum(1 - (across / radius) ** 2, 0))
    return np.repeat(np.exp(-integrals)[:, None], ROWS, axis=1)


def slices(machine: Machine, views: Values, method: str) -> Values:
    scan, volume = machine.folder / "scan.h5", machine.folder / "volume.h5"
    with h5py.File(scan, "w") as file:
        file["exchange/data"] = (-np.log(views)).astype(np.float32)
    flags = ["--input-kind=attenuation", f"--angle-step={180 / len(views)}", f"--rings={method}"]
    flags += [f"--center={(views.shape[2] - 1) / 2}", "--device=cpu", "--overwrite"]
    machine.run("reconstruct", scan, "-o", volume, *flags)
    with h5py.File(volume) as file:
        return np.asarray(file["exchange/data"], dtype=np.float64)


def rings(machine: Machine) -> Iterator[Row]:
    kinds: dict[str, Stripes] = {
        "Five columns 2% off": five_columns,
        "Every column 1% off": every_column,
        "The same, blurred over a pixel": blurred,
        "Every column 3% off, blurred over three pixels": soft,
    }
    rows: dict[str, Row] = {name: {"Stripes": name} for name in kinds}
    for columns, views in map(machine.sizes, [(512, 720), (2048, 1800)]):
        exact = transmission(np.arange(views) * np.pi / views, columns)
        clean = np.random.default_rng(0).poisson(PHOTONS * exact) / PHOTONS
        # Noise leaves faint stripes of its own, which are no part of the truth.
        truth = slices(machine, clean / np.exp(np.log(clean / exact).mean(axis=0)), "off")
        for name, stripes in kinds.items():
            random = np.random.default_rng(1)
            striped = clean * [stripes(random, columns) for _ in range(ROWS)]
            before, *after = (
                np.linalg.norm(slices(machine, striped, method) - truth, axis=(1, 2))
                for method in ("off", *METHODS)
            )
            for method, left in zip(METHODS, after, strict=True):
                rows[name][f"{columns} columns, `{method}`"] = float(np.median(before / left))
    yield from rows.values()
