"""Sweeps and batches. docs/sweeps.md, batches.md and clusters.md describe them."""

import csv
import math
import os
import subprocess
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from json import loads
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._calls import (
    BadInputError,
    Error,
    Listener,
    Progress,
    ScanWarning,
    call,
    choice,
    ffi,
    in_python,
    lib,
    text_of,
)
from ._files import paths_in
from ._settings import FilePath, Settings, as_flag, as_value_of, c_text

Row = dict[str, str]


@dataclass(frozen=True, kw_only=True)
class SweepReport:
    """Until the merge it has no best point, and no table."""

    points: int
    computed: int  # by this call
    best: dict[str, str]  # the varied keywords, in the text of flags
    best_by: str
    best_score: float
    table: list[Row]  # results.csv


@dataclass(frozen=True, kw_only=True)
class BatchReport:
    """Until the merge it has no table."""

    volumes: int
    computed: int  # by this call
    failed: int
    missing: int
    table: list[Row]  # results.csv


def _table(folder: FilePath) -> list[Row]:
    path = Path(folder, "results.csv")
    with path.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


def _part(shard: tuple[int, int] | None, merge: bool) -> dict[str, Any]:
    index, count = shard or (0, 0)
    if shard and not 0 <= index < count:
        raise BadInputError(f"shard is {shard}; give (I, N), with I from 0 to N - 1")
    return {"shard": index, "shards": count, "only_merges": merge}


def _axis(name: str, values: str | Iterable[Any]) -> str:
    """As --vary takes it."""
    flag = name.replace("_", "-")
    if isinstance(values, str):
        return f"{flag}={values}"
    option = lib.astra_option_find(lib.astra_settings_options(), c_text(flag))
    return f"{flag}=" + "".join(f"{as_value_of(option, value)};" for value in values)


def _write_submit_script(
    command: str, scans: list[Any], folder: FilePath, flags: list[tuple[str, Any]]
) -> Any:
    """The script runs the program that the package carries, and so that program writes it."""
    words = [f"--{name.replace('_', '-')}={as_flag(v)}" for name, v in flags if v is not None]
    program = Path(__file__).parent / "bin/astra-c"
    words += ["--json", "--quiet", f"--output={os.fspath(folder)}", "--", *map(os.fspath, scans)]
    done = subprocess.run([program, command, *words], capture_output=True, check=False)
    if done.returncode:
        why = in_python(os.fsdecode(done.stderr).strip())
        raise BadInputError(why) if done.returncode == 2 else Error(why, "input or output failed")
    result = loads(done.stdout)
    for warning in result["warnings"]:
        warnings.warn(in_python(warning), ScanWarning, stacklevel=3)
    return result


def _cluster_flags(
    slurm: int, sbatch: str | Iterable[str], settings: Mapping[str, Any], given: Settings
) -> list[tuple[str, Any]]:
    if given.pointer.arrays:
        raise BadInputError("the jobs of slurm cannot see an array; save it to a file")
    options = [sbatch] if isinstance(sbatch, str) else sbatch
    texts = given.texts | {"config": settings.get("config")}
    return [*texts.items(), ("slurm", slurm), *(("sbatch", option) for option in options)]


def sweep(
    scan: FilePath | ArrayLike,
    folder: FilePath,
    vary: Mapping[str, str | Iterable[Any]],
    *,
    truth: FilePath | None = None,
    holdout: bool = False,
    best_by: str = "auto",
    shard: tuple[int, int] | None = None,
    merge: bool = False,
    slurm: int = 0,
    sbatch: str | Iterable[str] = (),
    progress: Progress | None = None,
    **settings: Any,
) -> SweepReport:
    """Does what `astra-c sweep SCAN -o FOLDER` does. `vary` has each keyword's values."""
    given, report = Settings("settings", settings), ffi.new("astra_sweep_report *")
    path, axes = given.path_of(scan), [_axis(name, values) for name, values in vary.items()]
    report.best = -1
    if slurm:
        flags = [("truth", truth), ("holdout", holdout), ("best_by", best_by)]
        flags += [("vary", axis) for axis in axes] + _cluster_flags(slurm, sbatch, settings, given)
        report.points = _write_submit_script("sweep", [scan], folder, flags)["points"]
    else:
        texts = [c_text(axis) for axis in axes]
        fields = {
            "varied": ffi.new("const char *[]", texts),
            "varied_count": len(texts),
            "truth": ffi.NULL if truth is None else c_text(truth),
            "holdout": holdout,
            "best_by": choice("score", best_by.removesuffix("_error")),
            "part": _part(shard, merge),
        }
        options = ffi.new("astra_sweep_options *", fields)
        with Listener(progress) as listener:
            arguments = path, c_text(folder), given.pointer, options
            call(lib.astra_sweep, *arguments, listener.observer, report)
    is_merged = report.best >= 0
    table = _table(folder) if is_merged else []
    return SweepReport(
        points=report.points,
        computed=report.computed,
        best={name: table[report.best][name.replace("_", "-")] for name in vary if is_merged},
        best_by=text_of(lib.astra_score_name(report.best_by)) if is_merged else "",
        best_score=report.best_score if is_merged else math.nan,
        table=table,
    )


def batch(
    scans: FilePath | Iterable[FilePath],
    folder: FilePath,
    *,
    table: FilePath | None = None,
    series: int | tuple[int, int] | None = None,
    warm_start: bool = False,
    shard: tuple[int, int] | None = None,
    merge: bool = False,
    slurm: int = 0,
    sbatch: str | Iterable[str] = (),
    progress: Progress | None = None,
    **settings: Any,
) -> BatchReport:
    """Does what `astra-c batch SCANS -o FOLDER` does. A scan that fails is only a warning."""
    given, report = Settings("settings", settings), ffi.new("astra_batch_report *")
    length, stride = (int(views) for views in np.broadcast_to(series or 0, 2))
    listed = paths_in(scans)
    if slurm:
        flags: list[tuple[str, Any]] = [
            ("table", table),
            ("series", f"{length}:{stride}" if series else None),
        ]
        flags += [("warm_start", warm_start), *_cluster_flags(slurm, sbatch, settings, given)]
        report.volumes = _write_submit_script("batch", listed, folder, flags)["volumes"]
    else:
        paths = [c_text(path) for path in listed]
        fields = {
            "table": ffi.NULL if table is None else c_text(table),
            "series_length": length,
            "series_stride": stride,
            "warm_start": warm_start,
            "part": _part(shard, merge),
        }
        options = ffi.new("astra_batch_options *", fields)
        with Listener(progress) as listener:
            arguments = paths, len(paths), c_text(folder), given.pointer, options
            try:
                call(lib.astra_batch, *arguments, listener.observer, report)
            except Error as why:
                if type(why) is not Error or report.failed + report.missing == 0:
                    raise
    is_merged = not (slurm or shard or given.pointer.dry_run)
    return BatchReport(
        volumes=report.volumes,
        computed=report.computed,
        failed=report.failed,
        missing=report.missing,
        table=_table(folder) if is_merged else [],
    )
