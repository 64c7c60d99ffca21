"""A scan's frames, its corrected views and their geometry, as `reconstruct` finds them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, Context, Operand, device_of
from ._calls import (
    BadInputError,
    Handle,
    Listener,
    Progress,
    Resource,
    Turns,
    call,
    ffi,
    lib,
    text_of,
)
from ._files import artefacts_of, cures_in
from ._geometry import Geometry, grid_of
from ._settings import FilePath, Settings, keywords_of

Frames = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class ScanInfo:
    """What a scan holds, and what its check has found. Its shapes are (views, rows, columns)."""

    layout: str
    entry: str
    shape: tuple[int, int, int]  # as stored
    used_shape: tuple[int, int, int]  # once picked, cropped, binned and padded
    flats: int
    darks: int
    angle_range: tuple[float, float]  # in degrees; NaN for vectors
    orientation: str
    center: float
    center_confidence: float
    misfit: float
    shifts_rms: float
    applied: tuple[str, ...]
    advised: tuple[str, ...]
    artefacts: dict[str, float]
    settings: dict[str, str]  # with what the file and the check resolve, in the text of flags


def _info_of(given: Any) -> ScanInfo:
    has_angles = given.angle_source[0] != b"\0"
    return ScanInfo(
        layout=text_of(given.layout),
        entry=text_of(given.entry),
        shape=(given.views.frames, given.rows, given.columns),
        used_shape=(given.used.lines, given.used.slices, given.used.columns),
        flats=given.flats.frames,
        darks=given.darks.frames,
        angle_range=(given.lowest_angle, given.highest_angle) if has_angles else (math.nan,) * 2,
        orientation=text_of(given.orientation),
        center=given.settings.setup.center,
        center_confidence=given.center_confidence,
        misfit=given.alignment.misfit,
        shifts_rms=given.alignment.shifts_rms,
        applied=cures_in(given.applied),
        advised=cures_in(given.artefacts.advised),
        artefacts=artefacts_of(given.artefacts),
        settings=keywords_of(ffi.addressof(given[0], "settings")),
    )


def info(
    scan: FilePath | ArrayLike, *, progress: Progress | None = None, **settings: Any
) -> ScanInfo:
    """What `astra-c info SCAN` shows."""
    given, found = Settings("settings", settings), ffi.new("astra_scan_info *")
    with Listener(progress) as listener:
        call(lib.astra_inspect, given.path_of(scan), given.pointer, listener.observer, found)
    return _info_of(found)


def _geometry_of(rays: Any) -> Geometry:
    kind = "orbit" if rays.orbit.views else "vectors"
    given = getattr(rays, kind)
    arrays, fields = {}, {}
    for name, field in ffi.typeof(given).fields:
        value = getattr(given, name)
        if field.type.kind == "pointer" and value:
            shape = (given.views, given.per_view) if kind == "vectors" else (given.views,)
            arrays[name] = np.reshape(ffi.unpack(value, math.prod(shape)), shape)
        elif field.type.kind in ("primitive", "enum"):
            fields[name] = value
    geometry = Geometry(kind, arrays, fields)
    geometry._grid = grid_of(rays.grid)
    geometry._padding = max(rays.measured.first, given.columns - rays.measured.end)
    return geometry


def _span(chosen: slice, count: int, what: str) -> range:
    span = range(count)[chosen] if isinstance(chosen, slice) else None
    if not span or span.step != 1:
        raise BadInputError(f"give some neighbours among the {count} {what}, as slice(first, end)")
    return span


class Scan(Resource):
    """An open scan, from `open_scan`. Threads that share it take turns.

    `geometry` belongs to `sinogram()`, and its default grid is the volume of `reconstruct`.
    `measured_columns` are those of the sinogram that are not padding.
    """

    def __init__(self, *opened: Any) -> None:
        """Its arguments are private."""
        handle, self._listener, self._place = opened
        self._parts = {"scan": handle}
        self._turn = Turns("a scan cannot be read from its own progress function")
        rays = lib.astra_scan_get_rays(handle.pointer)
        self.info = _info_of(lib.astra_scan_get_info(handle.pointer))
        self.geometry = _geometry_of(rays)
        self.measured_columns = slice(rays.measured.first, rays.measured.end)

    @property
    def angles(self) -> NDArray[np.float64] | None:
        """Of the views in use, in radians. A scan that has vectors has none."""
        angles = self.geometry._described[1].get("angles")
        return None if angles is None else np.array(angles)

    def sinogram(
        self,
        rows: slice = slice(None),
        *,
        out: Array | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """The corrected views, as attenuation in [row, view, column]."""
        count, *line = self.geometry.shape
        span = _span(rows, count, "rows")
        shape = len(span), *line
        out = np.empty(shape, np.float32) if out is None else out
        device, threads = self._place
        context = Context(device if device_of(out) == "cpu" else device_of(out), threads)
        target = Operand(context, lib.ASTRA_SINOGRAM, out, "out", is_written=True)
        if target.shape != shape:
            raise BadInputError(f"out has the shape {target.shape}, but those rows have {shape}")
        scan = self._held["scan"]
        with self._turn(), self._listener, Listener(progress) as listener:
            call(lib.astra_scan_read, scan.pointer, span.start, target.pointer, listener.progress)
        target.fetch()
        return out

    def _raw(self, kind: int, count: int, frames: slice, rows: slice) -> Frames:
        _, all_rows, columns = self.info.shape
        up = _span(rows, all_rows, "rows")
        if count == 0:
            return np.empty((0, len(up), columns), np.float32)
        along = _span(frames, count, "frames")
        values = np.empty((len(up), len(along), columns), np.float32)
        box = [along.start, along.stop], [up.start, up.stop], ffi.from_buffer("float[]", values)
        scan = self._held["scan"]
        with self._turn(), Listener() as listener:
            call(lib.astra_scan_read_raw, scan.pointer, kind, *box, listener.progress)
        return values.swapaxes(0, 1)

    def frames(self, views: slice = slice(None), rows: slice = slice(None)) -> Frames:
        """The views in use as they are stored, in [view, row, column]."""
        return self._raw(lib.ASTRA_FRAMES_VIEWS, self.info.used_shape[0], views, rows)

    def flats(self, rows: slice = slice(None)) -> Frames:
        """Likewise. There may be none."""
        return self._raw(lib.ASTRA_FRAMES_FLATS, self.info.flats, slice(None), rows)

    def darks(self, rows: slice = slice(None)) -> Frames:
        """Likewise."""
        return self._raw(lib.ASTRA_FRAMES_DARKS, self.info.darks, slice(None), rows)


def open_scan(
    scan: FilePath | ArrayLike, *, progress: Progress | None = None, **settings: Any
) -> Scan:
    """Checks, aligns and cures a scan as `reconstruct` does, and keeps it open.

    The settings are those of `preprocess`. Arrays among them, and frames as the scan, are borrowed
    where they can be, so do not change them while it is open.
    """
    given = Settings("settings", settings, options="preprocess")
    with Listener(progress) as listener:
        arguments = given.path_of(scan), given.pointer, listener.observer
        handle = Handle("scan", lib.astra_scan_open, *arguments, borrowed=(given, listener))
    return Scan(handle, listener, (given.texts.get("device"), given.texts.get("threads")))
