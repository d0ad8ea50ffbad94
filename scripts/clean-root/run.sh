#!/usr/bin/env bash
# run.sh [PART…]: tries Twinrun as a new user would, on a new Debian root with only what the README names.
#
# The parts are those of trial.sh; by default all, which take about an hour on two cores. It needs root, mmdebstrap and
# 25 GB in .cache/clean-root, where the root stays until it is removed. The last commit is what is tried.
#
# The part `release` goes alone. It tries the files in dist/, on a root of its own that is made anew and has no Rust.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD/.cache/clean-root
if [ "$*" = release ]; then root+=-release; fi
home=$root/home/newcomer
[ "$(id -u)" = 0 ] || { echo "Run it as root: sudo --preserve-env env PATH=\"\$PATH\" npm run clean-root" && exit 2; }
if [ "$*" = release ]; then
  [ -f dist/SHA256SUMS ] || { echo "There is no release to try; \`npm run dist\` builds one." && exit 2; }
  rm -rf "$root"
fi

# Node.js, Rust and Go are this machine's, where their installers would put them.
add_node() {
  local node
  node=$(dirname "$(dirname "$(readlink -f "$(command -v npm)")")")
  cp -a "$node" "$root/usr/local/lib/npm"
  ln -s ../lib/npm/bin/npm-cli.js "$root/usr/local/bin/npm"
  ln -s ../lib/npm/bin/npx-cli.js "$root/usr/local/bin/npx"
  cp "$(readlink -f "$(PATH=${PATH//node_modules/} command -v node)")" "$root/usr/local/bin/node"
}

add_compilers() {
  local toolchain
  cp -aL "$(go env GOROOT)" "$root/usr/local/go"
  toolchain=$(rustc --print sysroot)
  mkdir -p "$home/.rustup/toolchains" "$home/.cargo/bin"
  cp -a "$toolchain" "$home/.rustup/toolchains"
  printf 'version = "12"\ndefault_toolchain = "%s"\n[overrides]\n' "${toolchain##*/}" >"$home/.rustup/settings.toml"
  cp -L "$(command -v rustup)" "$home/.cargo/bin"
  for proxy in cargo rustc rustdoc; do ln -s rustup "$home/.cargo/bin/$proxy"; done
}

# What it takes to reach the registries from here: names, certificate authorities and mirrors.
add_network() {
  local file
  cp -L /etc/{hosts,resolv.conf} "$root/etc"
  cp -rL /usr/local/share/ca-certificates "$root/usr/local/share"
  chroot "$root" update-ca-certificates >/dev/null
  for file in .npmrc .cargo/config.toml .config/{pip,uv,go/env} .m2/settings.xml; do
    if [ -e ~/"$file" ]; then (cd ~ && cp -rL --parents "$file" "$home"); fi
  done
  env | grep -E '^((https?|no)_proxy|(HTTPS?|NO)_PROXY|GOPROXY|GOSUMDB|PIP_(INDEX_URL|CERT)|SSL_CERT_FILE|NODE_EXTRA_CA_CERTS|RUSTUP_DIST_SERVER)=' >"$root/etc/network.env" || :
}

if [ ! -e "$root/etc/network.env" ]; then
  rm -rf "$root" && mkdir -p "$root"
  mmdebstrap --quiet --variant=minbase --include=ca-certificates,git,sudo bookworm "$root"
  chroot "$root" useradd --create-home --shell /bin/bash newcomer
  echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/newcomer"
  add_node
  if [ "$*" = release ]; then cp -r dist samples "$home"; else add_compilers; fi
  add_network
  chroot "$root" chown -R newcomer: /home/newcomer
fi
if [ "$*" != release ]; then
  rm -rf "$home/origin.git"
  git clone --quiet --bare --no-hardlinks . "$home/origin.git"
  chroot "$root" chown -R newcomer: /home/newcomer/origin.git
fi
install -m 755 scripts/clean-root/trial.sh "$root/usr/local/bin/trial"

# The kernel allows no user namespace inside a chroot, so the root is moved instead.
# shellcheck disable=SC2016
exec unshare --mount --pid --fork --kill-child bash -ec '
  mount --bind "$0" "$0" && cd "$0"
  mount -t proc proc proc && mount --rbind /dev dev && mount --rbind /sys sys
  pivot_root . mnt && cd / && hash -r && PATH=/usr/sbin:/usr/bin && umount --lazy /mnt
  mapfile -t network </etc/network.env
  setpriv --reuid newcomer --regid newcomer --init-groups env -i "${network[@]}" HOME=/home/newcomer USER=newcomer \
    PATH=/home/newcomer/.cargo/bin:/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin trial "$@"
' "$root" "$@"
