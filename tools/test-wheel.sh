#!/usr/bin/env bash
# usage: tools/test-wheel.sh WHEEL
# Installs a wheel beside PyPI's h5py, PyTorch, deepinv and ODL, in $BUILD_DIR (build-wheel unless
# set), and runs the tests of the package and of the adapters on it.
set -euo pipefail
wheel=$(realpath "$1")
cd "$(dirname "$0")/.."
venv=$(realpath -m "${BUILD_DIR:-build-wheel}/tests")

/usr/bin/python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --requirement tests/hosts/requirements.txt "$wheel"
"$venv/bin/pip" install --quiet --force-reinstall --no-deps "$wheel"
env -u PYTHONPATH "$venv/bin/pytest" -q -rs -p no:cacheprovider tests/{hosts,python,wheel}
