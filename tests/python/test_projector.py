import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse.linalg import lsqr
from shapes import blob, blob_integrals, distance, middles

import astra_c
from astra_c import BadInputError, Geometry, Grid, Projector, Solver

ANGLES = np.linspace(0, np.pi, 40, endpoint=False)


def stack(device, rows=3, **options):
    return Projector(Geometry.orbit(ANGLES, rows, 24), device=device, precision="fp32", **options)


def noise(shape):
    return np.random.default_rng(1).normal(size=shape).astype("f4")


def test_a_cone_s_integrals_are_the_formula_s_and_fdk_inverts_them(device):
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    geometry = Geometry.orbit(
        angles, 40, 64, beam="cone", pixel_size=0.5, source_distance=90, detector_distance=60
    )
    projector = Projector(geometry, Grid((30, 44, 48), 0.3, (0, 0.5, -1)), device=device)
    volume = blob(
        (0.4, 1, -2), 1.2, middles(30, -4.5, 4.5), middles(44, -6.1, 7.1), middles(48, -8.2, 6.2)
    )
    v, a, u = np.meshgrid(middles(40, -10, 10), angles, middles(64, -16, 16), indexing="ij")
    sources = np.stack([90 * np.sin(a), -90 * np.cos(a), 0 * a], -1)
    pixels = np.stack([u * np.cos(a) - 60 * np.sin(a), u * np.sin(a) + 60 * np.cos(a), v], -1)
    integrals = blob_integrals((-2, 1, 0.4), 1.2, sources, pixels - sources)
    assert distance(projector.forward(volume), integrals) < 0.01
    assert distance(projector.fbp(integrals), volume) < 0.02
    assert projector.device.startswith(device)


def test_one_slice_may_be_2d_and_any_array_may_be_read(device):
    projector, x = stack(device, rows=1), noise((24, 24))
    right = projector.forward(x[None])
    assert right.shape == projector.sinogram_shape == (1, 40, 24)
    frozen = x.copy()
    frozen.flags.writeable = False
    for same in x.astype(">f8"), np.asfortranarray(x), x.tolist(), frozen:
        assert np.array_equal(projector.forward(same), right[0])


def test_a_result_goes_into_out(device):
    projector, y = stack(device), noise((3, 40, 24))
    out = np.full((3, 24, 24), np.nan, "f4")
    assert projector.adjoint(y, out=out) is out
    assert np.array_equal(out, projector.adjoint(y))


def test_on_the_cpu_out_may_lie_in_a_larger_array():
    projector, y, around = stack("cpu"), noise((3, 40, 24)), np.zeros((6, 30, 31), "f4")
    projector.adjoint(y, out=around[::2, 1:25, 3:27])
    assert np.array_equal(around[::2, 1:25, 3:27], projector.adjoint(y))
    assert np.count_nonzero(around) == np.count_nonzero(projector.adjoint(y))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda p: p.forward(noise((2, 24, 24))), r"\(2, 24, 24\), but .* \(3, 24, 24\)"),
        (lambda p: p.adjoint(noise((40, 3, 24))), "rows, views, columns"),
        (lambda p: p.forward(noise(5)), "2D or 3D"),
        (lambda p: p.forward(noise((3, 24, 24)) * 1j), "complex"),
        (lambda p: p.forward(noise((3, 24, 24)), out=np.zeros((3, 40, 24))), "float32"),
        (lambda p: p.forward(noise((3, 24, 24)), out=noise((24, 40, 3)).T), "contiguous"),
        (lambda p: p.forward(noise((3, 24, 24)), out=noise((3, 40, 24))[::-1]), "contiguous"),
        (lambda p: p.fbp(noise((3, 40, 24)), "ram-lak"), "choose from cosine, hamming"),
        (lambda p: p.solve(noise((3, 40, 24)), "cgls", 1, min=0), "CGLS takes no bounds"),
        (lambda p: Geometry.orbit(ANGLES, 1, 8, beam="cone"), "source distance"),
        (lambda p: Grid((4, 4, 4), (1, 1)), "2 or 3 sizes"),
        (lambda p: Projector(p.geometry, device="gpu"), "`device`"),
        (lambda p: Projector(p.geometry, (3, 24, 24)), "a Geometry and a Grid"),
        (lambda p: p.solve(noise((3, 40, 24)), "fbp", 1), "call fbp"),
        (lambda p: p.solve(noise((3, 40, 24)), "tv", 1, regularization="2"), 'or "auto"'),
        (
            lambda p: p.fbp(noise((3, 40, 24)), progress=lambda _: p.forward(noise((3, 24, 24)))),
            "its own progress",
        ),
        (lambda p: (p.close(), p.kernel), "this Projector is closed"),
    ],
)
def test_mistakes_are_named(device, call, words):
    with pytest.raises(BadInputError, match=words):
        call(stack(device))


def test_degrees_and_a_lost_centre_draw_warnings():
    with pytest.warns(astra_c.ScanWarning, match="looks like degrees"):
        Geometry.orbit(np.degrees(ANGLES), 1, 24)
    with pytest.warns(astra_c.ScanWarning, match="off the detector's 24 columns"):
        Geometry.orbit(ANGLES, 1, 24, center=295.9)


