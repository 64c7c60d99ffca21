"""Draws the figures of docs/solvers.md. It needs Matplotlib, and all that measure_solvers.py does.

errors    each solver's error against time, from `measure_solvers.py speed --curves FILE`
pictures  a simulated scan of few views, by each algorithm
"""

import argparse
import json
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
from matplotlib.figure import Figure
from measure_solvers import Scan

TITLES = {"parallel": "P512, parallel beam", "cone": "C512, cone beam"}
LABELS = {"mlem": "mlem, 16 subsets", "tv": "tv, min 0", "lbfgs": "lbfgs, min 0"}
PICTURES = [
    "fbp --filter hann",
    "sirt --min 0 --iterations auto",
    "mlem --iterations auto",
    "lbfgs --min 0",
    "tv --min 0",
]


def errors(given: argparse.Namespace) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (beam, curves) in zip(
        panels, json.loads(given.curves.read_text()).items(), strict=True
    ):
        for name, points in curves.items():
            axes.loglog(*np.transpose(points), ".-", markersize=3, label=LABELS.get(name, name))
        axes.axhline(min(error for _, error in curves["sirt"]), color="grey", linestyle=":")
        axes.set(title=TITLES[beam], xlabel="Seconds")
        axes.set_yticks([0.02, 0.05, 0.1, 0.2, 0.5])
        axes.minorticks_off()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
    panels[0].set_ylabel("Relative L2 error")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def pictures(given: argparse.Namespace) -> Figure:
    with closing(Scan(given.bin, "parallel", "--columns=256", "--rows=1", "--views=60")) as scan:
        with h5py.File(scan.path) as file:
            truth = file["simulation/volume"][0]
        images = {"The pebble": truth}
        for flags in PICTURES:
            error, _ = scan.error_of("--algorithm", *flags.split())
            with h5py.File(scan.result) as file:
                images[f"{flags}: {error:.1%}"] = file["exchange/data"][0]
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(2, 3).flat, images.items(), strict=True):
        axes.imshow(image, cmap="gray", vmin=0, vmax=truth.max(), origin="lower")
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("figure", choices=["errors", "pictures"])
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="for pictures")
    parser.add_argument("--curves", type=Path, default=Path("curves.json"), help="for errors")
    given = parser.parse_args()
    figure = {"errors": errors, "pictures": pictures}[given.figure](given)
    figure.savefig(Path(__file__).parents[1] / f"docs/images/solver-{given.figure}.png", dpi=100)


if __name__ == "__main__":
    main()
