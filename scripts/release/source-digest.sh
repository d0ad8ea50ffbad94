#!/usr/bin/env bash
# Prints one digest of all that the program is built from. Two checkouts with the same digest give the same program.
set -euo pipefail
cd "$(dirname "$0")/../.."
find Cargo.toml Cargo.lock src dockerfiles harness docs/*.json samples/npm-ms-clean -name __pycache__ -prune -o -type f -print0 |
  LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | cut -d' ' -f1
