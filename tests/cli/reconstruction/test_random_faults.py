"""The figures of docs/alignment.md, which take ASTRA_C_RANDOM_SCANS=100 and half an hour."""

import os

import numpy as np
import pytest
from stages import DIVERGENT, KINDS, Stage, recorded

COUNT = int(os.environ.get("ASTRA_C_RANDOM_SCANS", "0"))
pytestmark = pytest.mark.skipif(not COUNT, reason="set ASTRA_C_RANDOM_SCANS to how many")


def random_stage(seed, is_faulty):
    rng, kind = np.random.default_rng([seed, is_faulty]), KINDS[seed % len(KINDS)]
    faults = {"columns": int(rng.choice([72, 96, 128, 160])), "off_middle": rng.uniform(-4, 4)}
    photons = rng.choice([1000, 5000, 20000, 50000])
    if is_faulty:
        has = rng.uniform(size=4) < [0.55, 0.45, 0.3, 0.25]
        has[0] &= kind != "fan"
        has[rng.integers(1, 3)] |= not has[:3].any()
        faults["tilt"] = has[0] * rng.uniform(0.3, 2) * rng.choice([-1, 1])
        faults["jitter"], faults["drift"] = (
            has[1] * rng.uniform(0.3, 2.5),
            has[2] * rng.uniform(0.7, 3),
        )
        faults["is_reversed"] = bool(has[3]) and kind in (*DIVERGENT, "laminography")
    return Stage(kind, seed, **faults).write(photons=photons)


def test_nearly_all_are_mended_and_none_is_made_worse(reconstruct):
    ratios = []
    for seed in range(COUNT):
        stage = random_stage(seed, True)
        found, told, plain = (
            stage.error(*reconstruct(*stage.flags, *flags))
            for flags in ([], stage.told(), ["--align=off"])
        )
        ratios.append((found / told, found / plain))
        print(stage, *ratios[-1])
    of_told, of_plain = np.transpose(ratios)
    assert (of_told < 1.1).mean() >= 0.95
    assert of_plain.max() < 1.005


def test_nothing_is_fitted_to_aligned_ones(program):
    for seed in range(COUNT):
        stage = random_stage(seed, False)
        found = program.json("info", "scan.h5", *stage.flags)
        assert set(found["applied"]) <= {"pad", "extend-volume"}, stage
        assert found["center"] == pytest.approx(stage.center, abs=0.5), stage


@pytest.mark.parametrize("kind", ["half", "cone"])
def test_the_precision_at_512_columns(program, kind):
    stage = Stage(kind, 7, 512, 256, 720, tilt=0.6, jitter=1.5, drift=1).write(photons=10000)
    result = program.json("reconstruct", "scan.h5", "-o", "out.h5", "--slices=0:1", *stage.flags)
    misses = (recorded()["shifts"] - stage.shifts).std(0)
    at_edge = 256 * np.radians(result["detector_tilt"] - stage.tilt)
    print(kind, misses, at_edge)
    assert misses.max() < 0.05
    assert abs(at_edge) < 0.1
