"""The corrections on arrays, against formulas."""

import numpy as np
import pytest
from shapes import distance

import astra_c

ANGLES = np.linspace(0, np.pi, 90, endpoint=False)


def disc(columns=64, radius=18, center=None, x=4):
    """Three rows of the line integrals through a disc, of which the largest is 1."""
    axis = (columns - 1) / 2 if center is None else center
    offset = np.arange(columns) - axis - x * np.cos(ANGLES)[:, None]
    return np.tile(np.sqrt(np.maximum(1 - (offset / radius) ** 2, 0)), (3, 1, 1))


def test_counts_become_attenuation(device):
    true, rng = disc(), np.random.default_rng(0)
    flats, dark = rng.uniform(900, 1100, (4, 3, 64)), rng.uniform(90, 110, (3, 64))
    counts = dark[:, None] + (flats.mean(0) - dark)[:, None] * np.exp(-true)
    counts[1, 5, 2] = np.nan
    with pytest.warns(astra_c.ScanWarning, match="and 1 samples"):
        ours = astra_c.correct(counts, flats, dark, device=device)
    np.testing.assert_allclose(ours, true, atol=1e-5)
    one = astra_c.correct(counts[0], flats[:, 0], dark[0], device=device)
    np.testing.assert_array_equal(one, ours[0])
    np.testing.assert_allclose(
        astra_c.correct(50 * np.exp(-true), 50, device=device), true, atol=1e-5
    )


def test_each_fault_goes_and_the_input_stays(device):
    true = disc().astype(np.float32)
    spotted, striped = true.copy(), true.copy()
    spotted[1, 40, 30] -= 0.8
    striped[:, :, 28] += 0.3
    drifting = true + np.linspace(0, 0.2, 90, dtype=np.float32)[:, None]
    moves = np.zeros((90, 2))
    moves[::2, 0] = 3
    shaken = true.copy()
    shaken[:, ::2] = np.roll(true[:, ::2], 3, 2)
    hardened = (np.sqrt(1 + 1.2 * true) - 1) / np.float32(0.6)
    for correction, given, *arguments in [
        (astra_c.remove_zingers, spotted),
        (astra_c.remove_rings, striped),
        (astra_c.remove_rings, striped, "sort", 5),
        (astra_c.remove_drift, drifting, slice(4), slice(-4, None)),
        (astra_c.shift_views, shaken, moves),
        (astra_c.correct_hardening, hardened, [1, 0.3]),
    ]:
        before = given.copy()
        ours = correction(given, *arguments, device=device)
        assert distance(ours, true) < distance(given, true) / 5, correction.__name__
        np.testing.assert_array_equal(given, before)


def test_paganin_s_filter_damps_a_wave_by_its_formula(device):
    frequency, pixel, distance_mm, ratio, energy = 1 / 16, 1e-3, 50, 20, 20
    wave = 0.1 * np.cos(2 * np.pi * frequency * np.arange(256))
    views = -np.log(np.tile(0.5 + wave, (4, 2, 1)))
    beam = {"energy": energy, "distance": distance_mm, "pixel_size": pixel}
    ours = np.exp(-astra_c.retrieve_phase(views, ratio, device=device, **beam))
    wavelength = 1.239842e-6 / energy
    damping = 1 + np.pi * wavelength * distance_mm * ratio * (frequency / pixel) ** 2
    np.testing.assert_allclose(ours[2, 0, 64:192], 0.5 + wave[64:192] / damping, atol=1e-3)


def test_a_cylinder_that_is_cut_off_is_extended(device):
    whole = disc(radius=32, x=0)
    ours = astra_c.extend_views(whole[:, :, 12:-12], 12, device=device)
    np.testing.assert_allclose(ours[:, :, 12:-12], whole[:, :, 12:-12], atol=1e-6)
    assert distance(ours, whole) < 0.03


def test_the_centre_is_found():
    geometry = astra_c.Geometry.orbit(ANGLES, 3, 64)
    assert astra_c.find_center(disc(center=34.25), geometry) == pytest.approx(34.25, abs=0.1)


def test_what_does_not_fit_is_named():
    views = disc()
    mistakes = {
        "the flats have the shape": lambda: astra_c.correct(views, np.ones((3, 4, 64))),
        "flats and darks swapped": lambda: astra_c.correct(views + 50, 10, 100),
        "open_scan takes": lambda: astra_c.correct_hardening(views, "auto"),
        "choose from auto, dead": lambda: astra_c.remove_rings(views, "fw"),
        "the shifts have the shape": lambda: astra_c.shift_views(views, np.zeros(90)),
        "neighbouring columns": lambda: astra_c.remove_drift(views, slice(0, 8, 2)),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(astra_c.BadInputError, match=message):
            mistake()
