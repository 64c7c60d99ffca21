"""Every way of installing, from a folder outside the checkout, up to a scan's right volume.

ASTRA_C_BUILD is a finished build. FetchContent and pip build again, from a copy of the sources.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("ASTRA_C_BUILD", ROOT / "build")).resolve()
SAMPLE = ROOT / "samples" / "file_to_file.c"

# These builds show that the packaging works; BUILD is the one with CUDA and an optimiser.
QUICK = {"CMAKE_BUILD_TYPE": "None", "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count())}


def run(*words, **variables):
    hidden = ("LD_LIBRARY_PATH", "PYTHONPATH")
    environment = {k: v for k, v in os.environ.items() if k not in hidden} | variables
    done = subprocess.run(
        [str(word) for word in words], capture_output=True, text=True, env=environment, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """It has been moved since it was installed."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in "cmake", "cuda", "include", "src", "tools":
        shutil.copytree(ROOT / name, folder / name)
    for name in "CMakeLists.txt", "README.md", "pyproject.toml":
        shutil.copy(ROOT / name, folder)
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=The sources")
    return folder


def assert_reconstructs(*program, **variables):
    flags = "--phantom=disc", "--columns=48", "--rows=2", "--views=80"
    run(BUILD / "bin/astra-c", "simulate", "-o", "scan.h5", *flags, "--overwrite")
    Path("volume.h5").unlink(missing_ok=True)
    flag = ["-o"] if Path(program[0]).name == "reconstruct" else []
    run(*program, "scan.h5", *flag, "volume.h5", **variables)
    with h5py.File("scan.h5") as scan, h5py.File("volume.h5") as volume:
        ours, truth = volume["exchange/data"][:], scan["simulation/volume"][:]
    middle = np.s_[:, 20:28, 20:28]
    assert truth[middle].min() > 0
    assert ours[middle].mean() == pytest.approx(truth[middle].mean(), rel=0.01)


def build_consumer(library, *options, **variables):
    shutil.copy(Path(__file__).with_name("CMakeLists.txt"), ".")
    shutil.copy(SAMPLE, ".")
    run("cmake", "-S", ".", "-B", "build", f"-DLIBRARY=astra_c::{library}", *options, **variables)
    run("cmake", "--build", "build", **variables)
    return Path("build/consumer").resolve()


def needs(program):
    return run("readelf", "--dynamic", program)


@pytest.mark.parametrize("library", ["astra_c", "static"])
def test_find_package(prefix, library):
    program = build_consumer(library, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert ("[libastra_c.so.1]" in needs(program)) == (library == "astra_c")
    assert_reconstructs(program)


@pytest.mark.parametrize("module", ["astra_c", "astra_c-static"])
def test_pkg_config(prefix, module):
    folder = next(prefix.glob("lib*/**/pkgconfig"))
    flags = shlex.split(
        run("pkg-config", "--cflags", "--libs", module, PKG_CONFIG_PATH=str(folder))
    )
    run("cc", "-std=c99", SAMPLE, *flags, "-o", "consumer")
    assert ("[libastra_c.so.1]" in needs("consumer")) == (module == "astra_c")
    assert_reconstructs("./consumer", LD_LIBRARY_PATH=str(folder.parent))


def test_fetch_content(repository):
    options = f"-DGIT_URL={repository.as_uri()}", "-DASTRA_C_CUDA=OFF"
    assert_reconstructs(build_consumer("astra_c", *options, **QUICK))
    assert_reconstructs(build_consumer("static", *options, **QUICK))


def test_the_programs_find_their_library_and_it_needs_no_cuda(prefix):
    assert_reconstructs(prefix / "bin/reconstruct")
    assert str(prefix) in run("ldd", prefix / "bin/astra-c")
    assert "libcu" not in needs(next(prefix.glob("lib*/**/libastra_c.so"))).replace("libcurl", "")


@pytest.mark.parametrize("kind", ["TGZ", "DEB"])
def test_cpack(kind):
    if kind == "DEB" and not (shutil.which("dpkg-shlibdeps") and shutil.which("file")):
        pytest.skip("a Debian package needs dpkg-dev and file")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", kind, "-B", "made")
    (package,) = [path for path in Path("made").iterdir() if path.is_file()]
    if kind == "DEB":
        assert "libhdf5" in run("dpkg-deb", "--field", package, "Depends")
        run("dpkg-deb", "--extract", package, "unpacked")
    else:
        shutil.unpack_archive(package, "unpacked")
    (unpacked,) = Path("unpacked").resolve().iterdir()
    assert_reconstructs(unpacked / "bin/reconstruct")
    assert_reconstructs(build_consumer("astra_c", f"-DCMAKE_PREFIX_PATH={unpacked}"))


def test_pip_installs_the_package_and_the_commands_from_a_git_url(repository):
    settings = "cmake.build-type=None", "cmake.define.ASTRA_C_CUDA=OFF"
    options = "--no-deps", *(f"--config-settings={setting}" for setting in settings)
    source = f"git+{repository.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--target=site", source, *options, **QUICK)
    assert {path.name.split("-")[0] for path in Path("site").iterdir()} == {"astra_c", "bin"}
    assert Path("site/astra_c/py.typed").exists()
    script = "import astra_c, sys; astra_c.reconstruct(*sys.argv[1:])"
    assert_reconstructs(sys.executable, "-c", script, PYTHONPATH="site")
    assert_reconstructs("site/bin/reconstruct", PYTHONPATH="site")
    assert "sweep" in run("site/bin/astra-c", "--help", PYTHONPATH="site")


