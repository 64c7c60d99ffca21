"""Right answers from formulas."""

import numpy as np


def distance(ours, right):
    return np.linalg.norm(np.asarray(ours, float) - right) / np.linalg.norm(right)


def blob(center, width, *axes):
    """A Gaussian on a grid whose coordinates are given in the order of its axes."""
    grid = np.meshgrid(*axes, indexing="ij")
    return np.exp(-sum((g - c) ** 2 for g, c in zip(grid, center, strict=True)) / (2 * width**2))


def blob_integrals(center, width, points, directions):
    """Along the lines through `points`, with coordinates in the last axis."""
    along = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    offset = points - np.asarray(center)
    miss = np.sum(offset**2, -1) - np.sum(offset * along, -1) ** 2
    return width * np.sqrt(2 * np.pi) * np.exp(-miss / (2 * width**2))


def middles(count, low, high):
    return low + (np.arange(count) + 0.5) * (high - low) / count
