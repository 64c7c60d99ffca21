#!/usr/bin/env bash
# usage: tools/packaging/take-libraries.sh PREFIX [PACKAGE...]
# Gathers the four libraries that conda-forge lacks from this Debian's packages, with their headers
# and notices. They stay shared, so that a user can replace the two that are under the LGPL.
# It also takes the notices of any packages that are named.
set -euo pipefail
prefix=$1
system=/usr/lib/$(uname -m)-linux-gnu
mkdir -p "$prefix"/{include,lib/pkgconfig,notices}

cp -P "$system"/lib{csv,inih,kissfft-float}.so* "$prefix/lib"
cp -r /usr/include/{csv.h,ini.h,kissfft,lib{bfio,olecf}{,.h}} "$prefix/include"
# Debian's shared libolecf names a new glibc, but its archive binds to that of $CC.
"${CC:-cc}" -shared -pthread -Wl,--no-undefined,-Bsymbolic,-soname,libolecf.so \
    -Wl,--whole-archive "$system/libolecf.a" -Wl,--no-whole-archive "$system/libbfio.a" \
    -o "$prefix/lib/libolecf.so"
for module in inih kissfft-float libolecf; do
    sed -e "s|^prefix=.*|prefix=$prefix|" -e "s|^libdir=.*|libdir=$prefix/lib|" \
        "$system/pkgconfig/$module.pc" >"$prefix/lib/pkgconfig/$module.pc"
done

for package in lib{bfio,csv,inih,kissfft,olecf}-dev "${@:2}"; do
    # shellcheck disable=SC2016 # dpkg-query fills these in
    dpkg-query -W -f 'Its source is the Debian package ${source:Package} ${source:Version}.\n\n' \
        "$package" | cat - "/usr/share/doc/$package/copyright" >"$prefix/notices/${package%-dev}"
done
cp /usr/share/common-licenses/{LGPL-2.1,LGPL-3,GPL-3} "$prefix/notices"
