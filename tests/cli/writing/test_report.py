"""The page of --report, and what sweeps and batches make of the misfit."""

import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from conftest import BIN
from pages import NASTY, Page, column
from scans import read_volume
from stages import Stage


def test_the_cuts_are_those_of_the_volume_in_any_slabs(program, device):
    Stage(columns=48, rows=40, views=20).write()
    words = "reconstruct", "scan.h5", "--device", device, "--volume-size=48,40", "--pixel-size=2um"
    limit = program.limit_for(
        words, "--memory-limit" if device == "cpu" else "--gpu-memory-limit", slabs=2
    )
    flag = "--memory-limit" if device == "cpu" else "--gpu-memory-limit"
    program.json(*words, "-o", "out.h5", "--report=index.html", flag, limit)
    page, volume = Page("."), read_volume()
    for picture, cut in zip(
        page.pictures(), (volume[20], volume[:, 20], volume[:, :, 24]), strict=True
    ):
        assert np.corrcoef(picture.ravel(), cut.ravel())[0, 1] > 0.99
    bars = [tag["style"] for tag in page.all("div", "style")]
    assert bars == ["width: 20.83%", "width: 20.83%", "width: 25%"]
    assert page.text.count("20 µm") == 3
    assert page.fetches_nothing()
    assert "Before" not in page.text


def test_a_cure_is_shown_and_the_command_repeats_the_run(program, monkeypatch):
    Stage("full", columns=48, jitter=1.5).write(NASTY + ".h5")
    program.json(
        "reconstruct",
        NASTY + ".h5",
        "-o",
        "out.h5",
        "--filter=hann",
        "--zingers",
        "--report=index.html",
    )
    page, volume = Page("."), read_volume()
    before, after = (np.abs(np.diff(picture)).max() for picture in page.pictures()[3:])
    assert after > 1.3 * before
    assert (page.all("script"), len(page.all("path"))) == ([], 4)
    Path("out.h5").unlink()
    command = page.text.split("To repeat the run")[1]
    subprocess.run(["/bin/sh", "-c", command], check=True, env={"PATH": str(BIN)})
    assert np.array_equal(read_volume(), volume)
    assert not Path("d").exists()


def test_a_browser_lays_it_out(program, plain_build):
    if not shutil.which("chromium"):
        pytest.skip("there is no chromium")
    Stage(columns=32, rows=16).write()
    program.json("reconstruct", "scan.h5", "-o", "out.h5", "--report=index.html")
    probe = """<script>onload = () => { document.title = [...document.images].map((image) =>
        [image.naturalWidth, Math.round(image.width / image.height),
         Math.round(32 * image.nextElementSibling.offsetWidth / image.width)]).join(" ") }
        </script>"""
    Path("probed.html").write_text(Path("index.html").read_text() + probe)
    flags = "--headless", "--no-sandbox", "--user-data-dir=profile", "--dump-dom"
    shown = subprocess.run(
        ["chromium", *flags, "probed.html"], capture_output=True, text=True, check=True
    )
    assert "<title>32,1,10 32,2,10 32,2,10</title>" in shown.stdout


def test_only_an_earlier_report_is_replaced(program):
    Stage(columns=32).write()
    words = "reconstruct", "scan.h5", "-o", "out.h5", "--overwrite"
    for _ in range(2):
        program.json(*words, "--report=index.html")
    Path("index.html").write_text("<html>my own</html>")
    program.refuses(*words, "--report=index.html", naming=["index.html"])
    program.refuses(*words, "--report=page.pdf", naming=["page.pdf", ".html"])
    program.refuses(*words, "--report=gone/page.html", naming=["gone/page.html"])
    program.json(*words, "--report=dry.html", "--dry-run")
    assert not Path("dry.html").exists()


def test_a_batch_ranks_by_misfit_and_links_each_page(program):
    for name, jitter in ("a", 0), ("b #?", 1.5), ("c", 0.5):
        Stage("full", columns=40, jitter=jitter).write(f"{name}.h5")
    program.json("batch", "a.h5", "b #?.h5", "c.h5", "-o", "out", "--align=off", "--center=19.5")
    assert np.argsort(column("misfit")).tolist() == [0, 2, 1]
    links = [unquote(tag["href"]) for tag in Page().all("a") if tag["href"][0] != "#"]
    assert links == [f"reports/{name}.h5.html" for name in ("b #?", "c", "a")]
    assert all("Three cuts" in Path("out", link).read_text() for link in links)


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("fault", "varied", "best"),
    [
        (
            {"kind": "rod", "tilt": 0.5, "rows": 100},
            "detector-tilt=0:1:0.25",
            "--detector-tilt=0.5",
        ),
        ({"kind": "cone", "center_row": 8}, "center-row=10.5:42.5:8", "--center-row=26.5"),
        ({"kind": "cone", "tilt": 1, "jitter": 1}, "detector-tilt=-1:3:1", "--detector-tilt=1"),
    ],
)
def test_a_sweep_of_the_geometry_names_the_true_value(program, fault, varied, best):
    stage = Stage(**fault).write()
    result = program.json("sweep", "scan.h5", "-o", "out", *stage.flags, "--vary", varied)
    assert (result["best"]["flags"], result["best"]["by"]) == (best, "holdout_error")
    assert result["warnings"] == []
    assert column("holdout_error").min() < 0.05


@pytest.mark.lengthy
def test_a_wrong_first_distance_does_not_lead_a_sweep(program):
    stage = Stage("cone", 3, 48, is_reversed=True, jitter=0.5).write()
    varied = f"--vary=source-distance=2000,{stage.source},70"
    best = program.json("sweep", "scan.h5", "-o", "out", *stage.flags, varied)["best"]
    assert best["row"] == 1


def test_a_sweeps_points_share_the_fit(program):
    Stage("full", columns=48, jitter=1).write()
    done = program.run(
        "sweep", "scan.h5", "-o", "out", "--vary=rings=off,dead", "--vary=filter=ramp,hann"
    )
    assert done.stderr.count("fitted --center") == 1
    program.json("reconstruct", "scan.h5", "-o", "out.h5", "--slices=14:15", "--rings=dead")
    assert abs(read_volume("out/sweep.h5")[2] - read_volume()).max() < 1e-5
