"""team.h with threads for its members, so that a GPU's shares are tested without MPI."""

from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import h5py
import pytest
from shapes import distance

import astra_c
from astra_c._calls import call, ffi, lib
from astra_c._settings import Settings

SIZE, PATIENCE = 2, 60


def run_member(rank, mail, settings):
    def receive(kind, sender, place, count):
        ffi.memmove(place, mail[kind, sender, rank].get(timeout=PATIENCE), count)

    @ffi.callback("bool(void *, void *, void *, int64_t, astra_progress *)")
    def gather(_user, own, everyone, count, _progress):
        for other in range(SIZE):
            mail["gather", rank, other].put(ffi.buffer(own, count)[:])
        for other in range(SIZE):
            receive("gather", other, ffi.cast("char *", everyone) + other * count, count)
        return True

    @ffi.callback("bool(void *, int, void *, int64_t, int, void *, int64_t, astra_progress *)")
    def exchange(*arguments):
        _, to, sent, sent_bytes, sender, received, received_bytes, _ = arguments
        if sent_bytes:
            mail["rows", rank, to].put(ffi.buffer(sent, sent_bytes)[:])
        if received_bytes:
            receive("rows", sender, received, received_bytes)
        return True

    team = ffi.new("astra_team *", [rank, SIZE, rank, SIZE, gather, ffi.NULL, exchange])
    given = Settings("settings", settings)
    paths = b"scan.h5", b"shared.h5"
    call(lib.astra_reconstruct_together, team, *paths, given.pointer, ffi.NULL, ffi.NULL)


@pytest.mark.parametrize(
    "method",
    [
        {"algorithm": "cgls"},
        {"algorithm": "sart", "subsets": 5, "projector": "warp"},
        {"algorithm": "tv", "regularization": 20, "subsets": 4},
        {"algorithm": "tv", "regularization": 200, "prior": "tgv", "support": "auto"},
        {"algorithm": "tv", "regularization": 200, "prior": "wedge", "views": "0:12"},
        {"algorithm": "lbfgs", "regularization": 20},
    ],
)
def test_two_members_give_the_volume_of_one(device, method):
    astra_c.simulate("scan.h5", geometry="cone", columns=48, rows=40, views=60)
    settings = {"iterations": 4, "device": device, "center": 23.5, "align": "off", **method}
    astra_c.reconstruct("scan.h5", "alone.h5", **settings)
    ranks = range(SIZE)
    mail = {(kind, a, b): Queue() for kind in ("gather", "rows") for a in ranks for b in ranks}
    with ThreadPoolExecutor(SIZE) as pool:
        list(pool.map(lambda rank: run_member(rank, mail, settings), ranks))
    with h5py.File("shared.h5") as shared, h5py.File("alone.h5") as alone:
        assert distance(shared["exchange/data"], alone["exchange/data"][:]) < 2e-3
