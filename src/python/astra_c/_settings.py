"""Keyword arguments, as the flags of the same names."""

import difflib
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._calls import BadInputError, call, ffi, lib, options_of, text_of
from ._geometry import Geometry, angles_of

FilePath = str | os.PathLike[str]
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


def as_value_of(option: Any, value: Any) -> str:
    """A pair is a range where the option takes one. `option` may be NULL."""
    is_range = option and option.type in RANGES and isinstance(value, tuple)
    return as_flag(slice(*value) if is_range else value)


def c_text(text: str | os.PathLike[str]) -> Any:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise BadInputError(f"{text!r} holds a null character")
    return ffi.new("char[]", encoded)


def value_type(dtype: np.dtype[Any]) -> int | None:
    """None for one that frames cannot have."""
    is_known = dtype.isnative and dtype != np.float16
    return getattr(lib, f"ASTRA_VALUE_{dtype.name.upper()}", None) if is_known else None


def frames_of(given: ArrayLike, name: str) -> NDArray[Any]:
    """As [frame, row, column], of a type that the library reads. It copies only where it must."""
    frames = np.asarray(given)
    if frames.ndim not in (2, 3) or frames.size == 0 or frames.dtype.kind not in "buif":
        raise BadInputError(
            f"the {name} are {frames.shape} of {frames.dtype}; give real numbers, "
            "as [frame, row, column] or as one frame"
        )
    dtype = np.float32 if value_type(frames.dtype) is None else frames.dtype
    return np.require(frames.reshape(-1, *frames.shape[-2:]), dtype, ["C", "A"])


def _spelled_out(geometry: Geometry) -> dict[str, Any]:
    """The keywords that describe a circle. A zero is left out, as some beams refuse its flag."""
    kind, arrays, orbit = geometry._described
    if kind != "orbit" or "heights" in arrays:
        raise BadInputError("geometry must be a circle; save any other as a file of vectors")
    lengths = "source_distance", "axis_offset", "detector_radius"
    beam = ffi.string(ffi.cast("astra_beam", orbit["beam"])).removeprefix("ASTRA_BEAM_").lower()
    keywords = {name: orbit[name] or None for name in lengths}
    keywords |= {
        name: np.degrees(orbit[name]) or None for name in ("detector_tilt", "lamino_angle")
    }
    return keywords | {
        "geometry": beam,
        "angles": arrays["angles"],
        "angle_unit": "rad",
        "center": orbit["center"],
        "center_row": (orbit["rows"] - 1) / 2 + orbit["row_shift"] if orbit["row_shift"] else None,
        "detector_distance": None if beam == "parallel" else orbit["detector_distance"],
        "pixel_size": None if orbit["pixel_size"] == 1 else f"{orbit['pixel_size']}mm",
    }


class Settings:
    """Any struct that has a table of options, with the texts and the arrays that it borrows."""

    def __init__(self, kind: str, given: Mapping[str, Any], options: str = "") -> None:
        """`options` names a table that has only some of its fields."""
        self.pointer: Any = ffi.new(f"astra_{kind} *", getattr(lib, f"astra_{kind}_defaults")())
        self._kept: list[object] = []
        self.texts: dict[str, str] = {}  # of the keywords, as flags would have them
        known = dict(options_of(options or kind))
        given = dict(given)
        if kind == "settings" and isinstance(given.get("geometry"), Geometry):
            given = _spelled_out(given.pop("geometry")) | given
        if (config := given.pop("config", None)) is not None:
            self._read_config(config, getattr(lib, f"astra_{options or kind}_options")())
        for name, value in given.items():
            if name not in known:
                close = "".join(f"; try {n!r}" for n in difflib.get_close_matches(name, known, 1))
                raise BadInputError(f"there is no setting {name!r}{close}")
            option = known[name]
            if kind == "settings" and name in ("flats", "darks", "angles") and np.ndim(value):
                self._add_array(name, value)
                continue
            if np.ndim(value) and option.type == lib.ASTRA_OPTION_TEXT and name != "exclude_views":
                raise BadInputError(
                    f"{name} takes {text_of(option.value)}, and not an array; save it to a file"
                )
            if value is not None and (text := as_value_of(option, value)):
                self._parse(option, text)
                self.texts[name] = text

    def _parse(self, option: Any, text: str) -> None:
        self._kept.append(c_text(text))
        call(lib.astra_option_parse, option, self._kept[-1], self.pointer)

    def _read_config(self, path: FilePath, table: Any) -> None:
        config = ffi.new("astra_config *")
        try:
            call(lib.astra_config_read, c_text(path), table, config)
            for entry in config.entries[0 : config.count] if config.count else ():
                self._parse(entry.option, os.fsdecode(ffi.string(entry.value)))
        finally:
            lib.astra_config_release(config)

    def _arrays(self) -> Any:
        if not self.pointer.arrays:
            self._kept.append(ffi.new("astra_scan_arrays *"))
            self.pointer.arrays = self._kept[-1]
        return self.pointer.arrays

    def _add_frames(self, name: str, given: ArrayLike) -> None:
        frames = frames_of(given, name)
        self._kept.append(data := ffi.from_buffer(frames))
        setattr(self._arrays(), name, [data, *frames.shape, value_type(frames.dtype)])

    def _add_array(self, name: str, given: ArrayLike) -> None:
        setattr(self.pointer, name, ffi.NULL)  # a config file may have named a source
        if name != "angles":
            self._add_frames(name, given)
            return
        self._kept.append(angles := ffi.from_buffer("double[]", angles_of(given)))
        arrays = self._arrays()
        arrays.angles, arrays.angle_count = angles, len(angles)

    def path_of(self, scan: FilePath | ArrayLike) -> Any:
        """The C text that stands for a scan. Frames in memory become part of these settings."""
        if isinstance(scan, str | bytes | os.PathLike):
            return c_text(os.fsdecode(scan))
        if np.ndim(scan) != 3:
            raise BadInputError(
                f"a scan is a path, or frames as [view, row, column], but this has the shape "
                f"{np.shape(scan)}"
            )
        self._add_frames("views", scan)
        return c_text("the scan in memory")


def keywords_of(settings: Any) -> dict[str, str]:
    """Those of an astra_settings that are set, in the text of flags."""
    keywords, text = {}, ffi.new("char[4096]")
    for name, option in options_of("settings"):
        lib.astra_option_format(option, settings, text, len(text))
        if value := text_of(text):
            keywords[name] = value
    return keywords
