"""Runs astra_c and the ASTRA Toolbox on the same work, and compares their results and times.

It needs `pip install astra-toolbox`, and CuPy for a GPU. On the CPU, ASTRA takes one slice on one
core, so it is given the middle one. The exit status is 1 if any two results disagree.

On a GPU ASTRA's backprojection is not the adjoint, which can lead its CGLS astray. So for a CGLS
result that lies too far it also prints both residuals, ours first.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Protocol

import astra
import numpy as np

import astra_c

Array = Any  # NumPy's, or on a GPU CuPy's
Timed = tuple[Array, float]
SOLVERS = "SIRT", "CGLS"
TIMED_ITERATIONS = 3


@dataclass(frozen=True)
class Case:
    """As in `astra-c bench`."""

    side: int
    slices: int
    views: int
    beam: str = "parallel"
    is_disturbed: bool = False

    def geometries(self, flat: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        """ASTRA's dictionaries, which both programs read; if `flat`, of one slice."""
        parallel, side = self.beam == "parallel", self.side
        angles = np.arange(self.views) * (np.pi if parallel else 2 * np.pi) / self.views
        pixel, distances = (1, []) if parallel else (2, [2 * side, 2 * side])
        if flat:
            kind = "parallel" if parallel else "fanflat"
            beam = astra.create_proj_geom(kind, pixel, side, angles, *distances)
            return beam, astra.create_vol_geom(side, side)
        kind = "parallel3d" if parallel else "cone"
        beam = astra.create_proj_geom(kind, pixel, pixel, self.slices, side, angles, *distances)
        if self.is_disturbed:
            beam = astra.geom_2vec(beam)
            places = np.arange(12.0 * self.views).reshape(-1, 12)
            beam["Vectors"] += np.repeat([1, 0.02], 6) * np.sin(places**2)
        return beam, astra.create_vol_geom(side, side, self.slices)


CASES = {
    "cpu": {"P512x64": Case(512, 64, 720), "P128x16": Case(128, 16, 180)},
    "cuda": {
        "P512": Case(512, 512, 720),
        "P2048": Case(2048, 128, 1800),
        "P2D": Case(2048, 1, 1800),
        "F2D": Case(2048, 1, 1800, "fan"),
        "C512": Case(512, 512, 720, "cone"),
        "C512v": Case(512, 512, 720, "cone", is_disturbed=True),
        "C1024": Case(1024, 1024, 1440, "cone"),
    },
}


class Device:
    def __init__(self, name: str) -> None:
        self.name, self.is_gpu = name, name == "cuda"
        self.arrays: Any = np
        if self.is_gpu:
            import cupy

            cupy.cuda.set_allocator(None)  # its pool would keep memory that ASTRA needs
            self.arrays = cupy

    def to_host(self, array: Array) -> Array:
        return np.ascontiguousarray(self.arrays.asnumpy(array) if self.is_gpu else array)

    def seconds(self, call: Callable[[], object]) -> float:
        wait = self.arrays.cuda.Device().synchronize if self.is_gpu else lambda: None
        wait()
        start = time.perf_counter()
        call()
        wait()
        return time.perf_counter() - start


class Program(Protocol):
    def run(self, operation: str, given: Array, iterations: int) -> Timed: ...


class Ours:
    def __init__(self, case: Case, device: Device, **options: Any) -> None:
        self.device = device
        geometries = case.geometries(flat=case.slices == 1)
        self.projector = astra_c.Projector(*geometries, device=device.name, **options)

    def run(self, operation: str, given: Array, iterations: int) -> Timed:
        a = self.projector
        shape = a.sinogram_shape if operation == "forward" else a.volume_shape
        out = self.device.arrays.zeros(shape, np.float32)
        if operation in SOLVERS:
            with astra_c.Solver(a, given, operation.lower(), volume=out) as solver:
                return out, self.device.seconds(lambda: solver.run(iterations))
        calls: dict[str, Any] = {"forward": a.forward, "back": a.adjoint, "FBP": a.fbp}
        return out, self.device.seconds(lambda: calls[operation](given, out=out))


