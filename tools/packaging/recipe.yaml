# rattler-build build --recipe tools/packaging --channel conda-forge --output-dir DIR
# Run it on Debian, after tools/install-packages.sh: conda-forge lacks four of the libraries.
package:
  name: astra_c
  version: 1.0.0

source:
  path: ../..

build:
  script:
    - unset CUDAARCHS # which conda sets to every GPU; ours need fewer
    - export CUDACXX=$BUILD_PREFIX/bin/nvcc CUDAHOSTCXX=$CXX debian=$SRC_DIR/build-debian
    - export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig:$debian/lib/pkgconfig
    - export LDFLAGS="$LDFLAGS -Wl,-rpath-link,$debian/lib"
    - tools/packaging/take-libraries.sh $debian
    - >-
      CMAKE_ARGS="-DASTRA_C_CUDA=ON -DASTRA_C_MPI=OFF -DASTRA_C_CUFFT_DIR=/usr/local/cuda/lib64
      -DCMAKE_INSTALL_RPATH=\$ORIGIN/debian" CMAKE_PREFIX_PATH=$PREFIX:$debian
      $PYTHON -m pip install --no-deps --no-build-isolation .
    - mkdir $SP_DIR/astra_c/debian
    - cp -P $debian/lib/*.so* $SP_DIR/astra_c/debian

requirements:
  build: [cmake, cuda-nvcc 13.0.*, gxx_linux-64 13.*, ninja, pkg-config, sysroot_linux-64 2.28.*]
  host:
    - blosc
    - cfitsio
    - cuda-cudart-static 13.0.*
    - expat
    - hdf5
    - jansson
    - libcufft-dev
    - libdeflate
    - liblzf
    - libpng
    - libtiff
    - lz4-c
    - pip
    - python
    - scikit-build-core
    - zlib
    - zstd
  run: [cffi >=1.15, numpy >=1.23, python, tqdm >=4.60]
  # A CPU needs neither, as the CUDA runtime is within the library and cuFFT is loaded on first use.
  ignore_run_exports:
    from_package: [cuda-nvcc, libcufft-dev]
  run_constraints: [libcufft 12.*]

tests:
  - script:
      - astra-c selftest --device cpu
      - astra-c simulate -o scan.h5 --columns 64 --rows 4
      - python -c "import astra_c; astra_c.reconstruct('scan.h5', 'volume.h5')"

about:
  summary: Tomographic reconstruction on CPUs and CUDA GPUs
  license_file: build-debian/notices/
