# shellcheck shell=bash
# What `step` and `packages` call for reach, side effects and bisecting.

start_watching() { :; }

# Prints the versions of the crate that count, but for those of the copies that the change leaves alone.
upgraded_versions() {
  local version kept
  counted_crates | awk -v name="$1" '$1 == name { print $2 }' | while read -r version; do
    while read -r kept; do
      if [[ "$1 $version." == "$kept".* ]]; then continue 2; fi
    done <<<"${TWINRUN_KEPT:-}"
    echo "$version"
  done
}

# lib_setting FOLDER KEY DEFAULT: from the `[lib]` table of a manifest that the registry has normalised.
lib_setting() { sed -nE "/^\[lib\]/,/^\[[^l]/ s/^$2 = \"(.*)\"/\1/p" "$1/Cargo.toml" 2>/dev/null | head -n1 | grep . || echo "$3"; }

name_in_code() { lib_setting "$(package_folder "$1" '[0-9]*' | head -n1)" name "${1//-/_}"; }

# The names that the project's manifests give a crate in place of its own, each after a `|`.
renames_of() {
  local package
  package="package *= *[\"']$(spellings "$1")[\"']"
  find . -name Cargo.toml -exec sed -nE "/^ *\[/h; /^ *$package/ { g; s/.*\.([[:alnum:]_-]+) *\].*/\1/p; }
    s/^ *([[:alnum:]_-]+) *(\.|=.*[{, ])$package.*/\1/p" {} + | tr - _ | sort -u | sed 's/^/|/' | tr -d '\n'
}

# The linker drops what no test can call, so a crate's symbols in a test binary show that one can.
report_uses() {
  local name crate sign
  local -a binaries
  # With a crate left out, the sides would have different calls.
  if [[ -n ${TWINRUN_CALLS:-} && -f /var/twinrun/cargo-calls/unrecorded ]]; then rm -f "$TWINRUN_CALLS"/*; fi
  mapfile -t binaries < <(sed -nE 's/^ +Running .* \((.*)\)$/\1/p' "$TWINRUN_REPORTS"/*.libtest 2>/dev/null)
  if [ ${#binaries[@]} != 0 ]; then mapfile -t -O ${#binaries[@]} binaries < <(started_programs "${binaries[0]%/deps/*}"); fi
  while read -r name && [ ${#binaries[@]} != 0 ]; do
    crate=$(name_in_code "$name")
    # The standard library and the test harness bring their own copies of some crates.
    if compgen -G "$(rustc --print target-libdir)/lib$crate-*.rlib" >/dev/null; then continue; fi
    sign="^_ZN${#crate}${crate}[0-9]|^_ZN.*[$]${crate}[.][.]|^_R.*Cs[[:alnum:]]+_${#crate}$crate"
    # Two copies have the same symbols. Only the paths in their panics' messages tell them apart.
    if [ "$(grep -ci "^name = \"$(spellings "$name")\"" Cargo.lock)" != 1 ]; then
      sign="/$(spellings "$name")-($(upgraded_versions "$name" | regex_for | paste -sd'|'))/"
    fi
    if LC_ALL=C grep -qazE "$sign" "${binaries[@]}"; then note use "$name" code
    elif is_idle "$name" "$sign" "${binaries[0]%/*}"; then note use "$name" idle; fi
  done < <(watched_packages)
}

# started_programs FOLDER: the project's own, if its tests have a way to find them.
started_programs() {
  if grep -rqE --include='*.rs' --exclude-dir=vendor 'CARGO_BIN_EXE_|cargo_bin|current_exe|target/(debug|release)|trycmd::|escargot::' .; then
    find "$1" -maxdepth 1 -type f -executable ! -name '*.so'
  fi
}

# is_idle NAME SIGN FOLDER: the project's library calls the crate, no test can reach those calls, and nothing else of it
# can have run without leaving a symbol.
is_idle() {
  local folder needs
  local -a libraries
  # Doctests leave no binary, and an optimiser inlines.
  [[ $3 == */debug/deps && ! -f /var/twinrun/step/optimised ]] || return
  ! grep -qE '^test \S+ - .*\(line [0-9]+\)' "$TWINRUN_REPORTS"/*.libtest || return
  ! grep -rqE --include='*.toml' --exclude-dir=vendor 'opt-level|strip *=|proc-macro *= *true' /work || return
  # A build script or a macro may run it.
  ! cargo tree --offline --workspace --invert "$1" 2>&1 | grep -qE '^error|\(proc-macro\)|\[build-dependencies\]' || return
  mapfile -t libraries < <(built_crates | awk '$1 == 0 { gsub("-", "_", $2); print $2 }' | while read -r needs; do compgen -G "$3/lib$needs-*.rlib"; done)
  [ ${#libraries[@]} != 0 ] && LC_ALL=C grep -qazE "$2" "${libraries[@]}" || return
  folder=$(package_folder "$1" "$(upgraded_versions "$1" | head -n1)" | head -n1)
  needs=$(sed -nE 's/^\[(.*\.)?dependencies\.(.*)\]$/\2/p' "$folder/Cargo.toml" | tr - _ | paste -sd'|')
  # What it passes on from another crate or from C has other symbols. Macros, constants and what is always inlined have none.
  [ -d "$folder/src" ] && ! grep -rqE "^\s*(pub (use|extern crate) (::)?(${needs:-0})\b|(unsafe )?extern \"\w+\" \{)" "$folder/src" &&
    ! grep -rqwFf <(names_without_symbols "$folder/src") --include='*.rs' --exclude-dir=vendor .
}

names_without_symbols() {
  { grep -rhE '^\s*pub (const|static) [A-Z]' "$1"; grep -rhA4 -E '#\[(macro_export|inline\(always\))' "$1"; } |
    sed -nE 's/^\s*(macro_rules!|pub (const|static)|pub .*\bfn) +([[:alnum:]_]{3,})[ :(<].*/\3/p' | sort -u
}

