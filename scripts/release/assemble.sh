#!/usr/bin/env bash
# assemble.sh FOLDER [URL]: adds what all platforms share to the files that build.sh made. URL is where they will be served.
set -euo pipefail
folder=$(realpath "$1") url=${2:-}
cd "$(dirname "$0")/../.."
[[ $url =~ ^(https://[[:alnum:]./_+-]+)?$ ]] || { echo "error: \`$url\` is no plain https address" >&2 && exit 2; }

node scripts/release/pack-npm.js "$folder"
sed "s,^published=.*,published=$url," scripts/release/install.sh >"$folder/install.sh"
bash scripts/release/source-digest.sh >"$folder/SOURCE"
cd "$folder"
rm -f SHA256SUMS
sums=$(sha256sum -- *)
echo "$sums" >SHA256SUMS
