#!/usr/bin/env bash
# usage: tools/packaging/fetch-nvcc.sh VENV
# Installs NVIDIA's wheels of the CUDA Toolkit into a virtual environment, and prints its folder.
set -euo pipefail

"$1/bin/pip" install --quiet 'cuda-toolkit[cccl,crt,cudart,cufft,nvcc,nvvm]==13.0.*' >&2
toolkit=$(echo "$1"/lib/python3*/site-packages/nvidia/cu13)
# The wheels lack two names that nvcc and CMake look for.
ln -sfn lib "$toolkit/lib64"
ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so"
echo "$toolkit"
