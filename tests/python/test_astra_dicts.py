"""The ASTRA Toolbox's dictionaries, against the rays that its manual gives them."""

import numpy as np
import pytest
from shapes import blob, blob_integrals, distance, middles

from astra_c import BadInputError, Projector

ANGLES = np.linspace(0, 2 * np.pi, 90, endpoint=False)
WINDOW = {"WindowMinX": -9, "WindowMaxX": 7, "WindowMinY": -6, "WindowMaxY": 8}
PLANE = {"GridRowCount": 42, "GridColCount": 40, "option": WINDOW}
BOX = PLANE | {"GridSliceCount": 30, "option": WINDOW | {"WindowMinZ": -5, "WindowMaxZ": 6}}
CENTER = -2, 1.5, 0.5


@pytest.mark.parametrize("as_vectors", [False, True])
@pytest.mark.parametrize("kind", ["parallel", "fanflat", "parallel3d", "cone"])
def test_a_blob_off_the_axis(device, kind, as_vectors):
    is_2d, diverges = kind in ("parallel", "fanflat"), kind in ("fanflat", "cone")
    sin, cos, zero = np.sin(ANGLES), np.cos(ANGLES), 0 * ANGLES
    source = np.stack([sin, -cos, zero], 1) * (80 if diverges else 1)
    middle = np.stack([-sin, cos, zero], 1) * (20 if diverges else 0)
    u, v = 0.4 * np.stack([cos, sin, zero], 1), 0.5 * np.stack([zero, zero, zero + 1], 1)
    given = {"type": kind + "_vec" * as_vectors}
    given |= {"DetectorCount": 72} if is_2d else {"DetectorRowCount": 32, "DetectorColCount": 72}
    if as_vectors:
        parts = [part[:, :2] for part in (source, middle, u)] if is_2d else [source, middle, u, v]
        given["Vectors"] = np.hstack(parts)
    else:
        given |= (
            {"DetectorWidth": 0.4} if is_2d else {"DetectorSpacingX": 0.4, "DetectorSpacingY": 0.5}
        )
        given |= {"DistanceOriginSource": 80, "DistanceOriginDetector": 20} if diverges else {}
        given["ProjectionAngles"] = ANGLES

    rows = np.zeros(1) if is_2d else middles(32, -16, 16)
    pixels = middle[:, None] + middles(72, -36, 36)[:, None] * u[:, None]
    pixels = pixels + rows[:, None, None, None] * v[:, None]
    directions = pixels - source[:, None] if diverges else source[:, None]
    integrals = blob_integrals((*CENTER[:2], 0) if is_2d else CENTER, 1.4, pixels, directions)
    y, x = middles(42, -6, 8), middles(40, -9, 7)
    if is_2d:
        volume, integrals = blob(CENTER[1::-1], 1.4, y[::-1], x), integrals[0]
    else:
        volume = blob(CENTER[::-1], 1.4, middles(30, -5, 6), y, x)
    projector = Projector(given, PLANE if is_2d else BOX, device=device)
    assert distance(projector.forward(volume), integrals) < 0.015
    assert distance(projector.fbp(integrals), volume) < 0.03


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"type": "sparse_matrix"}, "'sparse_matrix' geometry is not supported"),
        (
            {"type": "parallel", "ProjectionAngles": [0], "DetectorCount": 4},
            "lacks 'DetectorWidth'",
        ),
        ({"type": "cone_vec", "Vectors": np.ones((3, 6))}, r"\(views, 12\)"),
        ({"type": "parallel", "option": {"ExtraDetectorOffset": [1]}}, "options are not read"),
    ],
)
def test_what_cannot_be_honoured_is_refused(given, words):
    with pytest.raises(BadInputError, match=words):
        Projector(given, PLANE)
