"""How HDF5 stores frames: types, filters, links and virtual data sets, locks, holes and limits."""

import os
import shutil
import subprocess
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
from facilities import (
    COUNTS,
    DARKS,
    DEGREES,
    FLATS,
    INTEGRALS,
    assert_reads,
    corrected,
    exchange,
    save,
)

STACKS = {"exchange/data": COUNTS, "exchange/data_white": FLATS, "exchange/data_dark": DARKS}


def save_created(name="exchange/data", others=None, **terms):
    """The scan, still open, with one of its stacks created on these terms."""
    file = h5py.File(save("scan.h5", exchange() | (others or {}) | {name: None}), "r+")
    file.create_dataset(name, **terms)
    return file


@pytest.mark.parametrize("kind", [">u2", "<i2", ">i4", "<u4", ">u8", "<i8", ">f4", "<f8", ">f8"])
def test_any_type_and_byte_order(program, kind):
    stacks = {name: values.astype(kind) for name, values in STACKS.items()}
    assert_reads(program, save("scan.h5", exchange() | stacks))


@pytest.mark.parametrize("kind", ["u1", "i1", ">f2"])
def test_narrow_types(program, kind):
    counts = np.round(120 * np.exp(-INTEGRALS))
    save("scan.h5", {"frames": counts.astype(kind)})
    flags = ["--flats=120", "--angle-step=3"]
    assert_reads(program, "scan.h5", *flags, integrals=-np.log(counts / 120))


PACKINGS = [
    {"compression": "gzip"},
    {"compression": "lzf"},
    hdf5plugin.LZ4(),
    hdf5plugin.Zstd(),
    hdf5plugin.Blosc(),
    hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    hdf5plugin.Bitshuffle(),
    hdf5plugin.Bitshuffle(64, "zstd"),
    hdf5plugin.Bitshuffle(cname="none"),
]


def without_plug_ins():
    Path("empty").mkdir()
    return os.environ | {"HDF5_PLUGIN_PATH": "empty"}


@pytest.mark.parametrize("terms", PACKINGS)
@pytest.mark.parametrize(
    ("kind", "storage"),
    [
        ("u2", {"chunks": (20, 5, 48), "shuffle": True}),
        ("u4", {"chunks": (19, 3, 47)}),  # which is no multiple of eight values
        ("f4", {"chunks": (20, 5, 48), "fletcher32": True}),  # which HDF5 itself must read
    ],
)
def test_packed_chunks_need_no_plug_in(program, terms, kind, storage):
    with save_created(data=COUNTS.astype(kind), **storage, **terms):
        pass
    assert_reads(program, "scan.h5", env=without_plug_ins())


@pytest.mark.parametrize("terms", PACKINGS[2:])
def test_a_packed_chunk_that_is_cut_short_is_refused(program, terms):
    with save_created(data=COUNTS, chunks=(20, 5, 48), shuffle=True, **terms) as file:
        data = file["exchange/data"].id
        data.write_direct_chunk((20, 0, 0), data.read_direct_chunk((20, 0, 0))[1][:-9])
    plug_ins = os.environ | {"HDF5_PLUGIN_PATH": hdf5plugin.PLUGIN_PATH}
    program.refuses("info", "scan.h5", naming=["scan.h5", "exchange/data", "damaged"], env=plug_ins)


def test_any_other_compression_goes_through_its_plug_in(program):
    with save_created(data=COUNTS, chunks=(20, 5, 48), **hdf5plugin.BZip2()):
        pass
    assert_reads(program, "scan.h5", env=os.environ | {"HDF5_PLUGIN_PATH": hdf5plugin.PLUGIN_PATH})
    naming = ["(bzip2)", "HDF5_PLUGIN_PATH", "install"]
    program.refuses("info", "scan.h5", naming=naming, env=without_plug_ins())


