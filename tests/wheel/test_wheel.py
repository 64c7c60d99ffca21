"""The wheel of tools/build-wheel.sh, once it is installed beside h5py and PyTorch."""

import importlib.metadata
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import astra_c

PACKAGE = Path(astra_c.__file__).parent
# What manylinux2014 lets a wheel take from the system.
SYSTEM = r"(ld-linux.*|linux-vdso|lib(c|dl|gcc_s|m|pthread|resolv|rt|z))\.so\.\d"


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_carries_all_that_it_links_with_a_notice_for_each():
    linked = [line.split() for line in run("ldd", PACKAGE / "bin/astra-c").splitlines()]
    carried = {words[0] for words in linked if words[1] == "=>" and "/astra_c" in words[2]}
    others = {os.path.basename(words[0]) for words in linked} - carried
    assert [name for name in others if not re.fullmatch(SYSTEM, name)] == []
    notices = importlib.metadata.distribution("astra_c").read_text("licenses/README")
    assert len(carried) > 20
    assert [name for name in carried if name not in notices] == []


def test_the_commands_run_and_pass_on_their_status():
    astra, reconstruct = (Path(sys.executable).with_name(n) for n in ("astra-c", "reconstruct"))
    assert run(astra, "--version").split() == ["astra_c", astra_c.__version__]
    run(astra, "simulate", "-o", "scan.h5", "--columns=32", "--rows=2")
    run(reconstruct, "scan.h5", "-o", "volume.h5")
    assert subprocess.run([reconstruct, "scan.h5", "-o", "volume.h5"], check=False).returncode == 2


@pytest.mark.parametrize("order", ["torch, h5py, astra_c", "astra_c, h5py, torch"])
def test_it_shares_a_process_with_their_hdf5_and_openmp(order):
    script = f"""
        import {order}
        import multiprocessing, numpy as np

        def work():
            astra_c.reconstruct("scan.h5", "volume.h5", overwrite=True, device="cpu", threads=2)

        astra_c.simulate("scan.h5", columns=64, rows=4, phantom="disc")
        with h5py.File("scan.h5") as scan:
            work()
            truth = torch.as_tensor(scan["simulation/volume"][:, 28:36, 28:36])
        child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        child.start()
        child.join(60)
        assert child.exitcode == 0
        assert torch.ones(1 << 22).sum() == 1 << 22
        work()
        with h5py.File("volume.h5") as volume:
            ours = volume["exchange/data"][:, 28:36, 28:36]
        assert np.isclose(ours.mean(), truth.mean(), rtol=0.01)
    """
    run(sys.executable, "-c", textwrap.dedent(script))
