"""Pictures from too little data: short arcs, gradients and series, and the model-based peers."""

import importlib.metadata
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from machine import Machine, Row
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu

import astra_c

Image = NDArray[np.float32]

HELSINKI = [
    *("--geometry=fan", "--source-distance=410.66", "--detector-distance=143.08"),
    *("--pixel-size=0.2", "--center=279.5", "--input-kind=attenuation", "--volume-size=512,512"),
    *("--algorithm=discrete", "--levels=2", "--support=disc", "--beam-hardening=auto"),
]


def read(path: Path, name: str = "exchange/data") -> Image:
    with h5py.File(path) as file:
        return np.asarray(file[name], np.float32)


def helsinki(machine: Machine) -> Iterator[Row]:
    """Matthews' correlation is Pearson's, of two masks."""
    data, out = Path(os.environ["ASTRA_C_TEST_DATA"]), machine.folder / "out.h5"
    whole = read(data / "htc2022_ta_reference.h5")[0]
    cases = [
        (path, round(np.ptp(read(path, "exchange/theta"))), read(path, "truth") > 0)
        for path in sorted((data / "htc2022_limited").glob("*.h5"))
    ]
    cases += [(data / "htc2022_ta.h5", arc, whole > threshold_otsu(whole)) for arc in (90, 60, 30)]
    for path, arc, truth in cases:
        flags = f"--views=0:{2 * arc + 1}", f"--device={machine.device}", "--overwrite"
        wall = machine.run("reconstruct", path, "-o", out, *HELSINKI, *flags)["wall"]
        ours, filled = (
            f"{np.corrcoef(mask.ravel(), truth.ravel())[0, 1]:.3f}"
            for mask in (read(out) > 0, ndimage.binary_fill_holes(truth))
        )
        row = {"Phantom": path.stem.removeprefix("htc2022_"), "Arc": f"{arc}°"}
        yield row | {"Correlation": ours, "That of the filled outline": filled, "Seconds": wall}


def texture(side: int, seed: int, grains: float) -> Image:
    values = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(side, side)), side / grains
    )
    return np.asarray(values / values.std(), np.float32)


def shaded(side: int, seed: int, mottling: float) -> Image:
    """A disc with a ramp, domes, flat inclusions and a smooth texture."""
    y, x = (np.indices((side, side)) + 0.5) * 2 / side - 1
    random, image = np.random.default_rng(seed), 1 + 0.3 * x + mottling * texture(side, seed, 35)
    for i, (a, b, radius) in enumerate(
        random.uniform([-0.5, -0.5, 0.08], [0.5, 0.5, 0.25], (6, 3))
    ):
        away = np.hypot(x - a, y - b) / radius
        image += (-1) ** i * 0.5 * (away < 1) * (1 - away**2 if i > 1 else 0.6)
    return np.asarray(image * (np.hypot(x, y) < 0.9), np.float32)


def measured(
    fine: Image, angles: NDArray[np.float64], photons: float, seed: int
) -> tuple[Image, Image]:
    """The noisy views and the true slice, at half the resolution that is projected."""
    side = len(fine) // 2
    op = astra_c.Projector(astra_c.Geometry.orbit(angles, 1, 2 * side), device="cpu")
    paths = op.forward(fine).reshape(-1, side, 2).mean(2) / side
    counts = np.random.default_rng(seed).poisson(photons * np.exp(-paths))
    views = -np.log(np.maximum(counts, 1) / photons)
    return views.astype(np.float32), fine.reshape(side, 2, side, 2).mean((1, 3)) * 2 / side


def write_views(path: Path, views: Image, angles: NDArray[np.float64]) -> list[object]:
    with h5py.File(path, "w") as file:
        file["exchange/data"] = views.reshape(len(angles), -1, views.shape[-1])
        file["exchange/theta"] = np.degrees(angles)
        file["exchange/theta"].attrs["units"] = "degrees"
    return [
        path,
        "--input-kind=attenuation",
        f"--center={(views.shape[-1] - 1) / 2}",
        "--align=off",
    ]


def error_of(volume: Image, truth: Image) -> float:
    return float(np.linalg.norm(volume - truth) / np.linalg.norm(truth))


def gradients(machine: Machine) -> Iterator[Row]:
    (side,), angles = machine.sizes((512,)), np.arange(90) * np.pi / 90
    out = machine.folder / "out.h5"
    for mottling in 0.2, 0.1, 0:
        views, truth = measured(
            ndimage.gaussian_filter(shaded(side, 11, mottling), 1), angles, 2e4, 0
        )
        scan = write_views(machine.folder / "scan.h5", views, angles)
        row: Row = {"Texture": f"{mottling:.0%}"}
        for prior in "tv", "tgv":
            flags = "--algorithm=tv", f"--prior={prior}", "--min=0", f"--device={machine.device}"
            machine.run("reconstruct", *scan, "-o", out, "--overwrite", *flags)
            row[prior.upper()] = error_of(read(out), truth)
        yield row | {"Change": f"{row['TGV'] / row['TV'] - 1:+.0%}"}


