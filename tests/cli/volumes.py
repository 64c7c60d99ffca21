"""Comparing outputs of any format."""

from pathlib import Path

import h5py
import tifffile


def contents(name):
    """All that an output says of its volume."""
    if name.endswith(".h5"):
        with h5py.File(name) as file:
            data, record = file["exchange/data"], file["entry/reconstruction"]
            sums = [
                record[key][()].tobytes() for key in ("residuals", "bad_samples") if key in record
            ]
            return data[:].tobytes(), data.attrs.get("scale_factor"), sums
    files = [name] if name.endswith(".tif") else sorted(Path(name).glob("slice_*"))
    return [tifffile.imread(file).tobytes() for file in files]
