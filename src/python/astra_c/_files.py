"""From file to file."""

import itertools
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from ._calls import Listener, Progress, call, ffi, lib, text_of
from ._settings import FilePath, Settings, c_text, keywords_of


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a reconstruction made. Its triples are (z, y, x)."""

    shape: tuple[int, int, int]
    voxel_size: tuple[float, float, float]
    origin: tuple[float, float, float]
    length_unit: str
    center: float
    kernel: str
    dead_pixels: int
    bad_samples: int
    residuals: tuple[float, ...]
    settings: dict[str, str]  # as they took effect, in the text of flags
    starved_samples: int = 0
    applied: tuple[str, ...] = ()  # the cures, by the names of the flags that override them
    misfit: float = math.nan
    shifts_rms: float = 0
    advised: tuple[str, ...] = ()  # what auto_correct would add, named alike
    artefacts: dict[str, float] = field(default_factory=dict)  # NaN if not measured
    resolution: float = math.nan  # with halves, a period in the length unit


def cures_in(cures: int) -> tuple[str, ...]:
    names = itertools.takewhile(bool, map(lib.astra_cure_name, itertools.count()))
    return tuple(text_of(name) for i, name in enumerate(names) if cures >> i & 1)


def artefacts_of(measured: Any) -> dict[str, float]:
    return {name: getattr(measured, name) for name in ("cupping", "streaks", "rings", "spots")}


def report_of(given: Any) -> Report:
    return Report(
        shape=tuple(given.shape),
        voxel_size=tuple(given.voxel_size),
        origin=tuple(given.origin),
        length_unit=text_of(given.length_unit),
        center=given.settings.setup.center,
        kernel=text_of(lib.astra_kernel_name(given.kernel)),
        dead_pixels=given.repairs.dead_pixels,
        bad_samples=given.repairs.bad_samples,
        residuals=tuple(given.residuals[0 : given.settings.iterations]) if given.residuals else (),
        settings=keywords_of(ffi.addressof(given, "settings")),
        starved_samples=given.repairs.starved_samples,
        applied=cures_in(given.applied),
        misfit=given.alignment.misfit,
        shifts_rms=given.alignment.shifts_rms,
        advised=cures_in(given.artefacts.advised),
        artefacts=artefacts_of(given.artefacts),
        resolution=given.resolution or math.nan,
    )


def reconstruct(
    scan: FilePath | ArrayLike,
    output: FilePath,
    *,
    progress: Progress | None = None,
    **settings: Any,
) -> Report:
    """Does what `reconstruct SCAN -o OUTPUT` does. The settings are its flags, with _ for -.

    The scan may also be frames as [view, row, column], and `flats`, `darks` and `angles` arrays.
    """
    given, report = Settings("settings", settings), ffi.new("astra_report *")
    try:
        with Listener(progress) as listener:
            paths = given.path_of(scan), c_text(output)
            call(lib.astra_reconstruct, *paths, given.pointer, listener.observer, report)
        return report_of(report)
    finally:
        lib.astra_report_release(report)


def preprocess(
    scan: FilePath | ArrayLike,
    output: FilePath,
    *,
    progress: Progress | None = None,
    **settings: Any,
) -> tuple[int, int, int]:
    """Does what `astra-c preprocess SCAN -o OUTPUT` does, and gives the rows, views and columns."""
    given, shape = Settings("settings", settings, options="preprocess"), ffi.new("astra_shape *")
    with Listener(progress) as listener:
        paths = given.path_of(scan), c_text(output)
        call(lib.astra_preprocess, *paths, given.pointer, listener.observer, shape)
    return shape.slices, shape.lines, shape.columns


def paths_in(scans: FilePath | Iterable[FilePath]) -> list[FilePath]:
    return [scans] if isinstance(scans, str | os.PathLike) else list(scans)


def stitch(
    scans: FilePath | Iterable[FilePath],
    output: FilePath,
    *,
    progress: Progress | None = None,
    **settings: Any,
) -> tuple[int, int, int]:
    """Does what `astra-c stitch SCANS -o OUTPUT` does, and gives the rows, views and columns."""
    given, shape = Settings("settings", settings, options="stitch"), ffi.new("astra_shape *")
    paths = [c_text(path) for path in paths_in(scans)]
    with Listener(progress) as listener:
        arguments = paths, len(paths), c_text(output), given.pointer
        call(lib.astra_stitch, *arguments, listener.observer, shape)
    return shape.slices, shape.lines, shape.columns


def simulate(
    output: FilePath, *, progress: Progress | None = None, **settings: Any
) -> tuple[int, int, int]:
    """Does what `astra-c simulate -o OUTPUT` does, and gives the rows, views and columns."""
    given, shape = Settings("simulation", settings), ffi.new("astra_shape *")
    with Listener(progress) as listener:
        call(lib.astra_simulate, c_text(output), given.pointer, listener.observer, shape)
    return shape.slices, shape.lines, shape.columns


def project(
    volume: FilePath, output: FilePath, *, progress: Progress | None = None, **settings: Any
) -> tuple[int, int, int]:
    """Does what `astra-c project VOLUME -o OUTPUT` does, and gives the rows, views and columns."""
    given, shape = Settings("projection", settings), ffi.new("astra_shape *")
    with Listener(progress) as listener:
        paths = c_text(volume), c_text(output)
        call(lib.astra_project, *paths, given.pointer, listener.observer, shape)
    return shape.slices, shape.lines, shape.columns


def _analyze(
    command: str,
    kind: str,
    paths: tuple[FilePath, FilePath],
    progress: Progress | None,
    settings: dict[str, Any],
) -> Any:
    given, report = Settings(kind, settings), ffi.new("astra_analysis_report *")
    with Listener(progress) as listener:
        function = getattr(lib, f"astra_{command}")
        call(function, *map(c_text, paths), given.pointer, listener.observer, report)
    return report


def edges(
    volume: FilePath, output: FilePath, *, progress: Progress | None = None, **settings: Any
) -> None:
    """Does what `astra-c edges VOLUME -o OUTPUT` does."""
    _analyze("edges", "edge_detection", (volume, output), progress, settings)


def segment(
    volume: FilePath, output: FilePath, *, progress: Progress | None = None, **settings: Any
) -> int:
    """Does what `astra-c segment VOLUME -o OUTPUT` does, and gives the number of objects."""
    return int(
        _analyze("segment", "segmentation", (volume, output), progress, settings).object_count
    )


def tessellate(
    volume: FilePath, output: FilePath, *, progress: Progress | None = None, **settings: Any
) -> None:
    """Does what `astra-c tessellate VOLUME -o OUTPUT` does. It needs `sites`."""
    _analyze("tessellate", "tessellation", (volume, output), progress, settings)
