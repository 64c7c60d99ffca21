"""The check of includes, with the project's own table, on small trees."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEADERS = "src/base/size.h", "src/cpu/cpu.h", "src/core/core.h", "include/astra_c/array.h"
HEADERS += ("src/prep/a_steps.h",)


def check(tree, files):
    table = {"docs/architecture.md": (ROOT / "docs/architecture.md").read_text()}
    for name, text in (table | dict.fromkeys(HEADERS, "") | files).items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    command = [sys.executable, ROOT / "tools/check_includes.py", tree]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "include"),
    [
        ("src/commands/live/a.c", '"base/size.h"'),
        ("src/cpu/a.c", '"cpu.h"'),
        ("src/io/a.c", "<hdf5.h>"),
        ("cuda/2d/a.cu", "<cuda_fp16.h>"),
        ("samples/a.c", "<cuda_runtime_api.h>"),
        ("tools/cli/a.c", "<astra_c/array.h>"),
        ("tests/fuzz/a.c", '"core/core.h"'),
        ("cuda/a.cu", '"prep/a_steps.h"'),
    ],
)
def test_what_the_table_allows_passes(tmp_path, file, include):
    done = check(tmp_path, {file: f"#include {include}\n"})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("file", "include", "words"),
    [
        ("src/run/a.c", '"cpu/cpu.h"', "src/run may not include src/cpu/cpu.h"),
        ("src/io/a.h", "<core/core.h>", "src/io may not include src/core/core.h"),
        ("src/base/a.c", '"../core/core.h"', "src/base may not include src/core/core.h"),
        ("tests/a.c", '"base/size.h"', "tests may not include src/base/size.h"),
        ("include/astra_c/a.h", '"base/size.h"', "include/astra_c may not include src/base/size.h"),
        ("src/run/a.c", "<hdf5/serial/hdf5.h>", "only src/io may include hdf5/serial/hdf5.h"),
        ("src/prep/b_steps.h", '"core/core.h"', "src/backend may not include src/core/core.h"),
        ("src/core/a.c", '"cuda_runtime.h"', "only cuda may include cuda_runtime.h"),
    ],
)
def test_anything_else_is_named_with_its_line(tmp_path, file, include, words):
    done = check(tmp_path, {file: f"#include <math.h>\n#  include {include}\n"})
    assert done.returncode == 1
    assert f"{file}:2: {words}" in done.stderr


def test_a_new_folder_needs_a_row(tmp_path):
    assert "src/new/a.c: it is in no module" in check(tmp_path, {"src/new/a.c": ""}).stderr


def test_the_table_cannot_hold_a_cycle(tmp_path):
    table = "#\n## Modules\n| `a` | | `b` | |\n| `b` | | `a` | |\n"
    assert "stand above it" in check(tmp_path, {"docs/architecture.md": table}).stderr


def test_a_module_s_folders_cannot_hold_one_either(tmp_path):
    files = {"src/io/a/a.h": '#include "io/b/b.h"', "src/io/b/b.h": '#include "io/a/a.h"'}
    assert "in a circle: src/io/" in check(tmp_path, files).stderr


@pytest.mark.parametrize("count", [20, 21])
def test_a_folder_holds_twenty_files(tmp_path, count):
    done = check(tmp_path, {f"src/io/{i}.c": "" for i in range(count)})
    assert ("src/io: it has 21 source files" in done.stderr) == (count > 20) == done.returncode
