import logging
from pathlib import Path

import h5py
import numpy as np
import pytest
from shapes import distance

import astra_c


def test_a_scan_becomes_its_true_volume(device, caplog):
    shape = astra_c.simulate("scan.h5", phantom="ball", columns=48, rows=6, views=90, center=25.3)
    assert shape == (6, 90, 48)
    fractions = []
    with caplog.at_level(logging.INFO, "astra_c"):
        report = astra_c.reconstruct(
            Path("scan.h5"),
            "volume.h5",
            algorithm="cgls",
            iterations=12,
            slices=slice(2, 5),
            volume_size=(48, 48),
            zingers=False,
            rows=(0, 6),
            device=device,
            progress=fractions.append,
        )
    with h5py.File("scan.h5") as scan, h5py.File("volume.h5") as volume:
        assert distance(volume["exchange/data"], scan["simulation/volume"][2:5]) < 0.1
    assert report.center == pytest.approx(25.3, abs=0.1)
    assert (report.shape, report.length_unit, report.settings["slices"]) == (
        (3, 48, 48),
        "mm",
        "2:5",
    )
    assert len(report.residuals) == 12
    assert np.all(np.diff(report.residuals) < 0)
    assert fractions[-1] == 1
    assert f"device {device}" in caplog.text


def test_warnings_errors_and_cancels_are_python_s():
    astra_c.simulate("scan.h5", columns=16, rows=1, views=16)
    with pytest.warns(astra_c.ScanWarning, match="`iterations` has no effect"):
        astra_c.reconstruct("scan.h5", "volume.h5", iterations=3)
    with pytest.raises(ValueError, match="overwrite=True"):
        astra_c.reconstruct("scan.h5", "volume.h5")
    with pytest.raises(astra_c.BadInputError, match="no setting 'centre'; try 'center'"):
        astra_c.reconstruct("scan.h5", "other.h5", centre=3)
    with pytest.raises(astra_c.BadInputError, match="shifts takes FILE, and not an array"):
        astra_c.reconstruct("scan.h5", "other.h5", shifts=np.arange(16))
    with pytest.raises(astra_c.BadInputError, match="null character"):
        astra_c.reconstruct("scan.h5", "other.h5\0")
    with pytest.raises(MemoryError):
        astra_c.reconstruct("scan.h5", "other.h5", memory_limit="1M")
    with pytest.raises(astra_c.CancelledError):
        astra_c.reconstruct("scan.h5", "other.h5", progress=lambda _: False)
    assert sorted(path.name for path in Path().iterdir()) == ["scan.h5", "volume.h5"]


def test_a_file_that_the_caller_has_open_can_be_read():
    astra_c.simulate("scan.h5", columns=16, rows=1, views=16)
    with h5py.File("scan.h5"):
        assert astra_c.reconstruct("scan.h5", "volume.h5").shape == (1, 16, 16)


def test_the_analyses_run_from_file_to_file(device):
    astra_c.simulate("scan.h5", phantom="balls", objects=5, columns=48, rows=24, views=4)
    assert astra_c.segment("scan.h5", "labels.h5", split=True, device=device) == 5
    astra_c.edges("scan.h5", "edges.h5", device=device)
    astra_c.tessellate("edges.h5", "cells.h5", sites=7, device=device)
    with h5py.File("scan.h5") as scan, h5py.File("cells.h5") as cells:
        same = astra_c.find_cells(astra_c.sobel(scan["simulation/volume"][:]), 7)
        assert np.array_equal(cells["exchange/data"], same.labels)
