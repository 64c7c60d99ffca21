"""Tomographic reconstruction on CPUs and CUDA GPUs. docs/python.md is its manual."""

from ._analysis import (
    Cells,
    Objects,
    distance_transform,
    find_cells,
    find_objects,
    measure_objects,
    sobel,
    watershed,
)
from ._calls import (
    BadInputError,
    CancelledError,
    Error,
    OutOfMemoryError,
    ScanWarning,
    version,
)
from ._files import Report, edges, reconstruct, segment, simulate, tessellate
from ._geometry import Geometry, Grid
from ._live import Live
from ._projector import Projector
from ._solver import Solver

__version__ = version()

__all__ = [
    "BadInputError",
    "CancelledError",
    "Cells",
    "Error",
    "Geometry",
    "Grid",
    "Live",
    "Objects",
    "OutOfMemoryError",
    "Projector",
    "Report",
    "ScanWarning",
    "Solver",
    "distance_transform",
    "edges",
    "find_cells",
    "find_objects",
    "measure_objects",
    "reconstruct",
    "segment",
    "simulate",
    "sobel",
    "tessellate",
    "watershed",
]
