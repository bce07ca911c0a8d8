#!/bin/sh
# Rebuilds suite.ron, support/expected.h and wasm/ from the C files beside this
# script. Needs gcc, and clang with wasm-ld; set GCC or CLANG to choose others.
set -eu
export LC_ALL=C

GCC=${GCC:-gcc}
CLANG=${CLANG:-clang}
common="-std=c11 -Wall -Wextra -Werror -ffp-contract=off"

for tool in "$GCC" "$CLANG"; do
    command -v "$tool" >/dev/null || {
        echo "build.sh: $tool not found; install gcc, clang and lld" >&2
        exit 1
    }
done

cd "$(dirname "$0")"
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
names=$(for source in *.c; do echo "${source%.c}"; done | sort)

echo "[" >"$tmp/suite.ron"
for name in $names; do
    echo "native $name"
    "$GCC" $common -O2 -fsigned-char -DWORKLOAD_DESCRIBE "$name.c" -o "$tmp/reference" -lm
    "$tmp/reference" default >>"$tmp/suite.ron"
    "$tmp/reference" long >>"$tmp/suite.ron"
    grep -q "(name: \"$name\"," "$tmp/suite.ron" || {
        echo "build.sh: $name.c must end with WORKLOAD($name, ...)" >&2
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
    # The other signedness of char must give the same checksum, with no undefined behaviour.
    "$GCC" $common -funsigned-char -fsanitize=undefined,float-cast-overflow,address \
        -fno-sanitize-recover=all "$name.c" -o "$tmp/sanitized" -lm
    "$tmp/sanitized" >/dev/null

    # -fbuiltin keeps the usual treatment of memcpy and friends, which -ffreestanding turns off.
    "$CLANG" --target=wasm32 $common -O2 -ffreestanding -fbuiltin \
        -gline-tables-only -fdebug-compilation-dir=. -c "$name.c" -o "$tmp/$name.o"
    # Linked apart and without -O, or clang would run any wasm-opt that it finds.
    "$CLANG" --target=wasm32 -nostdlib -Wl,--stack-first -Wl,-z,stack-size=1048576 \
        "$tmp/$name.o" -o "$tmp/wasm/$name.wasm"
    chmod a-x "$tmp/wasm/$name.wasm"
done
rm -rf wasm
cp -R "$tmp/wasm" wasm
