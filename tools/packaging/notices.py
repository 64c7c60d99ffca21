"""Adds to an unpacked wheel the licence notices of all that it carries, and a list of that.

It fails on a library whose origin is unknown, or whose licence would bind the wheel's users.
"""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any


def stem(library: str) -> str:
    """Without its version, or the hash that auditwheel adds."""
    return re.sub(r"-[0-9a-f]{8}$", "", library.split(".so")[0])


def conda_packages(prefix: Path) -> dict[str, dict[str, Any]]:
    """The record of each library's package."""
    records = (json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json"))
    return {
        stem(name.removeprefix("lib/")): record
        for record in records
        for name in record["files"]
        if re.fullmatch(r"lib/[^/]+\.so[.\d]*", name) and not (prefix / name).is_symlink()
    }


def is_copyleft(licence: str) -> bool:
    """The LGPL and GCC's runtime exception leave a program that links the library free."""
    return bool(re.search(r"(?<!L)GPL(?!\S* WITH)", licence))


def main(wheel: Path, conda: Path, debian: Path, toolkit: Path) -> None:
    (metadata,) = wheel.glob("*.dist-info")
    notices = metadata / "licenses"
    shutil.copytree(debian / "notices", notices / "debian")
    (runtime,) = toolkit.parents[1].glob("nvidia_cuda_runtime-*.dist-info/**/License.txt")
    shutil.copy(runtime, notices / "cuda-runtime.txt")
    lines = [
        "The CUDA runtime, within libastra_c.so: cuda-runtime.txt",
        "Parts of GCC's libstdc++, within that and others: as for libgomp",
    ]

    packages = conda_packages(conda)
    from_debian = {stem(path.name) for path in debian.glob("lib/*.so*")}
    for library in sorted(path.name for path in wheel.glob("*.libs/*")):
        if stem(library) in from_debian:
            lines.append(f"{library}: debian/")
            continue
        record = packages[stem(library)]
        name, licence = record["name"], record["license"]
        if is_copyleft(licence):
            sys.exit(f"{library} is under the {licence}, and must not be linked")
        texts = Path(record["extracted_package_dir"], "info/licenses")
        if name == "libgomp":  # which installs the exception to its licence, and has no other text
            texts = conda / "share/licenses/gcc"
            licence += "; the GPL is in debian/"
        shutil.copytree(texts, notices / name, dirs_exist_ok=True)
        lines.append(f"{library}: {name}/, of conda-forge's {name} {record['version']} ({licence})")
    (notices / "README").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
