"""The weights and the iterations that a solver chooses on arrays."""

import math

import h5py
import numpy as np
import pytest
from shapes import distance

import astra_c

pytestmark = pytest.mark.filterwarnings("ignore::astra_c.ScanWarning")


def noisy_scan(rows, **more):
    astra_c.simulate("scan.h5", columns=48, rows=rows, views=40, photons=300, **more)
    with h5py.File("scan.h5") as file:
        return astra_c.open_scan("scan.h5"), file["simulation/volume"][:]


@pytest.mark.parametrize("algorithm", ["tv", "cgls"])
def test_they_are_those_of_reconstruct(algorithm, device):
    scan, _ = noisy_scan(2)
    report = astra_c.reconstruct("scan.h5", "volume.h5", algorithm=algorithm, device=device)
    solver = astra_c.Solver(
        astra_c.Projector(scan.geometry, device=device), scan.sinogram(), algorithm
    )
    assert math.isnan(solver.regularization) == (algorithm == "tv")
    solver.run()
    assert solver.regularization == float(report.settings.get("regularization", 0))
    assert solver.iterations == int(report.settings["iterations"])


@pytest.mark.parametrize("beam", [{}, {"geometry": "cone", "source_distance": 200}])
def test_they_beat_their_neighbours_against_the_truth(beam, device):
    scan, truth = noisy_scan(12, **beam)
    projector, views = astra_c.Projector(scan.geometry, device=device), scan.sinogram()

    def error(*arguments, **keywords):
        return distance(projector.solve(views, *arguments, **keywords), truth)

    mask = np.ones(projector.volume_shape)
    solver = astra_c.Solver(projector, views, "tv", regularization="auto", min=0, volume_mask=mask)
    chosen = distance(solver.run(20), truth)
    for factor in 1 / 8, 8:
        assert chosen < error("tv", 20, min=0, regularization=factor * solver.regularization)
    assert error("cgls", "auto") < min(error("cgls", 1), error("cgls", 40))


def test_the_weight_is_the_sample_s_for_a_whole_run():
    scan, _ = noisy_scan(8)
    views = scan.sinogram()
    mask = np.repeat([0, 1, 1], 8)[:, None, None]
    weights = []
    for given, more, iterations in [
        (views, {}, 30),
        (views, {}, 1),
        (np.concatenate([0 * views + 100, 0 * views, views]), {"sinogram_mask": mask}, 30),
    ]:
        geometry = astra_c.Geometry.orbit(scan.angles, len(given), 48)
        solver = astra_c.Solver(astra_c.Projector(geometry), given, "tv", **more)
        solver.run(iterations)
        weights.append(solver.regularization)
    assert len(set(weights)) == 1


def test_what_cannot_be_chosen_is_refused():
    few = astra_c.Projector(astra_c.Geometry.orbit([0, 1, 2], 1, 8))
    many = astra_c.Projector(astra_c.Geometry.orbit(np.arange(16) / 5, 1, 8))
    begun = astra_c.Solver(many, np.ones((16, 8)), "sirt")
    begun.run(1)
    mistakes = {
        "needs 8 views or more": lambda: few.solve(np.ones((3, 8)), "tv", 5),
        "your own prior": lambda: many.solve(np.ones((16, 8)), "tv", 5, denoiser=lambda x: x),
        "only air or noise": lambda: many.solve(np.zeros((16, 8)), "tv"),
        "for the first run": lambda: begun.run("auto"),
        "give 0 or more": lambda: many.solve(np.ones((16, 8)), "tv", 5, regularization=-1),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(astra_c.BadInputError, match=message):
            mistake()
