"""Scans of grains on a stage that is not where the file says, from the formula for a chord."""

from dataclasses import dataclass

import h5py
import numpy as np
from cones import orbit
from scans import relative_error, write_scan

ARCS = {"half": 180, "wide": 180, "rod": 180, "tilt series": 120, "short cone": 220}
DIVERGENT = "cone", "short cone", "offset cone", "fan"
KINDS = "half", "full", "wide", "rod", "tilt series", "laminography", *DIVERGENT


def shadows(balls, vectors, rows, columns, is_parallel):
    """A ball is x, y, z, radius and attenuation; a z of NaN makes it an upright rod."""
    start, middle, u, v = (vectors[:, None, None, i : i + 3] for i in (0, 3, 6, 9))
    total, views = np.zeros((len(vectors), rows, columns)), np.arange(len(vectors))[:, None, None]
    for *place, radius, attenuation in balls:
        across = np.array([1, 1, not np.isnan(place[2])])
        place = np.nan_to_num(place)
        ray, normal = start if is_parallel else place - start, np.cross(u, v)
        reach = np.vecdot(middle - place, normal) / np.vecdot(ray, normal)
        hit, window = place + reach[..., None] * ray - middle, []
        for step, count, axis in (v, rows, 2), (u, columns, 1):
            size = min(int(3 * radius) + 4, count) if across[2] else count
            first = np.vecdot(hit, step) / np.vecdot(step, step) + (count - size) / 2
            first = np.clip(np.rint(first).astype(int), 0, count - size)
            window.append(first + np.expand_dims(np.arange(size), (0, axis)))
        r, c = window
        for part in -0.25, 0.25:
            pixel = middle + (c + part - (columns - 1) / 2)[..., None] * u
            pixel = pixel + (r + part - (rows - 1) / 2)[..., None] * v
            along, to = start if is_parallel else pixel - start, (place - pixel) * across
            level = np.vecdot(along * across, along)
            inside = radius**2 - np.vecdot(to, to) + np.vecdot(to, along) ** 2 / level
            chord = np.sqrt(np.maximum(inside, 0) * np.vecdot(along, along) / level)
            total[views, r, c] += attenuation * chord
    return total


def grains(rng, count, radius, height, sizes, attenuation):
    turn, out = rng.uniform(0, 2 * np.pi, count), radius * np.sqrt(rng.uniform(0, 1, count))
    return np.c_[
        out * np.cos(turn),
        out * np.sin(turn),
        rng.uniform(-height, height, count),
        rng.uniform(*sizes, count),
        attenuation * rng.choice([1, 0.5, -0.3], count),
    ]


def sample(rng, kind, rows, columns):
    k = columns / 96
    if kind == "laminography":
        found = grains(rng, 120, 36 * k, 4 * k, (2 * k, 4 * k), 0.02 / k)
        return np.c_[found[:, :4], abs(found[:, 4])]
    radius = {"offset cone": 62, "wide": 70}.get(kind, 38)
    body = 2 * k, -k, np.nan if kind in ("wide", "rod", "fan") else 0, radius * k, 0.008 / k
    height, size = 0.38 * rows * (kind != "fan"), k**0.7
    inner = grains(
        rng, radius**2 // 24, 0.68 * radius * k, height, (2 * size, 4.5 * size), 0.02 / size
    )
    return np.vstack([body, inner])


def without_pose(shifts, degrees, lamino):
    """Less what only moves the centre or the whole sample."""
    a, rise = np.radians(degrees), np.sin(np.radians(lamino))
    modes = np.block(
        [
            [1 + 0 * a, 0 * a],
            [0 * a, 1 + 0 * a],
            [np.cos(a), rise * np.sin(a)],
            [np.sin(a), -rise * np.cos(a)],
        ]
    ).T
    flat = shifts.T.ravel()
    return (flat - modes @ np.linalg.lstsq(modes, flat)[0]).reshape(2, -1).T.copy()


def recorded(path="out.h5", parent="entry/reconstruction"):
    with h5py.File(path) as file:
        return {name: values[()] for name, values in file[f"{parent}/alignment"].items()}


