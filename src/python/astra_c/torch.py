"""The projector and its adjoint as PyTorch functions, differentiable to any order."""

from typing import Any, cast

import torch

from ._calls import BadInputError
from ._projector import Projector

__all__ = ["adjoint", "forward"]

CUDA_STREAM_LEGACY = 1  # to the library, a stream of 0 means one of its own


class _Projection(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, given: torch.Tensor, projector: Projector, is_adjoint: bool
    ) -> torch.Tensor:
        if given.is_complex():
            raise BadInputError("the tensor is complex; give its real and imaginary parts in turn")
        ctx.projector, ctx.is_adjoint, ctx.shape = projector, is_adjoint, given.shape
        shapes = projector.volume_shape, projector.sinogram_shape
        source, target = shapes[::-1] if is_adjoint else shapes
        # One slice may do without its axis. All axes before an array's own are a batch.
        axes = 2 if source[0] == 1 and given.shape[-3:] != source else 3
        batch = given.shape[:-axes]
        values = given.detach().to(torch.float32).contiguous()
        result = values.new_empty(
            (*batch, *(target[1:] if axes == 2 and target[0] == 1 else target))
        )
        batches = projector._held.get("batches")
        fits = given.shape[-axes:] == source[-axes:] and str(values.device) == projector.device
        if batches and fits and (slices := batch.numel() * source[0]) > 0:
            stream, is_captured = 0, False
            if values.is_cuda:
                stream = torch.cuda.current_stream(values.device).cuda_stream or CUDA_STREAM_LEGACY
                is_captured = torch.cuda.is_current_stream_capturing()
            addresses = values.data_ptr(), result.data_ptr()
            batches.queue(is_adjoint, *addresses, slices, stream, is_captured)
        else:
            apply = projector.adjoint if is_adjoint else projector.forward
            with torch.cuda.device_of(values):
                for one, out in zip(
                    values.reshape(-1, *given.shape[-axes:]), result.view(-1, *target), strict=True
                ):
                    apply(one, out=out)
        return result.to(given.dtype) if given.is_floating_point() else result

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _project(gradient, ctx.projector, not ctx.is_adjoint).reshape(ctx.shape), None, None


def _project(given: torch.Tensor, projector: Projector, is_adjoint: bool) -> torch.Tensor:
    return cast(torch.Tensor, _Projection.apply(given, projector, is_adjoint))


def forward(projector: Projector, volume: torch.Tensor) -> torch.Tensor:
    """From [..., z, y, x] to [..., row, view, column], computed in float32."""
    return _project(volume, projector, False)


def adjoint(projector: Projector, sinogram: torch.Tensor) -> torch.Tensor:
    """The transpose of `forward`."""
    return _project(sinogram, projector, True)
