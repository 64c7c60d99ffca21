import runpy
from pathlib import Path

import numpy as np
import pytest
from shapes import distance

from astra_c import BadInputError, Geometry, Grid, Projector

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


ONE_SLICE = {
    "parallel": (Geometry.orbit(ANGLES, 1, 6), Grid((5, 7), (0.9, 1.1), (0.3, -0.2))),
    "fan": (Geometry.orbit(ANGLES, 1, 6, beam="fan", source_distance=20), None),
    "vectors": (Geometry.vectors([[0.6, 0.8, 0.1, 0, 0.8, -0.6]], 1, 6, beam="parallel"), None),
    "in space": (
        Geometry.vectors([[0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 2]], 1, 6, beam="parallel"),
        None,
    ),
}


@pytest.mark.parametrize("name", ONE_SLICE)
def test_a_batch_of_any_size_is_its_images_one_by_one(device, name):
    projector = Projector(*ONE_SLICE[name], device=device, precision="fp32")
    for count in 3, 33, 1, 9, 17, 5, 3, 0:
        x = noise((count, 1, *projector.volume_shape[1:]), device)
        y = autograd.forward(projector, x)
        back = autograd.adjoint(projector, y)
        assert (y.shape, back.shape) == ((count, *projector.sinogram_shape), x.shape)
        for i in range(count):
            assert distance(y[i].cpu(), projector.forward(x[i]).cpu().numpy()) < 1e-5
            assert distance(back[i].cpu(), projector.adjoint(y[i]).cpu().numpy()) < 1e-5


def test_a_batch_of_the_wrong_shape_is_refused(device):
    with pytest.raises(BadInputError, match="the geometry gives"):
        autograd.forward(Projector(GEOMETRIES["slice"], device=device), noise((4, 6, 5), device))


def test_a_batch_is_queued_on_the_current_stream(device):
    if device == "cpu":
        pytest.skip("the CPU has no streams")
    projector = Projector(GEOMETRIES["slice"], device=device)
    x = noise((32, 6, 6), device)
    expected = autograd.forward(projector, 2 * x)
    # A capture fails if anything waits on the host, and leaves out work on any other stream.
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        autograd.forward(projector, x)
    with torch.cuda.graph(graph, stream=stream):
        y = autograd.forward(projector, x)
    for count in (1, 2, 3, 5, 9, 70):  # other operators come and go
        autograd.forward(projector, noise((count, 6, 6), device))
    x *= 2
    graph.replay()
    assert torch.equal(y, expected)


def test_the_sample_s_network_beats_sirt():
    errors = runpy.run_path(f"{Path(__file__).parents[2]}/samples/own_prior.py")["errors"]
    assert errors["the network"] < 0.7 * errors["sirt"]
