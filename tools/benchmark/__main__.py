"""Measures the documented figures into docs/figures, and makes the tables and charts from them.

docs/performance.md says what it needs.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import alignment
import few_views
import generations
import images
import kernels
import one_core
import rings
import runs
import solvers
import tables
from charts import CHARTS
from machine import Machine, Row
from pictures import PICTURES

ROOT = Path(__file__).parents[2]
# Those that keep this process on the GPU come last, where they take no memory from the others.
PARTS: dict[str, Callable[[Machine], Iterator[Row]]] = {
    part.__name__: part
    for part in (
        *(kernels.gpu, generations.generations, kernels.cpu, kernels.orbits, one_core.core),
        *(kernels.corrections, kernels.analyses, kernels.errors),
        *(runs.files, runs.artefacts, runs.memory, runs.sweeps),
        *(alignment.alignment, rings.rings),
        *(few_views.helsinki, few_views.gradients, few_views.series, few_views.mbir),
        *(solvers.tv, runs.live, solvers.passes, solvers.solvers, images.images),
    )
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/benchmark", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="*", choices=PARTS, default=PARTS, help="to measure; all unless given")
    add("--pictures", action="store_true", help="also redraw the pictures of reconstructions")
    add("--build", type=Path, default=ROOT / "build")
    add("--scratch", type=Path, default=Path("/dev/shm"), help="for scans; it needs 30 GB")
    add("--device", choices=["cuda", "cpu"], default="cuda")
    add("--shrink", type=int, default=1, help="divides the scans' sizes, to try the command out")
    add("--root", type=Path, default=ROOT, help="the folder whose README and docs are rewritten")
    given = parser.parse_args()
    if (given.shrink > 1 or given.device == "cpu") and given.root == ROOT and given.parts:
        parser.error("those are not the documented cases; give a copy of the docs as --root")
    return given


@contextmanager
def machine_for(given: argparse.Namespace) -> Iterator[Machine]:
    with TemporaryDirectory(dir=given.scratch) as folder:
        yield Machine(given.build.resolve(), Path(folder), given.device, given.shrink)


def measure(given: argparse.Namespace, part: str) -> None:
    """Saves its rows at once, so that a later failure loses none."""
    start, path = time.perf_counter(), given.root / tables.FIGURES
    with machine_for(given) as machine:
        rows = list(PARTS[part](machine))
        place = machine.describe()
    kept = [row for row in tables.load(path) if row["part"] != part]
    kept += [{"part": part, **row, "machine": place} for row in rows]
    tables.save(path, sorted(kept, key=lambda row: list(PARTS).index(row["part"])))
    print(f"{part}, in {time.perf_counter() - start:.0f} s\n{tables.table(rows)}\n", flush=True)


def main() -> None:
    given = parse()
    for part in given.parts:
        measure(given, part)
    for page in tables.PAGES:
        (given.root / page).write_text(tables.with_tables(given.root, page))
    figures = {name: draw(given.root) for name, draw in CHARTS.items()}
    for name, make in PICTURES.items() if given.pictures else ():
        with machine_for(given) as machine:
            figures[name] = make(machine)
    for name, figure in figures.items():
        figure.savefig(given.root / f"docs/images/{name}.png", dpi=100)


main()
