"""A projection operator for the Core Imaging Library, for its parallel and cone geometries."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from cil.optimisation.operators import LinearOperator

from .._calls import BadInputError
from .._geometry import Geometry, Grid
from .._projector import Projector

__all__ = ["ProjectionOperator"]

VOLUME_AXES = "channel", "vertical", "horizontal_y", "horizontal_x"
DATA_AXES = "channel", "vertical", "angle", "horizontal"


def _geometry_of(given: Any) -> Geometry:
    if not (given.geom_type == "parallel" or given.geom_type == "cone"):
        raise BadInputError(f"CIL's {given.geom_type} is not supported; use Geometry.vectors")
    config = given.copy().config
    system, panel, angles = config.system, config.panel, config.angles
    system.align_reference_frame("cil")  # in which its volumes lie, with the axis along z
    is_parallel, detector = given.geom_type == "parallel", system.detector
    width, height = panel.pixel_size
    parts = [
        system.ray.direction if is_parallel else system.source.position,
        detector.position,
        detector.direction_x * (-width if "right" in panel.origin else width),
    ]
    if is_3d := len(detector.position) == 3:
        parts.append(detector.direction_y * (-height if "top" in panel.origin else height))

    # CIL's angle turns the sample, so the scanner turns the other way.
    turn = np.asarray(angles.angle_data, np.float64)[:, None] + angles.initial_angle
    turn = -np.radians(turn) if angles.angle_unit == "degree" else -turn
    x, y, *z = np.array(parts, np.float64).T
    turned = x * np.cos(turn) - y * np.sin(turn), x * np.sin(turn) + y * np.cos(turn)
    vectors = np.stack(np.broadcast_arrays(*turned, *z), -1).reshape(len(turn), -1)
    columns, rows = map(int, panel.num_pixels)
    beam = "parallel" if is_parallel else "cone" if is_3d else "fan"
    return Geometry.vectors(vectors, rows, columns, beam=beam)


def _grid_of(given: Any) -> Grid:
    axes = "zyx" if given.voxel_num_z > 0 else "yx"
    names = "voxel_num", "voxel_size", "center"
    shape, voxel, center = ([getattr(given, f"{name}_{axis}") for axis in axes] for name in names)
    return Grid(shape, voxel, center)


def _places(labels: Sequence[Any], ours: Sequence[str]) -> list[int]:
    """Where our axes lie among CIL's, which leaves out those of size 1."""
    return [i for axis in ours for i, label in enumerate(labels) if label == axis]


class ProjectionOperator(LinearOperator):
    """Stands for CIL's plug-ins' own. It takes axes in any order, and a Projector's keywords."""

    def __init__(
        self, image_geometry: Any = None, acquisition_geometry: Any = None, **keywords: Any
    ) -> None:
        if acquisition_geometry is None:
            raise BadInputError("a ProjectionOperator needs an acquisition_geometry")
        if image_geometry is None:
            image_geometry = acquisition_geometry.get_ImageGeometry()
        super().__init__(domain_geometry=image_geometry, range_geometry=acquisition_geometry)
        if keywords.get("device") == "gpu":
            keywords["device"] = "cuda"
        geometry, grid = _geometry_of(acquisition_geometry), _grid_of(image_geometry)
        self.projector = Projector(geometry, grid, **keywords)

    @staticmethod
    def _apply(
        function: Callable[[Any], Any], shape: Sequence[int], axes: Any, given: Any, out: Any
    ) -> Any:
        """`shape` is that of one channel of `given`, and `axes` are ours for it and for `out`."""
        channels = given.as_array().transpose(_places(given.dimension_labels, axes[0]))
        result = np.stack([function(one) for one in channels.reshape(-1, *shape)])
        places = _places(out.dimension_labels, axes[1])
        out.fill(result.reshape([out.shape[i] for i in places]).transpose(np.argsort(places)))
        return out

    def direct(self, x: Any, out: Any = None) -> Any:
        out = self.range_geometry().allocate(None) if out is None else out
        projector, axes = self.projector, (VOLUME_AXES, DATA_AXES)
        return self._apply(projector.forward, projector.volume_shape, axes, x, out)

    def adjoint(self, x: Any, out: Any = None) -> Any:
        out = self.domain_geometry().allocate(None) if out is None else out
        projector, axes = self.projector, (DATA_AXES, VOLUME_AXES)
        return self._apply(projector.adjoint, projector.sinogram_shape, axes, x, out)
