#!/usr/bin/env bash
# Linters on all code, then type checkers on the source. Run it as `npm run lint`, which installs them.
set -euo pipefail
PATH=$PWD/node_modules/.bin:$PWD/.cache/venv/bin:$PATH
set -x

cargo fmt --all --check
# In CI, the builds themselves run it.
if [[ ${RUSTC_WORKSPACE_WRAPPER:-} != */linting-rustc ]]; then
  cargo clippy --locked --workspace --all-targets -- -D warnings
  cargo clippy --locked --lib --target wasm32-unknown-unknown -- -D warnings
fi
rustfmt --check --edition 2021 harness/cargo/calls/recorder.rs
test -z "$(gofmt -l harness/go)"
oxlint --deny-warnings
ruff check
ruff format --check
rubocop --cache false --format simple harness samples scripts
shellcheck .ci/run scripts/*.sh scripts/*/*.sh scripts/lib/linting-rustc
grep -rlE '^(#!/bin/|# shellcheck)' harness | xargs shellcheck
bash scripts/action/lint.sh

tsc
tsc --project src/worker
mypy --config-file mypy.ini
