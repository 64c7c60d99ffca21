"""The ASTRA Toolbox's dictionaries, as our vectors and boxes.

Its 2D arrays have their highest y in row 0. So 2D geometries are mirrored in y, and arrays keep
ASTRA's layout without a copy.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._calls import BadInputError

Entries = Mapping[str, Any]

BEAMS = {"parallel": "parallel", "fanflat": "fan", "parallel3d": "parallel", "cone": "cone"}
CURVED = "cyl_cone_vec"


def _entry(entries: Entries, key: str) -> Any:
    if key not in entries:
        raise BadInputError(f"the ASTRA geometry lacks {key!r}; it has {', '.join(entries)}")
    return entries[key]


def _orbit(entries: Entries, beam: str, is_2d: bool) -> NDArray[np.float64]:
    angles = np.asarray(_entry(entries, "ProjectionAngles"), np.float64).ravel()
    sin, cos, zero = np.sin(angles), np.cos(angles), np.zeros_like(angles)
    back, across = np.stack([sin, -cos, zero], 1), np.stack([cos, sin, zero], 1)
    diverges = beam != "parallel"
    source = back * (_entry(entries, "DistanceOriginSource") if diverges else 1)
    middle = -back * (_entry(entries, "DistanceOriginDetector") if diverges else 0)
    if is_2d:
        step = across * _entry(entries, "DetectorWidth")
        return np.hstack([source[:, :2], middle[:, :2], step[:, :2]])
    up = np.stack([zero, zero, zero + _entry(entries, "DetectorSpacingY")], 1)
    return np.hstack([source, middle, across * _entry(entries, "DetectorSpacingX"), up])


def projection_vectors(entries: Entries) -> tuple[NDArray[np.float64], int, int, str]:
    """The vectors, rows, columns and beam of a projection geometry."""
    kind = _entry(entries, "type")
    family = "cone" if kind == CURVED else kind.removesuffix("_vec")
    if family not in BEAMS:
        raise BadInputError(
            f"ASTRA's {kind!r} geometry is not supported; those that are, with or without _vec, "
            f"are {', '.join(BEAMS)}, and so is {CURVED}"
        )
    if entries.get("option") or entries.get("options"):
        raise BadInputError("a projection geometry's options are not read; use its _vec form")
    beam, is_2d = BEAMS[family], family in ("parallel", "fanflat")
    vectors = _orbit(entries, beam, is_2d) if kind == family else _entry(entries, "Vectors")
    vectors, width = np.asarray(vectors, np.float64), 6 if is_2d else 12 + (kind == CURVED)
    if vectors.ndim != 2 or vectors.shape[1] != width:
        raise BadInputError(f"{kind} needs vectors of shape (views, {width}), not {vectors.shape}")
    if is_2d:
        return vectors * np.tile([1, -1], 3), 1, _entry(entries, "DetectorCount"), beam
    return vectors, _entry(entries, "DetectorRowCount"), _entry(entries, "DetectorColCount"), beam


def curved_radius(vectors: NDArray[np.float64]) -> float:
    """The 13th number of each view, or 0 for a flat detector."""
    radii = vectors[:, 12:]
    if radii.size and not (radii.min() > 0 and np.ptp(radii) <= 1e-6 * radii.min()):
        raise BadInputError(f"the radius of a {CURVED} must be above 0, and the same in each view")
    return float(radii.max(initial=0))


def volume_box(entries: Entries) -> tuple[tuple[int, ...], tuple[float, ...], tuple[float, ...]]:
    """The shape, voxel size and centre of a volume geometry, in the order of an array's axes."""
    is_2d = "GridSliceCount" not in entries
    window = entries.get("option") or entries.get("options") or {}
    shape, voxel, center = [], [], []
    for axis, name in [("Z", "Slice"), ("Y", "Row"), ("X", "Col")][is_2d:]:
        count = int(_entry(entries, f"Grid{name}Count"))
        low = window.get(f"WindowMin{axis}", -count / 2)
        high = window.get(f"WindowMax{axis}", count / 2)
        shape.append(count)
        voxel.append((high - low) / max(count, 1))
        center.append((high + low) / (-2 if is_2d and axis == "Y" else 2))
    return tuple(shape), tuple(voxel), tuple(center)