class Astra:
    """Its 2D interface on the CPU and for a single slice, and otherwise its 3D one."""

    def __init__(self, case: Case, device: Device) -> None:
        self.device, self.flat = device, case.slices == 1 or not device.is_gpu
        self.beam, self.box = case.geometries(self.flat)
        model = "linear" if not device.is_gpu else "cuda" if self.flat else "cuda3d"
        self.projector = astra.create_projector(model, self.beam, self.box)
        # Our CGLS has a step for each slice of a stack, and ASTRA's one for a whole volume.
        self.operations = [*SOLVERS] if self.flat or case.beam == "cone" else ["SIRT"]
        # A single slice goes to the GPU and back in each call, which only iterations can hide.
        if not (self.flat and device.is_gpu):
            self.operations[:0] = ["forward", "back"]
        if (case.beam == "cone" and not case.is_disturbed) or not device.is_gpu:
            self.operations.append("FBP")

    def _algorithm(self, operation: str) -> str:
        if operation == "FBP":
            return "FBP" if self.flat else "FDK_CUDA"
        name = {"forward": "FP", "back": "BP"}.get(operation, operation)
        return name + "3D" * (not self.flat) + "_CUDA" * self.device.is_gpu

    def run(self, operation: str, given: Array, iterations: int) -> Timed:
        forward = operation == "forward"
        on_host = self.flat or operation in SOLVERS  # its solvers take no arrays on a GPU
        shape = astra.geom_size(self.beam if forward else self.box)
        out = (np if on_host else self.device.arrays).zeros(shape, np.float32)
        if on_host:
            given = self.device.to_host(given[0] if self.flat else given)
        elif operation == "FBP":
            given = given.copy()  # its FDK overwrites a sinogram that is on the GPU
        data = astra.data2d if self.flat else astra.data3d
        with ExitStack() as made:
            volume = data.link("-vol", self.box, given if forward else out)
            made.callback(data.delete, volume)
            sinogram = data.link("-sino", self.beam, out if forward else given)
            made.callback(data.delete, sinogram)
            request = {"type": self._algorithm(operation), "ProjectionDataId": sinogram}
            request["VolumeDataId" if forward else "ReconstructionDataId"] = volume
            algorithm = astra.algorithm.create(request | {"ProjectorId": self.projector})
            made.callback(astra.algorithm.delete, algorithm)
            seconds = self.device.seconds(lambda: astra.algorithm.run(algorithm, iterations))
        return self.device.arrays.asarray(out[None] if self.flat else out), seconds


def phantom(case: Case, xp: Any) -> Array:
    """Two blobs with no symmetry, so that a mirror shows. Noise keeps a GPU as hot as data do."""
    across, up = (xp.linspace(-1, 1, n, dtype=np.float32) for n in (case.side, case.slices))
    volume = xp.zeros((case.slices, case.side, case.side), np.float32)
    for z, y, x, width in (0.2, 0.3, -0.1, 0.25), (-0.3, -0.4, 0.3, 0.1):
        image = xp.exp(-((across[:, None] - y) ** 2 + (across - x) ** 2) / width**2)
        volume += xp.exp(-((up[:, None, None] - z) ** 2)) * image
    volume *= 1 + 0.05 * xp.random.default_rng(0).random(volume.shape, dtype=np.float32)
    return volume


def measure(program: Program, operation: str, given: Array) -> Timed:
    """An iteration is timed from two runs, which cancels setting up and any copies."""
    if operation not in SOLVERS:
        return program.run(operation, given, 1)
    short = program.run(operation, given, 1)[1]
    result, long = program.run(operation, given, 1 + TIMED_ITERATIONS)
    return result, (long - short) / TIMED_ITERATIONS


def distance(ours: Array, theirs: Array) -> float:
    squares = [(a * a).sum(dtype=np.float64) for a in (ours - theirs, theirs)]
    return float((squares[0] / squares[1]) ** 0.5)


