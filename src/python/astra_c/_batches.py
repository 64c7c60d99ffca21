"""A batch of a stack's volumes or sinograms, projected as one taller stack."""

from typing import Any

from ._arrays import Context
from ._calls import Handle, call, ffi, lib
from ._geometry import Geometry, Grid, c_grid

MOST_KEPT = 4
GROUP = 64  # slices, which a GPU projects at once


class Batches:
    """The operators for one projector's batches, by their stream and their room."""

    def __init__(
        self, geometry: Geometry, grid: Grid, options: Any, device: str, threads: int | None
    ) -> None:
        def across(value: Any) -> Any:
            return value[-2:] if isinstance(value, tuple) else value

        self._geometry, self._options = geometry, options
        self._grid = Grid(grid.shape[-2:], across(grid.voxel_size), across(grid.center))
        self._device, self._threads = device, threads
        self._kept: dict[tuple[int, int], tuple[Context, Handle]] = {}
        self._captured: dict[
            tuple[int, int], tuple[Context, Handle]
        ] = {}  # graphs use their memory

    def _operator(self, stream: int, slices: int, is_captured: bool) -> tuple[Context, Handle]:
        # Batches of about one size share an operator, and each size has one kernel.
        key = stream, min(1 << (slices - 1).bit_length(), -(-slices // GROUP) * GROUP)
        if not (found := self._kept.get(key) or self._captured.get(key)):
            context = Context(self._device, self._threads, stream)
            geometry = self._geometry._with_rows(key[1])
            arguments = geometry._handle.pointer, c_grid(self._grid), self._options
            owner = context.handle
            operator = Handle(
                "operator", lib.astra_operator_create, owner.pointer, *arguments, borrowed=owner
            )
            found = context, operator
        others = [item for item in self._kept.items() if item[0] != key]
        self._kept = dict([*others, (key, found)][-MOST_KEPT:])
        if is_captured:
            self._captured[key] = found
        return found

    def queue(
        self, is_adjoint: bool, given: int, result: int, slices: int, stream: int, is_captured: bool
    ) -> None:
        """Between dense arrays at two addresses. On a GPU it waits only to make an operator."""
        context, operator = self._operator(stream, slices, is_captured)
        kinds = [lib.ASTRA_VOLUME, lib.ASTRA_SINOGRAM][:: -1 if is_adjoint else 1]
        apply = lib.astra_operator_adjoint if is_adjoint else lib.astra_operator_forward
        arrays = ffi.new("astra_array *[2]")
        with context.turn():
            try:
                for i, address in enumerate((given, result)):
                    shape = lib.astra_operator_shape(operator.pointer, kinds[i])
                    shape.slices = slices
                    memory = [ffi.cast("float *", address), 0, 0]
                    owner = context.handle.pointer
                    call(lib.astra_array_wrap, owner, kinds[i], shape, memory, arrays + i)
                call(apply, operator.pointer, arrays[0], arrays[1], ffi.NULL, ffi.NULL)
            finally:
                for array in arrays:
                    lib.astra_array_destroy(array)
