# shellcheck shell=bash
# What `step` and `extra` call for reach, side effects and bisecting.

# The shim has `watch` start each test binary, which reports for itself.
start_watching() { :; }
report_uses() { :; }

report_inventory() {
  local name
  { [ -z "${built_modules:-}" ] || cut -d' ' -f2,3 <<<"$built_modules"; } | note_inventory
  while read -r name; do
    note_importers "$name" "^\s*(import\s+)?([[:alnum:]_.]+\s+)?\"$(regex_for <<<"$name")([/\"]|\.v[0-9])" --include='*.go' --exclude-dir=vendor
  done < <(watched_packages)
}

knock_out() {
  local -a packages
  mapfile -t packages < <(go list -m -f '{{.Dir}}/...')
  go list -e -deps -test -f '{{if .Module}}{{.Module.Path}} {{.Dir}}{{end}}' "${packages[@]}" |
    awk -v name="$1" '{ sub(/[.\/]v[0-9]+$/, "", $1) } $1 == name { sub(/^[^ ]+ /, ""); print }' | sort -u |
    while read -r folder; do chmod u+w "$folder" && rm -f "$folder"/*.go || exit; done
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
