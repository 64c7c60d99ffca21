#!/usr/bin/env bash
# usage: tools/build-wheel.sh DIR
# Leaves one wheel in DIR, with the library, all that it links, its CUDA kernels and the commands.
# It needs Debian and micromamba. The compiler and most libraries are conda-forge's, which are built
# for glibc 2.17. They are kept in $BUILD_DIR (build-wheel unless set) for the next time.
set -euo pipefail
if (($# != 1)); then
    echo "usage: $0 DIR" >&2
    exit 2
fi
if ! command -v micromamba >/dev/null; then
    echo "$0 needs micromamba on the PATH, to get conda-forge's compiler and libraries" >&2
    exit 1
fi
destination=$(realpath -m "$1")
cd "$(dirname "$0")/.."
work=$(realpath -m "${BUILD_DIR:-build-wheel}")
conda=$work/conda debian=$work/debian venv=$work/venv

tools/install-packages.sh liblerc-dev libsnappy-dev python3-venv
# HDF5 and CFITSIO link libcurl, whose later builds bring 30 MB of ICU.
[[ -e $conda/conda-meta/history ]] || micromamba create --quiet --yes --prefix "$conda" \
    --override-channels --channel conda-forge sysroot_linux-64=2.17 gxx_linux-64=13 blosc cfitsio \
    expat hdf5=1.14 jansson libcurl=8.20 libdeflate liblzf libpng libtiff lz4-c zlib zstd
/usr/bin/python3 -m venv "$venv"
"$venv/bin/pip" install --quiet auditwheel==6.8.2 ninja patchelf==0.17.2.4 wheel
toolkit=$(tools/packaging/fetch-nvcc.sh "$venv")

export CC=$conda/bin/x86_64-conda-linux-gnu-gcc CUDAHOSTCXX=$conda/bin/x86_64-conda-linux-gnu-g++
export CUDACXX=$toolkit/bin/nvcc PATH=$venv/bin:$PATH
export PKG_CONFIG_LIBDIR=$conda/lib/pkgconfig:$debian/lib/pkgconfig
export LDFLAGS="-L$debian/lib -Wl,-rpath-link,$conda/lib:$debian/lib"
tools/packaging/take-libraries.sh "$debian" liblerc-dev libsnappy-dev

# The libstdc++ of such an old system is too old for the C++ in the wheel, and a second one cannot
# safely share a process. So that code has its few parts linked in, and hidden.
ln -sf "$("$CC" -print-file-name=libstdc++.a)" "$debian/lib"
for library in libLerc.so.4 libsnappy.so.1; do
    "$CUDAHOSTCXX" -shared -static-libstdc++ -o "$debian/lib/$library" \
        "-Wl,--no-undefined,-Bsymbolic,--exclude-libs,libstdc++.a,-soname,$library" \
        -Wl,--whole-archive "/usr/lib/x86_64-linux-gnu/${library%.so.*}.a" -Wl,--no-whole-archive
    cp --remove-destination "$debian/lib/$library" "$conda/lib"
done

# auditwheel leaves a library named libexpat.so.1 to the system, though a bare one has none.
expat=$(realpath "$conda/lib/libexpat.so")
patchelf --set-soname "${expat##*/}" --output "$work/expat" "$expat"
mv "$work/expat" "$expat"

rm -rf "$work"/{plain,repaired,unpacked}
CMAKE_ARGS="-DASTRA_C_CUDA=ON -DASTRA_C_MPI=OFF -DASTRA_C_CUFFT_DIR=/usr/local/cuda/lib64 \
    -DHDF5_NO_FIND_PACKAGE_CONFIG_FILE=ON" CMAKE_PREFIX_PATH=$conda:$debian \
    pip wheel --quiet --no-deps --wheel-dir "$work/plain" --config-settings "build-dir=$work/build" .
LD_LIBRARY_PATH=$conda/lib:$debian/lib auditwheel repair --strip --plat manylinux_2_17_x86_64 \
    --wheel-dir "$work/repaired" "$work"/plain/*.whl

wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl
python tools/packaging/notices.py "$work"/unpacked/* "$conda" "$debian" "$toolkit"
mkdir -p "$destination"
wheel pack --dest-dir "$destination" "$work"/unpacked/*
