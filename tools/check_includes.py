"""Holds every #include against the table of modules in docs/architecture.md."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

TABLE = Path("docs/architecture.md")
SOURCE_FOLDERS = "cuda", "include", "samples", "src", "tests", "tools"
SOURCE_SUFFIXES = ".c", ".h", ".cu", ".cuh"
SEARCH_PATH = [Path("include"), Path("src"), Path("cuda")]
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
        section = (root / TABLE).read_text().split("\n## ")[1]
        for row in re.findall(r"^\| (`.*)\|$", section, re.MULTILINE):
            (folder,), _, uses, libraries = (re.findall("`(.+?)`", cell) for cell in row.split("|"))
            module = Module(Path(folder), [Path(name) for name in uses], libraries)
            # Since a module names only earlier ones, there can be no cycle.
            if not set(module.uses) <= set(self.modules):
                sys.exit(f"{TABLE}: {folder} may name only modules that stand above it")
            self.modules[module.folder] = module

    def module_of(self, file: Path) -> Module | None:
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
        for folder in SOURCE_FOLDERS:
            for file in sorted((self.root / folder).rglob("*")):
                if file.suffix in SOURCE_SUFFIXES:
                    yield from self.faults_of(file.relative_to(self.root))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parents[1])
    faults = list(Project(parser.parse_args().root).faults())
    if faults:
        sys.exit("\n".join([*faults, f"Move the code, or change the table in {TABLE}."]))


if __name__ == "__main__":
    main()
