"""Edges, distances and labels of 2D or 3D arrays.

Each call runs on `device`, or else where its first array lies; for NumPy's that is on a GPU, if
there is one. Labels come back as NumPy's int32.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, Operand, context_for, empty_like
from ._calls import BadInputError, Handle, Listener, Progress, call, ffi, lib, options_of
from ._settings import Settings

Labels = NDArray[np.int32]
Spacing = Sequence[float] | None


class _Work:
    """One volume on its device, and what goes with it. It keeps all of that alive."""

    def __init__(self, array: Array, device: str | None, progress: Progress | None) -> None:
        self.context = context_for(array, device)
        self._array, self._progress = array, progress
        self._kept: list[Operand | Handle] = []
        self.volume = Operand(self.context, lib.ASTRA_VOLUME, array, "the volume")
        self.shape = self.volume.shape[-self.volume.ndim :]

    def run(self, function: Any, *arguments: Any) -> None:
        with Listener(self._progress) as listener:
            call(function, *arguments, listener.progress)

    def filtered(self, function: Any, argument: Any) -> Array:
        result = empty_like(self._array, self.shape)
        out = Operand(self.context, lib.ASTRA_VOLUME, result, "the result", is_written=True)
        self.run(function, self.volume.pointer, out.pointer, argument)
        out.fetch()
        return result

    def mask(self, array: Array | None) -> Any:
        if array is None:
            return ffi.NULL
        self._kept.append(Operand(self.context, lib.ASTRA_VOLUME, array, "the mask"))
        return self._kept[-1].pointer

    def new_labels(self) -> Any:
        owner = self.context.handle
        self._kept.append(
            Handle(
                "labels", lib.astra_labels_create, owner.pointer, self.volume.shape, borrowed=owner
            )
        )
        return self._kept[-1].pointer

    def labels(self, array: ArrayLike | None, name: str) -> Any:
        if array is None:
            return ffi.NULL
        given = np.asarray(array)
        whole = np.ascontiguousarray(given, np.int32) if given.dtype.kind in "biu" else None
        if whole is None or given.shape != self.shape or not np.array_equal(whole, given):
            raise BadInputError(
                f"{name} must be integers that fit int32, of the shape {self.shape}"
            )
        labels = self.new_labels()
        call(lib.astra_labels_upload, labels, ffi.from_buffer("int32_t[]", whole))
        return labels

    def fetch(self, labels: Any) -> Labels:
        result = np.empty(self.shape, np.int32)
        call(lib.astra_labels_download, labels, ffi.from_buffer("int32_t[]", result))
        return result

    def spacing(self, sides: Spacing) -> Any:
        if sides is None:
            return ffi.NULL
        if np.shape(sides) != (len(self.shape),):
            raise BadInputError(
                f"the spacing must have {len(self.shape)} numbers, one for each axis"
            )
        return ffi.new("double[3]", [1, *sides][-3:])


def _options(kind: str, part: str, settings: dict[str, Any]) -> Any:
    """One struct within the settings of a command, from the flags that lie in it."""
    whole = Settings(kind, settings).pointer
    own, first = getattr(whole, part), ffi.offsetof(f"astra_{kind}", part)
    for name, option in options_of(kind):
        if name in settings and not first <= option.offset < first + ffi.sizeof(own):
            raise BadInputError(f"{name} is only for a call from file to file")
    return ffi.new(ffi.getctype(ffi.typeof(own), "*"), own)


def sobel(
    volume: Array,
    *,
    per_slice: bool = False,
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """The magnitude of the gradient, with unnormalised 1-2-1 weights."""
    return _Work(volume, device, progress).filtered(lib.astra_sobel, bool(per_slice))


def distance_transform(
    volume: Array,
    *,
    spacing: Spacing = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """From each voxel above 0, the exact distance to the nearest that is not."""
    work = _Work(volume, device, progress)
    return work.filtered(lib.astra_distance_transform, work.spacing(spacing))


def watershed(
    heights: Array,
    *,
    markers: ArrayLike | None = None,
    mask: Array | None = None,
    min_depth: float = 0,
    device: str | None = None,
    progress: Progress | None = None,
) -> Labels:
    """The basin of each voxel, over 8 or 26 neighbours."""
    work = _Work(heights, device, progress)
    given = [work.mask(mask), work.labels(markers, "the markers"), min_depth]
    options, labels = ffi.new("astra_watershed_options *", given), work.new_labels()
    work.run(lib.astra_watershed, work.volume.pointer, options, labels, ffi.NULL)
    return work.fetch(labels)


def find_objects(
    volume: Array,
    *,
    markers: ArrayLike | None = None,
    mask: Array | None = None,
    spacing: Spacing = None,
    device: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Labels:
    """The labels of `astra-c segment`. The settings are its flags, with _ for -."""
    options, work = _options("segmentation", "objects", settings), _Work(volume, device, progress)
    sides = work.mask(mask), work.labels(markers, "the markers"), work.spacing(spacing)
    labels = work.new_labels()
    work.run(lib.astra_find_objects, work.volume.pointer, *sides, options, labels, ffi.NULL)
    return work.fetch(labels)


@dataclass(frozen=True, kw_only=True)
class Objects:
    """Row k is of label k + 1. Places are voxel indices, and a box is [axis][first, end]."""

    voxels: NDArray[np.int64]
    centroids: NDArray[np.float64]
    boxes: NDArray[np.int64]
    means: NDArray[np.float64]


def measure_objects(
    labels: ArrayLike, volume: Array, *, device: str | None = None, progress: Progress | None = None
) -> Objects:
    """Of the labels from 1 to the highest."""
    work = _Work(volume, device, progress)
    given, axes = work.labels(labels, "the labels"), len(work.shape)
    count = max(int(np.asarray(labels).max()), 0)
    fields = [("voxels", "i8"), ("centroid", "f8", 3), ("box", "i8", (3, 2)), ("mean", "f8")]
    rows = np.zeros(count, [*fields, ("reserved", "i8", 7)])
    objects = ffi.cast("astra_object *", rows.ctypes.data)
    work.run(lib.astra_measure_objects, given, work.volume.pointer, count, objects)
    return Objects(
        voxels=rows["voxels"],
        centroids=rows["centroid"][:, -axes:],
        boxes=rows["box"][:, -axes:],
        means=rows["mean"],
    )


@dataclass(frozen=True, kw_only=True)
class Cells:
    """`offset` is the furthest that a site ended from its cell's centroid, in voxels."""

    labels: Labels
    sites: NDArray[np.float64]
    energy: float
    offset: float
    evaluations: int


def find_cells(
    density: Array,
    sites: int | ArrayLike,
    *,
    spacing: Spacing = None,
    device: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Cells:
    """A centroidal Voronoi tessellation, of so many sites or from these, as voxel indices."""
    work, given = _Work(density, device, progress), np.asarray(sites)
    axes, first = len(work.shape), ffi.NULL
    if given.ndim:
        if given.shape[1:] != (axes,):
            raise BadInputError(
                f"the sites have the shape {given.shape}; each needs {axes} indices"
            )
        first = ffi.new("double[]", np.pad(given, [(0, 0), (3 - axes, 0)]).ravel().tolist())
    options = _options(
        "tessellation", "cells", settings | {"sites": len(given) if given.ndim else sites}
    )
    found, report = np.zeros((options.sites, 3)), ffi.new("astra_cell_report *")
    labels = work.new_labels()
    results = ffi.from_buffer("double[]", found), labels, report
    work.run(
        lib.astra_find_cells, work.volume.pointer, work.spacing(spacing), options, first, *results
    )
    return Cells(
        labels=work.fetch(labels),
        sites=found[:, -axes:],
        energy=report.energy,
        offset=report.offset,
        evaluations=report.evaluations,
    )
