"""Times the analyses against SciPy and scikit-image on one volume, and compares their results.

The volume is white noise, smoothed with a sigma of 3 voxels. Our times are from a NumPy array to
a NumPy array, so on a GPU they include both copies; `astra-c bench` gives those without.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

import astra_c


def timed(work: Callable[[], Any], repeats: int) -> tuple[Any, float]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, statistics.median(seconds)


def difference(ours: Any, theirs: Any) -> str:
    if ours.dtype.kind == "i":
        return f"{np.count_nonzero(ours != theirs)} voxels differ, in {theirs.max()} labels"
    return f"off by up to {abs(ours - theirs.astype('f4')).max() / theirs.max():.1e} of the highest"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("--devices", nargs="+", default=["cpu"])
    parser.add_argument("--only", help="one analysis, such as watershed")
    arguments = parser.parse_args()

    noise = np.random.default_rng(0).standard_normal((arguments.side,) * 3, np.float32)
    volume = ndimage.gaussian_filter(noise, 3)
    level = float(volume.std())
    pairs: dict[str, tuple[Callable[..., Any], Callable[[], Any]]] = {
        "Sobel": (astra_c.sobel, lambda: ndimage.generic_gradient_magnitude(volume, ndimage.sobel)),
        "distance transform": (
            astra_c.distance_transform,
            lambda: ndimage.distance_transform_edt(volume > 0),
        ),
        "components": (
            partial(astra_c.find_objects, threshold=level, smooth=0),
            lambda: ndimage.label(volume > level, np.ones((3, 3, 3)))[0],
        ),
        "watershed": (astra_c.watershed, lambda: watershed(volume, connectivity=3)),
    }
    for name in [arguments.only] if arguments.only else pairs:
        ours, peer = pairs[name]
        runs = {d: timed(partial(ours, volume, device=d), 3) for d in arguments.devices}
        for device, (_, seconds) in runs.items():
            print(f"{name:20}{device:6}{seconds:9.3f} s", flush=True)
        right, peer_seconds = timed(peer, 1)
        print(f"{name:20}{'peer':6}{peer_seconds:9.3f} s")
        for device, (found, seconds) in runs.items():
            print(f"    {device}: {peer_seconds / seconds:.1f} times; {difference(found, right)}")


if __name__ == "__main__":
    main()
