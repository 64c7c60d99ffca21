"""The adapters for TomoPy and CIL, which PyPI lacks, under stand-ins that keep their conventions.

Where the real ones are installed, tests/hosts tests them too.
"""

import copy
import importlib
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from shapes import blob, blob_integrals, distance, middles

import astra_c

THETA = np.linspace(0, np.pi, 90, endpoint=False)


def recon(data, theta, center=None, algorithm=None, ncore=2, **keywords):
    """As tomopy.recon calls an algorithm of the user's: from threads, whose results it drops."""
    tomo = np.ascontiguousarray(data.swapaxes(0, 1), np.float32)
    rows, _, columns = tomo.shape
    centers = np.full(rows, columns / 2 if center is None else center, np.float32)
    keywords = {"num_gridx": columns, "num_gridy": columns, "options": {}} | keywords
    out = np.full((rows, keywords["num_gridx"], keywords["num_gridy"]), 1e-6, np.float32)
    with ThreadPoolExecutor(ncore) as pool:
        for part in (slice(i * rows // ncore, (i + 1) * rows // ncore) for i in range(ncore)):
            arguments = tomo[part], centers[part], out[part], np.float32(theta)
            pool.submit(algorithm, *arguments, **keywords)
    return out


def tomopy_blob(centers):
    """In TomoPy, what lies at (i, j) of a slice is seen at j cos - i sin from the axis."""
    i, j, width = 6, -9, 3
    places = np.arange(64) - np.reshape(centers, (-1, 1))
    miss = places - (j * np.cos(THETA) - i * np.sin(THETA))[:, None, None]
    return width * np.sqrt(2 * np.pi) * np.exp(-(miss**2) / (2 * width**2)), (i, j), width


@pytest.mark.parametrize(
    ("center", "axes", "more"),
    [
        (None, [31.5] * 4, {}),
        (34.25, [34.25] * 4, {"num_gridx": 40, "num_gridy": 48, "filter_name": "ramlak"}),
        ([30, 30, 31, 33], [30, 30, 31, 33], {"options": {"method": "CGLS", "num_iter": 15}}),
        (None, [31.5] * 4, {"options": {"method": "osem", "num_iter": 20, "subsets": 6}}),
    ],
)
def test_tomopy(center, axes, more):
    data, place, width = tomopy_blob(axes)
    volume = recon(data, THETA, center, algorithm=astra_c.adapters.tomopy, **more)
    true = blob(place, width, *(middles(n, -n / 2, n / 2) for n in volume.shape[1:]))
    assert max(distance(image, true) for image in volume) < 0.03


def test_a_failure_under_tomopy_is_seen(capsys):
    data, *_ = tomopy_blob([31.5] * 2)
    volume = recon(data, THETA, algorithm=astra_c.adapters.tomopy, options={"method": "sirt"})
    assert np.isnan(volume).all()
    assert "give sirt a 'num_iter'" in capsys.readouterr().err


class Container:
    def __init__(self, array, labels):
        self.array, self.dimension_labels, self.shape = array, labels, array.shape

    def as_array(self):
        return self.array

    def fill(self, array):
        assert array.shape == self.shape
        self.array[...] = array


class CilGeometry(Fields):
    copy = copy.deepcopy

    def allocate(self, _):
        return Container(np.empty(tuple(self.sizes.values()), np.float32), tuple(self.sizes))


class LinearOperator:
    def __init__(self, domain_geometry, range_geometry):
        self.domain_geometry, self.range_geometry = lambda: domain_geometry, lambda: range_geometry


@pytest.fixture
def cil(monkeypatch):
    for name in "cil", "cil.optimisation", "cil.optimisation.operators":
        monkeypatch.setitem(sys.modules, name, Fields(LinearOperator=LinearOperator))
    yield importlib.import_module("astra_c.adapters.cil")
    del sys.modules["astra_c.adapters.cil"], astra_c.adapters.cil


@pytest.mark.parametrize("kind", ["parallel", "cone"])
@pytest.mark.parametrize("axes", [2, 3])
def test_cil(cil, kind, axes):
    degrees, place = np.arange(0, 360, 12), np.array([3, -2, 1][:axes])
    x, y, z = np.eye(3)[:, :axes]
    system = Fields(
        ray=Fields(direction=y),
        source=Fields(position=-80 * y),
        detector=Fields(position=20 * y + x, direction_x=x, direction_y=z),
        align_reference_frame=lambda _: None,
    )
    rows = 30 if axes == 3 else 1
    panel = Fields(pixel_size=[0.8, 0.7], num_pixels=[44, rows], origin="top-left")
    angles = Fields(angle_data=degrees, initial_angle=10, angle_unit="degree")
    tall = {"vertical": rows} if axes == 3 else {}
    scan = CilGeometry(
        geom_type=kind,
        config=Fields(system=system, panel=panel, angles=angles),
        sizes={"channel": 2, "angle": 30, **tall, "horizontal": 44},
    )
    box = {"x": (48, 0.5, 1), "y": (40, 0.5, -1), "z": (rows * (axes == 3), 0.6, 0.5)}
    image = CilGeometry(sizes={"channel": 2, **tall, "horizontal_y": 40, "horizontal_x": 48})
    for axis, values in box.items():
        for name, value in zip(("voxel_num", "voxel_size", "center"), values, strict=True):
            setattr(image, f"{name}_{axis}", value)
    coordinates = [middles(n, c - n * v / 2, c + n * v / 2) for n, v, c in box.values() if n]
    volume = image.allocate(None)
    volume.fill(np.multiply.outer([1, 2], blob(place[::-1], 2, *coordinates[::-1])))

    operator = cil.ProjectionOperator(image, scan)
    data = operator.direct(volume)
    up = -0.7 * (np.arange(rows) - (rows - 1) / 2)[:, None, None] * z
    pixels = system.detector.position + 0.8 * (np.arange(44) - 21.5)[:, None] * x + up
    rays = np.broadcast_to(y, pixels.shape) if kind == "parallel" else pixels + 80 * y
    for view, turn in enumerate(np.exp(1j * np.radians(degrees + 10))):
        moved = complex(*place[:2]) * turn  # the sample turns anticlockwise, seen from above
        right = blob_integrals([moved.real, moved.imag, *place[2:]], 2, pixels, rays)
        assert distance(data.as_array()[1, view], 2 * right.squeeze()) < 0.02
    back = operator.adjoint(data, out=image.allocate(None))
    assert np.vdot(back.array, volume.array) == pytest.approx(np.vdot(data.array, data.array), 2e-3)
