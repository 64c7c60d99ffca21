"""These two come from conda. tests/python has stand-ins for them."""

import numpy as np
import pytest

import astra_c


def test_tomopy_s_projections_give_its_phantom_back():
    tomopy = pytest.importorskip("tomopy")
    y, x = np.mgrid[:64, :64]
    true = np.float32([np.exp(-((y - 22) ** 2 + (x - 38) ** 2) / 30)] * 2)
    theta = tomopy.angles(90)
    data = tomopy.project(true, theta, pad=False)
    ours = tomopy.recon(data, theta, algorithm=astra_c.adapters.tomopy)
    assert np.linalg.norm(ours - true) < 0.05 * np.linalg.norm(true)


def test_cil_s_dot_test():
    framework = pytest.importorskip("cil.framework")
    scan = framework.AcquisitionGeometry.create_Cone3D([0, -80, 0], [0, 20, 0])
    scan = scan.set_panel([32, 24]).set_angles(np.arange(0, 360, 10))
    operator = astra_c.adapters.cil.ProjectionOperator(None, scan, precision="fp32")
    assert operator.dot_test(operator, tolerance=1e-5)
