#!/usr/bin/env bash
# Compiles and lints the program for macOS from Linux. Zig stands in for Apple's C compiler and headers.
set -euo pipefail
target=aarch64-apple-darwin tools=$PWD/.cache/zig
rustup target add $target
[ -x "$tools/bin/cargo-zigbuild" ] || { python3 -m venv "$tools" && "$tools/bin/pip" install --quiet cargo-zigbuild ziglang; }
PATH=$tools/bin:$PATH cargo-zigbuild clippy --locked --target $target --target-dir "$tools/target" -- -D warnings
