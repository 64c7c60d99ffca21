"""The command that measures the documented figures, and the tables that it makes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = "README.md", "docs/performance.md"


@pytest.fixture
def benchmark(tmp_path):
    """Runs it on a copy of the docs."""
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "README.md", tmp_path)
    build = os.environ.get("ASTRA_C_BUILD", ROOT / "build")

    def run(*words):
        places = "--root", tmp_path, "--build", build, "--scratch", tmp_path
        command = [sys.executable, ROOT / "tools/benchmark", *places, *words]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    return run


def test_the_pages_show_the_data_files(benchmark, tmp_path):
    benchmark("--parts")
    for page in PAGES:
        assert (tmp_path / page).read_text() == (ROOT / page).read_text()


def test_small_runs_replace_their_own_rows_and_no_others(benchmark, tmp_path):
    parts = "core", "errors", "files", "memory", "sweeps", "alignment", "rings", "live", "solvers"
    parts += "tv", "passes"
    benchmark("--device=cpu", "--shrink=16", "--parts", *parts)
    old, new = (
        [json.loads(line) for line in (root / "docs/figures/measured.jsonl").open()]
        for root in (ROOT, tmp_path)
    )
    assert {row["part"] for row in new if row not in old} == set(parts)
    assert {row["part"] for row in old if row not in new} == set(parts)
    sirt = next(row for row in new if row.get("Solver") == "`sirt`")
    assert sirt["Least error"] == min(error for _, error in sirt["curve"]) < 0.3
    assert f"| `sirt` | {sirt['Passes to the mark']} |" in (tmp_path / PAGES[1]).read_text()
