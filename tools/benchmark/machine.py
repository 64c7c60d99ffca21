"""The programs that are measured, and where they run."""

import importlib
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]  # one line of a table, by its columns' headings
Report = dict[str, Any]


@dataclass(frozen=True)
class Machine:
    build: Path
    folder: Path  # empty when a part begins
    device: str
    shrink: int

    def sizes(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(max(size // self.shrink, 1) for size in sizes)

    def run(self, *words: object) -> Report:
        """The command's JSON, with the whole process's seconds as `wall`."""
        command = [str(word) for word in (self.build / "bin/astra-c", *words, "--json", "--quiet")]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{' '.join(command)}\n{done.stderr}")
        return {**json.loads(done.stdout), "wall": time.perf_counter() - start}

    def timed(self, *words: object, repeats: int = 1) -> Report:
        """The median run of a command that has an output, which is then deleted."""
        out, reports = self.folder / "out", []
        for _ in range(repeats):
            out.mkdir()
            name = out / ("volume.h5" if words[0] == "reconstruct" else "folder")
            reports.append(self.run(*words, "-o", name, f"--device={self.device}"))
            shutil.rmtree(out)
        return sorted(reports, key=lambda report: report["wall"])[repeats // 2]

    def arrays(self) -> Any:
        """CuPy or NumPy, whichever holds arrays on the device."""
        return importlib.import_module("numpy" if self.device == "cpu" else "cupy")

    def seconds(self, work: Callable[[], object], repeats: int = 3) -> float:
        """The median time of a call, and of what it leaves a GPU to do."""
        wait = self.arrays().cuda.runtime.deviceSynchronize if self.device == "cuda" else int
        times = []
        for _ in range(repeats):
            wait()
            start = time.perf_counter()
            work()
            wait()
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def describe(self) -> str:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        model = next((x.split(": ")[1] for x in lines if x.startswith("model name")), "a CPU")
        host = f"{len(os.sched_getaffinity(0))} cores of {model}"
        if self.device == "cpu":
            return host
        gpu = self.arrays().cuda.runtime.getDeviceProperties(0)["name"].decode()
        return f"{gpu}, with {host}"
