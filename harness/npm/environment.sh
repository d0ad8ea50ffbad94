# shellcheck shell=bash
# Read by every step.
export npm_config_audit=false npm_config_fund=false npm_config_update_notifier=false npm_config_progress=false
export npm_config_package_lock=true npm_config_yes=false
# Twinrun tries a failed install again itself, and npm's own waits add up to minutes.
export npm_config_fetch_retry_mintimeout=500 npm_config_fetch_retry_maxtimeout=3000
# npm's own cache of its compiled code is in /tmp, which each step starts without. In a check, it would blur coverage.
if [ "${mode:-}" != check ]; then export NODE_COMPILE_CACHE=/var/twinrun/compiled; fi

# The host's mirrors, as the user's own settings, which the project's outrank.
for settings in npmrc yarnrc.yml; do
  if [ -f /run/twinrun/$settings ]; then cp --remove-destination /run/twinrun/$settings ~/.$settings; fi
done

# node-gyp would download the headers that lie beside Node.js.
node_prefix=$(readlink -f "$(command -v node)")
node_prefix=${node_prefix%/bin/*}
if [ -f "$node_prefix/include/node/node.h" ]; then export npm_package_config_node_gyp_nodedir=$node_prefix; fi

if [ -x /var/twinrun/provided/bin/mongod ]; then
  export MONGOMS_SYSTEM_BINARY=/var/twinrun/provided/bin/mongod MONGOMS_SYSTEM_BINARY_VERSION_CHECK=false MONGOMS_DISABLE_POSTINSTALL=1
fi

# Plug'n'Play would hide the packages from the version reader.
export YARN_NODE_LINKER=node-modules YARN_ENABLE_TELEMETRY=0
export PATH=/var/twinrun/manager/node_modules/.bin:/var/twinrun/bun/bin:$PATH:/var/twinrun/tools/node_modules/.bin

# use_manager PACKAGE@VERSION: puts that package manager on the PATH, for this step and the later ones.
use_manager() {
  local registry=${COREPACK_NPM_REGISTRY:-https://registry.npmjs.org}
  if [[ $1 == @yarnpkg/* ]]; then
    export YARN_NPM_REGISTRY_SERVER=$registry
  else
    export YARN_REGISTRY=$registry
  fi
  if [ "$(cat /var/twinrun/manager/spec 2>/dev/null)" = "$1" ]; then return; fi
  rm -rf /var/twinrun/manager
  npm install --prefix /var/twinrun/manager --loglevel=error "$1"
  echo "$1" >/var/twinrun/manager/spec
}

# use_bun RANGE: the same for Bun. Its makers' package for this machine needs no install script, as `bun` does.
use_bun() {
  local folder=/var/twinrun/bun builds=(aarch64) build
  if [ "$(cat $folder/spec 2>/dev/null)" = "$1" ]; then return; fi
  if [ "$(uname -m)" = x86_64 ]; then builds=(x64); fi
  # Only the earlier versions have a build for older processors apart.
  if [ "${builds[0]}" = x64 ] && ! grep -qw avx2 /proc/cpuinfo; then builds=(x64-baseline x64); fi
  rm -rf $folder
  for build in "${builds[@]}"; do
    if npm install --prefix $folder --loglevel=error --ignore-scripts "@oven/bun-linux-$build@$1"; then break; fi
    if [ "$build" = "${builds[-1]}" ]; then return 1; fi
  done
  mkdir $folder/bin
  chmod +x "$folder/node_modules/@oven/bun-linux-$build/bin/bun"
  ln -s "$folder/node_modules/@oven/bun-linux-$build/bin/bun" $folder/bin/bun.real
  ln -s /opt/twinrun/ecosystem/bun-shim $folder/bin/bun
  ln -s /opt/twinrun/ecosystem/bun-shim $folder/bin/bunx
  echo "$1" >$folder/spec
}

# add_tools PACKAGE…: installs programs that CI has beside the project, and apart from it.
add_tools() { npm install --prefix /var/twinrun/tools --loglevel=error -- "$@"; }

# keeping FILE COMMAND…: runs the command, and undoes what it does to the file.
keeping() {
  cp "$1" /var/twinrun/step/kept
  "${@:2}"
  cp /var/twinrun/step/kept "$1"
}

# list_copies NAME…: prints the version of each copy of these packages, which tells whether a patch is meant for it.
list_copies() { node /opt/twinrun/ecosystem/package-tool.cjs list_copies "$@"; }
export -f use_manager use_bun add_tools keeping list_copies

toolchain_version() { node -v | cut -c2-; }
# It may take half of the step's time.
# shellcheck disable=SC2154
find_toolchain() { timeout "$((limit / 2 + 1))" node /opt/twinrun/ecosystem/toolchain.cjs "$1" "$(command -v npm)"; }

read_members() {
  timeout 30 node /opt/twinrun/ecosystem/members.cjs
}

read_versions() {
  timeout 30 node /opt/twinrun/ecosystem/versions.cjs
}

# For `look`: prints a folder with the files of the package NAME at VERSION.
package_folder() {
  local name
  for name in "$1" $(node /opt/twinrun/ecosystem/package-tool.cjs installed_as "$1" | grep -vxF -- "$1"); do
    find . -path "*/node_modules/$name/package.json" -o -path "*/node_modules/$name" -type l
  done | sed 's,/package\.json$,,' |
    while read -r copy; do if grep -qF "\"$2\"" "$copy/package.json"; then echo "$copy"; fi; done
}

# What `rewind` leaves in place.
# shellcheck disable=SC2034
CACHES=(/var/twinrun/{manager,node,bun,compiled} ~/.bun/install/cache ~/.npm/_cacache ~/.cache/yarn ~/.yarn/berry/cache ~/.local/share/pnpm/store)
