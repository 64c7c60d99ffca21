"""The projector, its adjoint and FBP, on the caller's arrays."""

import functools
import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Array, Context, Operand, Shape, empty_like
from ._astra_dicts import Entries
from ._batches import Batches
from ._calls import (
    BadInputError,
    Handle,
    Listener,
    Progress,
    Resource,
    ScanWarning,
    call,
    choice,
    ffi,
    lib,
    text_of,
)
from ._geometry import Geometry, Grid, c_grid
from ._solver import Solver

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

NAMES = {lib.ASTRA_VOLUME: "the volume", lib.ASTRA_SINOGRAM: "the sinogram"}
ON_THE_GRID = "volume", "volume_mask", "prior_mask"
AXES = {lib.ASTRA_VOLUME: "(z, y, x)", lib.ASTRA_SINOGRAM: "(rows, views, columns)"}


class Projector(Resource):
    """A, from a volume [z, y, x] to a sinogram [row, view, column], and its exact adjoint.

    The geometry and the grid may be the ASTRA Toolbox's dictionaries. Arrays are NumPy's, or
    float32 ones of CuPy or PyTorch, and with one slice they may be 2D. A result is of its input's
    kind, unless it goes into `out`. Every call blocks, and threads take turns.
    """

    def __init__(
        self,
        geometry: Geometry | Entries,
        grid: Grid | Entries | None = None,
        *,
        device: object = "auto",
        precision: str = "mixed",
        projector: str = "auto",
        supersampling: int = 1,
        threads: int | None = None,
    ) -> None:
        if isinstance(geometry, Mapping):
            geometry = Geometry.from_astra(geometry)
        if isinstance(grid, Mapping):
            grid = Grid.from_astra(grid)
        if not (isinstance(geometry, Geometry) and isinstance(grid, Grid | None)):
            raise BadInputError("a projector takes a Geometry and a Grid, or ASTRA's dictionaries")
        default_grid = geometry.default_grid
        self._geometry, self._grid = geometry, grid or default_grid
        pixel = np.ravel(default_grid.voxel_size)[-1]
        if grid and grid.voxel_size == 1 and not 1 / 8 <= pixel <= 8:
            warnings.warn(
                f"the grid's voxel is 1, but a pixel is {pixel:g} at the axis; give its voxel_size",
                ScanWarning,
                stacklevel=2,
            )
        self._asked: dict[str, Any] = {
            "device": device,
            "precision": precision,
            "projector": projector,
            "supersampling": supersampling,
            "threads": threads,
        }
        options = {
            "precision": choice("precision", precision),
            "projector": choice("projector", projector),
            "supersampling": supersampling,
        }
        self._options = ffi.new("astra_operator_options *", options)
        self._parts = {"context": Context(device, threads)}
        self._parts["operator"] = self._create("operator", lib.astra_operator_create)
        if lib.astra_operator_is_stack(self._parts["operator"].pointer):
            self._parts["batches"] = Batches(
                geometry, self._grid, self._options, self.device, threads
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._asked), (self._geometry, self._grid)

    def _on(self, device: str) -> "Projector":
        """The same rays and voxels on another device."""
        asked: dict[str, Any] = self._asked | {"device": device}
        return type(self)(self._geometry, self._grid, **asked)

    def _create(self, kind: str, create: Any, *more: int) -> Handle:
        context = self._held["context"].handle
        arguments = context.pointer, self._geometry._handle.pointer, c_grid(self._grid), *more
        return Handle(kind, create, *arguments, self._options, borrowed=context)

    @property
    def geometry(self) -> Geometry:
        return self._geometry

    @property
    def grid(self) -> Grid:
        return self._grid

    def _shape(self, kind: int) -> Shape:
        operator = self._held["operator"]
        shape = lib.astra_operator_shape(operator.pointer, kind)
        return shape.slices, shape.lines, shape.columns

    @property
    def volume_shape(self) -> Shape:
        return self._shape(lib.ASTRA_VOLUME)

    @property
    def sinogram_shape(self) -> Shape:
        return self._shape(lib.ASTRA_SINOGRAM)

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return str(self._held["context"].name)

    @property
    def kernel(self) -> str:
        operator = self._held["operator"]
        return text_of(lib.astra_kernel_name(lib.astra_operator_kernel(operator.pointer)))

    def _operand(self, kind: int, array: Array, *, is_written: bool = False) -> Operand:
        name = NAMES[kind] + " that takes the result" * is_written
        operand = Operand(self._held["context"], kind, array, name, is_written=is_written)
        if operand.shape != self._shape(kind):
            raise BadInputError(
                f"{name} has the shape {tuple(np.shape(array))}, but the geometry gives "
                f"{self._shape(kind)}, as {AXES[kind]}"
            )
        return operand

    def _new(self, kind: int, model: Array, ndim: int) -> Array:
        shape = self._shape(kind)
        return empty_like(model, shape[1:] if ndim == 2 and shape[0] == 1 else shape)

    def _apply(
        self,
        function: Any,
        handle: Handle,
        kind: int,
        given: Array,
        out: Array | None,
        progress: Progress | None,
    ) -> Array:
        """`kind` is the result's."""
        context = self._held["context"]
        with context.turn(), Listener(progress) as listener:
            other = lib.ASTRA_SINOGRAM if kind == lib.ASTRA_VOLUME else lib.ASTRA_VOLUME
            source = self._operand(other, given)
            out = self._new(kind, given, source.ndim) if out is None else out
            target = self._operand(kind, out, is_written=True)
            try:
                call(
                    function,
                    handle.pointer,
                    source.pointer,
                    target.pointer,
                    ffi.NULL,
                    listener.progress,
                )
            finally:
                context.synchronize()  # the caller may free its arrays, even after a cancel
            target.fetch()
        return out

    def forward(
        self, volume: Array, *, out: Array | None = None, progress: Progress | None = None
    ) -> Array:
        """The line integrals through a volume."""
        return self._apply(
            lib.astra_operator_forward,
            self._held["operator"],
            lib.ASTRA_SINOGRAM,
            volume,
            out,
            progress,
        )

    def adjoint(
        self, sinogram: Array, *, out: Array | None = None, progress: Progress | None = None
    ) -> Array:
        """The transpose of `forward`."""
        return self._apply(
            lib.astra_operator_adjoint,
            self._held["operator"],
            lib.ASTRA_VOLUME,
            sinogram,
            out,
            progress,
        )

    def fbp(
        self,
        sinogram: Array,
        filter: str = "ramp",
        *,
        out: Array | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """Filtered backprojection, which is FDK in a cone."""
        held = self._held
        with held["context"].turn():
            if held.get("filter") != filter:
                held["filter"] = held["fbp"] = None  # its memory goes first
                held["fbp"] = self._create("fbp", lib.astra_fbp_create, choice("filter", filter))
                held["filter"] = filter
            fbp = held["fbp"]
        return self._apply(lib.astra_fbp_run, fbp, lib.ASTRA_VOLUME, sinogram, out, progress)

    def support(
        self, sinogram: Array, threshold: float, *, progress: Progress | None = None
    ) -> Array:
        """A volume mask that is 0 where the views show air, which is rays below the threshold."""

        def find(op: Any, given: Any, mask: Any, _: Any, *rest: Any) -> Any:
            return lib.astra_find_support(op, given, ffi.NULL, threshold, mask, *rest)

        return self._apply(find, self._held["operator"], lib.ASTRA_VOLUME, sinogram, None, progress)

    def solve(
        self,
        sinogram: Array,
        algorithm: str,
        iterations: int | str | None = None,
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> Array:
        """The volume after some iterations of a `Solver`, whose keywords it takes."""
        if algorithm in ("fbp", "fdk"):
            raise BadInputError(f"{algorithm} is not an iterative algorithm; call fbp")
        if not self._is_too_narrow or any(options.get(name) is not None for name in ON_THE_GRID):
            return Solver(self, sinogram, algorithm, **options).run(iterations, progress=progress)
        # As `reconstruct` does, lest what lies outside be piled onto the volume's sides.
        margin, (nz, ny, nx) = self._geometry._padding, self._grid.shape
        wide = replace(self._grid, shape=(nz, ny + 2 * margin, nx + 2 * margin))
        with type(self)(self._geometry, wide, **self._asked) as projector:
            whole = projector.solve(sinogram, algorithm, iterations, progress=progress, **options)
        return whole[..., margin:-margin, margin:-margin] + 0  # a copy, of any kind of array

    @property
    def _is_too_narrow(self) -> bool:
        """For a solver, of views that a scan has padded."""
        return self._geometry._padding > 0 and self._grid == self._geometry.default_grid

    def as_linear_operator(self) -> "LinearOperator":
        """For SciPy's solvers, on flattened NumPy arrays."""
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(
            (math.prod(self.sinogram_shape), math.prod(self.volume_shape)),
            matvec=lambda x: self.forward(np.reshape(np.asarray(x), self.volume_shape)).ravel(),
            rmatvec=lambda y: self.adjoint(np.reshape(np.asarray(y), self.sinogram_shape)).ravel(),
            dtype=np.float32,
        )
