"""The library's cubic textures against SciPy's, through its C interface."""

import ctypes as c

import numpy as np
import pytest
from conftest import BIN
from scipy.ndimage import affine_transform


class Shape(c.Structure):
    _fields_ = [(name, c.c_int64) for name in ("slices", "lines", "columns")]


class Texels(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("shape", Shape),
        ("type", c.c_int),
        ("channels", c.c_int),
        ("pitches", 2 * c.c_int64),
    )


def resample(device, kind, values, matrix, shape):
    """`matrix` takes (x, y, z, 1) to (x, y, z)."""
    library = c.CDLL(BIN.parent / "lib" / "libastra_c.so")
    context, texture, array = c.c_void_p(), c.c_void_p(), c.c_void_p()
    options = (6 * c.c_int)(["cpu", "cuda"].index(device) + 1)
    texels = Texels(values.ctypes.data, Shape(*values.shape), 0, 1)
    cubic, out = (3 * c.c_int)(2), np.empty(shape, "f4")
    failed = (
        library.astra_context_create(options, c.byref(context), None)
        or library.astra_texture_create(
            context, kind, c.byref(texels), cubic, c.byref(texture), None
        )
        or library.astra_array_create(context, 0, Shape(*shape), c.byref(array), None)
        or library.astra_resample(texture, 0, matrix.ctypes, array, None)
        or library.astra_array_download(array, out.ctypes, None)
    )
    assert not failed
    library.astra_array_destroy(array)
    library.astra_texture_destroy(texture)
    library.astra_context_destroy(context)
    return out


@pytest.mark.parametrize(("kind", "axes"), [(0, 1), (1, 2), (3, 3)])
def test_cubic_is_scipy_s_away_from_the_edges(device, kind, axes):
    if b"libasan" in (BIN.parent / "lib" / "libastra_c.so").read_bytes():
        pytest.skip("Python cannot load a library that was built with ASan")
    flat = (1,) * (3 - axes)
    values = np.random.default_rng(1).normal(size=flat + (40,) * axes).astype("f4")
    matrix = np.array([[0.83, -0.31, 0.12, 16.2], [0.27, 0.9, -0.2, 15.7], [0.1, 0.2, 1.1, 13.4]])
    ours = resample(device, kind, values, matrix, flat + (9,) * axes)
    turn, shift = matrix[:axes, :axes][::-1, ::-1], matrix[:axes, 3][::-1]
    theirs = affine_transform(values.squeeze().astype(float), turn, shift, (9,) * axes, order=3)
    assert np.abs(ours.squeeze() - theirs).max() < 1e-5
