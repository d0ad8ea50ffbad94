#!/bin/sh
# install.sh [FROM]: installs Twinrun into $TWINRUN_INSTALL_DIR, by default ~/.local/bin.
#
# FROM is a folder with a release's files, or their address. By default it is the release that this script came with.
set -eu
published=

fail() {
  echo "error: $1" >&2
  exit 1
}

fetch() {
  case $from in
  http://* | https://*) curl --fail --silent --show-error --location --proto-redir =https --retry 3 --output "$work/$1" "$from/$1" ;;
  *) cp "$from/$1" "$work/$1" ;;
  esac || fail "cannot get $from/$1"
}

# A function, so that a download of this script that is cut short does nothing.
main() {
  from=${1:-$published} folder=${TWINRUN_INSTALL_DIR:-$HOME/.local/bin}
  [ -n "$from" ] || fail "name the folder or the address of a release, as in \`sh install.sh dist\`"
  case $(uname -sm) in
  'Linux x86_64') target=x86_64-unknown-linux-musl ;;
  'Linux aarch64' | 'Linux arm64') target=aarch64-unknown-linux-musl ;;
  'Darwin arm64') target=aarch64-apple-darwin ;;
  *) fail "there is no release for $(uname -sm); in a checkout, \`cargo install --locked --path .\` builds the program" ;;
  esac
  archive=twinrun-$target.tar.gz work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  fetch SHA256SUMS
  fetch "$archive"
  if command -v sha256sum >/dev/null; then digest=$(sha256sum <"$work/$archive"); else digest=$(shasum -a 256 <"$work/$archive"); fi
  grep -qxF "${digest%% *}  $archive" "$work/SHA256SUMS" || fail "$archive does not have the checksum that SHA256SUMS gives it"

  tar -xzf "$work/$archive" --no-same-owner -C "$work" twinrun
  # By a rename, which a program that is running does not mind.
  { mkdir -p "$folder" && cp "$work/twinrun" "$folder/.twinrun.$$" && mv -f "$folder/.twinrun.$$" "$folder/twinrun"; } ||
    fail "cannot write to $folder; TWINRUN_INSTALL_DIR names another folder"
  version=$("$folder/twinrun" --version)
  echo "Installed $version in $folder."
  case :$PATH: in *":$folder:"*) ;; *) echo "Add that folder to your PATH." ;; esac
  if [ "$(uname -s)" = Linux ] && ! command -v bwrap >/dev/null; then
    echo "Its sandboxes need bubblewrap. On Debian or Ubuntu: sudo apt-get install bubblewrap"
  fi
}

main "$@"
