# shellcheck shell=bash
# What `step` and `packages` call for reach, side effects and bisecting.

# The shim has `watch` start each test binary, which reports for itself.
start_watching() { :; }

# Each recorded `go test` has left a folder.
report_uses() {
  local state name
  for state in /var/twinrun/step/go.*/; do
    if [ -f "$state/sites" ]; then sort -u "$state/sites" >>"$TWINRUN_CALLS/sites"; fi
    while read -r name; do
      if is_idle "$name" "$state"; then note use "$name" idle
      elif grep -qsxF "$name" "$state/linked"; then note use "$name" code; fi
    done < <(watched_packages)
  done
  # With a package left out, the other side's calls there would pass for changes.
  if compgen -G '/var/twinrun/step/go.*/unrecorded' >/dev/null; then rm -f "$TWINRUN_CALLS"/*; fi
}

# is_idle NAME FOLDER: the repository has calls into the module, no other module imports it, and nothing used it.
is_idle() {
  [ ! -f "$2/unrecorded" ] && grep -qsF "\"package\":\"$1\"" "$2/sites" && ! grep -qsxF -e "$1" -e '*' "$2/used" &&
    awk -v name="$1" '$1 == "other" { module = $2; sub(/[.\/]v[0-9]+$/, "", module) }
      $1 == "other" && module != name { for (i = 4; i <= NF; i++) if (index($i "/", name "/") == 1 || index($i, name ".v") == 1) exit 1 }' "$2/imports"
}

report_inventory() {
  local name
  { [ -z "${built_modules:-}" ] || cut -d' ' -f2,3 <<<"$built_modules"; } | note_inventory
  while read -r name; do
    note_importers "$name" "^\s*(import\s+)?([[:alnum:]_.]+\s+)?\"$(regex_for <<<"$name")([/\"]|\.v[0-9])" --include='*.go' --exclude-dir=vendor
  done < <(watched_packages)
}

# without_kept NAME: drops the lines that start with the version of a copy that the change leaves alone.
without_kept() {
  awk -v name="$1" 'BEGIN { split(ENVIRON["TWINRUN_KEPT"], kept, "\n") }
    { for (i in kept) if (index(name " " substr($1, 2) ".", kept[i] ".") == 1) next; print }'
}

knock_out() {
  local -a packages
  mapfile -t packages < <(go list -m -f '{{.Dir}}/...')
  go list -e -deps -test -f '{{if .Module}}{{.Module.Path}} {{or .Module.Version "-"}} {{.Dir}}{{end}}' "${packages[@]}" |
    awk -v name="$1" '{ sub(/[.\/]v[0-9]+$/, "", $1) } $1 == name { sub(/^[^ ]+ /, ""); print }' | sort -u | without_kept "$1" |
    while read -r _ folder; do chmod u+w "$folder" && rm -f "$folder"/*.go || exit; done
}

# A Go test's file is its package.
note_apart() {
  local package modules
  for package; do
    modules=$(go list -deps -test -f '{{with .Module}}{{.Path}}{{end}}' -- "$package") || continue
    # A check may set tags, which bring in files that this list leaves out.
    if go list -deps -test -f '{{if and .Module .Module.Main}}{{.IgnoredGoFiles}}{{end}}' -- "$package" | grep -q '\.go'; then continue; fi
    if ! sed -E 's,/v[0-9]+$,,; s,^(gopkg\.in/.*)\.v[0-9]+$,\1,' <<<"$modules" | grep -qxFf <(watched_packages); then note apart "$package"; fi
  done
}

# Each major version has a path of its own.
list_releases() {
  local from=${2%%.*} to=${3%%.*} major path
  for ((major = ${from#v}; major <= ${to#v} && major < ${from#v} + 30; major++)); do
    case $1/$major in
    gopkg.in/*) path=$1.v$major ;;
    */[01]) path=$1 ;;
    *) path="$1 $1/v$major" ;;
    esac
    for path in $path; do (cd / && go list -m -versions -f '{{range .Versions}}{{println .}}{{end}}' "$path" 2>/dev/null); done
  done | sort -u
}

export LOOK_UPS_AT_ONCE=4

# As Go means it: within the module's path, and so its major version.
list_latest() {
  local path=$1 major=${2%%.*}
  case $1@$2 in
  gopkg.in/*) path+=.$major ;;
  *@v[01].* | *+incompatible) ;;
  *) path+=/$major ;;
  esac
  (cd / && go list -m -f '{{.Version}}' "$path@latest")
}
