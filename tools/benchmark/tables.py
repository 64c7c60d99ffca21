"""The data files, and the tables that are made from them in the README and the manual.

A data file has a JSON object on each line: one row of the table that its `part` names. In a page,
that table stands between <!-- figures: PART --> and <!-- end -->.
"""

import json
import re
from pathlib import Path
from typing import Any

from machine import Row

FIGURES, PEERS = "docs/figures/measured.jsonl", "docs/figures/peers.jsonl"
PAGES = "README.md", "docs/performance.md"
BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
LIMIT = "The limit"


def load(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def save(path: Path, rows: list[Row]) -> None:
    def shortened(text: str) -> float:
        return float(f"{float(text):.4g}")

    lines = (json.dumps(json.loads(json.dumps(row), parse_float=shortened)) for row in rows)
    path.write_text("".join(f"{line}\n" for line in lines))


def rows_of(root: Path, part: str) -> list[Row]:
    """Ours, with each peer's after those of its case."""
    rows = [row for name in (FIGURES, PEERS) for row in load(root / name) if row["part"] == part]
    cases = [row.get("Case") for row in rows]
    return sorted(rows, key=lambda row: cases.index(row.get("Case")))


def cell(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else f"{value:,}" if isinstance(value, int) else value
    if value < 0.005:
        return f"{value:.0e}".replace("e-0", "e-")
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.95 else f"{value:#.{3 - (value < 9.95)}g}"


def table(rows: list[Row]) -> str:
    """Keys in lower case are for other uses."""
    keys = list(
        dict.fromkeys(key for row in rows for key in row if not key.isalpha() or not key.islower())
    )
    is_text = [any(isinstance(row.get(key), str) for row in rows) for key in keys]
    lines = [[cell(row.get(key)) for key in keys] for row in rows]
    for below, above in zip(lines[:0:-1], lines[-2::-1], strict=True):
        below[0] = "" if below[0] == above[0] else below[0]
    heading, *body = (f"| {' | '.join(line)} |".replace("|  ", "| ") for line in [keys, *lines])
    rule = "|" + "".join("---|" if text else "--:|" for text in is_text)
    return "\n".join([heading, rule, *body])


def against_fastest_peer(root: Path, case: str, operation: str) -> tuple[Row, Row]:
    """Our default kernel's row, and that peer's."""
    ours, *others = (r for r in rows_of(root, "gpu") if r["Case"] == case and operation in r)
    peers = (row for row in others if "machine" not in row and row["Code"] != LIMIT)
    return ours, max(peers, key=lambda row: row[operation])


def headline(root: Path) -> str:
    rows = []
    for case, title in {
        "P2048": "Parallel beam, 128 slices of 2048², 1800 views",
        "C1024": "Cone beam, 1024³, 1440 views",
    }.items():
        for operation in "SIRT iteration", "FBP":
            ours, peer = against_fastest_peer(root, case, operation)
            row = {"Problem": title, "Work": operation, "astra_c": ours[operation]}
            rows.append(row | {"Fastest peer": peer[operation], "Which is": peer["Code"]})
    return table(rows)


def machines(root: Path) -> str:
    parts: dict[str, dict[str, None]] = {}
    for row in load(root / FIGURES):
        parts.setdefault(row["machine"], {})[f"`{row['part']}`"] = None
    if len(parts) == 1:
        return f"The machine: {next(iter(parts))}."
    return "\n".join(f"- {name}: {', '.join(its)}" for name, its in parts.items())


def with_tables(root: Path, page: str) -> str:
    def block(found: re.Match[str]) -> str:
        special = {"headline": headline, "machines": machines}.get(found[2])
        text = special(root) if special else table(rows_of(root, found[2]))
        return f"{found[1]}\n{text}\n\n{found[3]}"

    return BLOCK.sub(block, (root / page).read_text())
