"""Physics for deepinv, which work on the device of the tensors that they are given."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from deepinv.physics import LinearPhysics

from .._geometry import Geometry, Grid
from .._projector import Projector
from ..torch import adjoint, forward

__all__ = ["Physics", "Tomography"]


class Physics(LinearPhysics):
    """Any projector, from [batch, channel, z, y, x] to [batch, channel, row, view, column].

    With one slice, there is no z and no row. `normalize` divides it by its norm, and the other
    keywords are those of LinearPhysics, such as `noise_model`.
    """

    def __init__(self, projector: Projector, *, normalize: bool = False, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._projectors = {projector.device: projector}
        self._is_flat = projector.volume_shape[0] == projector.sinogram_shape[0] == 1
        self.operator_norm = 1.0
        if normalize:
            # No weight is negative, so the first singular vector is close to this.
            start = torch.ones((1, 1, *projector.volume_shape[self._is_flat :]))
            square = self.compute_sqnorm(start.to(projector.device), tol=1e-2, verbose=False)
            self.operator_norm = math.sqrt(square)

    def update_parameters(self, **parameters: Any) -> None:
        if "angles" in parameters or "theta" in parameters:
            raise ValueError("the angles cannot change; make a new physics for the new ones")
        super().update_parameters(**parameters)

    def _projector_for(self, tensor: torch.Tensor) -> Projector:
        device = str(tensor.device)
        if device not in self._projectors:
            self._projectors[device] = next(iter(self._projectors.values()))._on(device)
        return self._projectors[device]

    def _apply_each(self, function: Any, given: torch.Tensor) -> torch.Tensor:
        result = function(self._projector_for(given), given[:, :, None] if self._is_flat else given)
        return result[:, :, 0] if self._is_flat else result

    def A(self, x: torch.Tensor, **parameters: Any) -> torch.Tensor:
        self.update_parameters(**parameters)
        return self._apply_each(forward, x) / self.operator_norm

    def A_adjoint(self, y: torch.Tensor, **parameters: Any) -> torch.Tensor:
        self.update_parameters(**parameters)
        return self._apply_each(adjoint, y) / self.operator_norm

    def fbp(self, y: torch.Tensor, **_: Any) -> torch.Tensor:
        """Filtered backprojection, which has no gradient."""
        projector = self._projector_for(y)
        each = [projector.fbp(one.contiguous()) for one in y.detach().float().flatten(0, 1)]
        return torch.stack(each).unflatten(0, y.shape[:2]).to(y.dtype) * self.operator_norm

    def A_dagger(self, y: torch.Tensor, fbp: bool = False, **keywords: Any) -> torch.Tensor:
        return self.fbp(y) if fbp else super().A_dagger(y, **keywords)


class Tomography(Physics):
    """Stands for deepinv.physics.Tomography's parallel beam, with its [..., column, view] data.

    `angles` are in degrees, or are the number of views in a half turn.
    """

    def __init__(
        self,
        angles: int | Iterable[float],
        img_width: int,
        circle: bool = False,
        *,
        normalize: bool = True,
        device: object = "cpu",
        **keywords: Any,
    ) -> None:
        if keywords.pop("fan_beam", False):
            raise ValueError("for a fan, give Physics a Projector of Geometry.orbit(beam='fan')")
        degrees = (
            np.linspace(0, 180, angles, endpoint=False)
            if isinstance(angles, int | np.integer)
            else np.array([float(angle) for angle in angles])
        )
        # deepinv pads the image to its diagonal by whole pixels, and turns it about the middle.
        columns = img_width if circle else math.ceil(math.sqrt(2) * img_width)
        offset = columns // 2 - img_width // 2 - (columns - img_width) / 2
        geometry = Geometry.orbit(-np.radians(degrees), 1, columns)
        projector = Projector(geometry, Grid((img_width, img_width), 1, offset), device=device)
        self._circle = circle
        super().__init__(projector, normalize=normalize, device=device, **keywords)

    def _masked(self, x: torch.Tensor) -> torch.Tensor:
        if not self._circle:
            return x
        across = torch.linspace(-1, 1, x.shape[-1], device=x.device) ** 2
        return x * (across + across[:, None] <= 1)

    def A(self, x: torch.Tensor, **parameters: Any) -> torch.Tensor:
        return super().A(self._masked(x), **parameters).transpose(-1, -2)

    def A_adjoint(self, y: torch.Tensor, **parameters: Any) -> torch.Tensor:
        return self._masked(super().A_adjoint(y.transpose(-1, -2), **parameters))

    def fbp(self, y: torch.Tensor, **_: Any) -> torch.Tensor:
        return self._masked(super().fbp(y.transpose(-1, -2)))
