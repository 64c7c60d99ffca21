"""Runs the commands of docs/walkthroughs.md as they stand, on simulated scans with faults.

With ASTRA_C_PICTURES=docs/images, it also draws that page's pictures again.
"""

import os
import re
import subprocess
from pathlib import Path

import h5py
import mrcfile
import nrrd
import numpy as np
import pytest
import slurm
import zarr
from matplotlib.figure import Figure
from matplotlib.image import imread
from scanners import write_frames, write_mrc, write_text
from scans import read_volume, relative_error, write_scan
from scipy.ndimage import gaussian_filter

PAGE = Path(__file__).parents[3] / "docs/walkthroughs.md"
PICTURES = os.environ.get("ASTRA_C_PICTURES") and Path(os.environ["ASTRA_C_PICTURES"]).resolve()

pytestmark = pytest.mark.lengthy


def follow(program, heading, cluster=None):
    (section,) = [text for text in PAGE.read_text().split("\n## ") if text.startswith(heading)]
    path = f"{Path(program.command('reconstruct')[0]).parent}:{os.environ['PATH']}"
    environment = (cluster.environment if cluster else os.environ) | {"PATH": path}
    for commands in re.findall(r"```sh\n(.*?)```", section, re.DOTALL):
        done = subprocess.run(
            ["bash", "-ec", commands], env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        if cluster:
            cluster.drain()


def draw(name, pictures, white=None):
    if not PICTURES:
        return
    figure = Figure(
        figsize=(min(3.2 * len(pictures), 10), 3.4 - len(pictures) // 4), layout="constrained"
    )
    for axes, (title, picture) in zip(
        figure.subplots(1, len(pictures)), pictures.items(), strict=True
    ):
        axes.imshow(picture, cmap="gray", vmax=white)
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    figure.savefig(PICTURES / f"walk-{name}.png", dpi=80)


def previews(*names):
    return {name: imread(name) for name in names}


def simulated(program, flags, path="true.h5"):
    """The transmission, and the true volume."""
    program.json("simulate", "-o", path, *flags.split())
    with h5py.File(path) as file:
        counts, flat, dark = (file[f"exchange/data{end}"][:] for end in ("", "_white", "_dark"))
        return (counts - 1.0 * dark) / (flat - 1.0 * dark), file["simulation/volume"][:]


def blurred_error(volume, truth, sigma=1):
    return relative_error(*(gaussian_filter(np.float64(v), sigma) for v in (volume, truth)))


def test_a_synchrotron_scan(program):
    flags = "--columns 256 --rows 8 --views 400 --center 131.3 --photons 20000"
    _, truth = simulated(program, flags, "scan.h5")
    program.json("reconstruct", "scan.h5", "-o", "clean.h5", "--slices=4:5")
    gains = np.random.default_rng(0).normal(1, 0.015, (8, 256))
    with h5py.File("scan.h5", "r+") as file:
        file["exchange/data"][...] = file["exchange/data"][:] * gains
    follow(program, "A synchrotron scan")
    volume = zarr.open("volume.zarr/0")[:]
    assert relative_error(read_volume("try.h5")[0], volume[4]) < 1e-3
    clean, plain = read_volume("clean.h5"), read_volume("plain.h5")
    assert relative_error(volume[4], clean) < relative_error(plain, clean) / 4
    assert blurred_error(volume, truth) < 0.03
    assert "rings" in Path("volume.html").read_text()
    draw("synchrotron", previews("plain.png", "try.png"))


def test_a_lab_cone(program):
    geometry = "--geometry cone --source-distance 8 --detector-distance 8 --pixel-size 0.02"
    shown, truth = simulated(program, f"{geometry} --columns 128 --rows 96 --views 180 --center 65")
    two_energies = (shown**0.4 + shown**3) / 2
    write_frames("part/part_{:04}.tif", np.round(50000 * two_energies).astype("u2"))
    log = """[System]
Scanner=SkyScan1272
Camera Pixel Size (um)=20.0
[Acquisition]
Filename Prefix=part_
Number Of Files=180
Number Of Rows=96
Number Of Columns=128
Camera binning=1x1
Optical Axis (line)=47.5
Camera to Source (mm)=16
Object to Source (mm)=8
Rotation Step (deg)=2
Rotation Direction=CC
Reference Intensity=50000
"""
    write_text("part/part_.log", log)
    follow(program, "A lab cone")
    stored, header = nrrd.read("part.nhdr", index_order="C")
    assert np.diag(header["space directions"]) == pytest.approx([0.01] * 3)
    volume = stored * float(header["scale_factor"]) + float(header["add_offset"])
    errors = [
        blurred_error(v * truth.sum() / v.sum(), truth) for v in (read_volume("plain.h5"), volume)
    ]
    assert errors[1] < min(errors[0] / 2, 0.05)
    draw("lab", previews("plain.png", "part.png"))


def test_a_tilt_series(program):
    degrees = np.arange(-70, 71, 2.0)
    write_scan("like.h5", np.zeros((len(degrees), 48, 96)), theta=degrees)
    shown, truth = simulated(program, "--like like.h5 --phantom balls --objects 40 --photons 2000")
    shifts = np.random.default_rng(1).integers(-2, 3, len(degrees))
    frames = [np.roll(frame, shift, 1) for frame, shift in zip(shown, shifts, strict=True)]
    write_mrc("cell.mrc", np.round(2000 * np.array(frames)).astype("u2"), angstroms=1e5)
    np.savetxt("cell.rawtlt", degrees)
    follow(program, "A tilt series")
    error = blurred_error(mrcfile.read("tomogram.mrc"), truth)
    assert error < min(blurred_error(read_volume("plain.h5"), truth) / 2, 0.2)
    draw("tilt", previews("plain.png", "tomogram.png"))


def test_a_sweep_on_a_cluster(program):
    if slurm.lacking():
        pytest.skip(f"there is no {slurm.lacking()[0]}")
    _, truth = simulated(program, "--columns 128 --rows 2 --views 90 --photons 5000", "noisy.h5")
    with slurm.private_cluster(program.preloading("loopback")) as cluster:
        follow(program, "A sweep on a cluster", cluster)
    points = read_volume("tries/sweep.h5")[:, 0]
    errors = [relative_error(point, truth[1]) for point in points]
    assert relative_error(read_volume("volume.h5")[1], truth[1]) < 1.1 * min(errors) < errors[1]
    draw(
        "sweep",
        {f"regularization={4**i}": point for i, point in enumerate(points[1::2])},
        truth.max(),
    )
