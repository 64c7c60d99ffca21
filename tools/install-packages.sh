#!/usr/bin/env bash
# Installs whichever Debian or Ubuntu packages are missing: those that the build needs, and any
# that are named as arguments.
set -euo pipefail

packages=(build-essential cmake pkg-config libbfio-dev libblosc-dev libcfitsio-dev libcsv-dev
    libdeflate-dev libexpat1-dev libhdf5-dev libinih-dev libjansson-dev libkissfft-dev liblz4-dev
    liblzf-dev libolecf-dev libpng-dev libtiff-dev libzstd-dev "$@")

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on, if you have these or their like: ${packages[*]}" >&2
    exit 0
fi

missing=()
for package in "${packages[@]}"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
        missing+=("$package")
    fi
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}"
