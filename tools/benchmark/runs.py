"""Whole runs: from file to file, in sweeps and batches, and live."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from machine import Machine, Row
from scans import DARK, FLAT, cone_view, write_scan

import astra_c


def parallel_scan(machine: Machine, rows: int, packing: str = "") -> Path:
    views, rows, columns = machine.sizes((1800, rows, 2048))
    scan = write_scan(machine.folder / "scan.h5", (views, rows, columns), packing=packing)
    machine.timed("reconstruct", scan, "--slices=0:1")  # the first run loads cuFFT from the disk
    return scan


def files(machine: Machine) -> Iterator[Row]:
    outputs = {
        "To one file": "--output-format=h5",
        "To many files": "--parts=16",
        "To OME-Zarr": "--output-format=zarr",
    }
    for packing in "", "gzip", "bitshuffle":
        scan = parallel_scan(machine, 512, packing)
        row: Row = {"Scan": f"A {packing} chunk for each frame" if packing else "Uncompressed"}
        for heading, flag in outputs.items():
            row[heading] = machine.timed("reconstruct", scan, flag, repeats=3)["wall"]
        yield row


def cone_run(machine: Machine, hardening: float = 0) -> list[object]:
    """The words that reconstruct a scan of C1024."""
    views, side = machine.sizes((1440, 1024))
    scan = write_scan(machine.folder / "scan.h5", (views, side, side), True, hardening=hardening)
    words = ["reconstruct", scan, "--geometry=cone", "--pixel-size=2", "--parts"]
    words += [f"--source-distance={2 * side}", f"--detector-distance={2 * side}"]
    return [*words, f"--center={(side - 1) / 2}"]


def artefacts(machine: Machine) -> Iterator[Row]:
    def rows(name: str, words: list[object], *flags: str) -> Iterator[Row]:
        plain = machine.timed(*words, repeats=3)["wall"]
        for flag in flags:
            wall = machine.timed(*words, *flag.split(), repeats=3)["wall"]
            yield {"Run": name, "Flag": f"`{flag}`", "Without": plain, "With": wall}

    flags = "--beam-hardening auto", "--metal auto", "--rings auto"
    yield from rows("FDK of C1024", cone_run(machine, hardening=0.1), *flags)
    scan = parallel_scan(machine, 512)
    yield from rows("FBP of 512 slices of 2048²", ["reconstruct", scan, "--parts"], flags[-1])


def memory(machine: Machine) -> Iterator[Row]:
    words = cone_run(machine)
    for name, flags in (
        ("FDK", []),
        ("Three CGLS iterations", ["--algorithm=cgls", "--iterations=3"]),
    ):
        row: Row = {"Run": name}
        for limit in ("80G", "4G") if flags else ("80G", "4G", "2G"):
            row[limit] = machine.timed(*words, *flags, f"--gpu-memory-limit={limit}")["wall"]
        yield row


def sweeps(machine: Machine) -> Iterator[Row]:
    slices, columns = machine.sizes((64, 2048))
    scan, middle = parallel_scan(machine, 64), (columns - 1) / 2

    def row(name: str, *words: object) -> Row:
        return {"Run": f"`{words[0]}`: {name}", "Seconds": machine.timed(*words)["wall"]}

    tv = scan, "--algorithm=tv", f"--center={middle}"
    weights = f"--vary=regularization=1:{slices}:1"
    centers = f"--vary=center={middle - columns / 80}:{middle + columns / 80}:0.25"
    yield row("TV with one weight, on 64 slices", "reconstruct", *tv, "--regularization=8")
    yield row("TV with 64 weights, on one slice", "sweep", *tv, weights)
    yield row(
        "FBP with 205 centres a quarter of a pixel apart, on one slice", "sweep", scan, centers
    )
    scan = parallel_scan(machine, 128)
    scans = [shutil.copy(scan, machine.folder / f"{i}.h5") for i in range(8)]
    alone = machine.timed("reconstruct", scan, repeats=3)["wall"]
    yield {"Run": "`reconstruct`: FBP of 128 slices", "Seconds": alone}
    each = machine.timed("batch", *scans)["wall"] / len(scans)
    yield {"Run": "`batch`: the same, for each of eight scans", "Seconds": each}


def live(machine: Machine) -> Iterator[Row]:
    views, side = machine.sizes((1440, 2048))
    angles = np.linspace(0, 2 * np.pi, views, endpoint=False)
    frame = (DARK + (FLAT - DARK) * np.exp(-cone_view(0, side, side))).astype(np.uint16)
    fields: Row = {"flats": np.full_like(frame, FLAT), "darks": np.full_like(frame, DARK)}
    cone: Row = {"geometry": "cone", "source_distance": side, "detector_distance": side}
    cone |= {"pixel_size": 1, "center": (side - 1) / 2, "device": machine.device}
    for name, value in ("bin", 2), ("voxel_size", 1):
        settings: Row = {**fields, **cone, name: value}
        run = astra_c.Live(angles, frame.shape, **settings)
        volume = machine.arrays().empty(run.report.shape, np.float32)
        start = time.perf_counter()
        for view in np.random.default_rng(1).permutation(views):
            run.push(view, frame)
        pushed = time.perf_counter()
        run.finish(out=volume)
        end = time.perf_counter()
        yield {
            "Frames": "Binned by two" if name == "bin" else "Unbinned, with voxels of two pixels",
            "Frames a second": views / (end - start),
            "Seconds from the last push to the volume": end - pushed,
        }
