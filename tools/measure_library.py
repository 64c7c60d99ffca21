"""Measures live reconstruction and cancelling, for docs/performance.md. It needs CuPy.

live    1440 frames of 2048 x 2048 into a 1024^3 FDK volume, as fast as they are taken
cancel  the longest that each solver goes without hearing a cancel, on large problems
"""

import argparse
import time
from typing import Any

import cupy
import numpy as np

import astra_c

VIEWS, SIDE = 1440, 2048
CONE: dict[str, Any] = {"source_distance": 2048, "detector_distance": 2048}


def push_all(frame: Any, flats: Any, **settings: Any) -> str:
    angles = np.linspace(0, 2 * np.pi, VIEWS, endpoint=False)
    setup = {"geometry": "cone", "pixel_size": 1, "center": 1023.5, "device": "cuda", **CONE}
    live = astra_c.Live(angles, frame.shape, flats=flats, darks=flats * 0, **setup, **settings)
    volume = cupy.empty(live.report.shape, np.float32)
    moments = [time.perf_counter()]
    for view in np.random.default_rng(1).permutation(VIEWS):
        live.push(view, frame)
        moments.append(time.perf_counter())
    live.finish(out=volume)
    finished = time.perf_counter()
    live.preview(slice(512, 513))
    previewed = time.perf_counter()
    live.finish()
    return (
        f"{live.report.shape}: {VIEWS / (finished - moments[0]):.0f} frames a second; "
        f"the longest push {np.diff(moments).max():.3f} s; whole {finished - moments[-1]:.2f} s "
        f"after the last; a slice in {previewed - finished:.3f} s and all in "
        f"{time.perf_counter() - previewed:.2f} s to NumPy; the ball is {volume[512, 512, 512]:.5f}"
    )


def live() -> None:
    """Of a ball on the axis, with an attenuation of 0.002."""
    off = np.hypot(*np.meshgrid(*2 * [np.arange(SIDE) - (SIDE - 1) / 2]))
    chords = 2 * np.sqrt(np.maximum(400**2 - (2048 * off / np.hypot(4096, off)) ** 2, 0))
    frame = np.round(40000 * np.exp(-0.002 * chords)).astype(np.uint16)
    flats = np.full((10, SIDE, SIDE), 40000, np.uint16)
    for settings in 3 * [{"bin": 2}] + 3 * [{"voxel_size": 1}]:
        print(settings, push_all(frame, flats, **settings), flush=True)


def longest_silence(solver: astra_c.Solver) -> float:
    moments = [time.perf_counter()]
    solver.run(1, progress=lambda _: moments.append(time.perf_counter()))
    return float(np.diff([*moments, time.perf_counter()]).max())


def cancel() -> None:
    half_turn = np.linspace(0, np.pi, 1800, endpoint=False)
    problems = {
        "384 slices of P2048": astra_c.Geometry.orbit(half_turn, 384, 2048),
        "768^3 cone": astra_c.Geometry.orbit(2 * half_turn[::2], 768, 768, beam="cone", **CONE),
    }
    for name, geometry in problems.items():
        projector, ones = astra_c.Projector(geometry), cupy.ones(geometry.shape, np.float32)
        for algorithm in "sirt", "cgls", "sart", "tv":
            weight = 1 if algorithm == "tv" else 0
            silence = longest_silence(
                astra_c.Solver(projector, ones, algorithm, regularization=weight)
            )
            print(f"{name}, {algorithm}: {silence:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=["live", "cancel"])
    for part in parser.parse_args().parts:
        {"live": live, "cancel": cancel}[part]()


if __name__ == "__main__":
    main()
