"""Trains a small PyTorch network to denoise discs, and makes it a solver's prior."""

import numpy as np
import torch

import astra_c

SIDE, VALUE = 64, 0.02
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)


def discs(count: int) -> torch.Tensor:
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, SIDE)] * 2, indexing="ij")
    a, b, size = torch.rand(3, count, 5, 1, 1)
    inside = torch.hypot(x + 0.5 - a, y + 0.5 - b) < 0.1 + 0.2 * size
    return inside.any(1, keepdim=True).float().to(device)


layers = [torch.nn.Conv2d(a, b, 3, padding=1) for a, b in [(1, 12), (12, 12), (12, 1)]]
network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
optimizer = torch.optim.Adam(network.to(device).parameters(), 0.01)
for _ in range(200):
    clean = discs(4)
    optimizer.zero_grad()
    noisy = clean + 0.2 * torch.randn_like(clean)
    torch.nn.functional.mse_loss(network(noisy), clean).backward()
    optimizer.step()


def denoise(volume: torch.Tensor) -> torch.Tensor:
    """It gets a tensor on the projector's device, since the sinogram is one."""
    with torch.no_grad():
        return VALUE * network(volume[None, None] / VALUE)[0, 0]


truth = VALUE * discs(1)[0, 0]
geometry = astra_c.Geometry.orbit(np.arange(16) * np.pi / 16, rows=1, columns=SIDE)
projector = astra_c.Projector(geometry, device=device)
sinogram = projector.forward(truth)
sinogram += 0.02 * torch.randn_like(sinogram)

slices = {
    "sirt": projector.solve(sinogram, "sirt", 100, min=0),
    "the network": projector.solve(sinogram, "tv", 50, min=0, denoiser=denoise, regularization=20),
}
errors = {name: float((x - truth).norm() / truth.norm()) for name, x in slices.items()}
for name, error in errors.items():
    print(f"{name} on {projector.device} is {error:.0%} off")
