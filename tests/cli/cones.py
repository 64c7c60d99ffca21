"""Scans of any geometry, from vectors and the formula for a chord through a ball."""

import h5py
import numpy as np
from scans import write_scan

MARKERS = [(11, 5, -5, 4, 0.02), (-6, 13, 0, 4, 0.04), (-9, -8, 4, 4, 0.06)]
CONE = ("--geometry=cone", "--source-distance=150", "--detector-distance=150", "--pixel-size=2")


def orbit(degrees, source=150, offset=0, shift=(0, 0), tilt=0, lamino=0):
    """A pixel is 1 at the axis. A source of None is a parallel beam. The perpendicular ray lands
    `shift` columns and rows from the detector's middle."""
    t, n = np.deg2rad([tilt, lamino])
    pixel = 2 if source else 1
    u, v = pixel * np.array([[np.cos(t), 0, np.sin(t)], [-np.sin(t), 0, np.cos(t)]])
    start = np.array([-offset, -source, 0] if source else [0, 1, 0])
    middle = np.array([-offset, source or 0, 0]) - shift[0] * u - shift[1] * v
    x, y, z = np.array([start, middle, u, v]).T
    y, z = y * np.cos(n) - z * np.sin(n), y * np.sin(n) + z * np.cos(n)
    a = np.deg2rad(degrees)[:, None]
    parts = [x * np.cos(a) - y * np.sin(a), x * np.sin(a) + y * np.cos(a), z + 0 * a]
    return np.stack(parts, axis=2).reshape(-1, 12)


def helix(degrees, rise):
    vectors = orbit(degrees)
    vectors[:, [2, 5]] += np.linspace(-rise / 2, rise / 2, len(degrees))[:, None]
    return vectors


def misses(vectors, place, rows, columns, parallel):
    """How far each ray passes from a point."""
    start, middle, u, v = (vectors[:, None, None, i : i + 3] for i in (0, 3, 6, 9))
    r, c = np.indices((rows, columns))[..., None]
    pixels = middle + (c - (columns - 1) / 2) * u + (r - (rows - 1) / 2) * v
    along = start + 0 * pixels if parallel else pixels - start
    return np.linalg.norm(np.cross(place - pixels, along), axis=-1) / np.linalg.norm(along, axis=-1)


def chords(vectors, balls=MARKERS, rows=32, columns=56, parallel=False):
    total = 0
    for *place, radius, attenuation in balls:
        miss = misses(vectors, place, rows, columns, parallel)
        total += 2 * attenuation * np.sqrt(np.maximum(radius**2 - miss**2, 0))
    return total


def write_orbit(degrees, balls=MARKERS, rows=32, **shape):
    parallel = shape.get("source", 1) is None
    write_scan(
        integrals=chords(orbit(degrees, **shape), balls, rows, parallel=parallel), theta=degrees
    )


def worst_miss(path="out.h5", balls=MARKERS):
    """How far a marker's centroid is from its place, by the file's own axes."""
    with h5py.File(path) as file:
        volume = file["exchange/data"][:]
        z, y, x = np.meshgrid(*(file[f"entry/data/{axis}"][:] for axis in "zyx"), indexing="ij")
    places = np.stack([x, y, z], axis=-1)
    distances = []
    for *place, radius, _ in balls:
        near = np.linalg.norm(places - place, axis=-1) < 1.4 * radius
        distances.append(np.linalg.norm(np.average(places[near], 0, volume[near]) - place))
    return max(distances)
