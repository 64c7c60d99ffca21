"""Times whole runs of `sweep` and `batch` against `reconstruct`, for docs/performance.md.

It makes its scans in FOLDER, which should be a tmpfs with 40 GB free, and needs NumPy and h5py.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure_streaming import write_scan

VIEWS, COLUMNS, LANES, MIDDLE = 1800, 2048, 64, 1023.5


@dataclass
class Bench:
    program: Path
    folder: Path
    repeats: int

    def once(self, *words: object) -> dict[str, Any]:
        out = self.folder / "out"
        out.mkdir()
        name = out / ("v.h5" if words[0] == "reconstruct" else "v")
        command = [str(word) for word in (self.program, *words, "-o", name, "--json", "--quiet")]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, check=True)
        seconds = time.perf_counter() - start
        shutil.rmtree(out)
        return {**json.loads(done.stdout), "wall": seconds}

    def median(self, *words: object) -> dict[str, Any]:
        """The report of the middle run, with the whole process's seconds."""
        reports = [self.once(*words) for _ in range(self.repeats)]
        return sorted(reports, key=lambda report: report["wall"])[self.repeats // 2]

    def scan(self, rows: int, name: str = "scan.h5", gzip: bool = False) -> Path:
        path = self.folder / name
        write_scan(path, (VIEWS, rows, COLUMNS), gzip=gzip)
        self.once("reconstruct", path, "--slices=0:8")  # loads the libraries
        return path

    def sweep(self, name: str, *words: object) -> float:
        report = self.median("sweep", *words)
        print(
            f"{name}: {report['points']} points in {report['runs']} runs; {report['wall']:.2f} s, "
            f"of which {report['compute_seconds']:.2f} s compute"
        )
        return float(report["wall"])

    def weights(self) -> None:
        scan = self.scan(LANES)
        for algorithm in ("tv", "lbfgs", "cgls"):
            common = (scan, f"--algorithm={algorithm}", f"--center={MIDDLE}")
            swept = self.sweep(algorithm, *common, f"--vary=regularization=1:{LANES}:1")
            whole = self.median("reconstruct", *common, "--regularization=8")
            print(
                f"  {LANES} slices, {whole['iterations']} iterations: {whole['wall']:.2f} s; "
                f"the sweep takes {swept / whole['wall']:.2f} times that"
            )

    def centers(self) -> None:
        scan = self.scan(LANES)
        for step in (1, 0.5, 0.25, 0.1, 0.037):
            steps = f"{MIDDLE - 100 * step:.3f}:{MIDDLE + 99 * step:.3f}:{step}"
            self.sweep(f"FBP, in steps of {step}", scan, f"--vary=center={steps}")

    def grid(self) -> None:
        varied = [f"center={MIDDLE - 10}:{MIDDLE + 10}:1", "regularization=1:128:x2"]
        flags = [f"--vary={axis}" for axis in (*varied, "iterations=1,2,4,8,14,20")]
        self.sweep("TV", self.scan(LANES), "--algorithm=tv", *flags)

    def batch(self) -> None:
        for gzip in (False, True):
            first = self.scan(128, "0.h5", gzip)
            scans = [first, *(shutil.copy(first, self.folder / f"{i}.h5") for i in range(1, 8))]
            alone = self.median("reconstruct", first)["wall"]
            together = self.median("batch", *scans)["wall"]
            print(f"gzip {gzip}: one scan {alone:.2f} s; a batch of {len(scans)} {together:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=["weights", "centers", "grid", "batch"])
    parser.add_argument("--program", type=Path, default=Path("build/bin/astra-c"))
    parser.add_argument("--folder", type=Path, default=Path("/dev/shm"))
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    for case in given.cases:
        with tempfile.TemporaryDirectory(dir=given.folder) as folder:
            getattr(Bench(given.program, Path(folder), given.repeats), case)()


if __name__ == "__main__":
    main()
