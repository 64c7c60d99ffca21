"""An algorithm for TomoPy: `tomopy.recon(data, theta, algorithm=astra_c.adapters.tomopy)`."""

import sys
import threading
import traceback
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._calls import BadInputError
from .._geometry import Geometry, Grid
from .._projector import Projector
from .._solver import WITH_PRIOR

__all__ = ["recon"]

Floats = NDArray[np.float32]

METHODS = {"gridrec": "fbp", "osem": "mlem"}
FILTERS = {"ramlak": "ramp", "shepp": "shepp-logan"}
PROJECTOR_KEYWORDS = "device", "precision", "projector", "supersampling", "threads"
BLANK = np.float32(1e-6)  # what TomoPy fills the result with, where it has no init_recon

# TomoPy calls from a thread for each core, and one call already uses them all.
_turn = threading.Lock()


def _reconstruct(
    sinogram: Floats, center: float, out: Floats, theta: Floats, given: Mapping[str, Any]
) -> None:
    options = dict(given)
    method = options.pop("method", "fbp").lower()
    method = METHODS.get(method, method)
    rows, _, columns = sinogram.shape
    # TomoPy's searches give a column's index, as ours do. Its default stands for the middle.
    axis = None if center == columns / 2 else center
    # Its first axis runs against our y, which the other direction of rotation undoes.
    geometry = Geometry.orbit(-theta.astype(np.float64), rows, columns, center=axis)
    keywords = {name: options.pop(name) for name in PROJECTOR_KEYWORDS if name in options}
    with Projector(geometry, Grid(out.shape[1:]), **keywords) as projector:
        if method == "fbp":
            name = options.pop("filter_name", "shepp")
            if options:
                raise BadInputError(f"{min(options)!r} is no option of fbp; name a 'method'")
            projector.fbp(sinogram, FILTERS.get(name, name), out=out, progress=False)
            return
        if np.all(out == BLANK):
            out[...] = 0
        iterations = options.pop("num_iter", None)
        if method in WITH_PRIOR and "regularization" not in options:
            raise BadInputError(
                f"give {method} a 'regularization', such as 2, since TomoPy hands over a few "
                "slices at a time, and each would get a weight of its own"
            )
        if iterations is None:
            raise BadInputError(f"give {method} a 'num_iter', such as 20")
        projector.solve(sinogram, method, iterations, volume=out, progress=False, **options)


def recon(
    tomo: Floats,
    center: Floats,
    recon: Floats,
    theta: Floats,
    *,
    num_gridx: int = 0,
    num_gridy: int = 0,
    options: Mapping[str, Any] | None = None,
    **more: Any,
) -> None:
    """Fills `recon`, whose shape is the grid's, from some sinograms with a centre for each."""
    starts = [0, *(np.flatnonzero(np.diff(center)) + 1), len(center)]
    try:
        with _turn:
            for alike in map(slice, starts, starts[1:]):
                given = {**more, **(options or {})}
                _reconstruct(tomo[alike], float(center[alike][0]), recon[alike], theta, given)
    except Exception:
        # TomoPy drops what its threads raise, and would give a blank volume as the result.
        recon[...] = np.nan
        if threading.current_thread() is not threading.main_thread():
            traceback.print_exc()
        raise


class _Algorithm(ModuleType):
    """Lets this module stand where `tomopy.astra` would."""

    __call__ = staticmethod(recon)


sys.modules[__name__].__class__ = _Algorithm