report_inventory() {
  local crates name version scripted
  crates=$(built_crates) || return
  scripted=$(
    cd ~/.cargo/registry/src 2>/dev/null || exit
    { compgen -G '*/*/build.rs'; grep -lE '^build = "' ./*/*/Cargo.toml; } | sed 's,^,/,'
  )
  awk '$1 > 0 { print $2, $3 }' <<<"$crates" | sort -u | while read -r name version; do
    if [[ $scripted == *"/$name-$version/"* ]]; then echo "$name $version script"; else echo "$name $version"; fi
  done | note_inventory
  while read -r name; do
    note_importers "$name" "(\b(use|crate) +(::)?|(^|[^:[:alnum:]_])(::)?)($(name_in_code "$name")$(renames_of "$name"))(::|!| as |;)" --include='*.rs' --exclude-dir={target,vendor}
  done < <(watched_packages)
}

# An empty crate still resolves and builds, and whatever names an item of it does not.
knock_out() {
  local folder version status=1
  while read -r folder; do
    : >"$folder/$(lib_setting "$folder" path src/lib.rs)" || return
    status=0
  done < <(upgraded_versions "$1" | while read -r version; do package_folder "$1" "$version"; done)
  # Cargo takes a registry's crate for unchanged, so it would use a build that it has.
  # shellcheck disable=SC2046
  rm -rf "$CARGO_TARGET_DIR"/{*,*/*}/.fingerprint/$(spellings "$1")-????????????????
  return "$status"
}

# Cargo has no command that lists releases, but keeps the index's entry for each crate that it has looked up.
# Prints "version rust-version" for each, the second where it has one.
index_entries() {
  (cd / && cargo info --quiet -- "$1") >/dev/null
  find ~/.cargo/registry/index -path '*/.cache/*' -type f -iname "$(spellings "$1")" -exec cat {} + | tr '\0' '\n' |
    sed -nE '/"yanked": ?true/d; s/.*"vers": ?"([^"]+)"(.*"rust_version": ?"([0-9.]+)")?.*/\1 \3/p'
}

list_releases() { index_entries "$1" | cut -d' ' -f1; }

list_latest() {
  local version needed oldest=${OLDEST_TOOLCHAIN:-$(toolchain_version)}
  # The installed one shows that the registry knows the crate, should every release need a newer Rust.
  index_entries "$1" | while read -r version needed; do
    if [ "$version" = "$2" ] || printf '%s\n' "${needed%.0}" "$oldest" | sort -CV; then echo "$version"; fi
  done
}
