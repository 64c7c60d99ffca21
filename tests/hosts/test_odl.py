import numpy as np
import pytest

import astra_c

odl = pytest.importorskip("odl")
tomo = pytest.importorskip("odl.applications.tomo")


def distance(ours, theirs):
    return (ours - theirs).norm() / theirs.norm()


def blob(space, place, width=2):
    squares = sum((axis - at) ** 2 for axis, at in zip(space.meshgrid, place, strict=True))
    return space.element(np.exp(-squares / (2 * width**2)))


def test_it_and_a_solver_agree_with_odl_s_own():
    space = odl.uniform_discr([-16, -16], [16, 16], (91, 91), dtype="float32")
    geometry = tomo.parallel_beam_geometry(space, num_angles=60)
    theirs = tomo.RayTransform(space, geometry, impl="skimage")
    ours = tomo.RayTransform(space, geometry, impl=astra_c.adapters.odl.Backend)
    true = blob(space, (4, -3), 3) + blob(space, (-5, 1))
    data = theirs(true)
    assert distance(ours(true), data) < 0.02
    assert distance(ours.adjoint(data), theirs.adjoint(data)) < 0.02
    results = [space.zero(), space.zero()]
    for operator, x in zip((ours, theirs), results, strict=True):
        odl.solvers.conjugate_gradient_normal(operator, x, operator(true), niter=8)
    assert distance(*results) < 0.02
    assert distance(results[0], true) < 0.05
    assert distance(tomo.fbp_op(ours)(data), true) < 0.05


def geometries():
    turn = odl.uniform_partition(0, 2 * np.pi, 24)
    row, panel = (
        odl.uniform_partition(-20, 24, 55),
        odl.uniform_partition([-20, -12], [24, 14], (55, 30)),
    )
    radii = {"src_radius": 60, "det_radius": 20}
    yield tomo.Parallel2dGeometry(turn, row, translation=[1, 2])
    yield tomo.FanBeamGeometry(turn, row, **radii)
    yield tomo.Parallel3dAxisGeometry(turn, panel)
    yield tomo.Parallel3dAxisGeometry(turn, panel, axis=[0.3, 0, 1])
    yield tomo.ConeBeamGeometry(turn, panel, **radii)
    yield tomo.ConeBeamGeometry(turn, panel, pitch=4, **radii)


@pytest.mark.parametrize("geometry", list(geometries()), ids=lambda given: type(given).__name__)
def test_each_geometry_gives_the_integrals_along_odl_s_rays(geometry):
    axes = geometry.ndim
    space = odl.uniform_discr([-9, -12, -8][:axes], [13, 10, 10][:axes], (44, 48, 36)[:axes])
    operator = astra_c.adapters.odl.RayTransform(space, geometry, precision="fp32")
    place = np.array([3, -2, 1][:axes])
    x = blob(space, place)
    data = operator(x)
    angles, *pixel = operator.range.meshgrid
    pixel = pixel[0] if axes == 2 else pixel
    offset, along = (
        geometry.det_point_position(angles, pixel) - place,
        geometry.det_to_src(angles, pixel),
    )
    miss = np.sum(offset**2, -1) - np.sum(offset * along, -1) ** 2
    assert distance(data, operator.range.element(2 * np.sqrt(2 * np.pi) * np.exp(-miss / 8))) < 0.02
    assert operator.adjoint(data).inner(x) == pytest.approx(data.inner(data), rel=1e-4)
