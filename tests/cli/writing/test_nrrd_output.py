"""Volumes as NRRD, which pynrrd reads."""

import os
from pathlib import Path

import h5py
import nrrd
import numpy as np
import pytest
from scans import line_integrals, read_volume, write_scan

RUN = ("reconstruct", "scan.h5", "--center=23.5", "--slices=1:")
SIZES = ("--pixel-size=0.65um", "--voxel-size=1.3um,0.9um,0.65um", "--volume-size=20,30")


@pytest.fixture(autouse=True)
def _scan(program):
    balls = [(6, -3, 0, 14, 0.03), (-9, 8, 1, 4, 0.1)]
    write_scan(integrals=line_integrals(balls, np.arange(0, 180, 3), 5, 48, 23.5))


def read(path="out.nrrd"):
    return nrrd.read(path, index_order="C")


def test_values_and_grid_are_those_of_hdf5(program):
    for name in "out.h5", "out.nrrd":
        program.json(*RUN, *SIZES, "-o", name)
    values, header = read()
    assert values.dtype == "f4"
    assert np.array_equal(values, read_volume())
    assert header["space directions"] == pytest.approx(np.diag([0.0013, 0.0009, 0.00065]))
    with h5py.File("out.h5") as file:
        assert np.array_equal(header["space origin"], file["exchange/data"].attrs["origin"][::-1])
    assert header["space units"] == ["mm"] * 3
    assert (header["format"], header["format_version"]) == ("astra_c volume", "1")
    assert (header["units_of_values"], header["astra_c.center"]) == ("1/mm", "23.5")


def test_pixels_are_not_called_millimetres(program):
    program.json(*RUN, "-o", "out", "--output-format=nrrd")
    header = read("out")[1]
    assert "space units" not in header
    assert header["length_units"] == "pixel"


@pytest.mark.parametrize("kind", ["uint8", "uint16"])
def test_integers_carry_their_scale(program, kind):
    program.json(*RUN, "-o", "out.h5")
    program.json(*RUN, "-o", "out.nrrd", "--output-type", kind)
    stored, header = read()
    factor, offset = float(header["scale_factor"]), float(header["add_offset"])
    assert stored.dtype == kind
    assert abs(offset + factor * stored - read_volume()).max() <= 0.5001 * factor
    # As Teem's `unu unquantize` has it.
    share = (stored + 0.5) / (np.iinfo(kind).max + 1)
    restored = header["old min"] + share * (header["old max"] - header["old min"])
    assert restored == pytest.approx(offset + factor * stored, abs=1e-6 * factor)


def test_no_name_breaks_the_header(program):
    name = "a=b\\c\n\nsizes: 1.txt"
    np.savetxt(name, np.arange(0, 180, 3))
    program.json(*RUN, "-o", "out.nrrd", "--angles", name)
    values, header = read()
    assert values.shape == (4, 48, 48)
    assert header["astra_c.angles"] == r"a=b\\c\n\nsizes: 1.txt"


def test_labels(program):
    program.json(*RUN, "-o", "volume.h5")
    for name in "out.h5", "out.nrrd":
        program.json("segment", "volume.h5", "-o", name, "--overwrite")
    labels, header = read()
    assert (labels.dtype, header["format"]) == ("i4", "astra_c analysis")
    assert labels.any()
    assert np.array_equal(labels, read_volume())


def test_only_our_own_is_replaced(program):
    program.json(*RUN, "-o", "out.nrrd")
    program.json(*RUN, "-o", "out.nrrd", "--overwrite", "--slices=2:3")
    values, header = read()
    assert len(values) == 1
    os.remove("out.nrrd")
    nrrd.write("out.nrrd", values, header, index_order="C")
    before = Path("out.nrrd").read_bytes()
    program.refuses(*RUN, "-o", "out.nrrd", "--overwrite", naming=["out.nrrd"])
    assert Path("out.nrrd").read_bytes() == before


@pytest.mark.parametrize("flag", ["--compression=gzip", "--parts=2"])
def test_what_it_cannot_do_is_refused(program, flag):
    program.refuses(*RUN, "-o", "out.nrrd", flag, naming=[flag.split("=")[0]])
