"""The pictures of reconstructions in the README and the manual."""

from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
from artefacts import ARTEFACTS
from machine import Machine
from matplotlib.figure import Figure
from matplotlib.image import imread


def middle_of(machine: Machine, name: str, path: str = "exchange/data") -> Any:
    with h5py.File(machine.folder / name) as file:
        return file[path][len(file[path]) // 2]


def run(machine: Machine, line: str) -> None:
    is_file = (".h5", ".png")
    words = (machine.folder / word if word.endswith(is_file) else word for word in line.split())
    machine.run(*words, "--overwrite")


def banner(machine: Machine) -> Figure:
    """A simulated scan on its way to labelled grains."""
    sizes = "--columns 256 --rows 128 --views 90 --photons 1000"
    run(machine, f"simulate -o scan.h5 --phantom balls --objects 400 --geometry cone {sizes}")
    run(machine, "reconstruct scan.h5 -o fdk.h5 --filter shepp-logan")
    run(machine, "reconstruct scan.h5 -o tv.h5 --algorithm tv --min 0")
    run(machine, "segment tv.h5 -o grains.h5 --split --preview grains.png")
    pictures = {
        "One of 90 cone-beam views": middle_of(machine, "scan.h5"),
        "FDK": middle_of(machine, "fdk.h5"),
        "TV": middle_of(machine, "tv.h5"),
        "Segmented": imread(machine.folder / "grains.png"),
    }
    aspects = [picture.shape[1] / picture.shape[0] for picture in pictures.values()]
    figure = Figure(figsize=(10, 2.25), layout="constrained")
    panels = figure.subplots(1, len(pictures), width_ratios=aspects)
    for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
        greys = (0, np.max(pictures["TV"])) if title in ("FDK", "TV") else (None, None)
        axes.imshow(picture, cmap="gray", vmin=greys[0], vmax=greys[1])
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    return figure


def solver_pictures(machine: Machine) -> Figure:
    """A simulated scan of few views, by each algorithm."""
    run(machine, "simulate -o scan.h5 --photons 10000 --columns 256 --rows 1 --views 60")
    truth = middle_of(machine, "scan.h5", "simulation/volume")
    images = {"The pebble": truth}
    for flags in (
        "fbp --filter hann",
        "sirt --min 0 --iterations auto",
        "mlem --iterations auto",
        "lbfgs --min 0",
        "tv --min 0",
    ):
        run(machine, f"reconstruct scan.h5 -o out.h5 --center 127.5 --algorithm {flags}")
        image = middle_of(machine, "out.h5")
        images[f"{flags}: {np.linalg.norm(image - truth) / np.linalg.norm(truth):.1%}"] = image
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(2, 3).flat, images.items(), strict=True):
        axes.imshow(image, cmap="gray", vmin=0, vmax=truth.max(), origin="lower")
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    return figure


PICTURES: dict[str, Callable[[Machine], Figure]] = {
    "banner": banner,
    "solver-pictures": solver_pictures,
    **{f"artefact-{name}": draw for name, draw in ARTEFACTS.items()},
}