CHUNKINGS = [
    {},
    {"chunks": (1, 23, 40)},
    {"chunks": (7, 5, 16), "shuffle": True},
    {"chunks": (90, 1, 40), "compression": "gzip"},
    {"chunks": (4, 9, 7), "compression": "lzf"},  # which leaves the noise unpacked
    {"chunks": (4, 9, 7), "compression": "lzf", "shuffle": True},
    {"chunks": (1, 1, 9), "compression": "gzip", "shuffle": True},  # too many to look up
    {"chunks": (30, 23, 40), "compression": 32004, "compression_opts": (1000,)},  # LZ4, in blocks
]


@pytest.mark.parametrize("terms", CHUNKINGS)
@pytest.mark.parametrize(
    ("kind", "order", "user_block"),
    [("u2", (0, 1, 2), 0), ("f8", (1, 0, 2), 0), ("i4", (0, 1, 2), 512)],
)
def test_what_is_read_around_hdf5_is_what_it_would_read(program, terms, kind, order, user_block):
    frames = np.random.default_rng(2).integers(1, 60000, (90, 23, 40)).astype(kind)
    frames[40:] //= 5000
    terms = terms | ({"chunks": tuple(terms["chunks"][axis] for axis in order)} if terms else {})
    with h5py.File("scan.h5", "w", userblock_size=user_block) as file:
        file.create_dataset("frames", data=frames.transpose(order), **terms)
    flags = [
        "--input-kind=attenuation",
        "--angle-step=2",
        "--center=20",
        "--views=2::3",
        "--rows=3:21",
        "--columns=5:38",
    ]
    flags.append(f"--stored-order={'frames' if order[0] == 0 else 'sinograms'}")
    assert np.array_equal(corrected(program, "scan.h5", *flags)[0], frames[2::3, 3:21, 5:38])


@pytest.mark.parametrize("compression", [None, "lzf"])
@pytest.mark.parametrize("unlimited", [(0,), (1,), (2,), (1, 2)])
@pytest.mark.lengthy
def test_any_axis_may_have_been_able_to_grow(program, unlimited, compression):
    """A batch is one chunk, so one that HDF5 fails to find sends no other to H5Dread."""
    frames = np.random.default_rng(3).integers(1, 9, (96, 64, 1024), "u2")
    limits = [None if axis in unlimited else size for axis, size in enumerate(frames.shape)]
    with h5py.File("scan.h5", "w", libver=("v110", "v110")) as file:
        file.create_dataset(
            "frames",
            data=frames,
            maxshape=limits,
            chunks=(32, 32, 1024 if unlimited == (1,) else 512),
            compression=compression,
        )
    flags = ["--input-kind=attenuation", "--angle-step=2", "--center=500"]
    assert np.array_equal(corrected(program, "scan.h5", *flags)[0], frames)


# Where each part goes, and what it is of its source.
MOSAICS = {
    "runs": [(np.s_[:7], np.s_[20:27]), (np.s_[7:30], np.s_[1:24])],
    "modules": [
        (np.s_[:, :4, :9], np.s_[:, 2:6, 3:12]),
        (np.s_[:, :4, 9:], np.s_[:, :4, :7]),
        (np.s_[:, 4:], np.s_[:, 1:7]),
    ],
    "a gap": [(np.s_[:, :, :6], np.s_[:, :, :6]), (np.s_[:, :, 8:], np.s_[:, :, 8:])],
    "an overlap": [(np.s_[:, :6], np.s_[:, 4:]), (np.s_[:, 4:8], np.s_[:, :4])],
    "interleaved": [(np.s_[::2], np.s_[:15]), (np.s_[1::2], np.s_[15:])],
    "reshaped": [(np.s_[:10], np.s_[:20, :5]), (np.s_[10:], np.s_[10:])],
}


