"""FBP or FDK while the scan is being taken. docs/live.md says more."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arrays import Array, Context, Operand, device_of
from ._calls import BadInputError, Handle, Listener, Progress, Resource, call, ffi, lib
from ._files import Report, report_of
from ._geometry import angles_of
from ._settings import Settings, frames_of, value_type


class Live(Resource):
    """Takes raw frames of (rows, columns) in any order. Any thread may call it.

    The angles are radians; where the settings give angles or vectors, pass the number of views.
    Flats and darks are a stack of frames, one frame or a number. The settings are those of
    `reconstruct`, and must give the centre.
    """

    def __init__(
        self,
        angles: ArrayLike,
        frame_shape: tuple[int, int],
        dtype: DTypeLike = np.uint16,
        *,
        flats: ArrayLike | None = None,
        darks: ArrayLike | None = None,
        **settings: Any,
    ) -> None:
        self._frame_shape, self._dtype = tuple(frame_shape), np.dtype(dtype)
        if len(self._frame_shape) != 2:
            raise BadInputError(f"a frame has rows and columns, and not the shape {frame_shape}")
        if value_type(self._dtype) is None:
            raise BadInputError(
                f"frames cannot be {self._dtype}; give float32, or integers of up to 32 bits"
            )
        fields: dict[str, Any] = {"views": angles}
        if not isinstance(angles, int | np.integer):
            radians = angles_of(angles)
            fields = {"views": len(radians), "angles": ffi.from_buffer("double[]", radians)}
        for name, given in ("flats", flats), ("darks", darks):
            if np.ndim(given) == 0:  # type: ignore[arg-type]
                settings[name] = given
            else:
                fields[name] = self._stack(name, np.asarray(given))
        scan = {
            "rows": frame_shape[0],
            "columns": frame_shape[1],
            "type": value_type(self._dtype),
            **fields,
        }
        parsed = Settings("settings", settings)
        with Listener() as self._listener:
            arguments = ffi.new("astra_live_scan *", scan), parsed.pointer, self._listener.observer
            live = Handle(
                "live", lib.astra_live_create, *arguments, borrowed=(parsed, self._listener)
            )
        self._parts = {"live": live}
        self._shape, self._threads = self.report.shape, settings.get("threads")

    def _handle(self) -> Handle:
        live: Handle = self._held["live"]
        if live.process != os.getpid():
            raise BadInputError(
                "a Live does not survive a fork; make it in the process that uses it"
            )
        return live

    @property
    def report(self) -> Report:
        """Its repairs are counted by `finish`."""
        live = self._handle()
        return report_of(lib.astra_live_report(live.pointer))

    def _stack(self, name: str, frames: NDArray[Any]) -> list[Any]:
        if frames.ndim > 3 or frames.shape[-2:] != self._frame_shape:
            raise BadInputError(
                f"the {name} have the shape {frames.shape}, but a frame is {self._frame_shape}"
            )
        frames = frames_of(frames, name)
        return [ffi.from_buffer(frames), len(frames), value_type(frames.dtype)]

    def push(self, view: int, frame: ArrayLike) -> None:
        """Copies the frame of one view. It waits only while a whole batch is waiting."""
        values = np.asarray(frame)
        if values.shape != self._frame_shape or not np.can_cast(values.dtype, self._dtype):
            raise BadInputError(
                f"a frame is {self._frame_shape} of {self._dtype}, but view {view} is "
                f"{values.shape} of {values.dtype}; give Live the detector's frame_shape and dtype"
            )
        pixels = ffi.from_buffer(np.require(values, self._dtype, ["C", "A"]))
        live = self._handle()
        call(lib.astra_live_push, live.pointer, view, pixels)

    def _read(
        self, function: Any, *first: int, count: int, out: Array | None, progress: Progress | None
    ) -> Array:
        out = np.empty((count, *self._shape[1:]), np.float32) if out is None else out
        context = Context(device_of(out), self._threads)
        target = Operand(context, lib.ASTRA_VOLUME, out, "out", is_written=True)
        if target.shape[0] != count:
            raise BadInputError(f"out has {target.shape[0]} slices, but {count} were asked for")
        live = self._handle()
        with Listener(progress) as listener:
            call(function, live.pointer, *first, target.pointer, listener.progress)
        return out

    def preview(
        self,
        slices: slice = slice(None),
        *,
        out: Array | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """Some slices, from the frames so far, and scaled up for those that are missing."""
        if not isinstance(slices, slice):
            raise BadInputError("give the slices as slice(first, end)")
        first, end, step = slices.indices(self._shape[0])
        if step != 1 or end <= first:
            raise BadInputError(f"{slices} must be some neighbours among {self._shape[0]} slices")
        return self._read(
            lib.astra_live_preview, first, count=end - first, out=out, progress=progress
        )

    def finish(self, *, out: Array | None = None, progress: Progress | None = None) -> Array:
        """The whole volume, once every view has been pushed."""
        with self._listener:
            return self._read(
                lib.astra_live_finish, count=self._shape[0], out=out, progress=progress
            )
