"""A result does not depend on how a run is cut, or on how many GPUs share it."""

import cones
import numpy as np
import pytest
from scans import PAGANIN, line_integrals, read_volume, relative_error, write_noise, write_scan

RUN = ("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite")
BALLS = [(1, 0, None, 9, 0.02), (2, 1, 2, 4, 0.2)]


def squeezed(program, words, device, **wanted):
    flag = "--gpu-memory-limit" if device == "cuda" else "--memory-limit"
    return program.json(*words, f"{flag}={program.limit_for(words, flag, **wanted)}")


@pytest.mark.parametrize(
    "flags",
    [
        ["--rings=auto", "--zingers", "--pad=1.5"],
        ["--algorithm=cgls", "--iterations=3", "--flip-rows", "--output-type=uint16"],
        [
            "--algorithm=sirt",
            "--iterations=3",
            "--precision=fp32",
            "--geometry=fan",
            "--source-distance=90",
            "--detector-distance=0",
            "--pixel-size=1",
        ],
    ],
)
def test_a_stack_has_the_same_bits_in_any_slab(program, device, flags):
    write_scan(integrals=line_integrals(BALLS, np.arange(0, 180, 6), 43, 33, 16))
    words = [*RUN, "--center=16", "--device", device, *flags]
    whole, expected = program.json(*words), read_volume()
    assert whole["plan"]["slabs"] == 1
    for slabs in (3, 43):
        result = squeezed(program, words, device, slabs=slabs)
        assert np.array_equal(read_volume(), expected)
        assert result.get("residuals", []) == pytest.approx(whole.get("residuals", []), rel=1e-10)


@pytest.mark.parametrize("flags", [PAGANIN, ["--detector-tilt=3"]])
def test_filters_across_rows_get_their_margins(program, device, flags):
    write_scan(integrals=line_integrals(BALLS, np.arange(0, 180, 9), 120, 33, 16))
    words = [*RUN, "--center=16", "--device", device, "--precision=fp32", "--slices=52:68", *flags]
    program.json(*words)
    expected = read_volume()
    squeezed(program, words, device, slabs=8)
    assert relative_error(read_volume(), expected) < 1e-4


@pytest.mark.parametrize(
    ("views", "rows", "columns", "flags"),
    [
        (12, 13, 1, []),
        (12, 13, 2, []),
        (12, 13, 545, ["--volume-size=40,9"]),
        (1, 13, 9, ["--algorithm=sirt", "--iterations=2"]),
        (1, 13, 9, []),
        (12, 5, 9, ["--volume-size=9,9,13", "--precision=fp32"]),
    ],
)
def test_odd_sizes_finish_in_any_slab(program, device, views, rows, columns, flags):
    words = [*RUN, write_noise((views, rows, columns)), "--device", device, *flags]
    program.json(*words)
    expected = read_volume()
    assert (len(expected), expected.any()) == (13, True)
    squeezed(program, words, device, slabs=3)
    assert relative_error(read_volume(), expected) <= (0 if rows == 13 else 1e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("mixed", 1e-2)])
@pytest.mark.parametrize("lamino", [0, 30])
@pytest.mark.lengthy
def test_fdk_splits_both_its_volume_and_its_views(program, device, lamino, precision, tolerance):
    """At the least memory, not even the rows that see one slice fit at once."""
    cones.write_orbit(np.arange(0, 360, 18), lamino=lamino)  # too few for a trial volume
    words = [
        *RUN,
        *cones.CONE,
        "--center=27.5",
        f"--lamino-angle={lamino}",
        "--min=0",
        "--slices=8:24",
    ]
    words += ["--device", device, "--precision", precision]
    program.json(*words)
    expected = read_volume()
    for slabs in (2, 16):
        squeezed(program, words, device, slabs=slabs)
        assert relative_error(read_volume(), expected) < tolerance


@pytest.mark.parametrize("algorithm", ["fbp", "sirt", "cgls"])
@pytest.mark.parametrize("geometry", [[], cones.CONE, [*cones.CONE, "--detector-tilt=2"]])
def test_one_gpu_named_twice_shares_the_work(program, gpu, algorithm, geometry):
    words = [
        *RUN,
        write_noise((60, 300, 64), 360),
        *geometry[:1],
        "--algorithm",
        algorithm,
        "--iterations=4",
    ]
    words += ["--source-distance=900", "--detector-distance=900", *geometry[3:]] if geometry else []
    one, expected = program.json(*words, "--device=cuda:0"), read_volume()
    two = program.json(*words, "--device=cuda:0,0")
    is_tiled = bool(geometry) and algorithm != "fbp"
    assert (two["device"], two["plan"]["tiled"], two["plan"]["lanes"] > 1) == (
        "cuda:0,0",
        is_tiled,
        not is_tiled,
    )
    assert two.get("residuals", []) == pytest.approx(one.get("residuals", []), rel=0.01)
    assert relative_error(read_volume(), expected) <= (1e-2 if geometry else 0)
