"""Measures how far --rings cuts the error that stripes leave in a slice.

The sample is a disc beside the axis with a smaller one in it. Each detector row has stripes and
noise of its own. A cut is the slice's L2 distance from that of the same scan without stripes, with
--rings off, over that distance with the method: so harm to the sample counts against it.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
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


def blurred(random: np.random.Generator, columns: int) -> Values:
    bell = np.exp(-(np.arange(-4, 5) ** 2) / 2)
    return np.convolve(every_column(random, columns + 8), bell / bell.sum(), "valid")


def transmission(angles: Values, columns: int) -> Values:
    """In (view, row, column) order."""
    place = (np.arange(columns) - (columns - 1) / 2) / columns
    integrals = np.zeros((len(angles), columns))
    for x, y, radius, peak in DISCS:
        across = place - (x * np.cos(angles) + y * np.sin(angles))[:, None]
        integrals += peak * np.sqrt(np.maximum(1 - (across / radius) ** 2, 0))
    return np.repeat(np.exp(-integrals)[:, None], ROWS, axis=1)


def slices(program: Path, views: Values, method: str) -> Values:
    with tempfile.TemporaryDirectory() as folder:
        scan, volume = Path(folder, "scan.h5"), Path(folder, "volume.h5")
        with h5py.File(scan, "w") as file:
            file["exchange/data"] = (-np.log(views)).astype(np.float32)
        flags = ["--input-kind=attenuation", f"--angle-step={180 / len(views)}", "--quiet"]
        flags += [f"--center={(views.shape[2] - 1) / 2}", f"--rings={method}", "--precision=fp32"]
        subprocess.run([program, "reconstruct", scan, "-o", volume, *flags], check=True)
        with h5py.File(volume) as file:
            return np.asarray(file["exchange/data"], dtype=np.float64)


def cuts(program: Path, clean: Values, truth: Values, stripes: Stripes) -> str:
    random = np.random.default_rng(1)
    striped = clean * [stripes(random, clean.shape[2]) for _ in range(ROWS)]
    before, *after = (
        np.linalg.norm(slices(program, striped, method) - truth, axis=(1, 2))
        for method in ("off", *METHODS)
    )
    return ", ".join(f"{np.median(before / left):.1f}" for left in after)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/bin/astra-c"))
    program = parser.parse_args().program
    print(f"The median cut of {ROWS} rows, by", ", ".join(METHODS))
    print("columns | photons | five columns | every column | blurred")
    for columns, views in [(128, 180), (512, 720), (2048, 1800)]:
        exact = transmission(np.arange(views) * np.pi / views, columns)
        noisy = np.random.default_rng(0).poisson(PHOTONS * exact) / PHOTONS
        for photons, clean in [("no noise", exact), (PHOTONS, noisy)]:
            # Noise leaves faint stripes of its own, which are no part of the truth.
            truth = slices(program, clean / np.exp(np.log(clean / exact).mean(axis=0)), "off")
            row = [cuts(program, clean, truth, s) for s in (five_columns, every_column, blurred)]
            print(columns, photons, *row, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