def compare(name: str, device: Device, asked: argparse.Namespace) -> bool:
    case = CASES[device.name][name]
    projector = "auto" if case.is_disturbed else "direct"
    ours = Ours(case, device, precision=asked.precision, threads=asked.threads, projector=projector)
    peer = Astra(case, device)
    one_of_a_stack = peer.flat and case.slices > 1
    peer_slices = 1 if one_of_a_stack else case.slices

    def for_peer(array: Array, is_volume: bool) -> Array:
        """ASTRA's 2D images have their highest y first."""
        if not one_of_a_stack:
            return array
        return array[None, case.slices // 2, :: -1 if is_volume else 1]

    volume = phantom(case, device.arrays)
    sinogram = ours.projector.forward(volume)
    agree = True
    for operation in peer.operations:
        forward = operation == "forward"
        given = volume if forward else sinogram
        our_times, peer_times = [], []
        # Taking turns spreads a busy machine's slow spells over both. The first round warms up.
        for _ in range(1 + asked.rounds):
            our_result = peer_result = None  # frees 8 GiB of the GPU at C1024
            our_result, seconds = measure(ours, operation, given)
            our_times.append(seconds / case.slices)
            peer_result, seconds = measure(peer, operation, for_peer(given, forward))
            peer_times.append(seconds / peer_slices)
        apart = distance(for_peer(our_result, not forward), peer_result)
        updates = case.side**2 * case.views
        mine, theirs = (updates / statistics.median(t[1:]) / 1e9 for t in (our_times, peer_times))
        close = apart <= asked.tolerance
        remark = "" if close else "  too far"
        if not close and operation == "CGLS" and device.is_gpu:
            left = [distance(ours.projector.forward(x), given) for x in (our_result, peer_result)]
            remark += "  residuals {:.4f} and {:.4f}".format(*left)
        agree &= close
        print(
            f"{name:9}{operation:11}{mine:10.2f}{theirs:10.3f}{mine / theirs:8.1f}{apart:12.1e}"
            + remark,
            flush=True,
        )
    return agree


def rates_alone(name: str, device: Device, is_ours: bool) -> dict[str, float]:
    """With the default kernels. Solvers are timed only where projections cannot be."""
    case = CASES[device.name][name]
    peer = Astra(case, device)
    program = Ours(case, device) if is_ours else peer
    shapes = (case.slices, case.side, case.side), (case.slices, case.views, case.side)
    volume, sinogram = (device.arrays.random.default_rng(0).random(s, np.float32) for s in shapes)
    seconds: dict[str, float] = {}
    for operation in [name for name in peer.operations if name not in SOLVERS] or ["SIRT"]:
        given = volume if operation == "forward" else sinogram
        times = [measure(program, operation, given)[1]]
        while len(times) < 4 and sum(times) < 0.5:  # a long call needs no warm-up
            times.append(measure(program, operation, given)[1])
        seconds[operation] = statistics.median(times[1:] or times)
    return {name: volume.size * case.views / each / 1e9 for name, each in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="by default, all of the device's")
    parser.add_argument("--device", choices=CASES, default="cpu")
    parser.add_argument("--precision", choices=["mixed", "fp32"], default="mixed")
    parser.add_argument("--threads", type=int, default=1, help="ours, on the CPU")
    parser.add_argument("--rounds", type=int, default=3, help="timings to take the median of")
    parser.add_argument("--tolerance", type=float, default=0.05, help="relative L2 distance")
    parser.add_argument("--alone", choices=["astra_c", "astra"], help="print its rates as JSON")
    asked = parser.parse_args()
    known = CASES[asked.device]
    if not set(asked.cases) <= set(known):
        parser.error(f"the cases for --device {asked.device} are {', '.join(known)}")
    if asked.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if asked.device == "cuda" and not astra.use_cuda():
        parser.error("ASTRA finds no GPU; use --device cpu")

    device = Device(asked.device)
    if asked.alone:
        is_ours = asked.alone == "astra_c"
        rates = {name: rates_alone(name, device, is_ours) for name in asked.cases or known}
        print(json.dumps(rates))
        return
    print(f"astra_c {astra_c.__version__} and ASTRA {astra.__version__} on {device.name}, in GUPS")
    print(f"{'Case':9}{'Operation':11}{'astra_c':>10}{'ASTRA':>10}{'Ratio':>8}{'Distance':>12}")
    agreements = [compare(name, device, asked) for name in asked.cases or known]
    if not all(agreements):
        sys.exit(f"Some results are more than {asked.tolerance} apart.")


if __name__ == "__main__":
    main()
