"""Tomographic reconstruction on CPUs and CUDA cards. docs/python.md is its manual."""

from ._calls import (
    BadInputError,
    CancelledError,
    Error,
    OutOfMemoryError,
    ScanWarning,
    version,
)
from ._files import Report, reconstruct, simulate
from ._geometry import Geometry, Grid
from ._live import Live
from ._projector import Projector
from ._solver import Solver

__version__ = version()

__all__ = [
    "BadInputError",
    "CancelledError",
    "Error",
    "Geometry",
    "Grid",
    "Live",
    "OutOfMemoryError",
    "Projector",
    "Report",
    "ScanWarning",
    "Solver",
    "reconstruct",
    "simulate",
]
