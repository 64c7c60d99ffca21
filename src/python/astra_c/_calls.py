"""The C library, and its errors, handles and callbacks as Python has them."""

import ctypes
import functools
import itertools
import logging
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from cffi import FFI

from ._messages import OWN_FLAGS, SWITCH, with_keywords
from ._progress import Bar

# A function, which cancels by giving False; or whether to show a bar. None shows one if it is seen.
Progress = Callable[[float], object] | bool

ffi: Any = FFI()
ffi.cdef((Path(__file__).parent / "_api.h").read_text())
_LIBRARY = str(Path(__file__).parent / "libastra_c.so")
lib: Any = ffi.dlopen(_LIBRARY)

# A forked child would wait for ever on OpenMP's threads, so they end first. They start again. The
# library's calls go to a runtime that the process already has, such as PyTorch's, or else its own.
for _scope in None, _LIBRARY:
    if _end_threads := getattr(ctypes.CDLL(_scope), "omp_pause_resource_all", None):
        os.register_at_fork(before=functools.partial(_end_threads, 1))


class Error(Exception):
    """A call failed. `status` is the name of the C library's, such as "no device"."""

    def __init__(self, message: str, status: str = "bad input") -> None:
        super().__init__(message)
        self.status = status


class BadInputError(Error, ValueError):
    """An argument, a setting or a file's content is wrong."""


class OutOfMemoryError(Error, MemoryError):
    """On the host or on the GPU."""


class CancelledError(Error):
    """The progress function returned False."""


class ScanWarning(UserWarning):
    """Something looks wrong with a scan or its settings."""


ERRORS = {
    lib.ASTRA_BAD_INPUT: BadInputError,
    lib.ASTRA_OUT_OF_MEMORY: OutOfMemoryError,
    lib.ASTRA_CANCELLED: CancelledError,
}


def text_of(characters: Any) -> str:
    return bytes(ffi.string(characters)).decode(errors="replace")


def version() -> str:
    return text_of(lib.astra_version())


def options_of(kind: str) -> Iterator[tuple[str, Any]]:
    """Each keyword of a kind of settings, with its astra_option."""
    table = getattr(lib, f"astra_{kind}_options")()
    for option in itertools.takewhile(lambda o: o.name, (table + i for i in itertools.count())):
        yield text_of(option.name).replace("-", "_"), option


@functools.cache
def _flags() -> dict[str, str | None]:
    kinds = "simulation", "projection", "edge_detection", "segmentation", "tessellation", "settings"
    return OWN_FLAGS | {
        text_of(option.name): SWITCH
        if lib.astra_option_is_switch(option)
        else text_of(option.value)
        for kind in kinds
        for _, option in options_of(kind)
    }


def in_python(message: str) -> str:
    return with_keywords(message, _flags())


def call(function: Any, *arguments: Any) -> None:
    """Adds the last argument, the error. Other Python threads run meanwhile."""
    error = ffi.new("astra_error *")
    if status := function(*arguments, error):
        name = text_of(lib.astra_status_name(status))
        raise ERRORS.get(status, Error)(in_python(text_of(error.message)), name)


def choice(kind: str, name: str, prefix: str = "") -> int:
    """The constant ASTRA_KIND_NAME of astra_kind, or else ASTRA_PREFIX_NAME."""
    prefix = f"ASTRA_{(prefix or kind).upper()}_"
    constants = ffi.typeof(f"astra_{kind}").relements
    choices = {
        key.removeprefix(prefix).lower().replace("_", "-"): constants[key] for key in constants
    }
    if name not in choices:
        raise BadInputError(
            f"there is no {kind} {name!r}; choose from {', '.join(sorted(choices))}"
        )
    return int(choices[name])


class Handle:
    """An object of the library's, destroyed with its last reference and before `borrowed`."""

    def __init__(self, kind: str, create: Any, *arguments: Any, borrowed: object = None) -> None:
        made = ffi.new(f"astra_{kind} **")
        call(create, *arguments, made)
        self.pointer: Any = made[0]
        self.process = os.getpid()
        ending = weakref.finalize(self, _destroy, kind, made[0], self.process, borrowed)
        ending.atexit = False  # a daemon thread may still be using it


def _destroy(kind: str, pointer: Any, process: int, _borrowed: object) -> None:
    if os.getpid() == process:  # a forked child has none of its parent's threads or GPUs
        getattr(lib, f"astra_{kind}_destroy")(pointer)


class Turns:
    """Keeps something to one thread at a time, and refuses it to that thread's own callbacks."""

    def __init__(self, refusal: str) -> None:
        self.lock, self._is_busy, self._refusal = threading.RLock(), False, refusal

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if self._is_busy:
                raise BadInputError(self._refusal)
            self._is_busy = True
            try:
                yield
            finally:
                self._is_busy = False


Self = TypeVar("Self", bound="Resource")


class Resource:
    """Its memory goes with its last reference, or at `close`, or at the end of a `with` block."""

    _parts: dict[str, Any] | None

    @property
    def _held(self) -> dict[str, Any]:
        if (parts := self._parts) is None:
            raise BadInputError(f"this {type(self).__name__} is closed")
        return parts

    def close(self) -> None:
        """What a call under way, or a solver, still needs lasts until that is done."""
        self._parts = None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Listener:
    """Callbacks for some calls. What one raises, Ctrl-C included, cancels and is raised again."""

    def __init__(self, progress: Progress | None = None) -> None:
        raised: list[BaseException] = []
        warned: list[str] = []
        self._raised, self._warned = raised, warned
        self._bar = Bar(is_asked_for=progress is True)
        hear = progress if callable(progress) else None if progress is False else self._bar

        def callback(signature: str, function: Callable[..., Any]) -> Any:
            return ffi.callback(signature, function, onerror=lambda _, why, __: raised.append(why))

        def report(_: Any, fraction: float) -> bool:
            answer = None if raised or hear is None else hear(fraction)
            return not raised and answer is not False and answer is not np.False_

        def note(_: Any, text: Any) -> None:
            logging.getLogger("astra_c").info("%s", in_python(text_of(text)))

        self._callbacks = (
            callback("bool(void *, double)", report),
            callback("void(void *, const char *)", note),
            callback("void(void *, const char *)", lambda _, text: warned.append(text_of(text))),
        )
        self.observer: Any = ffi.new(
            "astra_observer *", [[self._callbacks[0]], *self._callbacks[1:]]
        )
        self.progress: Any = ffi.addressof(self.observer, "progress")

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        while self._warned:
            warnings.warn(in_python(self._warned.pop(0)), ScanWarning, stacklevel=3)
        if self._raised:
            raise self._raised.pop() from None
