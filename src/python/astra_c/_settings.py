"""Keyword arguments, as the flags of the same names."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._calls import BadInputError, call, ffi, lib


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


class Settings:
    """An astra_settings or an astra_simulation, with the texts that it borrows."""

    def __init__(self, kind: str, given: Mapping[str, Any]) -> None:
        self.pointer: Any = ffi.new(f"astra_{kind} *", getattr(lib, f"astra_{kind}_defaults")())
        self._texts = []
        options = getattr(lib, f"astra_{kind}_options")()
        for name, value in given.items():
            option = lib.astra_option_find(options, c_text(name.replace("_", "-")))
            if not option:
                raise BadInputError(
                    f"there is no setting {name!r}; they are named as the flags are"
                )
            if value is not None and (text := as_flag(value)):
                self._texts.append(c_text(text))
                call(lib.astra_option_parse, option, self._texts[-1], self.pointer)
