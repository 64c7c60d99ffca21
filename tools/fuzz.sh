#!/usr/bin/env bash
# tools/fuzz.sh [SECONDS [TARGET...]] runs the libFuzzer targets in tests/fuzz, under ASan and
# UBSan, for ten minutes each unless told otherwise. What they find stays in $BUILD_DIR/fuzz.
# Run tools/test.sh first: the samples are written with its Python.
set -euo pipefail
cd "$(dirname "$0")/.."
source=$PWD
build=$(realpath -m "${BUILD_DIR:-build}/fuzz")
python=$(realpath "${TEST_VENV:-$build/../venv}")/bin/python
seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]})) ||
    targets=(table config options nikon skyscan waygate tescan rx zeiss tilt_series volume chunk)

tools/install-packages.sh clang-14 libclang-rt-14-dev libomp-14-dev
cmake -S . -B "$build" -DCMAKE_C_COMPILER=clang-14 -DASTRA_C_SANITIZE=fuzzer -DASTRA_C_TESTS=ON \
    -DASTRA_C_CUDA=OFF -DASTRA_C_MPI=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g1 -w'
cmake --build "$build" --parallel "$(nproc)" --target fuzzers

# libolecf 20181231 does not free all that it has read of a damaged directory or table.
printf 'leak:libolecf_%s\n' io_handle_read directory_entry directory_tree >"$build/known_leaks"
export LSAN_OPTIONS=suppressions=$build/known_leaks
for target in "${targets[@]}"; do
    mkdir -p "$build/$target"/{sample,corpus}
    cd "$build/$target/sample"
    lines=$(PYTHONPATH=$source/tests/cli "$python" "$source/tests/fuzz/samples.py" "$target" ../corpus)
    FUZZED_FILES=$(tail -n +2 <<<"$lines") "$build/bin/fuzz_${lines%%$'\n'*}" ../corpus \
        -max_total_time="$seconds" -timeout=1 -verbosity=0 -print_final_stats=1 -artifact_prefix=../
done
