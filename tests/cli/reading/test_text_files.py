"""Text files as people and spreadsheets save them. Each seed draws one way of doing so, and the
result must be the clean file's."""

import random
from pathlib import Path

import cones
import h5py
import numpy as np
import pytest
from facilities import COUNTS, corrected, exchange, save
from scans import write_scan

SEEDS = range(12)


def save_as_people_do(seed, rows, title):
    draw = random.Random(seed)
    separator = draw.choice([",", ", ", ";", "\t", " ", "  "])
    decimal = "." if "," in separator else draw.choice(".,")
    lines = [separator.join(cell.replace(".", decimal) for cell in row) for row in rows]
    if draw.random() < 0.3:
        lines = [line + separator for line in lines]
    for _ in range(draw.randrange(3)):
        lines.insert(draw.randrange(len(lines)), draw.choice(["", " ", "# checked"]))
    lines[:0] = draw.choice([[], [title], [title, ""]])
    end = draw.choice(["\n", "\r\n", "\r"])
    text = draw.choice(["", "\ufeff"]) + end.join(lines) + draw.choice(["", end, 2 * end])
    Path("file.txt").write_bytes(text.encode())
    return "file.txt"


def cells(values):
    return [[f"{value:.4f}" for value in row] for row in values]


@pytest.mark.parametrize("seed", SEEDS)
def test_angle_files(program, seed):
    degrees = np.round(-90 + 3 * np.arange(60) + np.random.default_rng(seed).random(60), 4)
    rows = [
        cells(degrees[:, None]),
        cells([degrees]),
        [[str(i), f"{a}"] for i, a in enumerate(degrees)],
    ]
    path = save_as_people_do(seed, rows[seed % 3], "Angles of scan 12, in degrees")
    assert corrected(program, save("scan.h5", exchange()), "--angles", path)[1] == pytest.approx(
        degrees
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_vector_files(program, seed):
    vectors = np.round(cones.orbit(np.random.default_rng(seed).uniform(0, 360, 60)), 4)
    path = save_as_people_do(seed, cells(vectors), "source detector u v")
    program.json(
        "preprocess",
        save("scan.h5", exchange()),
        "-o",
        "pre.h5",
        "--geometry=cone-vec",
        "--vectors",
        path,
    )
    with h5py.File("pre.h5") as file:
        assert file["geometry/vectors"][:] == pytest.approx(vectors)


def settings_from(program, *flags):
    program.json("reconstruct", "scan.h5", "-o", "out.h5", "--overwrite", *flags)
    with h5py.File("out.h5") as file:
        return {name: value[()] for name, value in file["entry/reconstruction/parameters"].items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_config_files(program, seed):
    save("scan.h5", exchange())
    rows = [["center", "24.25"], ["filter", "hann"], ["zingers", "true"], ["pixel-size", "6.5um"]]
    rows += [["views", "0:60:2"], ["min", "-0.5"]]
    random.Random(seed).shuffle(rows)
    written = [[f"{name} = {value}"] for name, value in rows] if seed % 2 else rows
    path = save_as_people_do(seed, written, "Settings for tonight, 12 March")
    flags = [f"--{name}={value}" for name, value in rows]
    assert settings_from(program, "--config", path) == settings_from(program, *flags)


def test_flags_beat_the_config_file_which_beats_the_scan(program):
    pixel = {"measurement/instrument/detection_system/objective/resolution": ([2.0], "um")}
    save("scan.h5", exchange() | pixel)
    Path("a#1.txt").write_text("\n".join(str(3 * view) for view in range(60)))
    Path("c.ini").write_text(
        "[scan]\npixel_size = 4um  # measured\nFilter: Hann\nzingers\nangles = a#1.txt\n"
        'volume-center = 0,01;-0,02\nvolume-size = "20,30"\n'
    )
    settings = settings_from(program, "--filter=cosine", "--config=c.ini", "--no-zingers")
    assert (settings["pixel_size"], settings["filter"], settings["zingers"]) == (
        0.004,
        b"cosine",
        b"false",
    )
    assert (settings["volume_center"], settings["volume_size"]) == (b"0.01,-0.02,0", b"20,30,5")


@pytest.mark.parametrize(
    ("flag", "text", "naming"),
    [
        ("--config", "filtr = hann", ["line 1", 'no setting "filtr"']),
        ("--config", "filtr,hann\nbin,2", ["line 1", 'no setting "filtr"']),
        ("--config", "Pixel size;0,65\nbin;2", ["line 1", "such as pixel-size"]),
        ("--config", "sep=;\nbin;two", ["line 2", "--bin"]),
        ("--config", "bin = 2\nSome notes", ["line 2", "starts with #"]),
        ("--config", "center = 1,023", ["decimals or thousands"]),
        ("--config", "bin = two", ["line 1", "--bin"]),
        ("--config", "bin = 2\nbin = 3", ["line 2", "keep one"]),
        ("--config", "Just a title", ["no setting"]),
        ("--config", "#" * 2**20 + "\n", ["limit of 1 MiB"]),
        ("--angles", "".join(f"{i},{3 * i}\n" for i in range(60)), ["may be a decimal mark"]),
        ("--angles", "0 5\n3 5\n", ["2 numbers on a line"]),
        ("--angles", "0\n3\nsix\n", ["line 3", '"six"']),
        ("--angles", "0\n3,5\n6.5\n", ["line 2"]),
        ("--angles", "0\n3\n", ["2 angles", "60 views"]),
        ("--angles", "angle (deg),time (s)\n0,0.5\n1,1.7\n", ["2 angles", "60 views"]),
        ("--angles", "0deg\n3deg\n", ['"3deg"', "no unit"]),
        ("--shifts", "x (\u00b5m),y (\u00b5m)\n" + "1,2\n" * 60, ["stored pixels"]),
        ("--shifts", "0.5\n" * 60, ["60 lines of 1", "columns and in rows"]),
        ("--shifts", "nan 0\n" * 60, ["view 0", "nan"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_ambiguous_or_wrong_is_named(program, flag, text, naming):
    Path("file.txt").write_text(text)
    write_scan(integrals=np.zeros(COUNTS.shape))
    program.refuses("info", "scan.h5", flag, "file.txt", naming=["file.txt", *naming])


def test_preprocess_refuses_vectors_that_are_not_finite(program):
    save("scan.h5", exchange())
    Path("v.txt").write_text("0 1 0 0 1 0\n" * 59 + "nan 1 0 0 1 0\n")
    flags = ["--geometry=parallel-vec", "--vectors=v.txt"]
    program.refuses("preprocess", "scan.h5", "-o", "o.h5", *flags, naming=["v.txt", "view 59"])


@pytest.mark.parametrize("line", ["{angle}\u00b0", "{view}:\t{angle}", "{view};{angle}\u00b0"])
def test_angles_with_typeset_signs(program, line):
    degrees = 3 * np.arange(60) - 89.5
    text = "\n".join(line.format(view=view, angle=angle) for view, angle in enumerate(degrees))
    Path("a.txt").write_bytes(text.replace("-", "\u2212").replace(".", ",").encode())
    scan = save("scan.h5", exchange())
    assert corrected(program, scan, "--angles=a.txt")[1] == pytest.approx(degrees)


@pytest.mark.parametrize("heading", ["view,dy,dx", "n yshift xshift", "n;deltaZ;deltaX", "i v u"])
@pytest.mark.lengthy
def test_numbered_shifts_with_rows_first(program, heading):
    shifts = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    np.savetxt("plain.txt", shifts)
    np.savetxt("other.txt", np.c_[1:61, shifts[:, ::-1]], header=heading, comments="")
    scan = save("scan.h5", exchange())
    plain, other = (corrected(program, scan, f"--shifts={n}.txt")[0] for n in ("plain", "other"))
    assert (plain == other).all()
