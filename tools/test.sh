#!/usr/bin/env bash
# Builds astra_c in $BUILD_DIR (build unless set) and runs all its tests. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${BUILD_DIR:-build}

tools/install-packages.sh check python3-h5py python3-pil python3-pytest python3-scipy
# The system's packages serve only the system's Python, which need not be first on the PATH.
python=python3
if /usr/bin/python3 -c 'import h5py, PIL, pytest, scipy' 2>/dev/null; then
    python=/usr/bin/python3
fi

cmake -S . -B "$build" -DASTRA_C_TESTS=ON -DASTRA_C_PYTHON="$python" "$@"
cmake --build "$build" --parallel "$(nproc)"
# Verbose, so that each skipped test gives its reason.
ctest --test-dir "$build" --verbose --no-tests=error
