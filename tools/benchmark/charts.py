"""The charts that are drawn from the data files."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tables import LIMIT, PEERS, against_fastest_peer, load, rows_of

OUR_COLOUR, PEER_COLOUR = "#1f6fb2", "#a8a8a8"


def speed(root: Path) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, operation in zip(figure.subplots(1, 2), ("SIRT iteration", "FBP"), strict=True):
        others = [row for row in load(root / PEERS) if operation in row]
        cases = list(dict.fromkeys(row["Case"] for row in others if row["Code"] != LIMIT))
        for place, case in enumerate(cases):
            ours, peer = against_fastest_peer(root, case, operation)
            rates = ours[operation], peer[operation]
            colours = OUR_COLOUR, PEER_COLOUR
            bars = axes.barh([place - 0.2, place + 0.2], rates, 0.38, color=colours)
            labels = [f"{rates[0] / rates[1]:.1f}\u00d7", peer["Code"].split()[0]]
            axes.bar_label(bars, labels, padding=3, fontsize=8, bbox={"pad": 0, "color": "white"})
        limits = [row for row in others if row["Code"] == LIMIT and row["Case"] in cases]
        places = np.array([cases.index(row["Case"]) for row in limits])
        marks = axes.vlines([row[operation] for row in limits], places - 0.4, places + 0.4, "black")
        axes.set(title=operation, xscale="log", xlim=(100, 40000))
        axes.set_xlabel("GUPS, on a logarithmic scale")
        axes.set_yticks(range(len(cases)), cases)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.invert_yaxis()
    names = ["astra_c", "The fastest peer", "A direct kernel's limit"]
    figure.legend([*bars, marks], names, loc="outside lower center", ncols=3, frameon=False)
    return figure


def solver_errors(root: Path) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = {"P512": "P512, parallel beam", "C512": "C512, cone beam"}
    for axes, (case, title) in zip(panels, titles.items(), strict=True):
        rows = [row for row in rows_of(root, "solvers") if row["Case"] == case]
        for row in rows:
            label = row["Solver"].strip("`")
            axes.loglog(*np.transpose(row["curve"]), ".-", markersize=3, label=label)
        axes.axhline(rows[0]["Least error"], color="grey", linestyle=":")
        axes.set(title=title, xlabel="Seconds")
        axes.set_yticks([0.02, 0.05, 0.1, 0.2, 0.5])
        axes.minorticks_off()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
    panels[0].set_ylabel("Relative L2 error")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


CHARTS = {"speed": speed, "solver-errors": solver_errors}
