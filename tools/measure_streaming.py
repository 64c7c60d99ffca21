"""Times whole runs of `reconstruct`, from file to file, for docs/performance.md.

It makes its scans in FOLDER, which should be a tmpfs with 60 GB free, and needs NumPy and h5py.
"""

import argparse
import json
import mmap
import os
import shutil
import statistics
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np
from numpy.typing import NDArray

THREADS, PIECE, FLAT, DARK = 16, 2 << 20, 20000, 100
BALLS = [(0, 0, 0, 0.4, 1.5), (0.15, 0.1, 0.1, 0.1, 3), (-0.2, 0.05, -0.15, 0.05, 6)]  # in widths
Item = TypeVar("Item")
Result = TypeVar("Result")


def on_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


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


def write_scan(
    path: Path, shape: tuple[int, int, int], cone: bool = False, gzip: bool = False
) -> None:
    """With photon noise, so that it packs as real frames do."""
    views, rows, columns = shape
    degrees = np.arange(views) * (360 if cone else 180) / views
    noise = np.random.default_rng(1).standard_normal(2 * rows * columns, np.float32)

    def frame(view: int) -> bytes:
        beam = (FLAT - DARK) * np.exp(
            -(cone_view if cone else parallel_view)(np.deg2rad(degrees[view]), rows, columns)
        )
        own = noise[view * 7919 % (rows * columns) :][: rows * columns].reshape(rows, columns)
        counts = (DARK + beam + np.sqrt(beam) * own).astype("u2").tobytes()
        return zlib.compress(counts, 4) if gzip else counts

    with h5py.File(path, "w") as file:
        packing = {"chunks": (1, rows, columns), "compression": "gzip"} if gzip else {}
        data = file.create_dataset("exchange/data", shape, "u2", **packing)
        with ThreadPoolExecutor(THREADS) as pool:
            for view, values in enumerate(pool.map(frame, range(views))):
                if gzip:
                    data.id.write_direct_chunk((view, 0, 0), values)
                else:
                    data[view] = np.frombuffer(values, "u2").reshape(rows, columns)
        file["exchange/data_white"] = np.full((10, rows, columns), FLAT, "u2")
        file["exchange/data_dark"] = np.full((10, rows, columns), DARK, "u2")
        file["exchange/theta"] = degrees
        file["exchange/theta"].attrs["units"] = "degrees"


