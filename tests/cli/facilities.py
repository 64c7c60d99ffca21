"""One small scan with no symmetry, and the means to save it as facilities do."""

import h5py
import numpy as np
import pytest
from scans import line_integrals

VIEWS, ROWS, COLUMNS, CENTER = 60, 5, 48, 24.5
DEGREES = np.arange(VIEWS) * 3.0
BALLS = [(5, -3, 1, 11, 0.03), (-8, 6, -1, 4, 0.08)]
INTEGRALS = line_integrals(BALLS, DEGREES, ROWS, COLUMNS, CENTER)

# Every pixel has a dark and a gain of its own, so a misplaced field shows.
_pixels = np.random.default_rng(5)
DARK = _pixels.integers(90, 130, (ROWS, COLUMNS))
BEAM = _pixels.integers(20000, 30000, (ROWS, COLUMNS))
COUNTS = np.round(DARK + BEAM * np.exp(-INTEGRALS)).astype("u2")
FLATS = np.array([DARK + BEAM] * 4, "u2")
DARKS = np.array([DARK] * 3, "u2")

# Darks, flats, views with an invalid frame among them, and flats again.
JUNK = np.full((1, ROWS, COLUMNS), 7, "u2")
FRAMES = np.concatenate([DARKS, FLATS[:2], COUNTS[:20], JUNK, COUNTS[20:], FLATS[2:]])
KEYS = np.repeat([2, 1, 0, 3, 0, 1], [3, 2, 20, 1, 40, 2])
FRAME_DEGREES = np.full(len(KEYS), 77.0)
FRAME_DEGREES[KEYS == 0] = DEGREES


def save(path, items):
    """A key with an @ is an attribute. A tuple is a value and its units, and None is left out."""
    with h5py.File(path, "w") as file:
        for name, value in items.items():
            owner, _, attribute = name.partition("@")
            if value is None:
                continue
            if attribute:
                owner = owner or "/"
                (file[owner] if owner in file else file.create_group(owner)).attrs[attribute] = (
                    value
                )
            elif isinstance(value, tuple):
                file[name], file[name].attrs["units"] = value
            else:
                file[name] = value
    return path


def exchange(group="exchange"):
    return {
        f"{group}/data": COUNTS,
        f"{group}/data_white": FLATS,
        f"{group}/data_dark": DARKS,
        f"{group}/theta": (DEGREES, "degrees"),
    }


def nxtomo(entry="entry"):
    return {
        f"{entry}/definition": "NXtomo",
        f"{entry}/instrument/detector/data": FRAMES,
        f"{entry}/instrument/detector/image_key": KEYS,
        f"{entry}/sample/rotation_angle": (FRAME_DEGREES, "degree"),
    }


def corrected(program, scan, *flags, **options):
    """The views and the angles that `preprocess` finds, and its warnings."""
    result = program.json("preprocess", scan, "-o", "pre.h5", "--overwrite", *flags, **options)
    with h5py.File("pre.h5") as file:
        return file["exchange/data"][:], file["exchange/theta"][:], result["warnings"]


def assert_reads(
    program, scan, *flags, integrals=INTEGRALS, degrees=DEGREES, warning=None, **options
):
    views, angles, warnings = corrected(program, scan, *flags, **options)
    assert views.shape == integrals.shape
    assert abs(views - integrals).max() < 2e-4  # the counts are rounded
    assert angles == pytest.approx(degrees, abs=1e-4)
    assert [warning in text for text in warnings] == ([True] if warning else [])
