"""Just enough of the C library, through ctypes, to follow a solver iteration by iteration."""

import ctypes as c
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

ALGORITHMS = ["fbp", "sirt", "cgls", "sart", "mlem", "tv", "lbfgs"]
PRIORS = ["auto", "huber", "tikhonov", "none"]
VOLUME, SINOGRAM, CONE = 0, 1, 2
SET_SCALAR, SET, ADD_SCALED, NORM = 1, 6, 12, 2


def struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


whole, real, pointer = c.c_int64, c.c_double, c.c_void_p
Error = struct(status=c.c_int, message=c.c_char * 1024)
Shape = struct(slices=whole, lines=whole, columns=whole)
Orbit = struct(
    views=whole, angles=pointer, rows=whole, columns=whole, pixel_size=real, center=real,
    beam=c.c_int, source_distance=real, detector_distance=real, rest=real * 4,
)  # fmt: skip
Options = struct(
    algorithm=c.c_int, masks=pointer * 2, tolerance=real, callback=pointer * 2, min=c.c_float,
    max=c.c_float, relaxation=c.c_float, subsets=whole, regularization=real, view_width=real,
    prior_dimensions=c.c_int, photon_weights=c.c_bool, prior=c.c_int, huber_delta=real,
)  # fmt: skip


class Problem:
    """A scan that `astra-c simulate` wrote with its default pixel and distances, and its truth."""

    def __init__(self, library: Path, scan: Path, is_cone: bool) -> None:
        self.library = c.CDLL(str(library))
        with h5py.File(scan) as file:
            counts, flat, dark = (file[f"exchange/data{s}"][:] for s in ("", "_white", "_dark"))
            angles = np.radians(file["exchange/theta"][:].astype(np.float64))
            truth = file["simulation/volume"][:]
        dark = dark.astype(np.float32)
        data = -np.log(np.maximum(counts - dark, 0.5) / (flat - dark)).swapaxes(0, 1)
        rows, views, columns = data.shape
        distance = 0.02 * columns * is_cone
        orbit = Orbit(
            views, angles.ctypes.data, rows, columns, 0.01 * (1 + is_cone), (columns - 1) / 2,
            CONE * is_cone, distance, distance,
        )  # fmt: skip
        self.made: list[tuple[str, Any]] = []
        self.context = self.create("context", None)
        geometry = self.create("geometry", c.byref(orbit), suffix="_orbit")
        self.operator = self.create("operator", self.context, geometry, None, None)
        self.sinogram = self.array(SINOGRAM, data)
        self.truth, self.volume, self.difference = (self.array(VOLUME, truth) for _ in range(3))
        self.truth_norm = self.norm(self.truth)

    def call(self, name: str, *arguments: Any) -> None:
        error = Error()
        if getattr(self.library, f"astra_{name}")(*arguments, c.byref(error)):
            raise RuntimeError(error.message.decode())

    def create(self, kind: str, *arguments: Any, suffix: str = "") -> Any:
        made = pointer()
        self.call(f"{kind}_create{suffix}", *arguments, c.byref(made))
        self.made.append((kind, made))
        return made

    def destroy_last(self) -> None:
        kind, made = self.made.pop()
        getattr(self.library, f"astra_{kind}_destroy")(made)

    def close(self) -> None:
        while self.made:
            self.destroy_last()

    def array(self, kind: int, values: Any) -> Any:
        values = np.ascontiguousarray(values, np.float32)
        array = self.create("array", self.context, kind, Shape(*values.shape))
        self.call("array_upload", array, pointer(values.ctypes.data))
        return array

    def norm(self, array: Any) -> float:
        value = real()
        self.call("reduce", NORM, array, None, c.byref(value))
        return float(value.value)

    def error(self) -> float:
        """The volume's relative L2 distance from the truth."""
        self.call("process_vol", SET, self.difference, self.volume, None, c.c_float(0))
        self.call("process_vol", ADD_SCALED, self.difference, self.truth, None, c.c_float(-1))
        return self.norm(self.difference) / self.truth_norm

    def follow(self, algorithm: str, passes: int, **given: Any) -> Iterator[tuple[float, float]]:
        """After each pass: the seconds so far, with those of setting up, and the error."""
        given = {"min": -math.inf, "max": math.inf, **given}
        given["prior"] = PRIORS.index(given.get("prior", "auto"))
        options = Options(ALGORITHMS.index(algorithm), **given)
        self.call("process_vol", SET_SCALAR, self.volume, None, None, c.c_float(0))
        self.call("context_synchronize", self.context)
        seconds, start = 0.0, time.perf_counter()
        solver = self.create("solver", self.operator, self.sinogram, self.volume, c.byref(options))
        try:
            for _ in range(passes):
                self.call("solver_run", solver, whole(1), None)
                seconds += time.perf_counter() - start
                yield seconds, self.error()
                start = time.perf_counter()
        finally:
            self.destroy_last()
