"""Large scans of a few balls, made from the formula for a chord."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
from numpy.typing import NDArray

FLAT, DARK = 20000, 100
# x, y, z and radius in widths of the volume, and the attenuation across one width.
BALLS = [(0, 0, 0, 0.4, 1.5), (0.15, 0.1, 0.1, 0.1, 3), (-0.2, 0.05, -0.15, 0.05, 6)]


def parallel_view(angle: float, rows: int, columns: int) -> NDArray[np.float32]:
    """One row, of cylinders."""
    t = ((np.arange(columns) - (columns - 1) / 2) / columns)[None]
    chords = (
        2 * mu * np.sqrt(np.maximum(r**2 - (t - x * np.cos(angle) - y * np.sin(angle)) ** 2, 0))
        for x, y, _, r, mu in BALLS
    )
    return np.asarray(sum(chords), np.float32)


def cone_view(angle: float, rows: int, columns: int) -> NDArray[np.float32]:
    """The source is two widths from the axis, and the detector as far beyond."""
    u = (np.arange(columns, dtype=np.float32) - (columns - 1) / 2)[None] / (2 * columns)
    v = (np.arange(rows, dtype=np.float32) - (rows - 1) / 2)[:, None] / (2 * columns)
    total = np.zeros((rows, columns), np.float32)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    for x, y, z, r, mu in BALLS:
        across, along = x * cos + y * sin, 2 + y * cos - x * sin
        miss = across**2 + along**2 + z**2 - (u * across + along + v * z) ** 2 / (u * u + 1 + v * v)
        total += 2 * mu * np.sqrt(np.maximum(r**2 - miss, 0))
    return total


PACKINGS: dict[str, Any] = {"gzip": {"compression": "gzip"}, "bitshuffle": hdf5plugin.Bitshuffle()}


def write_scan(
    path: Path,
    shape: tuple[int, int, int],
    cone: bool = False,
    packing: str = "",
    hardening: float = 0,
) -> Path:
    """With photon noise, so that it packs as real frames do."""
    views, rows, columns = shape
    gzip = packing == "gzip"  # which is slow unless the threads do it
    degrees = np.arange(views) * (360 if cone else 180) / views
    noise = np.random.default_rng(1).standard_normal(2 * rows * columns, np.float32)

    def frame(view: int) -> bytes:
        paths = (cone_view if cone else parallel_view)(np.deg2rad(degrees[view]), rows, columns)
        beam = (FLAT - DARK) * np.exp(-paths / (1 + hardening * paths))
        own = noise[view * 7919 % (rows * columns) :][: rows * columns].reshape(rows, columns)
        counts = (DARK + beam + np.sqrt(beam) * own).astype("u2").tobytes()
        return zlib.compress(counts, 4) if gzip else counts

    with h5py.File(path, "w") as file:
        storage = {"chunks": (1, rows, columns), **PACKINGS[packing]} if packing else {}
        data = file.create_dataset("exchange/data", shape, "u2", **storage)
        with ThreadPoolExecutor() as pool:
            for view, values in enumerate(pool.map(frame, range(views))):
                if gzip:
                    data.id.write_direct_chunk((view, 0, 0), values)
                else:
                    data[view] = np.frombuffer(values, "u2").reshape(rows, columns)
        file["exchange/data_white"] = np.full((10, rows, columns), FLAT, "u2")
        file["exchange/data_dark"] = np.full((10, rows, columns), DARK, "u2")
        file["exchange/theta"] = degrees
        file["exchange/theta"].attrs["units"] = "degrees"
    return path
