"""Tomographic reconstruction on CPUs and CUDA GPUs. docs/python.md is its manual."""

from ._alignment import Alignment, align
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
from ._files import Report, edges, reconstruct, segment, simulate, stitch, tessellate
from ._geometry import Geometry, Grid
from ._live import Live
from ._projector import Projector
from ._solver import Solver

__version__ = version()

__all__ = [
    "Alignment",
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
    "align",
    "distance_transform",
    "edges",
    "find_cells",
    "find_objects",
    "measure_objects",
    "reconstruct",
    "segment",
    "simulate",
    "sobel",
    "stitch",
    "tessellate",
    "watershed",
]
