"""The comparison with the ASTRA Toolbox, which is not among the tests' own packages."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "tools/benchmark/compare_astra.py"

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("astra"), reason="pip install astra-toolbox"
)


def compare(*words):
    command = [sys.executable, SCRIPT, "P128x16", "--rounds=1", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_both_programs_have_one_projector():
    done = compare()
    assert done.returncode == 0, done.stderr
    rows = {row[1]: float(row[-1]) for row in map(str.split, done.stdout.splitlines()[2:])}
    assert list(rows) == ["forward", "back", "SIRT", "CGLS", "FBP"]
    assert max(rows["forward"], rows["back"], rows["SIRT"]) < 1e-4


def test_a_disagreement_fails_it():
    done = compare("--tolerance=1e-9")
    assert (done.returncode, done.stdout.count("too far")) == (1, 5)