def test_scipy_s_lsqr_takes_the_steps_of_our_cgls(device):
    projector = stack(device, rows=1)
    matrix, y = projector.as_linear_operator(), projector.forward(noise((24, 24)))
    theirs = lsqr(matrix, y.ravel(), iter_lim=5, atol=0, btol=0)[0]
    assert distance(projector.solve(y, "cgls", 5).ravel(), theirs) < 1e-4
    some = noise((matrix.shape[1], 2))
    assert np.allclose(np.sum((matrix @ some) ** 2), np.sum(some * (matrix.T @ (matrix @ some))))


@pytest.mark.parametrize("algorithm", ["sirt", "cgls", "sart", "mlem", "tv", "lbfgs"])
def test_a_solver_outlives_its_projector_and_keeps_to_its_mask(device, algorithm):
    projector, axis = stack(device, rows=1), middles(24, -12, 12)
    truth, mask = blob((1, -2), 2.5, axis, axis), np.ones((24, 24))
    mask[:2] = 0
    y = projector.forward(truth)
    solver = Solver(projector, y, algorithm, volume_mask=mask, regularization=0)
    projector.close()
    assert distance(solver.run(60), truth) < 0.05
    assert not solver.volume[:2].any()
    assert solver.iterations > 5
    assert solver.residual < 0.02 * np.linalg.norm(y)


@pytest.mark.parametrize("stop", ["return", "raise", "ctrl-c"])
def test_a_cancel_at_iteration_5_of_1000_keeps_iterate_5(device, stop):
    projector, y = stack(device), noise((3, 40, 24))
    solver = Solver(projector, y, "sirt")

    def progress(_):
        if solver.iterations == 5 and stop == "ctrl-c":
            signal.raise_signal(signal.SIGINT)
        return solver.iterations < 5 or (stop == "raise" and 1 / 0)

    raised = {"return": astra_c.CancelledError, "raise": ZeroDivisionError}
    with pytest.raises(raised.get(stop, KeyboardInterrupt)):
        solver.run(1000, progress=progress)
    assert np.array_equal(solver.volume, projector.solve(y, "sirt", 5))
    assert np.array_equal(solver.run(3), projector.solve(y, "sirt", 8))


def test_a_copy_projects_alike(device):
    projector, x = stack(device, supersampling=2), noise((3, 24, 24))
    assert np.array_equal(pickle.loads(pickle.dumps(projector)).forward(x), projector.forward(x))


def test_threads_may_share_a_projector(device):
    projector, volumes = stack(device), noise((40, 3, 24, 24))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(projector.forward, volumes))
    assert np.array_equal(together, [projector.forward(x) for x in volumes])


def test_cupy_s_arrays_are_used_in_place_and_in_their_stream_s_order(gpu):
    cupy = pytest.importorskip("cupy")
    projector, x = stack(gpu), noise((3, 24, 24))
    with cupy.cuda.Stream(non_blocking=True):
        given, around, slow = (
            cupy.zeros(x.shape, "f4"),
            cupy.zeros((3, 50, 32), "f4"),
            cupy.ones((8192, 8192), "f4"),
        )
        ready = cupy.asarray(x)
        for _ in range(20):
            slow = slow @ slow * 0
        given += ready
        result = projector.forward(given)
        projector.forward(given, out=around[:, 5:45, :24])
    assert isinstance(result, cupy.ndarray)
    assert np.array_equal(result.get(), projector.forward(x))
    assert np.array_equal(around.get()[:, 5:45, :24], result.get())
    assert np.array_equal(
        projector.solve(result, "cgls", 3).get(), projector.solve(result.get(), "cgls", 3)
    )
    with pytest.raises(BadInputError, match="on cuda:0, but the work is on cpu"):
        stack("cpu").forward(given)


def test_a_grid_whose_voxel_was_forgotten_draws_a_warning():
    geometry = Geometry.orbit(ANGLES, 3, 24, pixel_size=0.02)
    with pytest.warns(astra_c.ScanWarning, match="voxel is 1, but a pixel is 0.02"):
        Projector(geometry, Grid((24, 24)), device="cpu")


def test_a_solver_refuses_what_only_reconstruct_takes():
    projector = stack("cpu")
    sinogram = noise(projector.sinogram_shape)
    with pytest.raises(BadInputError, match="iterations is 'many'"):
        projector.solve(sinogram, "sirt", "many")
    with pytest.raises(BadInputError, match="volume_mask is an array here"):
        projector.solve(sinogram, "sirt", 1, volume_mask="circle")
    unbounded = projector.solve(sinogram, "sirt", np.int64(2), min=None, max=None)
    assert np.array_equal(unbounded, projector.solve(sinogram, "sirt", 2))


def test_a_solver_says_when_it_has_met_its_tolerance(device):
    projector = stack(device)
    sinogram = projector.forward(np.ones(projector.volume_shape, "f4"))
    solver = Solver(projector, sinogram, "cgls", tolerance=0.01)
    solver.run(1)
    assert not solver.has_converged
    solver.run(200)
    assert solver.has_converged
    assert solver.iterations < 200


def test_asking_for_the_residual_during_a_run_changes_nothing(device):
    projector = Projector(Geometry.orbit(np.linspace(0, 3, 96), 16, 64), device=device)
    sinogram = projector.forward(np.ones(projector.volume_shape))
    expected = projector.solve(sinogram, "sart", 6)
    solver = Solver(projector, sinogram, "sart")
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(solver.run, 6, progress=lambda _: solver.residual != 0)
        while not run.done():
            assert solver.residual != 0
    assert np.array_equal(run.result(), expected)
