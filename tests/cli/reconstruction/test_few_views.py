"""Short arcs, series and halves, from file to file."""

import shutil
from pathlib import Path

import cones
import numpy as np
import pytest
from scans import line_integrals, read_volume, relative_error, write_scan

pytestmark = pytest.mark.lengthy

RUN = ("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite")
ARC = np.arange(0, 51, 1.5)
HOLED = [
    (2, -1, None, 27, 0.04),
    *((x, y, None, 5, -0.04) for x, y in [(-9, 9), (10, 8), (3, -12)]),
]
Y, X = np.indices((64, 64)) - 31.5


def image_of(rods):
    return sum(value * (np.hypot(X - x, Y - y) < radius) for x, y, _, radius, value in rods)


def views_of(rods, degrees, rows=1, noise=0.0):
    clean = line_integrals(rods, degrees, rows, 64, 31.5)
    return clean + np.random.default_rng(1).normal(0, noise, clean.shape)


def test_a_hardened_disc_comes_from_fifty_degrees(reconstruct):
    paths = views_of(HOLED, ARC, 2)
    write_scan(integrals=-np.log((np.exp(-paths / 2) + np.exp(-1.5 * paths)) / 2), theta=ARC)
    flags = "--center=31.5", "--algorithm=discrete", "--support=disc"
    result, volume = reconstruct(*flags, "--beam-hardening=auto")
    assert np.unique(volume) == pytest.approx(result["levels"])
    uncut = np.min([abs(np.hypot(X - x, Y - y) - r) for x, y, _, r, _ in HOLED], 0) > 0.5**0.5
    assert ((volume > 0) == (image_of(HOLED) > 0.02))[:, uncut].all()
    given = [f"--levels=0,{result['levels'][1]}", f"--regularization={result['regularization']}"]
    again = reconstruct(*flags, "--beam-hardening=auto", *given, "--slices=1:2")[1]
    assert np.mean(again[0] != volume[1]) < 0.002


def test_what_cannot_have_a_support_or_levels_is_refused(program):
    write_scan(
        integrals=views_of([(-12, 0, None, 9, 0.04), (12, 0, None, 9, 0.04)], np.arange(0, 180, 6))
    )
    words = *RUN, "--center=31.5", "--algorithm=discrete"
    program.refuses(*words, "--support=disc", naming=["not round", "--support auto"])
    program.refuses(*words, "--support=auto", "--volume-mask=circle", naming=["--volume-mask"])
    program.refuses(*words, "--time-regularization=1", naming=["--init", "--series"])
    for levels in "1", "2.5", "0.1,0":
        program.refuses(*words, f"--levels={levels}", naming=["--levels", "rising"])