def foam_at(side: int, frame: int) -> Image:
    """One bubble grows in it, and one bead drifts."""
    y, x = (np.indices((side, side)) + 0.5) * 2 / side - 1
    image = (texture(side, 5, 70) > -0.3) * (np.hypot(x, y) < 0.9) * np.float32(1)
    image[np.hypot(x - 0.3 + 0.015 * frame, y + 0.2) < 0.1] = 2
    image[np.hypot(x + 0.3, y - 0.3) < 0.05 + 0.008 * frame] = 0
    return np.asarray(image, np.float32)


def series(machine: Machine) -> Iterator[Row]:
    (side,), frames, count = machine.sizes((512,)), 20, 30
    for name, step in ("Golden ratio", (5**0.5 - 1) / 2), ("The same in each", 1 / count):
        angles = np.arange(frames * count).reshape(frames, count) * np.pi * step
        views, truths = zip(
            *(measured(foam_at(side, i), angles[i], 1e4, i) for i in range(frames)), strict=True
        )
        scan = write_views(machine.folder / "scan.h5", np.stack(views), angles.ravel())
        row: Row = {"Angles": name}
        for heading, flag in (
            ("Alone", "--min=0"),
            ("With the prior in time", "--time-regularization=1"),
        ):
            out = machine.folder / f"{name} {heading}"
            flags = f"--series={count}", "--algorithm=tv", "--min=0", flag
            machine.run("batch", *scan, "-o", out, *flags, f"--device={machine.device}")
            volumes = map(read, sorted(out.glob("*.h5")))
            row[heading] = float(np.mean(list(map(error_of, volumes, truths))))
        yield row | {"Change": f"{row[heading] / row['Alone'] - 1:+.0%}"}


def mbir(machine: Machine) -> Iterator[Row]:
    """Each code at its defaults, and at the best of some strengths of its prior."""
    svmbir, mbirjax = (importlib.import_module(name) for name in ("svmbir", "mbirjax"))
    (side,), angles = machine.sizes((512,)), np.arange(60) * np.pi / 60
    pairs = [
        measured(shaded(side, 11, 0.1) * (texture(side, 2, 40) < 1), angles, 1e4, i)
        for i in range(4)
    ]
    views, truth = np.stack([pair[0] for pair in pairs], 1), np.stack([pair[1] for pair in pairs])
    scan, out = write_views(machine.folder / "scan.h5", views, angles), machine.folder / "out.h5"

    def ours(prior: str, weight: object) -> Image:
        flags = "--algorithm=tv", "--min=0", f"--prior={prior}", f"--regularization={weight}"
        machine.run(
            "reconstruct", *scan, "-o", out, "--overwrite", *flags, f"--device={machine.device}"
        )
        return read(out)

    def of_svmbir(sharpness: float) -> Any:
        return svmbir.recon(
            views, angles, sharpness=sharpness, verbose=0, svmbir_lib_path=str(machine.folder)
        )

    def of_mbirjax(sharpness: float) -> Any:
        model = mbirjax.ParallelBeamModel(views.shape, angles)
        model.set_params(verbose=0, sharpness=sharpness)
        return np.moveaxis(
            np.asarray(model.recon(views, print_logs=False, logfile_path=None)[0]), 2, 0
        )

    codes: list[tuple[str, Callable[[Any], Any], list[Any]]] = [
        ("astra_c, TV", partial(ours, "tv"), ["auto", 4, 6, 8, 12, 16, 24]),
        ("astra_c, TGV", partial(ours, "tgv"), ["auto", 4, 6, 8, 12, 16]),
        (f"svmbir {svmbir.__version__}", of_svmbir, [0, -2, -1, 1, 2]),
        (f"mbirjax {importlib.metadata.version('mbirjax')}", of_mbirjax, [1, -2, -1, 0, 2]),
    ]
    for name, solve, settings in codes:
        solve(settings[0])  # the peers compile, or make their matrix
        runs = []
        for setting in settings:
            start, volume = time.perf_counter(), solve(setting)
            seconds = time.perf_counter() - start
            turned = (np.rot90(v, k, (1, 2)) for v in (volume, volume.mT) for k in range(4))
            runs.append((min(error_of(v, truth) for v in turned), seconds))
        headings = "Error at its defaults", "Seconds", "At its best", "Seconds then"
        yield {"Code": name, **dict(zip(headings, (*runs[0], *min(runs)), strict=True))}
