import copy

import numpy as np
import pytest

import astra_c

torch = pytest.importorskip("torch")
deepinv = pytest.importorskip("deepinv")

DEVICES = ["cpu", "cuda"][: 1 + torch.cuda.is_available()]


def distance(ours, theirs):
    return float((ours - theirs).norm() / theirs.norm())


def images(width):
    """A batch of two, with no symmetry."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, width)] * 2, indexing="ij")
    one = torch.exp(-20 * (x - 0.3) ** 2 - 40 * (y + 0.2) ** 2)
    return torch.stack([one + 0.5 * torch.exp(-30 * (x**2 + (y - 0.4) ** 2)), one.T])[:, None]


@pytest.mark.parametrize(("width", "circle"), [(48, False), (49, False), (47, False), (48, True)])
def test_it_agrees_with_deepinv_s_own(width, circle):
    made = {"angles": 60, "img_width": width, "circle": circle, "normalize": True}
    ours, theirs = astra_c.adapters.deepinv.Tomography(**made), deepinv.physics.Tomography(**made)
    x = images(width)
    y = theirs.A(x)
    assert distance(ours.A(x), y) < 0.01
    assert distance(ours.A_adjoint(y), theirs.A_adjoint(y)) < 0.02
    assert distance(ours.A_dagger(y, fbp=True), x) < 0.04


@pytest.mark.parametrize("device", DEVICES)
def test_a_reconstruction_agrees_with_deepinv_s_own(device):
    x, results = images(48).to(device), []
    for kind in astra_c.adapters.deepinv.Tomography, deepinv.physics.Tomography:
        physics = kind(angles=30, img_width=48, normalize=True).to(device)
        model = deepinv.optim.PGD(
            data_fidelity=deepinv.optim.L2(),
            prior=deepinv.optim.TVPrior(n_it_max=10),
            lambda_reg=1e-4,
            stepsize=1.0,
            max_iter=300,
        )
        results.append(model(physics(x), physics))
    assert distance(*results) < 0.02
    assert distance(results[0], x) < 0.02


@pytest.mark.parametrize("device", DEVICES)
def test_a_cone_passes_deepinv_s_adjoint_test_and_has_gradients(device):
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    cone = astra_c.Geometry.orbit(angles, 12, 20, beam="cone", source_distance=80)
    projector = astra_c.Projector(cone, precision="fp32")
    physics = copy.deepcopy(astra_c.adapters.deepinv.Physics(projector, normalize=True))
    x = torch.rand(2, 3, 12, 20, 20, device=device, requires_grad=True)
    assert physics(x).shape == (2, 3, 12, 40, 20)
    assert physics.A_dagger(physics(x), fbp=True).shape == x.shape
    assert abs(physics.adjointness_test(x.detach())) < 1e-3
    assert float(physics.compute_sqnorm(x.detach(), verbose=False)) == pytest.approx(1, abs=0.02)
    physics.A(x).square().sum().backward()
    assert distance(x.grad, 2 * physics.A_adjoint_A(x.detach())) < 1e-5
