#!/usr/bin/env bash
# Builds astra_c, simulates a scan, reconstructs it, and leaves a picture. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install-packages.sh
cmake -S . -B build "$@"
cmake --build build --parallel "$(nproc)"

mkdir -p build/demo
build/bin/astra-c simulate -o build/demo/scan.h5 --center 261.3 --overwrite
build/bin/reconstruct build/demo/scan.h5 -o build/demo/volume.h5 --preview build/demo/slice.png --overwrite
echo "The picture is $PWD/build/demo/slice.png"
