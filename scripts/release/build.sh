#!/usr/bin/env bash
# build.sh [TARGET]: builds the program, by default for this machine, and leaves its archive, wheel and npm package in dist/.
#
# It needs rustup, Python and Node.js, and on Linux `musl-gcc`, which is Debian's musl-tools.
set -euo pipefail
cd "$(dirname "$0")/../.."
own=$(rustc -vV | sed -n 's/^host: //p')
target=${1:-${own/%-gnu/-musl}} tools=.cache/maturin-1.16.0
case $target in
# It is static, so one wheel serves every libc.
x86_64-unknown-linux-musl | aarch64-unknown-linux-musl) tags=(--compatibility manylinux2014 musllinux_1_1) ;;
aarch64-apple-darwin) tags=(--compatibility pypi) ;;
*) echo "error: Twinrun has no release for $target" >&2 && exit 2 ;;
esac

rustup target add "$target"
[ -x $tools/bin/maturin ] || { python3 -m venv $tools && $tools/bin/pip install --quiet "maturin==${tools##*-}"; }
$tools/bin/maturin build --release --locked --strip --target "$target" --out dist "${tags[@]}"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp "${CARGO_TARGET_DIR:-target}/$target/release/twinrun" LICENSE-APACHE LICENSE-MIT "$stage"
COPYFILE_DISABLE=1 tar -czf "dist/twinrun-$target.tar.gz" -C "$stage" twinrun LICENSE-APACHE LICENSE-MIT
node scripts/release/pack-npm.js dist "$target" "$stage/twinrun"
