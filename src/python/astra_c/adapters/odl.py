"""A back end for ODL's ray transform, for its parallel, fan, cone and helical geometries."""

from typing import Any

import numpy as np
from odl.applications import tomo

from .._calls import BadInputError
from .._geometry import Geometry, Grid
from .._projector import Projector

__all__ = ["Backend", "RayTransform"]


def _geometry_of(given: Any) -> Geometry:
    detector = given.det_partition
    if not isinstance(given.detector, tomo.Flat1dDetector | tomo.Flat2dDetector):
        raise BadInputError("ODL's detector must be flat")
    if not detector.is_uniform or given.motion_partition.ndim != 1:
        raise BadInputError("ODL's geometry must have even pixels, and one angle for each view")
    angles, middle = given.angles, np.squeeze(detector.grid.mid_pt)
    diverges = isinstance(given, tomo.DivergentBeamGeometry)
    axes = given.det_axis(angles)[:, None] if given.ndim == 2 else given.det_axes(angles)
    steps = np.reshape(axes, (len(angles), -1, given.ndim)) * detector.cell_sides[:, None]
    source = given.src_position(angles) if diverges else -given.det_to_src(angles, middle)
    parts = source, given.det_point_position(angles, middle), steps
    vectors = np.hstack([np.reshape(part, (len(angles), -1)) for part in parts])
    columns, rows = (*detector.shape, 1)[:2]
    beam = "parallel" if not diverges else "fan" if given.ndim == 2 else "cone"
    return Geometry.vectors(vectors, rows, columns, beam=beam)


class Backend:
    """The `impl` of an odl RayTransform. Its keywords are those of a Projector."""

    def __init__(self, geometry: Any, vol_space: Any, proj_space: Any, **keywords: Any) -> None:
        if not (vol_space.is_real and vol_space.is_uniform):
            raise BadInputError("ODL's volume must be real, and have even voxels")
        # ODL's volumes are [x, y, z], and its data are [view, column, row].
        box = vol_space.shape, vol_space.cell_sides, vol_space.grid.mid_pt
        grid = Grid(*(tuple(values[::-1]) for values in box))
        self.projector = Projector(_geometry_of(geometry), grid, **keywords)
        self._volumes, self._data = vol_space, proj_space

    @staticmethod
    def _element(space: Any, values: Any, out: Any) -> Any:
        result = space.element(np.ascontiguousarray(values, space.dtype))
        if out is None:
            return result
        out.assign(result)
        return out

    def call_forward(self, x: Any, out: Any = None, **_: Any) -> Any:
        sinogram = self.projector.forward(np.transpose(x.asarray()))
        data = np.moveaxis(sinogram, 0, -1) if sinogram.ndim == 3 else sinogram
        return self._element(self._data, data, out)

    def call_backward(self, x: Any, out: Any = None, **_: Any) -> Any:
        """The adjoint under the weights of the two spaces' inner products."""
        data = x.asarray()
        volume = self.projector.adjoint(np.moveaxis(data, -1, 0) if data.ndim == 3 else data)
        weight = self._data.weighting.const / self._volumes.weighting.const
        return self._element(self._volumes, weight * volume.T, out)


def RayTransform(vol_space: Any, geometry: Any, **keywords: Any) -> Any:
    """ODL's operator of that name, on this back end."""
    data = tomo.RayTransform(vol_space, geometry, impl=Backend).range
    backend = Backend(geometry, vol_space, data, **keywords)
    return tomo.RayTransform(vol_space, geometry, impl=backend, proj_space=data)