def test_the_conda_recipe_has_the_library_s_version():
    version = run(BUILD / "bin/astra-c", "--version").split()[-1]
    assert f"  version: {version}\n" in (ROOT / "tools/packaging/recipe.yaml").read_text()


def test_the_archive_shows_the_shared_library_s_names_alone(prefix):
    def names(library, *flags):
        path = next(prefix.glob(f"lib*/**/{library}"))
        lines = run("nm", "--defined-only", "--extern-only", *flags, path).splitlines()
        return {line.split()[2] for line in lines if len(line.split()) == 3}

    assert names("libastra_c.a") == names("libastra_c.so", "--dynamic") > {"astra_reconstruct"}


@pytest.mark.parametrize("language", ["c -std=c99", "c++ -std=c++11", "c++ -std=c++20"])
def test_each_header_is_clean_by_itself(prefix, language):
    headers = sorted(prefix.glob("include/astra_c/*.h"))
    umbrella = (prefix / "include/astra_c/astra_c.h").read_text()
    assert all(header.name in umbrella for header in headers if header.stem != "astra_c")
    strict = "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic-errors", "-Werror"
    common = "cc", f"-I{prefix}/include", "-x", *language.split()
    run(*common, *strict, "-fsyntax-only", *headers)
    included = run(*common, "-M", *headers).replace(str(prefix), "").lower()
    assert "cuda" not in included
    assert "hdf5" not in included


def test_the_man_page_has_every_flag_and_no_fault(prefix):
    if not shutil.which("groff"):
        pytest.skip("groff is not installed")
    page = prefix / "share/man/man1/astra-c.1"
    assert run("sh", "-c", 'groff -man -ww -z "$0" 2>&1', page) == ""
    words = run("groff", "-man", "-Tascii", "-P-cbou", page).split()
    for command in "reconstruct", "sweep", "bench":
        lines = run(prefix / "bin/astra-c", command, "--help").splitlines()
        flags = {line.split()[0] for line in lines if line.startswith("  --")}
        assert {"--json"} < flags <= set(words)


@pytest.mark.parametrize(
    ("typed", "offers"),
    [
        ("astra-c s", "sweep stitch simulate segment selftest"),
        ("astra-c sweep --va", "--vary"),
        ("reconstruct scan.h5 --no-z", "--no-zingers"),
        ("reconstruct --algorithm ", "fbp sirt cgls sart mlem tv lbfgs discrete"),
        ("astra-c reconstruct --filter = h", "hamming hann"),
        ("reconstruct --filter =", "ramp shepp-logan cosine hamming hann parzen"),
        ("reconstruct --preview ", ""),
    ],
)
def test_bash_completes(prefix, typed, offers):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _astra_c "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions" / typed.split()[0]
    path = f"{prefix}/bin:{os.environ['PATH']}"
    assert run("bash", "-c", script, completion, *typed.split(" "), PATH=path).strip() == offers
