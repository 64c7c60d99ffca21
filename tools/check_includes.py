"""Holds every #include against the table of modules in docs/architecture.md, and its rules."""

import argparse
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

TABLE = Path("docs/architecture.md")
SOURCE_FOLDERS = "cuda", "include", "samples", "src", "tests", "tools"
C_SUFFIXES = ".c", ".h", ".cu", ".cuh"
SEARCH_PATH = [Path(name) for name in ("include", "src", "cuda", "tools/cli", "tests/support")]
STEPS, STEPS_MODULE = "*_steps.h", Path("src/backend")
MOST_FILES = 20
CALLERS = "samples", "tests"  # they stand for users' programs, which choose their own libraries
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


@dataclass(frozen=True)
class Module:
    folder: Path
    uses: list[Path]
    libraries: list[str]


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.modules: dict[Path, Module] = {}
        self.included: dict[Path, set[Path]] = defaultdict(set)  # folders, by folder
        section = (root / TABLE).read_text().split("\n## ")[1]
        for row in re.findall(r"^\| (`.*)\|$", section, re.MULTILINE):
            (folder,), _, uses, libraries = (re.findall("`(.+?)`", cell) for cell in row.split("|"))
            module = Module(Path(folder), [Path(name) for name in uses], libraries)
            # Since a module names only earlier ones, there can be no cycle.
            if not set(module.uses) <= set(self.modules):
                sys.exit(f"{TABLE}: {folder} may name only modules that stand above it")
            self.modules[module.folder] = module

    def module_of(self, file: Path) -> Module | None:
        if file.match(STEPS):
            return self.modules[STEPS_MODULE]
        return next((self.modules[up] for up in file.parents if up in self.modules), None)

    def may_include(self, module: Module, other: Module | None) -> bool:
        return module == other or any(
            self.may_include(self.modules[name], other) for name in module.uses
        )

    def find(self, name: str, beside: Path | None) -> Path | None:
        folders = [beside] if beside else []
        places = (Path(os.path.normpath(at / name)) for at in [*folders, *SEARCH_PATH])
        return next((place for place in places if (self.root / place).is_file()), None)

    def objection(self, file: Path, module: Module, quote: str, name: str) -> str | None:
        header = self.find(name, file.parent if quote == '"' else None)
        if header:
            self.included[file.parent] |= {header.parent} - {file.parent}
            allowed = self.may_include(module, self.module_of(header))
            return None if allowed else f"{module.folder} may not include {header}"
        for owner in self.modules.values():
            owns = any(fnmatchcase(Path(name).name, pattern) for pattern in owner.libraries)
            if owns and owner != module and file.parts[0] not in CALLERS:
                return f"only {owner.folder} may include {name}"
        return None

    def faults_of(self, file: Path) -> Iterator[str]:
        module = self.module_of(file)
        if not module:
            yield f"{file}: it is in no module"
            return
        for number, line in enumerate((self.root / file).read_text().splitlines(), 1):
            found = INCLUDE.match(line)
            if found and (why := self.objection(file, module, found[1], found[2])):
                yield f"{file}:{number}: {why}"

    def faults(self) -> Iterator[str]:
        found = (file for folder in SOURCE_FOLDERS for file in (self.root / folder).rglob("*"))
        files = sorted(f.relative_to(self.root) for f in found if f.suffix in (*C_SUFFIXES, ".py"))
        for file in files:
            if file.suffix in C_SUFFIXES:
                yield from self.faults_of(file)
        for folder, count in Counter(file.parent for file in files).items():
            if count > MOST_FILES and folder.parts[0] != "include":
                yield f"{folder}: it has {count} source files, and the limit is {MOST_FILES}"
        try:
            TopologicalSorter(self.included).prepare()
        except CycleError as error:
            yield "these include each other in a circle: " + ", ".join(map(str, error.args[1][1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parents[1])
    faults = list(Project(parser.parse_args().root).faults())
    if faults:
        sys.exit("\n".join([*faults, f"Move the code, or change the table in {TABLE}."]))


if __name__ == "__main__":
    main()
