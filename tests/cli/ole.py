"""Writes OLE2 files, which no package does from nothing. olefile reads them back in a test."""

import struct

import numpy as np

SECTOR, MINI_SECTOR, IN_SECTOR = 4096, 64, 1024
NONE, END, OF_TABLE, OF_INDEX = -1, -2, -3, -4
IN_HEADER = 109  # of the table's sectors. The rest are in sectors of an index


class Chains:
    def __init__(self, unit):
        self.unit, self.pieces, self.links = unit, [], []

    def add(self, data):
        first, count = len(self.links), -(-len(data) // self.unit)
        self.pieces += [data, bytes(-len(data) % self.unit)]
        self.links += [*range(first + 1, first + count), END] if count else []
        return first if count else END


def words(numbers, multiple=IN_SECTOR):
    return np.array([*numbers, *[NONE] * (-len(numbers) % multiple)], "<i4").tobytes()


def add_members(members, entries, large, small):
    """Gives the root of their tree, which is sorted as OLE2 has it."""
    names = sorted(members, key=lambda name: (len(name), name.upper()))
    if not names:
        return NONE
    middle, index = len(names) // 2, len(entries)
    name, value = names[middle], members[names[middle]]
    entries.append(None)
    sides = [
        add_members({other: members[other] for other in side}, entries, large, small)
        for side in (names[:middle], names[middle + 1 :])
    ]
    if isinstance(value, dict):
        entries[index] = entry(name, 1, *sides, add_members(value, entries, large, small), 0, 0)
    else:
        start = (small if len(value) < SECTOR else large).add(value)
        entries[index] = entry(name, 2, *sides, NONE, start, len(value))
    return index


def entry(name, kind, *places):
    return struct.pack(
        "<64sHBB3i36xiQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, *places
    )


def write_ole(path, streams):
    """A key is STORAGE/STREAM, and a value its bytes."""
    storages, entries, large, small = {}, [None], Chains(SECTOR), Chains(MINI_SECTOR)
    for name, data in streams.items():
        storages.setdefault(name.split("/")[0], {})[name.split("/")[1]] = data
    child = add_members(storages, entries, large, small)
    mini = b"".join(small.pieces)
    entries[0] = entry("Root Entry", 5, NONE, NONE, child, large.add(mini), len(mini))
    mini_table, directory = large.add(words(small.links)), large.add(b"".join(entries))
    first, count = len(large.links), len(large.links) // (IN_SECTOR - 2) + 1
    tables = range(first, first + count)
    rest = [tables[i : i + IN_SECTOR - 1] for i in range(IN_HEADER, count, IN_SECTOR - 1)]
    places = [*range(tables.stop, tables.stop + len(rest)), END]
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9i",
        *(0x3E, 4, 0xFFFE, 12, 6, first - directory, count, directory, 0, SECTOR),
        *(mini_table, directory - mini_table, places[0], len(rest)),
    )
    links = words(large.links + [OF_TABLE] * count + [OF_INDEX] * len(rest), count * IN_SECTOR)
    with open(path, "wb") as file:
        file.write((header + words(tables[:IN_HEADER], IN_HEADER)).ljust(SECTOR, b"\0"))
        file.writelines([*large.pieces, links])
        for listed, following in zip(rest, places[1:], strict=True):
            file.write(words(listed, IN_SECTOR - 1) + words([following], 1))
