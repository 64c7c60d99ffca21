"""Slices of 2048² from 1800 views on one core, beside a plain Fourier reconstruction by FINUFFT."""

import importlib
import time
from collections.abc import Callable, Iterator

import numpy as np
from machine import Machine, Row
from numpy.typing import NDArray

import astra_c

# Each with its beam, its slices and its projector.
CASES = [
    ("parallel", 16, "fourier"),
    ("parallel", 16, "direct"),
    ("parallel", 1, "fourier"),
    ("parallel", 1, "direct"),
    ("fan", 8, "direct"),
    ("fan", 1, "direct"),
]


def seconds_of(work: Callable[[], object]) -> float:
    """The median of three, or of as many as begin within five seconds."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return sorted(times)[(len(times) - 1) // 2]


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(1).random(shape, np.float32)


def finufft(side: int, views: int) -> Row:
    """Two slices share a transform, of views that are padded to twice their width."""
    fft = importlib.import_module("scipy.fft")
    settings = {"eps": 1e-3, "upsampfac": 1.25, "dtype": "complex64", "nthreads": 1}
    plan = importlib.import_module("finufft").Plan(1, (side, side), **settings)
    frequencies, angles = np.fft.fftfreq(2 * side), np.arange(views) * np.pi / views
    places = (2 * np.pi * np.outer(part(angles), frequencies) for part in (np.sin, np.cos))
    plan.setpts(*(place.ravel().astype(np.float32) for place in places))
    pair = noise(views, side, 2).view(np.complex64)[..., 0]
    ramp = (np.abs(frequencies) * np.exp(1j * np.pi * (side - 1) * frequencies)).astype(pair.dtype)
    seconds = seconds_of(lambda: plan.execute((fft.fft(pair, 2 * side) * ramp).ravel()))
    return {"Beam": "Parallel", "Slices": 2, "Code": "FINUFFT", "FBP": seconds / 2}


def ours(side: int, views: int, beam: str, slices: int, projector: str) -> Row:
    arc, distance, pixel = (np.pi, 0, 1) if beam == "parallel" else (2 * np.pi, 2 * side, 2)
    lengths: Row = {"source_distance": distance, "detector_distance": distance, "pixel_size": pixel}
    angles = np.arange(views) * arc / views
    geometry = astra_c.Geometry.orbit(angles, slices, side, beam=beam, **lengths)
    op = astra_c.Projector(geometry, device="cpu", threads=1, projector=projector)
    sinogram, volume = noise(*op.sinogram_shape), noise(*op.volume_shape)
    solver = astra_c.Solver(op, sinogram, "cgls", volume=np.zeros_like(volume))
    return {
        "Beam": beam.capitalize(),
        "Slices": slices,
        "Code": f"`{op.kernel}`",
        "FBP": seconds_of(lambda: op.fbp(sinogram, out=volume)) / slices,
        "CGLS iteration": seconds_of(lambda: solver.run(1)) / slices,
    }


def core(machine: Machine) -> Iterator[Row]:
    side, views = machine.sizes((2048, 1800))
    yield finufft(side, views)
    for case in CASES:
        yield ours(side, views, *case)
