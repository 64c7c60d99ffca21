"""Projects a square with noise, and reconstructs it from few views with FBP and with TV."""

import numpy as np

import astra_c

square = np.zeros((96, 96), np.float32)
square[30:60, 40:70] = 0.02

angles = np.linspace(0, np.pi, 24, endpoint=False)
projector = astra_c.Projector(astra_c.Geometry.orbit(angles, rows=1, columns=96))
sinogram = projector.forward(square)
sinogram += np.random.default_rng(1).normal(0, 0.01, sinogram.shape)

slices = {
    "fbp": projector.fbp(sinogram, "hann"),
    "tv": projector.solve(sinogram, "tv", 60, min=0, regularization=2),
}
errors = {name: np.linalg.norm(x - square) / np.linalg.norm(square) for name, x in slices.items()}
for name, error in errors.items():
    print(f"{name} on {projector.device} is {error:.0%} off")
print("the closer is", min(errors, key=errors.__getitem__))
