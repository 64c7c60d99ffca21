import numpy as np
import pytest
from shapes import distance

from astra_c import BadInputError, Geometry, Projector

torch = pytest.importorskip("torch")
autograd = pytest.importorskip("astra_c.torch")

ANGLES = np.linspace(0, 2 * np.pi, 9, endpoint=False)
GEOMETRIES = {
    "slice": Geometry.orbit(ANGLES, 1, 6),
    "stack": Geometry.orbit(ANGLES, 8, 6, center=2.2),
    "cone": Geometry.orbit(ANGLES, 4, 6, beam="cone", source_distance=20, detector_distance=5),
}


def noise(shape, device):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1)).to(device)


@pytest.mark.parametrize("name", GEOMETRIES)
@pytest.mark.parametrize("direction", ["forward", "adjoint"])
def test_gradients_are_the_finite_differences(device, name, direction):
    projector = Projector(GEOMETRIES[name], device=device, precision="fp32")
    shape = projector.volume_shape if direction == "forward" else projector.sinogram_shape
    x = noise(shape[1:] if name == "slice" else shape, device).double().requires_grad_()

    def function(x):
        return getattr(autograd, direction)(projector, x)

    # The map is linear, so a long step is exact, and clear of float32's rounding.
    assert torch.autograd.gradcheck(function, x, eps=1, atol=2e-5, rtol=0)
    assert torch.autograd.gradgradcheck(function, x, eps=1, atol=2e-5, rtol=0)


@pytest.mark.parametrize("name", GEOMETRIES)
def test_a_batch_s_gradient_is_that_of_the_dense_matrix_in_mixed_precision(device, name):
    projector = Projector(GEOMETRIES[name], device=device)
    exact = Projector(GEOMETRIES[name], device="cpu").as_linear_operator()
    matrix = torch.from_numpy(exact @ np.eye(exact.shape[1])).double()
    x = noise((2, 3, *projector.volume_shape), device).requires_grad_()
    y = autograd.forward(projector, x)
    assert (y.shape, y.device) == ((2, 3, *projector.sinogram_shape), x.device)
    (y.sin().sum() + y.sum()).backward()
    same = x.detach().cpu().double().reshape(6, -1).requires_grad_()
    ((same @ matrix.T).sin().sum() + (same @ matrix.T).sum()).backward()
    assert distance(x.grad.cpu().reshape(6, -1), same.grad.numpy()) < 5e-3


def test_tensors_are_used_in_place(device):
    projector = Projector(GEOMETRIES["stack"], device=device)
    y, around = noise(projector.sinogram_shape, device), torch.zeros((8, 7, 9), device=device)
    projector.solve(y, "sirt", 2, volume=around[:, 1:, 2:8])
    assert np.array_equal(around[:, 1:, 2:8].cpu(), projector.solve(y.cpu().numpy(), "sirt", 2))
    assert projector.fbp(y).device == y.device
    with pytest.raises(BadInputError, match="convert it to float32"):
        projector.adjoint(y.double())
    with pytest.raises(BadInputError, match="cannot be shared"):
        projector.adjoint(y.clone().requires_grad_())
    product = (y.clone().requires_grad_() * y).sum()
    projector.forward(around[:, 1:, 2:8], out=y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    with pytest.raises(BadInputError, match="contiguous"):
        projector.adjoint(y[:1].expand(8, 9, 6))
