"""Exits, forks and limits, each in a Python of its own."""

import os
import subprocess
import sys

import pytest

START = """
import os, resource, sys
import numpy as np
import astra_c

geometry = astra_c.Geometry.orbit(np.arange(64) / 20, 8, 128)
projector = astra_c.Projector(geometry, device="cpu", threads=2)
volume = np.ones(projector.volume_shape)
right = projector.forward(volume)
live = astra_c.Live(64, (64, 128), flats=9, angle_step=3, center=63, device="cpu", threads=2)
for view in range(33):
    live.push(view, np.ones((64, 128), np.uint16))
"""

FORK = """
if child := os.fork():
    assert np.array_equal(projector.forward(volume), right)
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
assert np.array_equal(projector.forward(volume), right)
try:
    live.preview()
except astra_c.BadInputError as why:
    print(why)
del live
"""

# OpenMP would end the process if the limit came before the live run's own threads had started.
FEW_THREADS = """
live.preview()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (256 << 20), resource.RLIM_INFINITY))
try:
    astra_c.Projector(geometry, device="cpu", threads=4000).forward(volume)
except astra_c.OutOfMemoryError as why:
    print(why)
"""


@pytest.mark.parametrize(
    ("script", "words"),
    [("print('leaving')", "leaving"), (FORK, "survive a fork"), (FEW_THREADS, "fewer than 4000")],
    ids=["exit", "fork", "few threads"],
)
def test_it_ends_well_while_the_library_s_threads_are_at_work(script, words):
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", START + script],
        env=os.environ | {"OMP_WAIT_POLICY": "active"},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert words in done.stdout
