"""reconstruct on fans, cones, laminography and vectors."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from cones import CONE, MARKERS, chords, orbit, worst_miss, write_orbit
from scans import disc_mean, line_integrals, read_volume, relative_error, write_scan

pytestmark = pytest.mark.lengthy

RUN = ("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite")
TURN = np.arange(0, 360, 4.0)
FAN = ("--geometry=fan", *CONE[1:])
DISCS = [(x, y, 0, radius, attenuation) for x, y, _, radius, attenuation in MARKERS]


@pytest.mark.parametrize(
    ("shape", "flags", "center"),
    [
        ({"shift": (3, 0)}, [], 30.5),
        ({"offset": 3}, ["--axis-offset=3"], 30.5),
        ({"shift": (-1.25, 2.4)}, ["--center-row=17.9"], 26.25),
        ({"shift": (2, 0), "tilt": 4}, ["--detector-tilt=4"], 29.5),
        ({"lamino": 20}, ["--lamino-angle=20"], 27.5),
    ],
)
@pytest.mark.parametrize("algorithm", ["fdk", "cgls"])
def test_each_flag_of_a_cone_has_its_sign_and_unit(
    program, device, shape, flags, center, algorithm
):
    write_orbit(TURN, **shape)
    steps = ["--iterations=6", "--volume-size=44,44,24"] if algorithm == "cgls" else []
    result = program.json(*RUN, *CONE, *flags, "--algorithm", algorithm, *steps, "--device", device)
    assert result["center"] == pytest.approx(center, abs=0.25)
    assert (result["geometry"], result["warnings"]) == ("cone", [])
    assert worst_miss() < 0.2


@pytest.mark.parametrize(
    ("shape", "flags"),
    [
        ({"tilt": -5, "shift": (1.5, 2)}, ["--detector-tilt=-5", "--center-row=17.5"]),
        ({"lamino": -25, "shift": (1.5, 0)}, ["--lamino-angle=-25"]),
    ],
)
def test_a_parallel_beam_may_be_tilted_or_tipped(program, device, shape, flags):
    write_orbit(TURN, source=None, **shape)
    result = program.json(*RUN, *flags, "--device", device)
    assert (result["center"], result["warnings"]) == (pytest.approx(29, abs=0.25), [])
    assert worst_miss() < 0.2


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [([], 1e-4), (["--detector-tilt=2"], 1e-4), (["--algorithm=sirt", "--iterations=3"], 0)],
)
def test_some_slices_of_a_cone_are_those_of_the_whole(program, device, flags, tolerance):
    write_orbit(TURN, rows=70)
    flags = [*CONE, *flags, "--center=27.5", "--volume-size=30,30", "--precision=fp32"]
    whole = program.json(*RUN, *flags, "--device", device)
    volume = read_volume()
    part = program.json(*RUN, *flags, "--slices=37:41", "--device", device)
    assert part["origin"][0] == whole["origin"][0] + 37
    assert relative_error(read_volume(), volume[37:41]) <= tolerance


def test_any_box_holds_the_markers_where_they_are(program):
    write_orbit(TURN)
    box = ["--voxel-size=0.7,0.9,1.25", "--volume-size=61,47,21", "--volume-center=1,2mm,-500um"]
    result = program.json(*RUN, *CONE, *box)
    assert (result["shape"], result["voxel_size"]) == ([21, 47, 61], [1.25, 0.9, 0.7])
    assert result["origin"] == pytest.approx([-13, -18.7, -20])
    assert worst_miss() < 0.1

    write_orbit(TURN, source=None)
    program.json(*RUN, "--pixel-size=1mm", *box)
    assert worst_miss() < 0.1
    program.json(*RUN)
    volume = read_volume()
    program.json(*RUN, "--volume-size=56,56,6", "--volume-center=0,0,4")
    assert relative_error(read_volume(), volume[17:23]) < 5e-3


def test_a_slab_that_falls_on_the_rows_has_them_all(program):
    write_orbit(TURN, source=None)
    program.json(*RUN, "--center=27.5", "--precision=fp32")
    volume = read_volume()
    program.json(
        *RUN, "--center=27.5", "--precision=fp32", "--volume-size=56,56,36", "--slices=2:34"
    )
    assert relative_error(read_volume(), volume) < 1e-4


def test_a_box_that_misses_the_sample_or_the_rays_is_named(program):
    write_orbit(TURN)
    solver = [*CONE, "--algorithm=sirt", "--iterations=1"]
    solver += ["--volume-size=56,56,4", "--no-extend-volume"]
    (warning,) = program.json(*RUN, *solver)["warnings"]
    assert "reaches past the volume" in warning
    for flag in ("--center-row=500", "--volume-center=0,0,90"):
        flags = *CONE, flag, "--align=off"
        program.refuses(*RUN, *flags, naming=["no ray meets the volume", "32 x 56"])
        assert "would refuse" in program.json("info", "scan.h5", *flags)["warnings"][-1]


def test_an_offset_detector_wants_a_full_turn(program):
    write_orbit(np.arange(0, 340, 2.0), [(0, 0, 0, 25, 0.02)], rows=1, shift=(-15, 0))
    result = program.json(*RUN, *FAN, "--center=12.5")
    assert result["weights"] == "offset-detector"
    assert ["takes a full turn" in warning for warning in result["warnings"]] == [True]


def test_the_default_voxel_is_told(program):
    write_orbit(TURN)
    done = program.run(
        *RUN, *CONE, "--source-distance=100", "--detector-distance=600", "--pixel-size=7"
    )
    assert "magnification 7, so a pixel is 1 mm at the axis" in done.stderr
    assert "voxel 1 mm" in done.stderr
    (warning,) = program.json(*RUN, *CONE[:3])["warnings"]
    assert "distances are taken as pixels" in warning


def test_small_voxels_are_supersampled(program):
    write_scan(integrals=line_integrals([(0, 0, None, 10, 0.02)], rows=1, columns=32, center=15.5))
    flags = ["--algorithm=cgls", "--iterations=8", "--voxel-size=0.25", "--center=15.5"]
    flags.append("--projector=direct")
    assert "supersampling 3" in program.run(*RUN, *flags).stderr
    smooth = read_volume()[0, 44:84, 44:84]
    program.json(*RUN, *flags, "--supersampling=1")
    assert smooth.mean() == pytest.approx(0.02, rel=0.01)
    assert smooth.std() < read_volume()[0, 44:84, 44:84].std() / 2


@pytest.mark.parametrize("arc", [360, 220])
def test_a_fan_turns_either_way_and_the_wrong_way_is_cured(program, arc):
    degrees = np.arange(0, -arc, -2.0)
    write_orbit(degrees, DISCS, rows=1, shift=(1.3, 0))
    result = program.json(*RUN, *FAN)
    assert result["weights"] == ("full-turn" if arc == 360 else "short-scan")
    assert result["warnings"] == []
    assert worst_miss(balls=DISCS) < 0.1
    right = read_volume()

    write_scan(integrals=chords(orbit(degrees, shift=(1.3, 0)), DISCS, rows=1), theta=-degrees)
    assert program.json(*RUN, *FAN)["applied"] == ["reverse-rotation"]
    assert worst_miss(balls=DISCS) < 0.1
    assert program.json(*RUN, *FAN, "--reverse-rotation")["warnings"] == []
    assert np.array_equal(read_volume(), right)


def test_the_weights_are_told_and_a_short_arc_draws_a_warning(program):
    write_orbit(np.append(np.arange(0, 361, 4.0), [1.0, 2.0]), DISCS, rows=1)
    told = program.run(*RUN, *FAN).stderr
    assert "a full turn, over 360 degrees of uneven steps; views that repeat an angle: 1" in told
    write_orbit(np.arange(0, 190, 2.0), DISCS, rows=1)
    for command in (RUN, ("info", "scan.h5")):
        (warning,) = program.json(*command, *FAN, "--center=27.5")["warnings"]
        assert "cover 190.0 degrees, and this geometry needs 201.1" in warning


def test_two_opposite_arcs_are_no_full_turn(program):
    write_orbit(np.r_[0:88:2, 180:268:2] * 1.0, DISCS, rows=1)
    (warning,) = program.json(*RUN, *FAN, "--center=27.5")["warnings"]
    assert "88.0 degrees without a gap" in warning
    write_orbit(np.r_[0:180:1, 180:360:15] * 1.0, DISCS, rows=1)
    result = program.json(*RUN, *FAN, "--center=27.5")
    assert result["weights"] == "full-turn"
    assert ["15.0 degrees apart" in warning for warning in result["warnings"]] == [True]


@pytest.mark.parametrize("source", [150, None])
@pytest.mark.parametrize("numbers", [6, 12])
def test_vectors_on_a_circle_give_the_orbit_s_volume(program, source, numbers):
    vectors = orbit(TURN, source, shift=(1.5, 0))
    integrals = chords(vectors, DISCS, rows=3, parallel=not source)
    integrals[7] = np.inf  # a blank view takes its vector with it
    write_scan(
        integrals=integrals, theta=TURN, data_dark=None, data=np.uint16(50000 * np.exp(-integrals))
    )
    beam = (FAN if numbers == 6 else CONE) if source else ["--pixel-size=1mm"]
    program.json(*RUN, *beam, "--center=29", "--precision=fp32")
    volume = read_volume()
    np.savetxt("v.txt", vectors[:, [0, 1, 3, 4, 6, 7]] if numbers == 6 else vectors)
    kind = "cone-vec" if source else "parallel-vec"
    program.json(*RUN, "--geometry", kind, "--vectors=v.txt", "--precision=fp32")
    assert relative_error(read_volume(), volume) < 1e-4


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--slices=2:5"],
        ["--rows=1:11"],
        ["--rows=0:7"],
        ["--bin=2"],
        ["--flip-rows"],
        ["--voxel-size=1,1,0.7"],
        ["--algorithm=sirt", "--iterations=3", "--slices=7:9"],
    ],
)
def test_level_parallel_vectors_give_what_nearly_level_ones_do(program, flags):
    """Only the first are a stack. Their rows are taller than their columns are wide."""
    vectors = orbit(TURN, None, shift=(1.5, 0))
    vectors[:, 11] = 1.5
    write_scan(integrals=chords(vectors, rows=12, parallel=True), theta=None)
    volumes, heights = [], []
    for vectors[0, 5] in 0, 1e-9:
        np.savetxt("v.txt", vectors)
        program.json(*RUN, "--geometry=parallel-vec", "--vectors=v.txt", "--device=cpu", *flags)
        with h5py.File("out.h5") as file:
            volumes.append(file["exchange/data"][:])
            heights.append(file["entry/data/z"][:])
    assert heights[0] == pytest.approx(heights[1], abs=1e-6)
    assert relative_error(*volumes) < 1e-4


def vector_lines():
    vectors = orbit(TURN, shift=(1.5, 0))
    write_scan(integrals=chords(vectors, rows=2), theta=None)
    return [" ".join(f"{number:.6f}" for number in view) for view in vectors]


VECTORS = (*RUN, "--geometry=cone-vec", "--vectors=v.txt", "--volume-size=20,20", "--device=cpu")


def test_a_vector_file_is_read_as_people_save_it(program):
    text = "\n".join(vector_lines())
    Path("v.txt").write_text(text)
    program.json(*VECTORS)
    volume = read_volume()
    commas = text.replace(".", ",")
    for variant in [
        "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n",
        "Scan 12, taken on 3 May\n\nsx,sy,sz\n" + text.replace(" ", ",").replace("\n", "\r"),
        "# source, detector, u, v\n" + text.replace(" ", ", ").replace("\n", " # a view\n\n"),
        commas.replace(" ", ";"),
        commas.replace(" ", "\t"),
        commas,
        '"' + commas.replace(" ", '","').replace("\n", '"\n"') + '"',
    ]:
        Path("v.txt").write_bytes(variant.encode())
        program.json(*VECTORS)
        assert np.array_equal(read_volume(), volume)


@pytest.mark.parametrize(
    ("line", "naming"),
    [
        ("", ["v.txt has 89 vectors", "90 views"]),
        ("#DIV/0! -150 0 0 150 0 2 0 0 0 0 2", ["line 5", '"#DIV/0!" is not a number']),
        ("1 2 3", ["line 5", "3 numbers", "line 1 has 12"]),
        ("0 -150 0 0 150 0 2 0 0 0 O 2", ["line 5", '"O" is not a number']),
        ("0 -150 0 0 150 0 nan 0 0 0 0 2", ["v.txt: view 4", "column step is (nan, 0, 0)"]),
        ("0 -150 0 0 150 0 2 0 0 0 0 0", ["view 4", "row step is (0, 0, 0)"]),
        ("0 -1,500 0 0 150 0 2 0 0 0 0 2", ["line 5 has a comma within a number"]),
        ("0 -3 0 0 150 0 2 0 0 0 0 2", ["view 4", "(0, -3, 0) is inside the volume"]),
    ],
)
def test_a_bad_vector_is_named(program, line, naming):
    lines = vector_lines()
    lines[4] = line
    Path("v.txt").write_text("\n".join(lines))
    program.refuses(*VECTORS, "--algorithm=cgls", naming=naming)


def test_the_devices_agree_in_fp32(program, device):
    distances = ["--source-distance=3", "--detector-distance=0.5"]
    cone = ["--geometry=cone", *distances]
    for geometry in ([], ["--geometry=fan", *distances], cone, [*cone, "--detector-tilt=0.2"]):
        write_scan(integrals=line_integrals([(20, 9, None, 9, 0.02), (-30, 4, None, 5, 0.05)]))
        flags = [*geometry, "--pixel-size=0.009", f"--voxel-size={2 / 256}", "--center=63.5"]
        flags.append("--align=off")  # the views are a parallel beam's, whatever the flags say
        for algorithm in (["--algorithm=fbp"], ["--algorithm=sirt", "--iterations=3"]):
            program.json(
                *RUN, *flags, *algorithm, "--device=cpu", "--threads=1", "--projector=direct"
            )
            volume = read_volume()
            program.json(*RUN, *flags, *algorithm, "--precision=fp32", "--device", device)
            assert relative_error(read_volume(), volume) <= (1e-4 if device == "cuda" else 0)


def test_a_ball_has_its_value(program, device):
    write_orbit(TURN, [(0, 0, 0, 18, 0.02)], rows=41)
    program.json(*RUN, *CONE, "--device", device)
    assert disc_mean(read_volume()[20:21], 18) == pytest.approx(0.02, rel=0.01)


@pytest.mark.parametrize("precision", ["mixed", "fp32"])
def test_the_helsinki_disc_matches_its_owners_reconstruction(
    program, real_scans, device, precision
):
    scan = real_scans / "htc2022_ta.h5"
    flags = ["--geometry=fan", "--source-distance=410.66", "--detector-distance=143.08"]
    flags += ["--pixel-size=0.2", "--input-kind=attenuation"]
    assert program.json("info", scan, *flags)["center"] == pytest.approx(279.5, abs=0.25)
    flags += [
        "--center=279.5",
        "--volume-size=512,512",
        "--device",
        device,
        "--precision",
        precision,
    ]
    result = program.json("reconstruct", scan, "-o", "out.h5", *flags)
    assert (result["advised"], len(result["warnings"])) == (["rings", "beam-hardening"], 2)
    with h5py.File(real_scans / "htc2022_ta_reference.h5") as file:
        reference = file["exchange/data"][0]
    inside = np.hypot(*(np.indices((512, 512)) - 255.5)) < 256
    assert relative_error(read_volume()[0][inside], reference[inside]) < 0.01
