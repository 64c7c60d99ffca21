"""Scans made from the formula for a chord through a ball."""

import h5py
import numpy as np

DISC = [(0, 0, None, 40, 0.02)]  # x, y, z (None for a cylinder), radius, attenuation; in pixels
FLAT, DARK = 50000, 100
PAGANIN = ["--paganin=100", "--energy=20", "--propagation-distance=50", "--pixel-size=1um"]


def line_integrals(balls=DISC, degrees=None, rows=2, columns=128, center=63.5):
    angles = np.deg2rad(np.arange(180) if degrees is None else degrees)[:, None, None]
    z = (np.arange(rows) - (rows - 1) / 2)[:, None]
    total = np.zeros((len(angles), rows, columns))
    for x0, y0, z0, radius, attenuation in balls:
        t = np.arange(columns) - center - x0 * np.cos(angles) - y0 * np.sin(angles)
        height = 0 if z0 is None else z - z0
        total += 2 * attenuation * np.sqrt(np.maximum(radius**2 - t**2 - height**2, 0))
    return total


def write_scan(path="scan.h5", integrals=None, units="degrees", **replaced):
    """Data Exchange. A keyword replaces the data set of that name, and None leaves it out."""
    integrals = line_integrals() if integrals is None else integrals
    frames = (3, *integrals.shape[1:])
    sets = {
        "data": np.round(DARK + (FLAT - DARK) * np.exp(-integrals)).astype("u2"),
        "data_white": np.full(frames, FLAT, "u2"),
        "data_dark": np.full(frames, DARK, "u2"),
        "theta": np.arange(len(integrals)) * 180 / len(integrals),
    } | replaced
    with h5py.File(path, "w") as file:
        for name, values in sets.items():
            if values is not None:
                file[f"exchange/{name}"] = values
        if units and sets["theta"] is not None:
            file["exchange/theta"].attrs["units"] = units
    return path


def read_volume(path="out.h5"):
    with h5py.File(path) as file:
        return file["exchange/data"][:]


def disc_mean(volume, radius=40):
    y, x = np.indices(volume.shape[1:]) - (np.array(volume.shape[1:])[:, None, None] - 1) / 2
    return volume[:, np.hypot(x, y) <= 0.8 * radius].mean()


def relative_error(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


def write_noise(shape, turn=180, flat=20100, **storage):
    """For memory only the sizes matter. It is air, or under a brighter flat fills the view."""
    frames = np.random.default_rng(1).integers(20000, 20100, shape, "u2")
    write_scan(
        integrals=np.zeros((1, *shape[1:])),
        data=None,
        data_white=np.full((3, *shape[1:]), flat, "u2"),
        theta=np.arange(shape[0]) * turn / shape[0],
    )
    with h5py.File("scan.h5", "r+") as file:
        file.create_dataset("exchange/data", data=frames, **storage)
    return f"--center={(shape[2] - 1) / 2}"