def test_a_fitted_support_clears_the_air_in_a_cone(reconstruct):
    cones.write_orbit(np.arange(0, 360, 30))
    flags = *cones.CONE, "--center=27.5", "--algorithm=sirt", "--iterations=30"
    loose, tight = (reconstruct(*flags, f"--support={kind}")[1] for kind in ("off", "auto"))
    z, y, x = np.indices(loose.shape) - np.reshape([15.5, 27.5, 27.5], (3, 1, 1, 1))
    truth = sum(
        v * ((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 < r * r) for a, b, c, r, v in cones.MARKERS
    )
    assert (tight[truth > 0] > 0).all()
    assert relative_error(tight, truth) < 0.8 * relative_error(loose, truth)


def test_a_prior_in_time_helps_a_series_and_follows_what_moves(program):
    random = np.random.default_rng(2)
    still = [(x, y, None, 3, 0.03) for x, y in random.uniform(-19, 19, (25, 2))]
    frames = [[*still, (-8 + 2 * i, 25, None, 4, 0.06)] for i in range(8)]
    degrees = np.arange(8 * 12).reshape(8, 12) * 111.246
    views = np.concatenate(list(map(views_of, frames, degrees)))
    write_scan(integrals=views + random.normal(0, 0.01, views.shape), theta=degrees.ravel())
    words = ["batch", "scan.h5", "--series=12", "--center=31.5", "--align=off", "--no-beam-drift"]
    words += ["--algorithm=tv", "--min=0", "--regularization=30"]
    program.json(*words, "-o", "alone")
    words += ["--time-regularization=1", "-o", "joined"]
    assert program.json(*words, "--dry-run")["volumes"] == 8
    assert [program.json(*words, f"--shard={i}/2")["computed"] for i in (1, 0)] == [0, 8]
    assert program.json(*words)["computed"] == 0
    alone, joined = (read_volume(f"{name}/scan_0007.h5")[0] for name in ("alone", "joined"))
    assert relative_error(joined, image_of(frames[7])) < 0.8 * relative_error(
        alone, image_of(frames[7])
    )
    assert joined[np.hypot(X - 6, Y - 25) < 3].mean() == pytest.approx(0.06, rel=0.15)


def test_a_warm_start_is_a_first_guess_from_the_last(program):
    degrees = np.arange(40) * 9.0
    write_scan(integrals=views_of(HOLED, degrees), theta=degrees)
    flags = "--center=31.5", "--algorithm=sirt", "--iterations=3", "--device=cpu"
    program.json("batch", "scan.h5", "-o", "all", "--series=20", "--warm-start", *flags)
    program.json(*RUN, *flags, "--views=20:40", "--init=all/scan_0000.h5")
    assert np.array_equal(read_volume(), read_volume("all/scan_0001.h5"))
    program.refuses("batch", "scan.h5", "-o", "b", "--warm-start", naming=["--series"])
    cones.write_orbit(np.arange(0, 720, 30))
    words = "batch", "scan.h5", "-o", "c", "--series=12", "--warm-start", "--algorithm=sirt"
    program.refuses(*words, *cones.CONE, "--slices=3:5", naming=["leave out --slices"])


def test_halves_are_the_volumes_of_the_even_and_the_odd_views(program, reconstruct):
    write_scan(integrals=views_of(HOLED, np.arange(120) * 1.5, 12, 0.5))
    flags = "--center=31.5", "--align=off", "--no-beam-drift", "--no-drop-views", "--pad=1"
    result, whole = reconstruct(*flags, "--halves")
    even, odd = read_volume("out_even.h5"), read_volume("out_odd.h5")
    assert relative_error((even + odd) / 2, whole) < 1e-4
    assert relative_error(odd, reconstruct(*flags, "--views=1::2")[1]) < 1e-5

    windows = np.ix_(*(np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2 for n in whole.shape))
    a, b = (np.fft.fftn(half * windows[0] * windows[1] * windows[2]) for half in (even, odd))
    shells = 0.5 + 32 * np.sqrt(sum(f * f for f in np.ix_(*map(np.fft.fftfreq, whole.shape))))
    sums = [
        np.bincount(shells.astype(int).ravel(), (p * q.conj()).real.ravel())[1:17]
        for p, q in [(a, b), (a, a), (b, b)]
    ]
    curve = result["shell_correlation"]
    assert curve["values"] == pytest.approx(sums[0] / np.sqrt(sums[1] * sums[2]), abs=1e-3)
    assert np.interp(1 / result["resolution"], *curve.values()) == pytest.approx(1 / 7)

    Path("out.h5").unlink()
    program.refuses(*RUN[:-1], "--halves", naming=["out_even.h5", "--overwrite"])


def test_a_solver_s_halves_take_the_whole_s_choices_in_a_batch(program):
    write_scan(integrals=views_of(HOLED, np.arange(40) * 4.5, 1, 0.05))
    flags = "--center=31.5", "--algorithm=tv", "--device=cpu", "--no-beam-drift"
    weight = program.json(*RUN, *flags)["regularization"]
    program.json(*RUN, *flags, f"--regularization={weight}", "--views=::2")
    program.json("batch", "scan.h5", "-o", "all", *flags, "--halves")
    assert np.array_equal(read_volume("all/scan_even.h5"), read_volume())


def test_each_half_starts_from_a_guess_of_its_own(program):
    write_scan(integrals=views_of(HOLED, np.arange(40) * 4.5, 1, 0.05))
    flags = "--center=31.5", "--algorithm=sirt", "--iterations=2", "--no-beam-drift"
    program.json("reconstruct", "scan.h5", "-o", "first.h5", *flags, "--halves")
    assert program.json(*RUN, *flags, "--halves", "--init=first.h5")["warnings"] == []
    program.json(*RUN, *flags, "--init=first_odd.h5", "--views=1::2")
    assert np.array_equal(read_volume("out_odd.h5"), read_volume())
    Path("first_odd.h5").unlink()
    assert program.json(*RUN, *flags, "--halves", "--init=first.h5")["warnings"] == []
    program.json(*RUN, *flags, "--init=fbp", "--views=1::2")
    assert np.array_equal(read_volume("out_odd.h5"), read_volume())


def test_only_a_series_is_not_warned_of_a_guess_that_saw_the_held_out_views(program):
    write_scan(integrals=views_of(HOLED, np.arange(40) * 9.0), theta=np.arange(40) * 9.0)
    flags = "--center=31.5", "--algorithm=sirt", "--iterations=auto"
    series = program.json("batch", "scan.h5", "-o", "all", "--series=20", "--warm-start", *flags)
    again = program.json(*RUN, *flags, "--views=0:20", "--init=all/scan_0000.h5")
    assert ["held out" in str(run["warnings"]) for run in (series, again)] == [False, True]


@pytest.mark.parametrize("order", [1, -1])
def test_no_volume_of_a_batch_takes_a_half_s_name(program, order):
    write_scan(integrals=views_of(HOLED, np.arange(20) * 9.0))
    shutil.copy("scan.h5", "scan_even.h5")
    words = "batch", *["scan.h5", "scan_even.h5"][::order], "-o", "all", "--halves"
    program.json(*words)
    assert len(list(Path("all").glob("*.h5"))) == 6
    min(Path("all").glob("*.h5")).unlink()
    assert program.json(*words)["computed"] == 1
