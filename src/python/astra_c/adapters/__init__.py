"""Our projector and methods behind other packages' plug-in points. docs/adapters.md has each.

An adapter is imported when it is first named, since it needs its host.
"""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name not in ("cil", "deepinv", "odl", "tomopy"):
        raise AttributeError(f"there is no adapter {name!r}; choose cil, deepinv, odl or tomopy")
    return importlib.import_module(f".{name}", __name__)
