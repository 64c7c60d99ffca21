"""Writing volumes, comparing outputs of any format, and watching the runs that make them."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import nrrd
import tifffile

# A child's peak starts at its parent's, so the parent must be small.
WATCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
peak = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak, open("/proc/self/io").readline().split()[1], file=sys.stderr)
sys.exit(status)
"""


def watched(program, *words):
    """The report, the peak of RAM, and the bytes that were read."""
    command = [sys.executable, "-S", "-c", WATCHER, *program.command(*words, "--json")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), *map(int, done.stderr.split()[-2:])


def write_volume(name, values, **attributes):
    with h5py.File(name, "w") as file:
        file["exchange/data"] = values
        file["exchange/data"].attrs.update(attributes)


def contents(name):
    """All that an output says of its volume."""
    if name.endswith(".h5"):
        with h5py.File(name) as file:
            data, record = file["exchange/data"], file["entry/reconstruction"]
            sums = [
                record[key][()].tobytes() for key in ("residuals", "bad_samples") if key in record
            ]
            return data[:].tobytes(), data.attrs.get("scale_factor"), sums
    if name.endswith((".nrrd", ".nhdr")):
        return nrrd.read(name)[0].tobytes()
    if name.endswith(".mrc"):
        return Path(name).read_bytes()
    if name.endswith(".zarr"):
        files = [path for path in Path(name).glob("*/**/*") if path.is_file()]
        return {path.relative_to(name): path.read_bytes() for path in files}
    files = [name] if name.endswith(".tif") else sorted(Path(name).glob("slice_*"))
    return [tifffile.imread(file).tobytes() for file in files]
