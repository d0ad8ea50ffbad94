# shellcheck shell=bash
# Read by every step. There is no git history for a build to stamp.
export GOFLAGS=-buildvcs=false GOTOOLCHAIN=auto GOCACHE=/var/twinrun/go-cache
# For what a workflow gets with `go install`.
export PATH=$PATH:$HOME/go/bin
# Go refuses the byte order mark that some editors add.
if [ "${mode:-}" != check ]; then find . \( -name go.mod -o -name go.work \) -type f -exec sed -i '1s/^\xEF\xBB\xBF//' {} +; fi
# A module is not installed by a workspace above it that leaves it out.
if [ ! -f go.work ]; then export GOWORK=off; fi

toolchain_version() { timeout 10 go env GOVERSION | sed 's/^go//' | grep .; }

# The modules whose packages the project's code and tests import, by their path without the major version.
read_versions() {
  local format listing
  local -a packages
  # shellcheck disable=SC2016
  format='{{with .Module}}{{if not .Main}}{{.Indirect}} {{.Path}} {{$path := .Path}}{{with .Replace}}
    {{- if eq .Path $path}}{{.Version}}{{else}}replaced by {{.Path}}{{end}}{{else}}{{.Version}}{{end}}{{end}}{{end}}'
  mapfile -t packages < <(go list -m -f '{{.Dir}}/...')
  listing=$(timeout 60 go list -e -deps -test -f "$format" "${packages[@]}") || return
  built_modules=$(without_majors <<<"$listing")
  # A major version that only other modules import does not count beside the one that the project does.
  { echo "$built_modules" && unimported_modules; } |
    awk 'NF && (!($2 in rank) || rank[$2] == $1) { rank[$2] = $1; $1 = ""; print }' | report_versions
}

without_majors() { sed -E 's,^(\S+ \S+)/v[0-9]+ ,\1 ,; s,^(\S+ gopkg\.in/\S+)\.v[0-9]+ ,\1 ,' | sort -u; }

# A module that nothing imports still has a version. That no check uses it is what keeps it from being verified.
unimported_modules() {
  go list -m -f '{{.GoMod}}' | xargs -rd'\n' -n1 go mod edit -print |
    sed -nE '/^(exclude|replace|retract) \(/,/^\)/d; s,^(require |\t)(\S+ v\S+)( //.*)?$,required \2,p' | without_majors
}

# keep_required MODULE@VERSION…: `go mod tidy` drops what nothing imports, though it was asked for.
keep_required() {
  local query
  for query; do grep -qF "${query%@*} v" go.mod || go get "$query"; done
}

# name_unpatched MODULE…: those that the build has, and that no `replace` holds for.
name_unpatched() {
  go list -m -e -f '{{if not (or .Error .Replace)}}twinrun: {{.Path}} is installed without its patch{{end}}' -- "$@" || true
}
export -f keep_required name_unpatched

# For `look`: prints a folder with the files of the package NAME at VERSION.
package_folder() {
  go list -e -deps -test -f '{{with .Module}}{{.Path}} {{.Version}} {{.Dir}}{{end}}' ./... |
    awk -v name="$1" -v version="$2" '$2 == version { sub(/[.\/]v[0-9]+$/, "", $1); if ($1 == name) print $3 }'
}

# What `rewind` leaves in place.
# shellcheck disable=SC2034
CACHES=("$GOCACHE" ~/go/pkg)
