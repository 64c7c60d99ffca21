"""Draws the figures that open the README and the page on performance. It needs Matplotlib and h5py.

banner  a simulated scan on its way to labelled grains
speed   the first table of docs/performance.md
"""

import argparse
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imread

DOCS = Path(__file__).parents[1] / "docs"
COMMANDS = [
    "simulate -o scan.h5 --phantom balls --objects 400 --geometry cone --columns 256 --rows 128"
    " --views 90 --photons 1000",
    "reconstruct scan.h5 -o fdk.h5 --filter shepp-logan",
    "reconstruct scan.h5 -o tv.h5 --algorithm tv --min 0",
    "segment tv.h5 -o grains.h5 --split --preview grains.png",
]
OPERATIONS = "SIRT iteration", "FBP"
OUR_COLOUR, PEER_COLOUR = "#1f6fb2", "#a8a8a8"


def banner(given: argparse.Namespace) -> Figure:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for words in COMMANDS:
            subprocess.run([given.bin.resolve() / "astra-c", *words.split()], cwd=name, check=True)
        pictures = {}
        for title, stem in ("One of 90 cone-beam views", "scan"), ("FDK", "fdk"), ("TV", "tv"):
            with h5py.File(folder / f"{stem}.h5") as file:
                pictures[title] = file["exchange/data"][len(file["exchange/data"]) // 2]
        pictures["Segmented"] = imread(folder / "grains.png")
    aspects = [picture.shape[1] / picture.shape[0] for picture in pictures.values()]
    figure = Figure(figsize=(10, 2.25), layout="constrained")
    panels = figure.subplots(1, len(pictures), width_ratios=aspects)
    for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
        greys = (0, np.max(pictures["TV"])) if title in ("FDK", "TV") else (None, None)
        axes.imshow(picture, cmap="gray", vmin=greys[0], vmax=greys[1])
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    return figure


@dataclass(frozen=True)
class Rate:
    case: str
    code: str
    operation: str
    gups: float


def read_rates() -> list[Rate]:
    section = (DOCS / "performance.md").read_text().split("\n## H100\n")[1]
    table = next(block for block in section.split("\n\n") if block.startswith("|"))
    heading, _, *rows = (re.split(r" *\| *", line)[1:-1] for line in table.splitlines())
    rates, case = [], ""
    for row in rows:
        case = row[0] or case
        for operation, cell in zip(heading[2:], row[2:], strict=True):
            if cell and operation in OPERATIONS:
                rates.append(Rate(case, row[1], operation, float(cell.replace(",", ""))))
    return rates


def speed(_: argparse.Namespace) -> Figure:
    """Our default kernel, which a case lists first, and its fastest peer."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    rates = read_rates()
    for axes, operation in zip(figure.subplots(1, 2), OPERATIONS, strict=True):
        shown = [rate for rate in rates if rate.operation == operation]
        peers = [rate for rate in shown if rate.code[0] != "`" and rate.code != "The limit"]
        cases = list(dict.fromkeys(peer.case for peer in peers))
        for place, case in enumerate(cases):
            ours = next(rate for rate in shown if rate.case == case)
            peer = max((rate for rate in peers if rate.case == case), key=lambda rate: rate.gups)
            bars = axes.barh(
                [place - 0.2, place + 0.2],
                [ours.gups, peer.gups],
                0.38,
                color=[OUR_COLOUR, PEER_COLOUR],
            )
            labels = [f"{ours.gups / peer.gups:.1f}\u00d7", re.split("[ ,]", peer.code)[0]]
            axes.bar_label(bars, labels, padding=3, fontsize=8)
        limits = [rate for rate in shown if rate.code == "The limit" and rate.case in cases]
        places = np.array([cases.index(limit.case) for limit in limits])
        marks = axes.vlines([limit.gups for limit in limits], places - 0.4, places + 0.4, "black")
        axes.set(title=operation, xscale="log", xlim=(100, 40000))
        axes.set_xlabel("GUPS, on a logarithmic scale")
        axes.set_yticks(range(len(cases)), cases)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.invert_yaxis()
    names = ["astra_c", "The fastest peer", "The GPU's limit"]
    figure.legend([*bars, marks], names, loc="outside lower center", ncols=3, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    figures = {"banner": banner, "speed": speed}
    parser.add_argument("figure", choices=figures)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="for the banner")
    given = parser.parse_args()
    figures[given.figure](given).savefig(DOCS / f"images/{given.figure}.png", dpi=100)


if __name__ == "__main__":
    main()
