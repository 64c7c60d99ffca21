"""Our rates over ASTRA's, for the code that each generation of GPUs gets."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from machine import Machine, Report, Row

CASES = "P512", "P2048", "P2D", "F2D", "C512", "C512v", "C1024"
WORK = {"forward": "Forward", "back": "Back", "SIRT": "SIRT iteration", "FBP": "FDK"}


def rates(program: str, build: Path) -> Report:
    """A process can load only one build of the library."""
    script = Path(__file__).with_name("compare_astra.py")
    paths = os.pathsep.join([str(build / "python"), os.environ.get("PYTHONPATH", "")])
    printed = subprocess.check_output(
        [sys.executable, str(script), "--device=cuda", f"--alone={program}", *CASES],
        env=os.environ | {"PYTHONPATH": paths},
    )
    return dict(json.loads(printed))


def generations(machine: Machine) -> Iterator[Row]:
    """A build for an older GPU is a folder in the main one, such as `for-7.5`."""
    older = sorted(machine.build.glob("for-*"), reverse=True)
    builds = {"This GPU": machine.build} | {path.name.removeprefix("for-"): path for path in older}
    theirs = rates("astra", machine.build)
    ours = {heading: rates("astra_c", build) for heading, build in builds.items()}
    for case in CASES:
        for operation in (name for name in WORK if name in theirs[case]):
            peer = theirs[case][operation]
            ratios = {heading: own[case][operation] / peer for heading, own in ours.items()}
            yield {"Case": case, "Work": WORK[operation], "ASTRA, in GUPS": peer, **ratios}
