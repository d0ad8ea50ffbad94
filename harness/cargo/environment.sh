# shellcheck shell=bash
# Read by every step. Builds stay out of /work, and without debug data they are a fraction of the size.
export CARGO_TARGET_DIR=/var/twinrun/target CARGO_INCREMENTAL=0 CARGO_PROFILE_{DEV,TEST}_DEBUG=false
export CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback CARGO_TERM_PROGRESS_WHEN=never
# For what a workflow gets with `cargo install`.
export PATH=$PATH:$HOME/.cargo/bin
# The host's mirror. Cargo finds what it has fetched only under the same settings, so checks need them too.
if [ -f /run/twinrun/cargo.toml ]; then install -D /run/twinrun/cargo.toml ~/.cargo/config.toml; fi

# shellcheck disable=SC2034
TOOLCHAIN_PACKAGE=rust
toolchain_version() { rustc -V | cut -d' ' -f2; }
toolchain_folders() { printf '%s\n' /opt/host/rust-*; }

# count_features FLAGS: the crates that these feature flags build count as installed.
count_features() { printf '%s\n' "$@" >/var/twinrun/features; }
export -f count_features

# spellings NAME: a glob, and a regular expression, for the name with either of `-` and `_`.
spellings() { echo "${1//[-_]/[-_]}"; }

# update_crate NAME[@LINE] [FLAGS]: `cargo update` for the locked version on that major line, or else for the newest.
update_crate() {
  local locked
  locked=$(grep -iA1 "^name = \"$(spellings "${1%@*}")\"" Cargo.lock | sed -nE 's/^(name|version) = "(.*)"/\2/p' | paste -d@ - - | sort -V)
  locked=$({ grep -F "@${1#*@}." <<<"$locked" || echo "$locked"; } | tail -n1)
  if [ -n "$locked" ]; then cargo update "$locked" "${@:2}"; fi
}

# built_crates [EDGES]: prints "depth name version origin" for each crate that the checks' features build, the nearest
# first. The origin is `registry` or `elsewhere`. An upgraded crate is spelt as it was asked for.
built_crates() {
  local tree
  local -a features=()
  if [ -f /var/twinrun/features ]; then mapfile -t features </var/twinrun/features; fi
  tree=$(timeout 60 cargo tree --offline --workspace "${features[@]}" --prefix depth --edges "${1:-normal,build,dev}") || return
  sed -nE 's/ \((\*|proc-macro)\)//g; s/^([0-9]+)([A-Za-z]\S*) v(\S+)/\1 \2 \3/p' <<<"$tree" | sort -n | awk '
    function folded(name) { gsub("_", "-", name); return tolower(name) }
    BEGIN { split(ENVIRON["TWINRUN_PACKAGES"], names, "\""); for (i in names) asked[folded(names[i])] = names[i] }
    { print $1, (folded($2) in asked ? asked[folded($2)] : $2), $3, (NF > 3 ? "elsewhere" : "registry") }'
}

# Prints "name version origin". Of a crate that the workspace names itself, only those versions count.
counted_crates() {
  local crates
  crates=$(built_crates) || return
  awk '$1 == 1 { direct[$2] = 1 } $1 == 1 || ($1 > 1 && !($2 in direct)) { print $2, $3, $4 }' <<<"$crates" | sort -u
}

read_versions() {
  local crates
  crates=$(counted_crates) || return
  cut -d' ' -f1,2 <<<"$crates" | report_versions
}

# name_unpatched NAME…: Cargo says nothing of an unused `[replace]`, nor of a `[patch]` that only other crates still get.
name_unpatched() {
  counted_crates | awk -v names=" $* " '
    index(names, " " $1 " ") { is_patched[$1] += ($3 == "elsewhere") }
    END { for (name in is_patched) if (!is_patched[name]) print "twinrun: " name " is installed without its patch" }'
}

# name_too_new_for VERSION: the crates that the project's users build and that need a newer Rust, in Cargo's own words.
name_too_new_for() {
  local name version needed
  built_crates normal,build | awk '$4 == "registry" { print $2, $3 }' | sort -u | while read -r name version; do
    needed=$(sed -nE 's/^rust-version = "([0-9.]+)"/\1/p' ~/.cargo/registry/src/*/"$name-$version"/Cargo.toml 2>/dev/null | head -n1)
    if ! printf '%s\n' "${needed%.0}" "$1" | sort -CV; then echo "twinrun: $name@$version requires rustc $needed"; fi
  done
}
export -f spellings update_crate built_crates counted_crates name_unpatched name_too_new_for

# For `look`: prints a folder with the files of the package NAME at VERSION.
package_folder() { find ~/.cargo/registry/src -maxdepth 2 -iname "$(spellings "$1")-$2"; }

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
    if [ ${#fetched[@]} = 0 ] || [[ $own == *\"$name\"* ]]; then
      rm -rf "$unit" "${unit/.fingerprint/build}" "${unit%/.fingerprint/*}"/deps/*-"${unit##*-}"{,.*}
    fi
  done
  # Programs, examples and whatever else a check left there, which a later commit may no longer build.
  if [ -n "$is_known" ]; then
    find "$CARGO_TARGET_DIR" -regextype posix-extended -type d -regex "$CARGO_TARGET_DIR(/[^/]+){1,2}/(\.fingerprint|build|deps)" -prune -o \
      ! -type d ! -name CACHEDIR.TAG -exec rm -f {} +
  fi
  if [ -z "$is_known" ]; then rm -rf "$CARGO_TARGET_DIR"; fi
}
