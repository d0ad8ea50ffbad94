#!/usr/bin/env bash
# Installs the release that was built from this checkout's code, if there is one. That serves a tag, a commit and a branch alike.
set -euo pipefail
cd "$GITHUB_ACTION_PATH"

none() {
  echo "$1, so the program is compiled."
  echo "found=false" >>"$GITHUB_OUTPUT"
  exit
}

[ -n "$REPOSITORY" ] || none "The action is used from a folder"
[[ $(uname -m) =~ ^(x86_64|aarch64)$ ]] || none "There is no release for $(uname -m)"
tag=v$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
release=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$tag stated=$RUNNER_TEMP/twinrun-source

status=$(curl --silent --show-error --location --proto-redir =https --retry 3 --output "$stated" --write-out '%{http_code}' "$release/SOURCE") || :
case $status in
200) [ "$(cat "$stated")" = "$(bash scripts/release/source-digest.sh)" ] || none "This ref has other code than the release $tag" ;;
404) none "$REPOSITORY has no public release $tag" ;;
*) echo "::error::Cannot get $release/SOURCE (status $status). Run the job again." && exit 4 ;;
esac

if ! TWINRUN_INSTALL_DIR=$RUNNER_TEMP/twinrun-program/bin sh scripts/release/install.sh "$release" >/dev/null; then
  echo "::error::The release $tag was not installed; the log says why." && exit 4
fi
echo "Installed the release $tag."
echo "found=true" >>"$GITHUB_OUTPUT"
