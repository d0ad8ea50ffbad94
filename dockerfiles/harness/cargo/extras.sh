# shellcheck shell=bash
# What `step` and `extra` call for reach, side effects and bisecting.

start_watching() { :; }

# Prints the folder of each of the crate's versions that the checks build.
built_folders() { built_crates | awk -v name="$1" '$2 == name { print $3 }' | sort -u | while read -r version; do package_folder "$1" "$version"; done; }

# lib_setting FOLDER KEY DEFAULT: from the `[lib]` table of a manifest that the registry has normalised.
lib_setting() { sed -nE "/^\[lib\]/,/^\[[^l]/ s/^$2 = \"(.*)\"/\1/p" "$1/Cargo.toml" 2>/dev/null | head -n1 | grep . || echo "$3"; }

name_in_code() { lib_setting "$(package_folder "$1" '[0-9]*' | head -n1)" name "${1//-/_}"; }

# The linker drops what no test can call, so a crate's symbols in a test binary show that one can.
report_uses() {
  local name crate
  local -a binaries
  mapfile -t binaries < <(sed -nE 's/^ +Running .* \((.*)\)$/\1/p' "$TWINRUN_REPORTS"/*.libtest 2>/dev/null)
  while read -r name && [ ${#binaries[@]} != 0 ]; do
    crate=$(name_in_code "$name")
    # The standard library and the test harness bring their own copies of some crates.
    if compgen -G "$(rustc --print target-libdir)/lib$crate-*.rlib" >/dev/null; then continue; fi
    if LC_ALL=C grep -qazE "^_ZN${#crate}${crate}[0-9]|^_ZN.*[$]${crate}[.][.]|^_R.*Cs[[:alnum:]]+_${#crate}$crate" "${binaries[@]}"; then note use "$name" code; fi
  done < <(watched_packages)
}

report_inventory() {
  local crates name version scripted
  crates=$(built_crates) || return
  scripted=$(
    cd ~/.cargo/registry/src 2>/dev/null || exit
    { compgen -G '*/*/build.rs'; grep -lE '^build = "' ./*/*/Cargo.toml; } | tr 'A-Z_' 'a-z-'
  )
  awk '$1 > 0 { print $2, $3 }' <<<"$crates" | sort -u | while read -r name version; do
    if [[ $scripted == *"/$name-${version,,}/"* ]]; then echo "$name $version script"; else echo "$name $version"; fi
  done | note_inventory
  while read -r name; do
    note_importers "$name" "(\b(use|crate) +(::)?|(^|[^:[:alnum:]_])(::)?)$(name_in_code "$name")(::|!| as |;)" --include='*.rs' --exclude-dir={target,vendor}
  done < <(watched_packages)
}

# An empty crate still resolves and builds, and whatever names an item of it does not.
knock_out() {
  local folder status=1
  while read -r folder; do
    : >"$folder/$(lib_setting "$folder" path src/lib.rs)" || return
    status=0
  done < <(built_folders "$1")
  # Cargo takes a registry's crate for unchanged, so it would use a build that it has.
  # shellcheck disable=SC2086
  rm -rf "$CARGO_TARGET_DIR"/{*,*/*}/.fingerprint/${1//-/[-_]}-????????????????
  return "$status"
}

# Cargo has no command that lists releases, but keeps the index's entry for each crate that it has looked up.
list_releases() {
  (cd / && cargo info --quiet -- "$1") >/dev/null
  find ~/.cargo/registry/index -path '*/.cache/*' -type f -name "${1//-/[-_]}" -exec cat {} + | tr '\0' '\n' |
    sed -nE '/"yanked": ?true/d; s/.*"vers": ?"([^"]+)".*/\1/p'
}
