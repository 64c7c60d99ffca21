"""The figures that `astra-c bench` and `astra-c selftest` give."""

import os
from collections.abc import Iterator

from machine import Machine, Report, Row

OPERATIONS = {
    "forward": "Forward",
    "back": "Back",
    "SIRT iteration": "SIRT iteration",
    "CGLS iteration": "CGLS iteration",
    "FBP": "FBP",
}
# The default kernel of each, and then any other that a user may ask for.
GPU_CASES = {
    "P2048": ["fourier", "tensor", "fp32"],
    "P2016": ["fourier"],
    "P4096": ["fourier"],
    "P512": ["tensor"],
    "P2D": ["fourier", "fp32"],
    "L1024": ["fourier", "texture"],
    "F2048": ["tensor"],
    "F2D": ["fp32"],
    "C512": ["fp16", "fp32"],
    "C1024": ["fp16"],
    "H512": ["fp16"],
    "C512t": ["warp", "texture"],
    "C512v": ["warp"],
    "C512L": ["warp"],
}


def bench(machine: Machine, case: str, *flags: str, repeats: int = 3) -> list[Report]:
    report = machine.run("bench", f"--case={case}", f"--repeats={repeats}", *flags)
    return list(report["results"])


def rates(results: list[Report]) -> Row:
    return {OPERATIONS[result["operation"]]: result["rate"] for result in results}


def gpu(machine: Machine) -> Iterator[Row]:
    for case, kernels in GPU_CASES.items():
        for kernel in kernels:
            flags = "--device=cuda", f"--kernel={kernel}"
            results = bench(machine, case, *flags, repeats=1 if case in ("C1024", "L1024") else 3)
            yield {"Case": case, "Code": f"`{kernel}`", **rates(results)}


def cpu(machine: Machine) -> Iterator[Row]:
    for case in "P2048x16", "P2016x16", "P512x64", "C256":
        for cores in 1, len(os.sched_getaffinity(0)):
            flags = "--device=cpu", f"--threads={cores}"
            results = bench(
                machine, case, *flags, repeats=1 if cores == 1 and case == "C256" else 3
            )
            kernel = f"`{results[0]['detail']}`"
            yield {"Case": case, "Kernel": kernel, "Cores": cores, **rates(results)}


def orbits(machine: Machine) -> Iterator[Row]:
    """The cases take turns, so that a shared core's slow spells do not decide their ratios."""
    projectors = {"C256": "direct", "C256t": "warp", "C256v": "warp", "C256L": "warp"}
    best: dict[str, Row] = {case: {} for case in projectors}
    for case in [*projectors] * 4:
        flags = "--device=cpu", "--threads=1", f"--projector={projectors[case]}"
        for name, rate in rates(bench(machine, case, *flags, repeats=1)).items():
            best[case][name] = max(rate, best[case].get(name, 0))
    for case, row in best.items():
        yield {"Case": case, "Projector": f"`{projectors[case]}`", **row}


def corrections(machine: Machine) -> Iterator[Row]:
    cases = ["prep512x64"] if machine.device == "cpu" else ["prep512", "prep2048"]
    runs = {case: bench(machine, case, f"--device={machine.device}") for case in cases}
    for i, result in list(enumerate(runs[cases[0]]))[1:]:
        shares = {case: run[i]["seconds"] / run[0]["seconds"] for case, run in runs.items()}
        yield {"Correction": result["operation"].capitalize(), **shares}


def analyses(machine: Machine) -> Iterator[Row]:
    case = "analysis256" if machine.device == "cpu" else "analysis512"
    for result in bench(machine, case, f"--device={machine.device}"):
        name = result["operation"]
        if name != "copy":
            yield {"Analysis": name[0].upper() + name[1:], "Milliseconds": 1000 * result["seconds"]}


def errors(machine: Machine) -> Iterator[Row]:
    results = machine.run("selftest")["results"]
    for kernel in dict.fromkeys(result["kernel"] for result in results):
        own = [result for result in results if result["kernel"] == kernel]
        yield {
            "Kernel": f"`{kernel}`",
            "Forward": max(result["forward_error"] for result in own),
            "Adjoint gap": max(result["adjoint_gap"] for result in own),
        }
