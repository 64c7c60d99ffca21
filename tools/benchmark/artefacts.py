"""The manual's pictures of artefacts, each beside its cure, from scans that formulas give."""

from collections.abc import Callable
from functools import partial

import h5py
import numpy as np
from machine import Machine
from matplotlib.figure import Figure
from numpy.typing import NDArray

Values = NDArray[np.float64]
Rod = tuple[float, float, float, float]  # x, y, radius and what it adds, in pixels

COLUMNS, VIEWS = 256, 400
PART: list[Rod] = [(3, -4, 108, 1), (-20, -55, 11, -1), (45, 50, 16, -1), (-60, -5, 5, -1)]
PINS: list[Rod] = [(48, -30, 10, 1), (-42, 38, 10, 1)]
# Shares of a tube's spectrum, and what aluminium and iron take of each in a pixel.
SPECTRUM = [(0.4, 0.02, 0.34), (0.4, 0.008, 0.11), (0.2, 0.005, 0.04)]


def paths(rods: list[Rod], shift: float = 0) -> Values:
    angles = (np.arange(VIEWS) * np.pi / VIEWS)[:, None]
    total = np.zeros((VIEWS, COLUMNS))
    for part in -0.25, 0.25:
        place = np.arange(COLUMNS) - (COLUMNS - 1) / 2 - shift + part
        for x, y, radius, sign in rods:
            across = place - x * np.cos(angles) - y * np.sin(angles)
            total += sign * np.sqrt(np.maximum(radius**2 - across**2, 0))
    return total


def hardened(pins: list[Rod]) -> Values:
    whole, iron = paths(PART), paths(pins)
    through = [share * np.exp(-al * (whole - iron) - fe * iron) for share, al, fe in SPECTRUM]
    return np.asarray(-np.log(np.sum(through, axis=0)))


def striped() -> Values:
    narrow, soft = np.random.default_rng(0).normal(0, [[0.004], [0.02]], (2, COLUMNS))
    stripes: Values = narrow + np.convolve(soft, np.hanning(11) / 5, "same")
    return 0.008 * paths(PART) + stripes


def spotted() -> Values:
    views, random = 0.008 * paths(PART), np.random.default_rng(0)
    for view, column, width in random.integers([2, 20, 1], [VIEWS - 2, COLUMNS - 20, 6], (40, 3)):
        views[view, column : column + width] -= 1
    return views


def picture(views: Callable[[], Values], before: str, after: str, machine: Machine) -> Figure:
    scan, volume = machine.folder / "scan.h5", machine.folder / "volume.h5"
    counts = np.random.default_rng(0).poisson(2e5 * np.exp(-views()))
    with h5py.File(scan, "w") as file:
        file["exchange/data"] = (counts[:, None] / 2e5).astype(np.float32)
    known = ["--input-kind=transmission", f"--angle-step={180 / VIEWS}", "--filter=shepp-logan"]
    images = []
    for flags in before, after:
        machine.run("reconstruct", scan, "-o", volume, "--overwrite", *known, *flags.split())
        with h5py.File(volume) as file:
            images.append(file["exchange/data"][0])
    level = np.median(images[1][96:160, 96:160])
    figure = Figure(figsize=(3.6, 1.8))
    figure.subplots_adjust(0, 0, 1, 1, 0.02)
    for axes, image in zip(figure.subplots(1, 2), images, strict=True):
        axes.imshow(image, cmap="gray", vmin=0.6 * level, vmax=1.4 * level, origin="lower")
        axes.set_axis_off()
    return figure


ARTEFACTS = {
    "cupping": partial(picture, lambda: hardened([]), "", "--beam-hardening=auto"),
    "streaks": partial(picture, lambda: hardened(PINS), "", "--beam-hardening=auto --metal=auto"),
    "rings": partial(picture, striped, "", "--rings=auto"),
    "spots": partial(picture, spotted, "--align=off", "--zingers"),
    "centre": partial(picture, lambda: 0.008 * paths(PART, 4), "--center=127.5 --align=off", ""),
    "fading": partial(picture, lambda: 0.005 * paths([(0, 0, 170, 1), *PART[1:]]), "--pad=1", ""),
}
