"""The corrections, one at a time. docs/corrections.md has their methods.

Each takes a sinogram as [row, view, column], or one row of it, and gives a new one of the same
kind. All but `correct` take attenuation. They run on `device`, or else where the array lies; for
NumPy's that is on a GPU, if there is one.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, Operand, context_for, empty_like
from ._calls import BadInputError, Handle, Listener, Progress, ScanWarning, call, choice, ffi, lib


class _Correction:
    """A sinogram on its device, with room for the result."""

    def __init__(self, sinogram: Array, device: str | None, progress: Progress | None) -> None:
        self.context = context_for(sinogram, device)
        self.given = Operand(self.context, lib.ASTRA_SINOGRAM, sinogram, "the sinogram")
        self.shape = self.given.shape
        self._model, self._progress = sinogram, progress

    def into(self, shape: Sequence[int], fill: Any) -> Array:
        """`fill` gets the result's astra_array, and a progress."""
        result = empty_like(self._model, tuple(shape[-self.given.ndim :]))
        out = Operand(self.context, lib.ASTRA_SINOGRAM, result, "the result", is_written=True)
        with Listener(self._progress) as listener:
            fill(out.pointer, listener.progress)
        out.fetch()
        return result

    def of_copy(self, function: Any, *arguments: Any) -> Array:
        def fill(out: Any, progress: Any) -> None:
            call(lib.astra_array_copy, out, self.given.pointer)
            call(function, out, *arguments, progress)

        return self.into(self.shape, fill)


def _mean_field(work: _Correction, given: ArrayLike | None, name: str) -> Any:
    if given is None:
        return ffi.NULL
    field = np.asarray(given)
    if field.ndim == work.given.ndim:
        field = field.mean(0, dtype=np.float64)
    frame = (work.shape[0], work.shape[2])[3 - work.given.ndim :]
    if field.shape not in ((), frame):
        raise BadInputError(
            f"the {name} have the shape {np.shape(given)}, but a frame of the sinogram is {frame}; "
            "give that as [row, view, column], and these as a number or [frame, row, column]"
        )
    return ffi.from_buffer("float[]", np.full(frame, field, np.float32))


def _columns(chosen: slice | None, count: int) -> list[int]:
    if chosen is None:
        return [0, 0]
    if not isinstance(chosen, slice) or chosen.step not in (None, 1):
        raise BadInputError(f"{chosen} must be neighbouring columns, as slice(first, end)")
    first, end, _ = chosen.indices(count)
    return [first, end] if end > first else [0, 0]


def correct(
    sinogram: Array,
    flats: ArrayLike | None = None,
    darks: ArrayLike | None = None,
    *,
    input_kind: str = "counts",
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """The flat-field correction and the logarithm, with dead pixels and bad samples repaired."""
    work = _Correction(sinogram, device, progress)
    kind = choice("input_kind", input_kind, prefix="input")
    white, dark = _mean_field(work, flats, "flats"), _mean_field(work, darks, "darks")
    fields = ffi.new("astra_fields *", {"flats": white, "flat_sets": 1, "dark": dark})
    repairs = ffi.new("astra_repairs *")
    result = work.of_copy(lib.astra_correct, kind, fields, repairs)
    rows, views, columns = work.shape
    dead, bad = repairs.dead_pixels, repairs.bad_samples + repairs.starved_samples
    if dead * views + bad >= rows * views * columns:
        raise BadInputError("no value is above the dark level; are the flats and darks swapped?")
    if dead + bad:
        said = f"repaired {dead} dead pixels, and {bad} samples that could not be counts"
        warnings.warn(said, ScanWarning, stacklevel=2)
    return result


def remove_zingers(
    sinogram: Array,
    threshold: float = 0.1,
    *,
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """Replaces what is brighter, by that share, than its neighbours in its row and in time."""
    return _Correction(sinogram, device, progress).of_copy(lib.astra_remove_zingers, threshold)


def remove_drift(
    sinogram: Array,
    air: slice,
    more_air: slice | None = None,
    *,
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """Subtracts from each line its mean over the columns that see only air."""
    work = _Correction(sinogram, device, progress)
    ranges = (_columns(columns, work.shape[2]) for columns in (air, more_air))
    return work.of_copy(lib.astra_remove_drift, *ranges)


def remove_rings(
    sinogram: Array,
    method: str = "auto",
    width: int = 21,
    *,
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """Removes stripes, by "auto", "dead", "wide" or "sort". The width is that of "sort"."""
    work = _Correction(sinogram, device, progress)
    return work.of_copy(lib.astra_remove_rings, choice("rings", method), width)


def shift_views(
    sinogram: Array,
    shifts: ArrayLike,
    *,
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """Moves each view back by its drift, in columns and then rows, as `align` finds it."""
    work = _Correction(sinogram, device, progress)
    drifts = np.array(shifts, np.float64, order="C")
    if drifts.shape != (work.shape[1], 2):
        raise BadInputError(f"the shifts have the shape {drifts.shape}, not {(work.shape[1], 2)}")
    values = ffi.from_buffer("double[]", drifts)
    how = ffi.new("astra_reframing *", {"shifts": values})
    return work.into(
        work.shape, lambda out, heard: call(lib.astra_reframe, work.given.pointer, out, how, heard)
    )


def retrieve_phase(
    sinogram: Array,
    delta_over_beta: float,
    *,
    energy: float,
    distance: float,
    pixel_size: float,
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """Paganin's filter, for a plane wave. The energy is in keV, and the lengths are in mm."""
    numbers = [delta_over_beta, energy, distance, pixel_size, pixel_size]
    beam = ffi.new("astra_propagation *", numbers)
    return _Correction(sinogram, device, progress).of_copy(lib.astra_retrieve_phase, beam)


def correct_hardening(
    sinogram: Array,
    factors: Sequence[float],
    *,
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """Each p becomes factors[0] p + factors[1] p**2 + ..."""
    if isinstance(factors, str):
        raise BadInputError('give numbers here; open_scan takes beam_hardening="auto"')
    terms = [float(factor) for factor in factors]
    work = _Correction(sinogram, device, progress)
    return work.of_copy(lib.astra_correct_hardening, terms, len(terms))


def extend_views(
    sinogram: Array,
    columns: int,
    center: float | None = None,
    *,
    device: str | None = None,
    progress: Progress | None = None,
) -> Array:
    """Adds so many columns on each side, as if the sample were a cylinder about `center`."""
    if columns < 1:
        raise BadInputError(f"cannot add {columns} columns; give 1 or more")
    work = _Correction(sinogram, device, progress)
    rows, views, measured = work.shape
    axis = columns + ((measured - 1) / 2 if center is None else center)
    width = measured + 2 * columns

    def fill(out: Any, heard: Any) -> None:
        memory = lib.astra_array_memory(out)
        memory.data += columns
        place = work.context.handle.pointer, lib.ASTRA_SINOGRAM, work.shape, memory
        middle = Handle("array", lib.astra_array_wrap, *place, borrowed=work.context.handle)
        call(lib.astra_array_copy, middle.pointer, work.given.pointer)
        radius = max(axis + 0.5, width - 0.5 - axis)
        call(lib.astra_extend_views, out, [columns, columns + measured], axis, radius, heard)

    return work.into((rows, views, width), fill)
