"""Checking views against a trial volume, and fitting their geometry. It runs on the CPU."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._calls import BadInputError, Listener, Progress, ScanWarning, call, choice, ffi, lib
from ._corrections import shift_views
from ._geometry import Geometry

# In the order of astra_fit. The first five are keywords of Geometry.orbit.
NUMBERS = "center", "detector_tilt", "row_shift", "axis_offset", "lamino_angle"
FITS = *NUMBERS, "shifts", "reverse_rotation", "transpose_frames"

Sinogram = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True, eq=False)
class Alignment:
    """What `align` found. `sinogram` and `geometry` belong together, and suit a Projector."""

    sinogram: Sinogram  # moved back by `shifts`, and transposed if that was fitted
    geometry: Geometry
    fitted: tuple[str, ...]
    advised: tuple[str, ...]  # what would have been fitted, were it not pinned
    values: dict[str, float]  # of the orbit's numbers that were fitted or advised
    uncertainties: dict[str, float]  # of those, and of "shifts"
    shifts: NDArray[np.float64]  # each view's drift, in columns and rows
    misfit: float
    misfit_before: float
    view_misfits: NDArray[np.float64]
    band_misfits: NDArray[np.float64]


def _names_in(mask: int) -> tuple[str, ...]:
    return tuple(name for bit, name in enumerate(FITS) if mask >> bit & 1)


def _alignment_of(found: Any, sinogram: Sinogram, geometry: Geometry) -> Alignment:
    _, arrays, orbit = geometry._described
    angles = arrays["angles"]
    fitted, advised = _names_in(found.fitted), _names_in(found.advised)
    estimates = dict(zip(NUMBERS, found.numbers, strict=True))
    values = {name: estimates[name].value for name in fitted + advised if name in NUMBERS}
    uncertainties = {name: estimates[name].uncertainty for name in values}
    if "shifts" in fitted + advised:
        uncertainties["shifts"] = found.shifts_uncertainty
    shifts = np.array(ffi.unpack(found.shifts, 2 * found.views)).reshape(-1, 2)
    return Alignment(
        sinogram=shift_views(sinogram, shifts, device="cpu") if "shifts" in fitted else sinogram,
        geometry=Geometry(
            "orbit",
            {"angles": -angles if "reverse_rotation" in fitted else angles},
            orbit | {name: values[name] for name in values if name in fitted},
        ),
        fitted=fitted,
        advised=advised,
        values=values,
        uncertainties=uncertainties,
        shifts=shifts,
        misfit=found.misfit,
        misfit_before=found.misfit_before,
        view_misfits=np.array(ffi.unpack(found.view_misfits, found.views)),
        band_misfits=np.array(list(found.band_misfits)),
    )


def _circle(sinogram: ArrayLike, geometry: Geometry) -> tuple[Sinogram, Any]:
    """The views in 3D, and an astra_orbit that borrows from the geometry."""
    kind, arrays, orbit = geometry._described
    if kind != "orbit" or "heights" in arrays:
        raise BadInputError("only a circle, from Geometry.orbit, can be aligned")
    views = np.ascontiguousarray(sinogram, np.float32)
    views = views[None] if views.ndim == 2 else views
    if views.shape != geometry.shape:
        raise BadInputError(f"the sinogram has the shape {views.shape}, not {geometry.shape}")
    angles = ffi.from_buffer("double[]", arrays["angles"])
    return views, ffi.new("astra_orbit *", orbit | {"angles": angles})


def find_center(
    sinogram: ArrayLike, geometry: Geometry, *, progress: Progress | None = None
) -> float:
    """The column that the axis falls on, from all the rows. A cone's should be its middle few."""
    views, orbit = _circle(sinogram, geometry)
    found = ffi.new("astra_center *")
    with Listener(progress) as listener:
        values = ffi.from_buffer("float[]", views)
        call(lib.astra_find_center, orbit, values, found, listener.progress)
    if not found.confidence > 0.5:
        warnings.warn(f"the centre, {found.column:g}, is doubtful", ScanWarning, stacklevel=2)
    return float(found.column)


def align(
    sinogram: ArrayLike,
    geometry: Geometry,
    *,
    mode: str = "auto",
    pinned: Iterable[str] = (),
    threads: int = 0,
    progress: Progress | None = None,
) -> Alignment:
    """Fits an orbit to attenuation of [row, view, column]. `mode` is as for --align."""
    views, given = _circle(sinogram, geometry)
    _, arrays, orbit = geometry._described
    kept = {pinned} if isinstance(pinned, str) else set(pinned)
    if unknown := kept - set(FITS):
        raise BadInputError(f"cannot pin {min(unknown)!r}; choose from {', '.join(FITS)}")

    mask = sum(1 << FITS.index(name) for name in kept)
    options = ffi.new("astra_align_options *", [choice("align", mode), mask, threads])
    values, found = ffi.from_buffer("float[]", views), ffi.new("astra_alignment *")
    try:
        with Listener(progress) as listener:
            call(lib.astra_align_views, given, values, options, found, listener.progress)
        result = _alignment_of(found, views, geometry)
    finally:
        lib.astra_alignment_release(found)
    if "transpose_frames" not in result.fitted:
        return result

    rows, _, columns = views.shape
    turned = {"rows": columns, "columns": rows, "center": (rows - 1) / 2}
    result = align(
        views.transpose(),
        Geometry("orbit", arrays, orbit | turned | {"row_shift": 0, "detector_tilt": 0}),
        mode=mode,
        pinned={*kept, "transpose_frames"},
        threads=threads,
        progress=progress,
    )
    return replace(result, fitted=(*result.fitted, "transpose_frames"))
