"""samples.py TARGET CORPUS writes a target's sample here, and its first inputs into that folder.

It prints the program to run, and then the files that an input stands for."""

import io
import struct
import sys
from pathlib import Path

import h5py
import hdf5plugin
import nrrd
import numpy as np
import scanners
import zarr
from ole import write_ole

BETWEEN_FILES = b"\n--next file--\n"
SMALL = np.arange(210, dtype="u2").reshape(5, 6, 7)
TEXTS = {
    "table": b'# a\r\nx;y\r\n1,5;-2e3\r\n"3,25";4\r\n',
    "config": b'Tonight\nfilter = hann\ncenter;63,5\nvoxel_size,"1,2,3um" # x\nno-zingers\n',
    "options": b"1,2,3:9",
}


def nikon():
    scanners.write_frames("a_{:04}.tif", SMALL, 1)
    settings = """[XTekCT]\nName=a\nProjections=5\nDetectorPixelsX=7\nDetectorPixelsY=6
SrcToObject=1,5\nSrcToDetector=9\nDetectorPixelSizeX=.2\nDetectorPixelSizeY=.2\nUnits=mm
AngularStep=72\nObjectRoll=1\nInputFolderName=raw\n[CTPro]\n"""
    return [scanners.write_text("a.xtekct", settings)]


def zeiss():
    write_ole("a.txrm", scanners.zeiss_streams(SMALL, np.arange(5), np.ones((5, 2))))
    return ["a.txrm"]


def tilt_series():
    stack, notes = scanners.serial_em(85, np.arange(5))
    scanners.write_mrc(stack, SMALL, bytes(640), exttyp=b"SERI")
    return [notes, stack]


def volumes():
    grid = {"space directions": np.eye(3), "space origin": np.ones(3), "scale_factor": "2"}
    nrrd.write("v.nrrd", SMALL, grid)
    scanners.write_mrc("v.mrc", SMALL)
    steps = [{"scale": [1, 2, 3]}, {"translation": [0, 0, 1]}]
    scales = {
        "axes": [{"name": name, "unit": "um"} for name in "zyx"],
        "datasets": [{"path": "0", "coordinateTransformations": steps}],
    }
    group = zarr.create_group(
        "v.zarr", attributes={"ome": {"multiscales": [scales]}}, overwrite=True
    )
    group.create_array("0", data=SMALL)
    return ["v.nrrd", "v.mrc", "v.zarr/zarr.json", "v.zarr/0/zarr.json", "v.zarr/0/c/0/0/0"]


def chunks():
    shuffled = [(0, hdf5plugin.Bitshuffle(64, name)) for name in ("none", "lz4", "zstd")]
    others = [(1, hdf5plugin.LZ4(100)), (2, hdf5plugin.Blosc()), (3, hdf5plugin.Zstd())]
    for index, terms in shuffled + others:
        with h5py.File(io.BytesIO(), "w") as file:
            data = file.create_dataset("a", data=SMALL, chunks=SMALL.shape, **terms)
            packing = 0 if index else terms.filter_options[1]
            start = struct.pack("<4BH", index, SMALL.itemsize, 64, packing, SMALL.nbytes - 1)
            yield start + data.id.read_direct_chunk((0, 0, 0))[1]


SAMPLES = {
    "nikon": nikon,
    "skyscan": scanners.skyscan,
    "waygate": scanners.waygate,
    "tescan": scanners.tescan,
    "rx": scanners.rx,
    "zeiss": zeiss,
    "tilt_series": tilt_series,
    "volume": volumes,
}

if __name__ == "__main__":
    target, corpus = sys.argv[1:]
    names = SAMPLES[target]() if target in SAMPLES else []
    joined = BETWEEN_FILES.join(Path(name).read_bytes() for name in names)
    for number, seed in enumerate(chunks() if target == "chunk" else [TEXTS.get(target, joined)]):
        Path(corpus, f"seed_{number}").write_bytes(seed)
    print("scan" if names and target != "volume" else target, *names, sep="\n")