@pytest.mark.parametrize("mosaic", MOSAICS)
@pytest.mark.parametrize("kind", ["u2", "f4"])
def test_virtual_frames_are_what_hdf5_would_read(program, mosaic, kind):
    """They are virtual twice over, and a float source is cut to the virtual uint16."""
    shape = (30, 10, 16)
    layout, outer = h5py.VirtualLayout(shape, "u2"), h5py.VirtualLayout(shape, "u2")
    for number, (place, taken) in enumerate(MOSAICS[mosaic]):
        values = np.random.default_rng(number).uniform(1, 99, shape).astype(kind)
        with h5py.File(f"{number}.h5", "w") as file:
            file.create_dataset("frames", data=values, compression="gzip" if number else None)
        layout[place] = h5py.VirtualSource(f"{number}.h5", "frames", shape)[taken]
    with h5py.File("scan.h5", "w") as file:
        outer[...] = h5py.VirtualSource(file.create_virtual_dataset("inner", layout, fillvalue=5))
        file.create_virtual_dataset("frames", outer)
    with h5py.File("scan.h5") as file:
        expected = file["inner"][1::2, 1:, 2:]
    flags = [
        "--data=frames",
        "--input-kind=attenuation",
        "--angle-step=6",
        "--center=8",
        "--views=1::2",
        "--rows=1:",
        "--columns=2:",
    ]
    assert np.array_equal(corrected(program, "scan.h5", *flags)[0], expected)


def test_lzf_after_a_filter_that_adds_bytes_and_when_damaged(program):
    terms = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    terms.set_chunk((20, 5, 48))
    terms.set_fletcher32()
    terms.set_shuffle()
    terms.set_filter(h5py.h5z.FILTER_LZF, h5py.h5z.FLAG_OPTIONAL)
    with save_created(data=COUNTS, dcpl=terms) as file:
        assert file["exchange/data"].id.get_chunk_info(0).filter_mask == 0
    assert_reads(program, "scan.h5")
    with h5py.File("scan.h5", "r+") as file:
        file["exchange/data"].id.write_direct_chunk((20, 0, 0), b"\xff" * 99)
    program.refuses("info", "scan.h5", naming=["/exchange/data", "may be damaged"])


def save_virtual(folder, parts=("first.h5", "100%.h5")):
    Path(folder, "raw").mkdir(parents=True)
    layout = h5py.VirtualLayout(COUNTS.shape, "u2")
    for half, name in enumerate(parts):
        save(Path(folder, "raw", name), {"frames": COUNTS[30 * half : 30 * half + 30]})
        source = h5py.VirtualSource(f"raw/{name}".replace("%", "%%"), "frames", (30, 5, 48))
        layout[30 * half : 30 * half + 30] = source
    save(Path(folder, "raw", "fields.h5"), {"flats": FLATS})
    linked = {
        "exchange/data": None,
        "exchange/data_white": h5py.ExternalLink("raw/fields.h5", "flats"),
    }
    with h5py.File(save(Path(folder, "scan.h5"), exchange() | linked), "r+") as file:
        file.create_virtual_dataset("exchange/data", layout)


def test_a_moved_folder_works_and_a_missing_source_is_named(program):
    save_virtual("here")
    shutil.move("here", "there")
    assert_reads(program, "there/scan.h5")
    save("there/raw/100%.h5", {"other": COUNTS})
    program.refuses("info", "there/scan.h5", naming=["raw/100%.h5: frames is missing"])
    Path("there/raw/100%.h5").unlink()
    program.refuses("reconstruct", "there/scan.h5", "-o", "o.h5", naming=["raw/100%.h5 is missing"])


def test_a_missing_source_of_a_source_is_named(program):
    save_virtual("inner")
    layout = h5py.VirtualLayout(COUNTS.shape, "u2")
    layout[:] = h5py.VirtualSource("inner/scan.h5", "exchange/data", COUNTS.shape)
    with h5py.File(save("scan.h5", exchange() | {"exchange/data": None}), "r+") as file:
        file.create_virtual_dataset("exchange/data", layout)
    assert_reads(program, "scan.h5")
    Path("inner/raw/first.h5").unlink()
    program.refuses("info", "scan.h5", naming=["raw/first.h5 is missing"])


