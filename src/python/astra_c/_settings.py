"""Keyword arguments, as the flags of the same names."""

import difflib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ._calls import BadInputError, call, ffi, lib, text_of

RANGES = lib.ASTRA_OPTION_RANGE, lib.ASTRA_OPTION_STRIDE


def as_flag(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, slice | range):
        ends = (value.start, value.stop, *([] if value.step in (None, 1) else [value.step]))
        return ":".join("" if end is None else str(end) for end in ends)
    if isinstance(value, Iterable) and np.ndim(value) > 0:  # type: ignore[arg-type]
        return ",".join(as_flag(item) for item in value)
    return str(value)


def c_text(text: str | os.PathLike[str]) -> Any:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise BadInputError(f"{text!r} holds a null character")
    return ffi.new("char[]", encoded)


def options_of(kind: str) -> Iterator[tuple[str, Any]]:
    """Each keyword of a kind of settings, with its astra_option."""
    table = getattr(lib, f"astra_{kind}_options")()
    for option in itertools.takewhile(lambda o: o.name, (table + i for i in itertools.count())):
        yield text_of(option.name).replace("-", "_"), option


class Settings:
    """Any struct that has a table of options, with the texts that it borrows."""

    def __init__(self, kind: str, given: Mapping[str, Any], options: str = "") -> None:
        """`options` names a table that has only some of its fields."""
        self.pointer: Any = ffi.new(f"astra_{kind} *", getattr(lib, f"astra_{kind}_defaults")())
        self._texts = []
        known = dict(options_of(options or kind))
        for name, value in given.items():
            if name not in known:
                close = "".join(f"; try {n!r}" for n in difflib.get_close_matches(name, known, 1))
                raise BadInputError(f"there is no setting {name!r}{close}")
            option = known[name]
            if np.ndim(value) and option.type == lib.ASTRA_OPTION_TEXT and name != "exclude_views":
                raise BadInputError(
                    f"{name} takes {text_of(option.value)}, and not an array; save it to a file"
                )
            if isinstance(value, tuple) and option.type in RANGES:
                value = slice(*value)
            if value is not None and (text := as_flag(value)):
                self._texts.append(c_text(text))
                call(lib.astra_option_parse, option, self._texts[-1], self.pointer)
