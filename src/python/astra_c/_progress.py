"""The bar that a long call shows in a terminal or a notebook."""

import importlib.util
import sys
import time
from typing import Any

PATIENCE = 1.0  # seconds, for which a call shows no bar unless it was asked for one


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Bar:
    """Most calls are over before it is due, and then cost no more than a look at the clock."""

    def __init__(self, is_asked_for: bool) -> None:
        self._is_asked_for = is_asked_for
        self._due = time.monotonic() + (0 if is_asked_for else PATIENCE)
        self._shown: Any = None

    def __call__(self, fraction: float) -> None:
        if time.monotonic() >= self._due:
            self._due = float("inf")
            # A package that was never installed may lack tqdm, which must not end a long run.
            if self._is_asked_for or (is_watched() and importlib.util.find_spec("tqdm")):
                self._open(fraction)
        if self._shown is not None:
            # How long the scan check or an automatic choice will take is not known.
            stage = "astra_c" if fraction > 0 else "astra_c, checking and choosing"
            self._shown.set_description(stage, refresh=False)
            self._shown.update(max(fraction - self._shown.n, 0))

    def _open(self, fraction: float) -> None:
        from tqdm import tqdm  # whose widget for notebooks would warn where ipywidgets is missing

        layout = {"bar_format": "{l_bar}{bar}| {elapsed}<{remaining}", "leave": self._is_asked_for}
        self._shown = tqdm(desc="astra_c", total=1.0, initial=fraction, miniters=0, **layout)

    def close(self) -> None:
        if self._shown is not None:
            self._shown.close()