def test_a_broken_link_on_the_way_is_named(program):
    links = {
        "exchange/data": h5py.SoftLink("/camera/frames"),
        "camera": h5py.ExternalLink("gone.h5", "/"),
    }
    program.refuses("info", save("scan.h5", exchange() | links), naming=["links to gone.h5"])


def test_eight_readers_in_a_read_only_folder_that_cannot_lock(program):
    save_virtual("scan")
    before = {path: path.stat().st_mtime_ns for path in Path("scan").rglob("*")}
    for path in [Path("scan"), *before]:
        path.chmod(0o555)
    environment = program.preloading("no_locks")
    readers = [
        subprocess.Popen(
            program.command(
                "preprocess", "scan/scan.h5", "-o", f"{i}.h5", "--quiet", "--threads=1"
            ),
            env=environment,
        )
        for i in range(8)
    ]
    assert [reader.wait() for reader in readers] == [0] * 8
    for i in range(8):
        with h5py.File(f"{i}.h5") as file:
            assert abs(file["exchange/data"][:] - INTEGRALS).max() < 2e-4
    assert {path: path.stat().st_mtime_ns for path in Path("scan").rglob("*")} == before


@pytest.mark.parametrize("chunks", [None, (1, 5, 48), (1, 1, 48), (4, 5, 48)])
@pytest.mark.parametrize("fill", [0, 9999])
@pytest.mark.parametrize("kind", ["counts", "attenuation"])
def test_unwritten_views_never_pass(program, chunks, fill, kind):
    values = COUNTS if kind == "counts" else INTEGRALS
    fields = {} if kind == "counts" else dict.fromkeys(STACKS)
    with save_created(
        others=fields, shape=values.shape, dtype=values.dtype, chunks=chunks, fillvalue=fill
    ) as file:
        file["exchange/data"][:58] = values[:58]
    flags = ["--input-kind", kind, "--center=24.5"]
    assert_reads(
        program,
        "scan.h5",
        *flags,
        integrals=INTEGRALS[:58],
        degrees=DEGREES[:58],
        warning="left out: 58:60",
    )


def test_a_view_that_lacks_one_chunk_is_left_out(program):
    with save_created(shape=COUNTS.shape, dtype="u2", chunks=(1, 1, 48)) as file:
        file["exchange/data"][1:] = COUNTS[1:]
        file["exchange/data"][0, :4] = COUNTS[0, :4]
    assert_reads(
        program,
        "scan.h5",
        "--center=24.5",  # without its first view, so coarse a half turn leaves a doubt
        integrals=INTEGRALS[1:],
        degrees=DEGREES[1:],
        warning="were never written",
    )


@pytest.mark.parametrize("chunks", [None, (1, 5, 48)])
@pytest.mark.parametrize("name", ["exchange/data_white", "exchange/data_dark"])
def test_unwritten_flats_and_darks_never_pass(program, name, chunks):
    with save_created(name, shape=STACKS[name].shape, dtype="u2", chunks=chunks) as file:
        file[name][:2] = STACKS[name][:2]
    assert_reads(program, "scan.h5", warning=f"in /{name}")
    save_created(name, shape=STACKS[name].shape, dtype="u2", chunks=chunks).close()
    program.refuses("info", "scan.h5", naming=[f"/{name} were never written"])


@pytest.mark.parametrize(
    ("shape", "naming"),
    [
        ((1000001, 5, 48), ["1000001 frames", "limits are 1000000 frames"]),
        ((60, 5, 100001), ["100000 pixels a side"]),
        ((2**40, 2**20, 2), ["the limits"]),
        ((10**6, 10**5, 10**5), ["never written"]),
    ],
)
def test_a_file_that_claims_too_much_is_refused(program, shape, naming):
    fields = dict.fromkeys(STACKS)
    save_created(others=fields, shape=shape, dtype="u1", chunks=(1, 1, 2)).close()
    program.refuses("info", "scan.h5", "--angle-end=180", naming=naming)
