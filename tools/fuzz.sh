#!/usr/bin/env bash
# tools/fuzz.sh [SECONDS [TARGET...]] runs the libFuzzer targets in tests/fuzz, under ASan and
# UBSan, for ten minutes each unless told otherwise. What they find stays in $BUILD_DIR/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${BUILD_DIR:-build}/fuzz
seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]})) || targets=(table config options xtekct)

tools/install-packages.sh clang-14 libclang-rt-14-dev
# Only the parsers are linked, so that the fuzzer's coverage is theirs.
sources=(src/base/{error,size,version}.c src/base/text/*.c src/io/text/*.c src/io/files/names.c
    src/io/readers/xtekct.c src/options/{config,option*,settings}.c)
read -ra hdf5 < <(pkg-config --cflags hdf5)

declare -A seeds=(
    [table]='# a\r\nx;y\r\n1,5;-2e3\r\n"3,25";4\r\n'
    [config]='Tonight\nfilter = hann\ncenter;63,5\nvoxel_size,"1,2,3um" # x\nno-zingers\nviews: 0:9:2\n'
    [options]='1,2,3:9'
    [xtekct]='[XTekCT]\nName=a\nProjections=9\nDetectorPixelsX=8\nDetectorPixelsY=8\nSrcToObject=1,5
SrcToDetector=9\nDetectorPixelSizeX=.2\nDetectorPixelSizeY=.2\nUnits=mm\n[CTPro]\n'
)
for target in "${targets[@]}"; do
    mkdir -p "$build/$target.corpus"
    printf '%b' "${seeds[$target]}" >"$build/$target.corpus/seed"
    clang-14 -g -O1 -D_GNU_SOURCE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
        -Iinclude -Isrc "${hdf5[@]}" "tests/fuzz/$target.c" "${sources[@]}" -lm -o "$build/$target"
    "$build/$target" -max_total_time="$seconds" -timeout=1 -verbosity=0 -print_final_stats=1 \
        -artifact_prefix="$build/$target-" "$build/$target.corpus"
done