def raw_write(folder: Path, size: int, files: int, mapped: bool) -> float:
    piece = np.random.default_rng(2).integers(0, 256, PIECE, np.uint8)
    paths = [folder / f"raw{i}" for i in range(files)]
    descriptors = [os.open(path, os.O_RDWR | os.O_CREAT) for path in paths]
    each = size // THREADS

    def share(thread: int) -> None:
        descriptor, first = descriptors[thread % files], thread // files * each
        if not mapped:
            for offset in range(first, first + each, PIECE):
                os.pwrite(descriptor, piece.data, offset)
            return
        with mmap.mmap(descriptor, each, offset=first) as memory:
            np.copyto(np.frombuffer(memory, np.uint8).reshape(-1, PIECE), piece)

    for descriptor in descriptors:
        os.ftruncate(descriptor, size // files)
    seconds = seconds_of(lambda: on_threads(share, range(THREADS)))
    for descriptor, path in zip(descriptors, paths, strict=True):
        os.close(descriptor)
        path.unlink()
    return seconds


def fastest_write(folder: Path, size: int, files: int) -> float:
    return min(raw_write(folder, size, files, mapped) for mapped in (False, True))


def inflate(path: Path) -> float:
    with h5py.File(path) as file:
        data = file["exchange/data"]
        chunks = [data.id.read_direct_chunk((view, 0, 0))[1] for view in range(len(data))]
        size = data.nbytes // len(data)
    return seconds_of(lambda: on_threads(lambda c: len(zlib.decompress(c, bufsize=size)), chunks))


@dataclass
class Bench:
    program: Path
    folder: Path
    repeats: int

    def run(self, scan: Path, *flags: str, watch: bool = False) -> dict[str, Any]:
        """The report, with the whole process's seconds, and its peaks if they are watched."""
        out = self.folder / "out"
        out.mkdir()
        command = [
            str(self.program),
            str(scan),
            "-o",
            str(out / "v.h5"),
            "--json",
            "--quiet",
            *flags,
        ]
        if watch:
            query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
            watcher = subprocess.Popen([*query, "-lms", "20"], stdout=subprocess.PIPE, text=True)
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            resident = 0
            while watch and process.poll() is None:
                lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
                resident = max([resident, *(int(x.split()[1]) for x in lines if "VmHWM" in x)])
                time.sleep(0.01)
            report: dict[str, Any] = json.loads(process.communicate()[0])
        report["wall"] = time.perf_counter() - start
        if watch:
            watcher.terminate()
            on_gpu = max(int(line) for line in watcher.communicate()[0].split())
            plan = report["plan"]
            report["peaks"] = (
                f"RAM {resident >> 10} MiB (planned {plan['memory'] >> 20}), "
                f"GPU {on_gpu} MiB (planned {plan['gpu_memory'] >> 20})"
            )
        shutil.rmtree(out)
        return report

    def timed(self, name: str, scan: Path, *flags: str) -> float:
        times = [self.run(scan, *flags)["wall"] for _ in range(self.repeats)]
        print(f"  {name}: {statistics.median(times):.2f} s, of", *(f"{t:.2f}" for t in times))
        return float(statistics.median(times))

    def files(self, rows: int = 512, gzip: bool = True) -> None:
        scan, shape = self.folder / "scan.h5", (1800, rows, 2048)
        write_scan(scan, shape)
        print(f"{shape} uint16; the first run took {self.run(scan)['wall']:.2f} s")
        plain = {}
        for count, flag in {1: "--no-overwrite", THREADS: f"--parts={THREADS}"}.items():
            raw = fastest_write(self.folder, rows * 2048 * 2048 * 4, count)
            print(f"  raw write to {count} file(s): {raw:.2f} s; bound {1.5 + 1.3 * raw:.2f} s")
            plain[flag] = self.timed(f"{count} file(s)", scan, flag)
        if gzip:
            write_scan(scan, shape, gzip=True)
            seconds = inflate(scan)
            print(f"  zlib inflates {scan.stat().st_size / 1e9:.2f} GB in {seconds:.2f} s")
            for flag, before in plain.items():
                more = self.timed(f"gzip, {flag}", scan, flag) - before
                print(f"    which is {more / seconds:.2f} inflates longer")

    def large(self) -> None:
        Bench(self.program, self.folder, 1).files(2048, gzip=False)

    def rows(self) -> None:
        scan = self.folder / "scan.h5"
        for rows in (256, 2560):
            write_scan(scan, (900, rows, 1024))
            for flags in ([], ["--algorithm=cgls", "--iterations=10"]):
                report = self.run(
                    scan, *flags, "--memory-limit=1G", "--gpu-memory-limit=4G", watch=True
                )
                print(
                    f"{rows} rows, {report['algorithm']}: {report['wall']:.2f} s; {report['peaks']}"
                )

    def cone(self) -> None:
        scan = self.folder / "scan.h5"
        write_scan(scan, (1440, 1024, 1024), cone=True)
        cone = ["--geometry=cone", "--source-distance=2048", "--detector-distance=2048"]
        cone += ["--pixel-size=2", "--center=511.5", "--parts"]
        for limit in ("80G", "4G", "2G"):
            report = self.run(scan, *cone, f"--gpu-memory-limit={limit}", watch=True)
            print(f"C1024 FDK in {limit}: {report['wall']:.2f} s; {report['peaks']}")
        for limit in ("80G", "4G"):
            flags = [*cone, f"--gpu-memory-limit={limit}", "--algorithm=cgls"]
            few, many = (
                self.run(scan, *flags, f"--iterations={n}", watch=True)
                for n in (1, 1 + 2 * self.repeats)
            )
            each = (many["wall"] - few["wall"]) / (2 * self.repeats)
            print(
                f"C1024 CGLS in {limit}: {few['wall']:.1f} s for the first, then {each:.2f} s each"
            )
            print(f"  {many['peaks']}; residuals", *(f"{r:.6f}" for r in many["residuals"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=["files", "large", "rows", "cone"])
    parser.add_argument("--program", type=Path, default=Path("build/bin/reconstruct"))
    parser.add_argument("--folder", type=Path, default=Path("/dev/shm"))
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        for case in given.cases:
            getattr(Bench(given.program, Path(folder), given.repeats), case)()


if __name__ == "__main__":
    main()