@dataclass
class Stage:
    """A pixel is 1 at the axis. `flags` say only what a file would."""

    kind: str = "half"
    seed: int = 0
    columns: int = 64
    rows: int = 0
    views: int = 0
    off_middle: float = 0
    tilt: float = 0
    jitter: float = 0
    drift: float = 0
    is_reversed: bool = False
    center_row: float = 0  # from the middle, like the next two from what the flags say
    axis_offset: float = 0
    lamino: float = 0

    def __post_init__(self):
        self.rng = rng = np.random.default_rng(self.seed)
        kind, columns = self.kind, self.columns
        self.rows = self.rows or (2 if kind == "fan" else int(0.6 * columns))
        views = self.views or int(1.4 * columns)
        self.degrees = np.arange(views) * ARCS.get(kind, 360) / views
        if kind == "tilt series":
            self.degrees = np.linspace(-60, 60, views := 61)
        turned, said_lamino = (
            self.degrees * (-1 if self.is_reversed else 1),
            30 * (kind == "laminography"),
        )
        self.source = source = round(rng.uniform(2, 4) * columns) if kind in DIVERGENT else None
        self.center = (
            0.22 * columns if kind == "offset cone" else (columns - 1) / 2
        ) + self.off_middle
        self.balls = sample(rng, kind, self.rows, columns)

        time = np.linspace(0, 1, views)
        slow = np.c_[np.sin(7 * time + rng.uniform(0, 6)), (2 * time - 1) * rng.choice([-1, 1])]
        moves = (rng.normal(0, self.jitter, (views, 2)) + self.drift * slow) * [1, kind != "fan"]
        self.shifts = without_pose(moves, turned, said_lamino)
        foot = self.center - (columns - 1) / 2 - self.axis_offset, self.center_row
        self.vectors = v = orbit(
            turned, source, self.axis_offset, foot, self.tilt, said_lamino + self.lamino
        )
        v[:, 3:6] -= self.shifts[:, :1] * v[:, 6:9] + self.shifts[:, 1:] * v[:, 9:]
        v[:, 9:] *= 1e-3 if kind == "fan" else 1

        self.flags = [f"--lamino-angle={said_lamino}"] * bool(said_lamino)
        if source:
            self.flags = [f"--geometry={'fan' if kind == 'fan' else 'cone'}", "--pixel-size=2"]
            self.flags += [f"--source-distance={source}", f"--detector-distance={source}"]

    def integrals(self, balls=None):
        balls = self.balls if balls is None else balls
        parts = np.array_split(self.vectors, 1 + self.rows * self.columns // 4000)  # to save memory
        frame = self.rows, self.columns, self.source is None
        return np.concatenate([shadows(balls, part, *frame) for part in parts])

    def write(self, path="scan.h5", photons=20000, integrals=None, gains=1):
        integrals = self.integrals() if integrals is None else integrals
        counts = self.rng.poisson(photons * gains * np.exp(-integrals)).astype("u2")
        flat = np.full((1, *counts.shape[1:]), photons, "u2")
        write_scan(
            path,
            integrals[:1],
            data=counts,
            data_white=flat,
            data_dark=0 * flat,
            theta=self.degrees,
        )
        return self

    def told(self):
        """The flags that give the true geometry."""
        flags = ["--align=off", f"--center={self.center}"]
        flags += [f"--detector-tilt={self.tilt}"] * bool(self.tilt) + [
            "--reverse-rotation"
        ] * self.is_reversed
        if self.shifts.any():
            np.savetxt("shifts.txt", self.shifts)
            flags.append("--shifts=shifts.txt")
        return flags

    def error(self, result, volume):
        """Against the balls themselves, where all the views see them."""
        grid = zip(result["origin"], result["shape"], result["voxel_size"], strict=True)
        z, y, x = np.ix_(*(first + np.arange(count) * step for first, count, step in grid))
        z, truth = z * (self.kind != "fan"), np.zeros(volume.shape, "f4")
        for bx, by, bz, radius, attenuation in self.balls:
            away = np.sqrt((x - bx) ** 2 + (y - by) ** 2 + np.nan_to_num(z - bz) ** 2)
            truth += attenuation * np.clip(radius - away + 0.5, 0, 1)
        seen = (abs(z - z.mean()) <= 0.38 * len(z)) & (np.hypot(x, y) < 0.42 * x.size)
        return relative_error(volume[seen], truth[seen])
