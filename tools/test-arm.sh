#!/usr/bin/env bash
# Builds the CPU code for 64-bit Arm in $BUILD_DIR (build-arm unless set), and runs the C tests and
# the samples under QEMU. Arguments go to ctest.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$(realpath -m "${BUILD_DIR:-build-arm}")
root=$build/root

tools/install-packages.sh crossbuild-essential-arm64 qemu-user
if [[ ! -d $root ]]; then
    # An apt of its own, as some of these cannot be installed beside the host's.
    mkdir -p "$build"/apt/{lists,archives}/partial
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::Cache=$build/apt"
        -o "Dir::State=$build/apt" -o Dir::State::Status=/dev/null -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    # shellcheck disable=SC2046 # a list of names
    "${apt[@]}" install --yes --download-only --no-install-recommends check libgomp1 \
        $(grep -oE 'lib[a-z0-9]+-dev' tools/install-packages.sh)
    for package in "$build"/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$root.partial"
    done
    mv "$root.partial" "$root"
    find "$root" -lname '/*' -exec sh -c 'ln -sfn "$0$(readlink "$1")" "$1"' "$root" {} \;
fi

libraries=$root/usr/lib/aarch64-linux-gnu
export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$root/usr/share/pkgconfig
cmake -S . -B "$build" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
    -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY}=ONLY -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;$root" \
    -DCMAKE_SYSROOT="$root" -DHDF5_C_COMPILER_EXECUTABLE=false \
    -DASTRA_C_CUDA=OFF -DASTRA_C_MPI=OFF -DASTRA_C_TESTS=ON -DASTRA_C_WERROR=ON
cmake --build "$build" --parallel "$(nproc)"
CK_TIMEOUT_MULTIPLIER=30 OMP_WAIT_POLICY=passive ctest --test-dir "$build" --output-on-failure \
    --parallel "$(nproc)" --label-exclude 'gpu|programs|python' "$@"
