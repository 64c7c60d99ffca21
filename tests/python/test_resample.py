"""The library's cubic textures against SciPy's, through its C interface."""

import numpy as np
import pytest
from scipy.ndimage import affine_transform

from astra_c._arrays import Context, Operand
from astra_c._calls import Handle, call, ffi, lib


def resample(device, kind, values, matrix, shape):
    """`matrix` takes (x, y, z, 1) to (x, y, z)."""
    context, out = Context(device), np.empty(shape, "f4")
    texels = ffi.new("astra_texels *", [ffi.from_buffer(values), values.shape, 0, 1])
    cubic = ffi.new("astra_sampler *", [lib.ASTRA_INTERPOLATION_CUBIC])
    arguments = context.handle.pointer, kind, texels, cubic
    texture = Handle("texture", lib.astra_texture_create, *arguments, borrowed=context)
    array = Operand(context, lib.ASTRA_VOLUME, out, "out", is_written=True)
    call(lib.astra_texture_resample, texture.pointer, 0, [matrix.tolist()], array.pointer)
    array.fetch()
    return out


@pytest.mark.parametrize(("kind", "axes"), [(0, 1), (1, 2), (3, 3)])
def test_cubic_is_scipy_s_away_from_the_edges(device, kind, axes):
    flat = (1,) * (3 - axes)
    values = np.random.default_rng(1).normal(size=flat + (40,) * axes).astype("f4")
    matrix = np.array([[0.83, -0.31, 0.12, 16.2], [0.27, 0.9, -0.2, 15.7], [0.1, 0.2, 1.1, 13.4]])
    ours = resample(device, kind, values, matrix, flat + (9,) * axes)
    turn, shift = matrix[:axes, :axes][::-1, ::-1], matrix[:axes, 3][::-1]
    theirs = affine_transform(values.squeeze().astype(float), turn, shift, (9,) * axes, order=3)
    assert np.abs(ours.squeeze() - theirs).max() < 1e-5
