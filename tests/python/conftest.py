"""Tests whichever astra_c Python finds. CTest puts the build's own on the path."""

import os

import pytest

import astra_c


@pytest.fixture(scope="session")
def why_no_gpu():
    try:
        astra_c.Projector(astra_c.Geometry.orbit([0], 1, 1), device="cuda")
    except astra_c.Error as why:
        if why.status != "no device" or "ASTRA_C_REQUIRE_GPU" in os.environ:
            raise
        return str(why)
    return ""


@pytest.fixture(params=["cuda"])
def gpu(request, why_no_gpu):
    if why_no_gpu:
        pytest.skip(why_no_gpu)
    return request.param


@pytest.fixture(params=["cpu", "cuda"])
def device(request, why_no_gpu):
    if request.param == "cuda" and why_no_gpu:
        pytest.skip(why_no_gpu)
    return request.param


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
