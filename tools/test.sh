#!/usr/bin/env bash
# Builds astra_c in $BUILD_DIR (build unless set) and runs all its tests. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${BUILD_DIR:-build}

tools/install-packages.sh check git python3-venv
# nxtomo is only on PyPI, so all the Python packages come from there.
venv=$(realpath -m "${TEST_VENV:-$build/venv}")
python=$venv/bin/python
[[ -x $python ]] || /usr/bin/python3 -m venv "$venv"
"$python" -m pip install --quiet --requirement tests/requirements.txt

cmake -S . -B "$build" -DASTRA_C_TESTS=ON -DASTRA_C_PYTHON="$python" "$@"
cmake --build "$build" --parallel "$(nproc)"
# Verbose, so that each skipped test gives its reason. Suites share the cores, so none may spin.
OMP_WAIT_POLICY=passive ctest --test-dir "$build" --verbose --no-tests=error --parallel 2 \
    ${SKIP_TESTS:+--exclude-regex "$SKIP_TESTS"} ${SKIP_LABELS:+--label-exclude "$SKIP_LABELS"}
