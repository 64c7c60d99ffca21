"""A batch of 2D images in PyTorch, against the same images as one stack of slices."""

import importlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from machine import Machine, Row

import astra_c

BATCH = 32


def there_and_back(functions: Any, op: astra_c.Projector, volume: Any) -> None:
    functions.adjoint(op, functions.forward(op, volume))


def images(machine: Machine) -> Iterator[Row]:
    torch, functions = (importlib.import_module(name) for name in ("torch", "astra_c.torch"))
    for side in machine.sizes((256, 512)):
        angles, row = np.arange(side) * np.pi / side, dict[str, Any](Images=f"{side}²")
        batch = torch.rand(BATCH, side, side, device=machine.device)
        for heading, rows, module in (
            ("As a batch", 1, functions),
            ("As a stack", BATCH, astra_c.Projector),
        ):
            op = astra_c.Projector(
                astra_c.Geometry.orbit(angles, rows, side), device=machine.device
            )
            row[heading] = 1000 * machine.seconds(partial(there_and_back, module, op, batch), 21)
        yield row
