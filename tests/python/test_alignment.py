"""Alignment of arrays, on Gaussians whose line integrals have a formula."""

import h5py
import numpy as np
import pytest
from shapes import blob_integrals, distance

import astra_c

ROWS, COLUMNS = 36, 48
ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
CONE = {"beam": "cone", "source_distance": 120}


def views(center=23.5, tilt=0, shifts=(0, 0), angles=ANGLES):
    """Of a cone whose detector is at the axis."""
    shift = np.broadcast_to(shifts, (len(angles), 2)).T[:, None, :, None]
    column, row = (
        np.arange(COLUMNS) - center - shift[0],
        np.arange(ROWS)[:, None, None] - 17.5 - shift[1],
    )
    u, z = column * np.cos(tilt) - row * np.sin(tilt), column * np.sin(tilt) + row * np.cos(tilt)
    a = angles[:, None]
    pixels = np.stack([u * np.cos(a), u * np.sin(a), z], -1)
    rays = pixels - 120 * np.stack([np.sin(a), -np.cos(a), 0 * a], -1)
    places = np.random.default_rng(1).uniform(-11, 11, (16, 3))
    return sum(0.02 * blob_integrals(place, 2, pixels, rays) for place in places)


def align(sinogram, **keywords):
    rows, _, columns = sinogram.shape
    return astra_c.align(
        sinogram, astra_c.Geometry.orbit(ANGLES, rows, columns, **CONE), **keywords
    )


def volume_of(sinogram, geometry):
    return astra_c.Projector(geometry, device="cpu").solve(sinogram, "cgls", 8)


def test_the_result_gives_the_volume_of_an_aligned_scan():
    shifts = np.random.default_rng(2).normal(0, 1, (36, 2))
    shifts = np.tile(shifts - shifts.mean(0), (2, 1))  # which moves no sample
    found = align(views(28.2, 0.03, shifts, -ANGLES))
    assert found.fitted == ("center", "detector_tilt", "shifts", "reverse_rotation")
    assert found.values == pytest.approx({"center": 28.2, "detector_tilt": 0.03}, rel=0.1, abs=0)
    assert found.values["center"] == pytest.approx(28.2, abs=0.05)
    assert set(found.uncertainties) == {"center", "detector_tilt", "shifts"}
    assert (found.shifts - shifts).std() < 0.1
    assert found.misfit_before > 5 * found.misfit
    right = volume_of(views(), astra_c.Geometry.orbit(ANGLES, ROWS, COLUMNS, **CONE))
    ours = volume_of(found.sinogram, found.geometry)
    margin = (ours.shape[1] - COLUMNS) // 2
    assert distance(ours[:, margin:, margin:][:, :COLUMNS, :COLUMNS], right) < 0.06


def test_aligned_views_are_left_as_they_are():
    sinogram = views().astype("f4")
    found = align(sinogram)
    assert (found.fitted, found.advised, found.values) == ((), (), {})
    assert found.sinogram is sinogram
    assert (found.view_misfits.shape, found.band_misfits.shape) == ((72,), (8,))
    assert not found.shifts.any()


def test_what_is_pinned_is_only_advised():
    found = align(views(tilt=0.04), pinned="detector_tilt", mode="axis")
    assert (found.fitted, found.advised) == ((), ("detector_tilt",))
    assert found.values["detector_tilt"] == pytest.approx(0.04, abs=0.003)


def test_frames_on_their_side_are_transposed():
    found = align(views().transpose())
    assert found.fitted == ("transpose_frames",)
    assert np.array_equal(found.sinogram, views().astype("f4"))
    assert found.geometry.shape == (ROWS, 72, COLUMNS)


def test_bad_input_is_named():
    sinogram = views()
    with pytest.raises(astra_c.BadInputError, match="cannot pin 'tilt'"):
        align(sinogram, pinned=["tilt"])
    with pytest.raises(astra_c.BadInputError, match="shape"):
        align(sinogram[:, 1:])
    with pytest.raises(astra_c.BadInputError, match="orbit"):
        astra_c.align(
            sinogram, astra_c.Geometry.vectors([[0, 1, 0, 0, 1, 0]], 1, 4, beam="parallel")
        )
    with pytest.raises(astra_c.CancelledError):
        align(sinogram, progress=lambda _: False)
    sinogram[17, 5, 9] = np.nan
    with pytest.raises(astra_c.BadInputError, match="nan in row 17, view 5, column 9"):
        align(sinogram)


def test_a_live_run_refuses_an_alignment_of_transposed_frames(tmp_path):
    with h5py.File(tmp_path / "earlier.h5", "w") as file:
        for name, value in {"rows": 48, "columns": 36, "center": 17, "transpose_frames": 1}.items():
            file[f"entry/reconstruction/alignment/{name}"] = float(value)
    with pytest.raises(astra_c.BadInputError, match="push them transposed"):
        astra_c.Live(ANGLES, (36, 48), input_kind="attenuation", alignment=tmp_path / "earlier.h5")
