"""Runs the built programs, in ASTRA_C_BIN, on files that h5py writes and reads."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from scans import read_volume

BIN = Path(os.environ.get("ASTRA_C_BIN", Path(__file__).parents[2] / "build" / "bin")).resolve()


class Program:
    def command(self, name, *words):
        first = [BIN / name] if name == "reconstruct" else [BIN / "astra-c", name]
        return [str(word) for word in (*first, *words)]

    def run(self, *words, **options):
        return subprocess.run(
            self.command(*words), capture_output=True, text=True, check=False, **options
        )

    def preloading(self, name):
        """The environment for a run with one of the libraries in mocks."""
        sanitizer = {"ASAN_OPTIONS": "verify_asan_link_order=0"}
        return os.environ | sanitizer | {"LD_PRELOAD": str(BIN.parent / "lib" / f"lib{name}.so")}

    def json(self, *words, **options):
        done = self.run(*words, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def limit_for(self, words, flag="--memory-limit", *, slabs):
        """A limit that cuts a run into this many slabs or more. Each try is just under the last
        plan. Where that is as many as there are slices, it is the least that will do."""
        key, limit, plan = flag[2:].replace("-limit", "").replace("-", "_"), 1 << 40, {"slabs": 0}
        while True:
            done = self.run(*words, "-o", "planned.h5", "--dry-run", "--json", f"{flag}={limit}")
            if done.returncode != 0:
                assert plan["slabs"] >= slabs, done.stderr
                return limit + 1
            plan = json.loads(done.stdout)["plan"]
            if plan["slabs"] >= slabs and plan["slab_slices"] > 1:
                return limit
            limit = plan[key] - 1

    def refuses(self, *words, naming, status=2, **options):
        """The command fails with a message, and leaves the folder as it was."""
        before = {path: path.stat().st_mtime_ns for path in Path().iterdir()}
        done = self.run(*words, **options)
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        assert all(part in done.stderr for part in naming), done.stderr
        assert "HDF5-DIAG" not in done.stderr
        assert {path: path.stat().st_mtime_ns for path in Path().iterdir()} == before


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Program()


@pytest.fixture(scope="session")
def why_no_gpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    Program().run("simulate", "-o", folder / "scan.h5", "--columns", 8, "--views", 8)
    done = Program().run("reconstruct", folder / "scan.h5", "-o", folder / "o.h5", "--device=cuda")
    return (
        done.stderr.strip() if "no usable CUDA" in done.stderr or "no CUDA" in done.stderr else ""
    )


def skip_unless_usable(name, why_no_gpu):
    if name == "cuda" and why_no_gpu and "ASTRA_C_REQUIRE_GPU" not in os.environ:
        pytest.skip(why_no_gpu.splitlines()[-1])
    return name


@pytest.fixture(params=["cuda"])
def gpu(request, why_no_gpu):
    return skip_unless_usable(request.param, why_no_gpu)


@pytest.fixture(params=["cpu", "cuda"])
def device(request, why_no_gpu):
    return skip_unless_usable(request.param, why_no_gpu)


@pytest.fixture
def reconstruct(program, device):
    """Gives the report and the volume of a run on each device."""

    def run(*flags, scan="scan.h5"):
        words = [scan, "-o", "out.h5", "--overwrite", "--device", device, "--precision=fp32"]
        return program.json("reconstruct", *words, *flags), read_volume()

    return run


@pytest.fixture
def plain_build():
    if b"__asan_init" in (BIN / "reconstruct").read_bytes():
        pytest.skip("ASan's own memory would hide the program's")


@pytest.fixture
def real_scans():
    if not os.environ.get("ASTRA_C_TEST_DATA"):
        pytest.skip("set ASTRA_C_TEST_DATA to the folder of real scans (docs/testing.md)")
    return Path(os.environ["ASTRA_C_TEST_DATA"])
