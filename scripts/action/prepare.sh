#!/usr/bin/env bash
# Readies a GitHub runner for local sandboxes, and names the cache entry of the built program.
set -euo pipefail
if [ "$(uname)" != Linux ]; then echo "::error::Twinrun's action needs a Linux runner." && exit 2; fi

missing=()
command -v bwrap >/dev/null || missing+=(bubblewrap)
[ "$COMMAND" != audit ] || command -v valgrind >/dev/null || missing+=(valgrind)
if [ ${#missing[@]} != 0 ]; then sudo apt-get -q update && sudo apt-get -q install -y "${missing[@]}"; fi

# Only on a machine that is thrown away after the job. Elsewhere that is its owner's choice, and the run says how.
restriction=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && grep -qsx 1 $restriction; then
  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
fi

digest=$(bash "$GITHUB_ACTION_PATH/scripts/release/source-digest.sh" | cat - /etc/os-release | sha256sum)
echo "key=twinrun-$(uname -m)-${digest%% *}" >>"$GITHUB_OUTPUT"
