"""Where the rays and the voxels are. docs/geometry.md defines the axes and every sign."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._astra_dicts import Entries, curved_radius, projection_vectors, volume_box
from ._calls import BadInputError, Handle, ScanWarning, choice, ffi, lib


def angles_of(angles: ArrayLike) -> NDArray[np.float64]:
    values = np.array(angles, np.float64, order="C")
    if values.ndim != 1:
        raise BadInputError(f"the angles have the shape {values.shape}; they must be a list")
    return values


class Geometry:
    """The views of a scan. Make one with `orbit`, `vectors` or `from_astra`."""

    _grid: "Grid | None" = None  # that a scan has put in place of the default
    _padding = 0  # the most columns that it has added to a side, for a sample wider than that grid

    def __init__(self, *described: Any) -> None:
        """Its arguments are private."""
        kind, arrays, fields = self._described = described
        buffers = {name: ffi.from_buffer("double[]", values) for name, values in arrays.items()}
        given = ffi.new(f"astra_{kind} *", fields | buffers)
        self._handle = Handle("geometry", getattr(lib, f"astra_geometry_create_{kind}"), given)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._described, {"_grid": self._grid, "_padding": self._padding}

    def _with_rows(self, rows: int) -> "Geometry":
        *rest, fields = self._described
        return type(self)(*rest, fields | {"rows": rows})

    @classmethod
    def orbit(
        cls,
        angles: ArrayLike,
        rows: int,
        columns: int,
        *,
        beam: str = "parallel",
        pixel_size: float = 1,
        center: float | None = None,
        source_distance: float = 0,
        detector_distance: float = 0,
        axis_offset: float = 0,
        row_shift: float = 0,
        detector_tilt: float = 0,
        lamino_angle: float = 0,
        heights: ArrayLike | None = None,
        detector_radius: float = 0,
    ) -> "Geometry":
        """Views on a circle or a helix about z, as in astra_orbit. Angles are radians."""
        values = angles_of(angles)
        if len(values) and 150 < (span := np.ptp(values)) < 370:
            warnings.warn(
                f"the angles span {span:g}, which looks like degrees; give radians",
                ScanWarning,
                stacklevel=2,
            )
        if center is not None and not -1 < center < columns:
            warnings.warn(
                f"the centre, {center:g}, is off the detector's {columns} columns",
                ScanWarning,
                stacklevel=2,
            )
        orbit = {
            "views": len(values),
            "rows": rows,
            "columns": columns,
            "pixel_size": pixel_size,
            "center": (columns - 1) / 2 if center is None else center,
            "beam": choice("beam", beam),
            "source_distance": source_distance,
            "detector_distance": detector_distance,
            "axis_offset": axis_offset,
            "row_shift": row_shift,
            "detector_tilt": detector_tilt,
            "lamino_angle": lamino_angle,
            "detector_radius": detector_radius,
        }
        arrays = {"angles": values}
        if heights is not None:
            arrays["heights"] = np.array(heights, np.float64, order="C")
            if arrays["heights"].shape != values.shape:
                raise BadInputError(f"each of the {len(values)} angles needs one height")
        return cls("orbit", arrays, orbit)

    @classmethod
    def vectors(
        cls, vectors: ArrayLike, rows: int, columns: int, *, beam: str, detector_radius: float = 0
    ) -> "Geometry":
        """Any views, with 12 numbers for each, or 6 in 2D."""
        values = np.array(vectors, np.float64, order="C")
        if values.ndim != 2:
            raise BadInputError(f"the vectors have the shape {values.shape}; give a row a view")
        views, per_view = values.shape
        if per_view == 13:
            raise BadInputError("give the first 12 numbers, and the 13th as detector_radius")
        sizes = {"views": views, "rows": rows, "columns": columns, "per_view": per_view}
        kind = {"beam": choice("beam", beam), "detector_radius": detector_radius}
        return cls("vectors", {"values": values}, sizes | kind)

    @classmethod
    def from_astra(cls, projection_geometry: Entries) -> "Geometry":
        """From the ASTRA Toolbox's dictionary. In 2D, volumes then have their highest y first."""
        vectors, rows, columns, beam = projection_vectors(projection_geometry)
        radius = curved_radius(vectors)
        return cls.vectors(vectors[:, :12], rows, columns, beam=beam, detector_radius=radius)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of its sinograms: rows, views, columns."""
        shape = lib.astra_geometry_shape(self._handle.pointer)
        return shape.slices, shape.lines, shape.columns

    @property
    def default_grid(self) -> "Grid":
        """On the axis, as tall as the views see, with voxels as wide as a pixel is there."""
        return self._grid or grid_of(lib.astra_geometry_default_grid(self._handle.pointer))


@dataclass(frozen=True)
class Grid:
    """A box of voxels, as (z, y, x). As (y, x), it has a slice for each detector row."""

    shape: Sequence[int]
    voxel_size: float | Sequence[float] = 1
    center: float | Sequence[float] = 0

    def __post_init__(self) -> None:
        axes = len(self.shape) if np.ndim(self.shape) else 0
        if axes not in (2, 3) or {np.shape(self.voxel_size), np.shape(self.center)} - {(), (axes,)}:
            raise BadInputError(f"{self} needs 2 or 3 sizes, and one or as many of the others")
        for name, value in vars(self).items():  # a list could be changed under a projector
            object.__setattr__(self, name, tuple(value) if np.ndim(value) else value)
        if min(self.shape) < 1:
            raise BadInputError(f"a grid cannot have the shape {self.shape}")

    @classmethod
    def from_astra(cls, volume_geometry: Entries) -> "Grid":
        """From the ASTRA Toolbox's dictionary. A 2D one goes with a 2D `Geometry.from_astra`."""
        return cls(*volume_box(volume_geometry))


def grid_of(g: Any) -> Grid:
    voxel, center = (g.voxel_z, g.voxel_y, g.voxel_x), (g.center_z, g.center_y, g.center_x)
    return Grid((g.nz, g.ny, g.nx), voxel, center)


def c_grid(grid: Grid) -> Any:
    fields: dict[str, float] = {}
    axes = "zyx"[-len(grid.shape) :]
    voxel, center = (np.broadcast_to(v, len(axes)) for v in (grid.voxel_size, grid.center))
    for i, axis in enumerate(axes):
        fields |= {
            f"n{axis}": grid.shape[i],
            f"voxel_{axis}": voxel[i],
            f"center_{axis}": center[i],
        }
    return ffi.new("astra_grid *", fields)
