#!/usr/bin/env bash
# trial.sh [start|installs|cures|tests]… | release: what the new user does, inside the root that run.sh makes.
set -euo pipefail

# expect STATUS PATTERN COMMAND…
expect() {
  local status=0
  echo "\$ ${*:3}"
  "${@:3}" >~/output 2>&1 || status=$?
  if [ "$status" = "$1" ] && grep -qE -- "$2" ~/output; then return; fi
  tail -n 60 ~/output
  echo "FAILED: expected exit $1 and /$2/, got exit $status" && exit 1
}

start() { (cd twinrun && expect 0 '^regression: ' npm start -- --once); }

tests() { (cd twinrun && npm test); }

# With the checkout out of the way, so that a program which still needs it fails.
works_by_itself() {
  local program=$1/bin/twinrun
  local -x TWINRUN_HOME=$1/store
  rm -rf project library && cp -r twinrun/samples/npm-ms-clean project
  git init --quiet --initial-branch=main library
  echo 'def shout(text: str) -> str: return text.upper()' >library/words.py
  echo 'from words import shout; assert shout("ab c") == "AB C"' >library/test_words.py
  git -C library add . && git -C library -c user.name=newcomer -c user.email=newcomer@example.com commit --quiet --message first
  sed -i 's/upper/swapcase/' library/words.py
  mv twinrun away && trap 'mv ~/away ~/twinrun' EXIT
  expect 0 '^verified: ' "$program" verify project --upgrade ms
  expect 1 '^BLOCK: ' "$program" audit library
  mv away twinrun && trap - EXIT
}

installs() {
  local -x CARGO_TARGET_DIR=~/build
  sudo apt-get -qq update && sudo apt-get -qq install -y --no-install-recommends build-essential bubblewrap python3-venv valgrind >/dev/null
  expect 0 Installed cargo install --locked --force --git "file://$HOME/origin.git" --root from-git twinrun
  works_by_itself ~/from-git
  (cd twinrun && expect 0 Packaged cargo package --locked --no-verify)
  rm -rf crate && mkdir crate && tar -xmzf build/package/twinrun-*.crate -C crate --strip-components=1
  expect 0 Installed cargo install --locked --force --path crate --root from-crate
  rm -rf crate
  works_by_itself ~/from-crate
}

# Each obstacle is made in a namespace of its own, and leaves the machine as it is.
cures() {
  local program=twinrun/target/debug/twinrun project=twinrun/samples/npm-ms-clean
  local -x TWINRUN_HOME=~/cures
  expect 4 'sudo sysctl user.max_user_namespaces=' unshare --map-current-user --keep-caps \
    sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && exec setpriv --ambient-caps -all --inh-caps -all "$@"' - $program verify $project --upgrade ms
  expect 4 'sudo apt-get install bubblewrap' env PATH=/usr/local/bin $program verify $project --upgrade ms
  expect 4 'sudo apt-get install golang-go' env PATH=/usr/bin $program verify twinrun/samples/go-uuid-clean --upgrade github.com/google/uuid
  expect 4 'sh.rustup.rs' env PATH=/usr/local/bin:/usr/bin npm --prefix twinrun start
}

# first_verdict NAME COMMAND: from a package's file to a sample's evidence, with a store that is empty.
first_verdict() {
  local -x TWINRUN_HOME=~/store-$1
  SECONDS=0
  expect 0 '^verified: ' bash -ec "$2"
  echo "== $1: the first verdict after $SECONDS s"
  [ "$SECONDS" -lt 60 ] || { echo "FAILED: the goal is under 60 s" && exit 1; }
}

release() {
  local apt='sudo apt-get -qq install -y --no-install-recommends' npm='verify samples/npm-ms-clean --upgrade ms@2.1.3'
  local python='verify samples/python-packaging-clean --upgrade packaging'
  if command -v cargo rustc cc bwrap; then echo "FAILED: the root is not clean" && exit 1; fi
  first_verdict installer "sudo apt-get -qq update; $apt bubblewrap; sh dist/install.sh dist; .local/bin/twinrun $npm"
  expect 1 '^regression: ' env TWINRUN_HOME=store-installer .local/bin/twinrun verify samples/npm-zod-breaks --upgrade zod@4.1.12
  # Offline, so that no registry is asked for the other platforms' packages.
  first_verdict npm "npm install --offline --prefix from-npm ./dist/twinrun-*.tgz; npx --prefix from-npm --no -- twinrun $npm"
  # The project's own toolchain, which its developer has already.
  $apt python3-venv >/dev/null
  first_verdict pip "python3 -m venv from-pip; from-pip/bin/pip install --no-index dist/*.whl; from-pip/bin/twinrun $python"
  first_verdict uvx "from-pip/bin/pip install uv; from-pip/bin/uvx --from dist/*.whl twinrun $python"
}

cd ~
if [ "$*" = release ]; then
  release
  exit
fi
[ -d twinrun ] || git clone --quiet origin.git twinrun
git -C twinrun pull --quiet --ff-only
[ $# != 0 ] || set -- start cures installs tests
for part; do
  case $part in
  start | cures | installs | tests) SECONDS=0 && echo "== $part" ;;
  *) echo "There is no part \`$part\`." && exit 2 ;;
  esac
  "$part"
  echo "== $part passed in $SECONDS s"
done
