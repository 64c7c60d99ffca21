#!/usr/bin/env bash
# Writes a small file of every stored format, with the astra-c on the PATH, into a new folder.
# MOCKS is the lib folder of a build with tests. Each release's files are packed beside this
# script, under its commit's name, and tests/cli/writing/test_released.py opens them.
set -euo pipefail
usage="usage: write.sh FOLDER MOCKS"
mocks=$(realpath "${2:?$usage}")
mkdir "${1:?$usage}"
cd "$1"

run() { LD_PRELOAD=$mocks/libsame_place.so astra-c "$@" --quiet; }

run simulate -o scan.h5 --phantom balls --objects 3 --columns 16 --rows 2 --views 16
run simulate -o tall.h5 --columns 8 --rows 66 --views 8
cp scan.h5 other.h5
touch -d @1700000000 scan.h5 other.h5 tall.h5
cpu=(--device cpu --precision fp32 --center 7.5)

run preprocess scan.h5 -o corrected.h5 --center 7.5
run reconstruct scan.h5 -o volume.h5 "${cpu[@]}"
for name in volume.{nrrd,nhdr,mrc,zarr}; do
    run reconstruct scan.h5 -o "$name" "${cpu[@]}"
done
run reconstruct scan.h5 -o packed.h5 "${cpu[@]}" --output-type uint16 --compression gzip
run reconstruct scan.h5 -o volume.tif "${cpu[@]}"
run reconstruct scan.h5 -o slices "${cpu[@]}" --output-type uint16
run reconstruct scan.h5 -o parted.h5 "${cpu[@]}" --parts=2
run project volume.h5 -o projected.h5 --views 16 --device cpu
run segment volume.h5 -o labels.h5 --device cpu

sweep=(sweep scan.h5 "${cpu[@]}" --algorithm sirt --vary 'min=0,0.01')
run "${sweep[@]}" -o sweep
run "${sweep[@]}" -o half_sweep --slurm 2
run "${sweep[@]}" -o half_sweep --shard 0/2
batch=(batch scan.h5 other.h5 "${cpu[@]}" --algorithm sirt)
run "${batch[@]}" -o batch
run "${batch[@]}" -o half_batch --slurm 2
run "${batch[@]}" -o half_batch --shard 0/2

# A run that is killed with one slab written, and an iterate of the next.
for ((changes = 50; ; changes += 50)); do
    rm -rf .stopped.h5.part
    LD_PRELOAD=$mocks/libfull_disk.so CHANGES_LEFT=$changes astra-c reconstruct tall.h5 \
        -o stopped.h5 --device cpu --center 3.5 --algorithm cgls --checkpoint-interval 0 \
        --quiet && exit 1
    if grep -q 'slices_written 64' .stopped.h5.part/checkpoint; then
        [[ ! -e .stopped.h5.part/iterate_64 ]] || break
    fi
done 2>/dev/null
: >.stopped.h5.part/lock
