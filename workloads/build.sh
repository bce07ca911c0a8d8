#!/bin/sh
# Rebuilds suite.ron, support/expected.h and wasm/ from the C files beside this
# script. Needs gcc and g++, and clang with wasm-ld, wasi-libc and libc++;
# set GCC or CLANG to choose others.
set -eu
export LC_ALL=C

GCC=${GCC:-gcc}
CLANG=${CLANG:-clang}
common="-Wall -Wextra -Werror -ffp-contract=off"

for tool in "$GCC" "$CLANG"; do
    command -v "$tool" >/dev/null || {
        echo "build.sh: $tool not found; install gcc, clang and lld" >&2
        exit 1
    }
done

cd "$(dirname "$0")"
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
names=$(for source in *.c *.cpp; do echo "${source%.*}"; done | sort)

# Sets the source of the workload $name, and the flags and libraries of its language.
choose_language() {
    if [ -f "$name.c" ]; then
        source=$name.c flags="$common -std=c11" native=-lm driver=
    else
        source=$name.cpp flags="$common -std=c++17 -fno-exceptions" native="-lstdc++ -lm" driver=--driver-mode=g++
    fi
}

echo "[" >"$tmp/suite.ron"
for name in $names; do
    echo "native $name"
    choose_language
    "$GCC" $flags -O2 -fsigned-char -DWORKLOAD_DESCRIBE "$source" -o "$tmp/reference" $native
    large=$(grep -q '^#define WORKLOAD_LARGE' "$source" && echo ' large: true,' || true)
    "$tmp/reference" default | sed "s/ about:/$large&/" >>"$tmp/suite.ron"
    "$tmp/reference" long >>"$tmp/suite.ron"
    grep -q "(name: \"$name\"," "$tmp/suite.ron" || {
        echo "build.sh: $source must end with WORKLOAD($name, ...)" >&2
        exit 1
    }
done
echo "]" >>"$tmp/suite.ron"
cp "$tmp/suite.ron" suite.ron

{
    echo "/* Written by build.sh: native checksums at the default and the long size. */"
    sed -n 's/^ *(name: "\([^"]*\)".* checksum: "\([^"]*\)".* long_checksum: "\([^"]*\)".*/#define EXPECTED_\1 \2, \3/p' suite.ron
} >support/expected.h

mkdir "$tmp/wasm"
for name in $names; do
    echo "wasm $name"
    choose_language
    # The other signedness of char must give the same checksum, with no undefined behaviour.
    "$GCC" $flags -funsigned-char -fsanitize=undefined,float-cast-overflow,address \
        -fno-sanitize-recover=all "$source" -o "$tmp/sanitized" $native
    "$tmp/sanitized" >/dev/null

    if grep -q '^#define WORKLOAD_HOSTED' "$source"; then
        compile=--target=wasm32-wasi link="--target=wasm32-wasi $driver"
    else
        # -fbuiltin keeps the usual treatment of memcpy and friends, which -ffreestanding turns off.
        compile="--target=wasm32 -ffreestanding -fbuiltin" link="--target=wasm32 -nostdlib"
    fi
    # The lines of generated rules would take far more room than their code.
    lines=$([ "$name" = rules ] || echo -gline-tables-only)
    "$CLANG" $compile $flags -O2 $lines -fdebug-compilation-dir=. -c "$source" -o "$tmp/$name.o"
    # Linked apart and without -O, or clang would run any wasm-opt that it finds.
    "$CLANG" $link -Wl,--stack-first -Wl,-z,stack-size=1048576 \
        "$tmp/$name.o" -o "$tmp/wasm/$name.wasm"
    chmod a-x "$tmp/wasm/$name.wasm"
done
rm -rf wasm
cp -R "$tmp/wasm" wasm
