"""Tomographic reconstruction on CPUs and CUDA GPUs. docs/python.md is its manual."""

from . import adapters
from ._alignment import Alignment, align, find_center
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
from ._corrections import (
    correct,
    correct_hardening,
    extend_views,
    remove_drift,
    remove_rings,
    remove_zingers,
    retrieve_phase,
    shift_views,
)
from ._files import (
    Report,
    edges,
    preprocess,
    project,
    reconstruct,
    segment,
    simulate,
    stitch,
    tessellate,
)
from ._geometry import Geometry, Grid
from ._live import Live
from ._projector import Projector
from ._scans import Scan, ScanInfo, info, open_scan
from ._solver import Solver
from ._sweeps import BatchReport, SweepReport, batch, sweep

__version__ = version()

__all__ = [
    "Alignment",
    "BadInputError",
    "BatchReport",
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
    "Scan",
    "ScanInfo",
    "ScanWarning",
    "Solver",
    "SweepReport",
    "adapters",
    "align",
    "batch",
    "correct",
    "correct_hardening",
    "distance_transform",
    "edges",
    "extend_views",
    "find_cells",
    "find_center",
    "find_objects",
    "info",
    "measure_objects",
    "open_scan",
    "preprocess",
    "project",
    "reconstruct",
    "remove_drift",
    "remove_rings",
    "remove_zingers",
    "retrieve_phase",
    "segment",
    "shift_views",
    "simulate",
    "sobel",
    "stitch",
    "sweep",
    "tessellate",
    "watershed",
]
