# shellcheck shell=bash
# Read by every step. Builds stay out of /work, and without debug data they are a fraction of the size.
export CARGO_TARGET_DIR=/var/twinrun/target CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false
export CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback CARGO_TERM_PROGRESS_WHEN=never
# The host's mirror. Cargo finds what it has fetched only under the same settings, so checks need them too.
if [ -f /run/twinrun/cargo.toml ]; then install -D /run/twinrun/cargo.toml ~/.cargo/config.toml; fi

toolchain_version() { rustc -V | cut -d' ' -f2; }
toolchain_folders() { printf '%s\n' /opt/host/rust-*; }

# count_features FLAGS: the crates that these feature flags build count as installed.
count_features() { printf '%s\n' "$@" >/var/twinrun/features; }
export -f count_features

# update_crate NAME [FLAGS]: `cargo update` for the newest locked version of a crate, however its name is spelt.
update_crate() {
  local locked
  locked=$(grep -iA1 "^name = \"${1//-/[-_]}\"" Cargo.lock | sed -nE 's/^(name|version) = "(.*)"/\2/p' | paste -d@ - - | sort -V | tail -n1)
  if [ -n "$locked" ]; then cargo update "$locked" "${@:2}"; fi
}
export -f update_crate

# Prints "depth name version" for each crate that the checks' features build, the nearest first.
built_crates() {
  local tree
  local -a features=()
  if [ -f /var/twinrun/features ]; then mapfile -t features </var/twinrun/features; fi
  tree=$(timeout 60 cargo tree --offline --workspace "${features[@]}" --prefix depth --edges normal,build,dev) || return
  sed -nE 's/^([0-9]+)([A-Za-z]\S*) v(\S+).*/\1 \2 \3/p' <<<"$tree" | sort -n | awk '{ $2 = tolower($2); gsub("_", "-", $2); print }'
}

# Of a crate that the workspace names itself, only those versions count.
read_versions() {
  local crates
  crates=$(built_crates) || return
  awk '$1 == 1 { direct[$2] = 1 } $1 == 1 || ($1 > 1 && !($2 in direct)) { print $2, $3 }' <<<"$crates" | sort -u | report_versions
}

# For `look`: prints a folder with the files of the package NAME at VERSION.
package_folder() { find ~/.cargo/registry/src -maxdepth 2 -iname "${1//-/[-_]}-$2"; }

# What `rewind` leaves in place.
# shellcheck disable=SC2034
CACHES=(~/.cargo/{registry,git} "$CARGO_TARGET_DIR")

# Cargo tells by their times whether a folder's files changed, and an archive's times may be any. So only the builds of
# crates from a registry stay, and not even those if a manifest in the repository has the same name.
drop_stale_caches() {
  local own unit name fetched is_known=
  own=$(grep -rhE --include=Cargo.toml '\bname\b' /work | tr "'" '"' || true)
  for unit in "$CARGO_TARGET_DIR"/{*,*/*}/.fingerprint/*; do
    is_known=1 name=${unit##*/}
    name=${name%-*}
    fetched=(~/.cargo/registry/src/*/"$name"-[0-9]*)
    if [ ${#fetched[@]} = 0 ] || [[ $own == *\"$name\"* ]]; then rm -rf "$unit" "${unit/.fingerprint/build}"; fi
  done
  if [ -z "$is_known" ]; then rm -rf "$CARGO_TARGET_DIR"; fi
}
