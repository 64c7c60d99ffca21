"""The frozen interface. api.txt lists what a program that was built against a release relies on.

A line of it may never change or go. For new lines, run this file as a script into api.txt.
"""

import ast
import inspect
import subprocess
from pathlib import Path

import astra_c
from astra_c._calls import ffi, lib

LISTED = Path(__file__).with_name("api.txt")


def c_interface():
    for name in dir(lib):
        value = getattr(lib, name)
        if isinstance(value, int):
            yield f"constant {name} = {value}"
        else:
            yield f"function {name}: {ffi.typeof(value).cname}"
    for name in ffi.list_types()[1]:
        struct = ffi.typeof(f"struct {name}")
        if struct.fields:
            yield f"struct {name}: {ffi.sizeof(struct)} bytes"
        for field, place in struct.fields or []:
            if field != "reserved":
                yield f"struct {name}.{field}: {place.type.cname} at {place.offset}"


def python_interface():
    for name in astra_c.__all__:
        thing = getattr(astra_c, name)
        members = [""]
        if inspect.isclass(thing):
            members = [
                m for base in thing.__mro__ if "astra_c" in base.__module__ for m in vars(base)
            ]
        yield f"python {name}"
        for member in members:
            if member.startswith("_") and member != "__init__":
                continue
            value, label = getattr(thing, member, thing), f"{name}.{member}".rstrip(".")
            yield f"python {label}"
            if inspect.isfunction(value) or inspect.ismethod(value):
                for i, given in enumerate(inspect.signature(value).parameters.values()):
                    place = f" at {i}" if given.kind == given.POSITIONAL_OR_KEYWORD else ""
                    yield f"python {label}({given.replace(annotation=given.empty)}){place}"


def torch_interface():
    """From its source, since PyTorch may be missing."""
    for node in ast.parse(Path(astra_c.__file__).with_name("torch.py").read_text()).body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            for i, given in enumerate(node.args.args):
                yield f"python torch.{node.name}({given.arg}) at {i}"


def flags():
    for kind in [
        "settings",
        "preprocess",
        "stitch",
        "acquisition",
        "simulation",
        "projection",
        "edge_detection",
        "segmentation",
        "tessellation",
    ]:
        option = getattr(lib, f"astra_{kind}_options")()
        while option.name:
            yield f"flag of {kind}: {ffi.string(option.name).decode()}"
            option += 1


def interface():
    return sorted({*c_interface(), *python_interface(), *torch_interface(), *flags()})


def test_nothing_that_is_listed_has_changed():
    assert set(LISTED.read_text().splitlines()) - set(interface()) == set()


def test_everything_is_listed():
    assert set(interface()) - set(LISTED.read_text().splitlines()) == set()


def test_the_library_exports_the_listed_functions_and_nothing_else():
    library = Path(astra_c.__file__).with_name("libastra_c.so")
    shown = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    listed = [line.split()[1] for line in LISTED.read_text().splitlines() if line[:8] == "function"]
    assert sorted(line.split()[-1] + ":" for line in shown.splitlines()) == sorted(listed)
    assert all(name.startswith("astra_") for name in listed)


def test_the_reference_has_every_function():
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    names = [name for name in dir(lib) if name.startswith("astra_")]
    assert names
    assert [name for name in names if f"`{name.removeprefix('astra_')}`" not in page] == []


if __name__ == "__main__":
    print("\n".join(interface()))
