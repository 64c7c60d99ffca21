"""Counts the evaluations of find_cells and of Lloyd's method, from the same first sites."""

from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

import astra_c

SEEDS = range(1, 5)
TOLERANCES = (0.5, 0.1)
CASES = [
    ((256, 256), 20),
    ((256, 256), 200),
    ((48, 48, 48), 20),
    ((48, 48, 48), 100),
    ((40, 40, 40), 2000),
]


def densities(shape: tuple[int, ...]) -> list[Any]:
    """Even, with one peak, and in patches."""
    squares = ((np.indices(shape) / shape[0] - 0.5) ** 2).sum(axis=0)
    patches = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(shape), 4)
    return [np.ones(shape), np.exp(-16 * squares), np.maximum(patches, 0)]


def lloyd(density: Any, sites: Any) -> dict[float, tuple[int, float]]:
    """The evaluations and the energy at each tolerance. A site with an empty cell stays."""
    places, weights = np.argwhere(density > 0), density[density > 0]
    reached: dict[float, tuple[int, float]] = {}
    evaluations = 0
    while len(reached) < len(TOLERANCES):
        evaluations += 1
        distances, nearest = KDTree(sites).query(places)
        offsets = (places - sites[nearest]).T
        moments = np.stack([np.bincount(nearest, weights * along, len(sites)) for along in offsets])
        moves = (moments / np.maximum(np.bincount(nearest, weights, len(sites)), 1e-300)).T
        for tolerance in TOLERANCES:
            if np.linalg.norm(moves, axis=1).max() <= tolerance:
                reached.setdefault(tolerance, (evaluations, weights @ distances**2))
        sites = sites + moves
    return reached


def main() -> None:
    for shape, count in CASES:
        runs: dict[float, list[tuple[float, ...]]] = {tolerance: [] for tolerance in TOLERANCES}
        for density in densities(shape):
            for seed in SEEDS:
                first = astra_c.find_cells(density, count, seed=seed, max_evaluations=1).sites
                for tolerance, theirs in lloyd(density, first).items():
                    ours = astra_c.find_cells(density, first, tolerance=tolerance)
                    runs[tolerance].append((ours.evaluations, ours.energy, ours.offset, *theirs))
        for tolerance, rows in runs.items():
            counts, energies, offsets, their_counts, their_energies = np.transpose(rows)
            print(
                f"{shape!s:13}{count:5} sites, to {tolerance}: {counts.mean():3.0f} evaluations "
                f"against {their_counts.mean():3.0f}; fewer in {sum(counts < their_counts)} of "
                f"{len(rows)}; energy {np.mean(energies / their_energies):.3f} of Lloyd's; "
                f"offsets up to {offsets.max():.3f}"
            )


if __name__ == "__main__":
    main()
