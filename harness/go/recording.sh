# shellcheck shell=bash
# How the shim records the calls of a `go test`. `calls/toolexec` does the rewriting.

# start_recording ARGUMENT…: sets `recording` to the flags to add. Fails where the command has its own such flags.
start_recording() {
  local word previous='' root
  local -a build=() packages
  [ -x /opt/twinrun/ecosystem/calls/bin/toolexec ] || return
  for word in ${GOFLAGS:-} "$@"; do
    case ${word/#--/-} in
    -gcflags* | -toolexec* | -overlay* | -coverpkg=all | -C | -C=* | -c | -bench | -bench=* | -fuzz | -fuzz=*) return 1 ;;
    -race | -race=* | -msan | -asan | -trimpath | -tags=*) build+=("$word") ;;
    esac
    if [ "${previous/#--/-}" = -tags ]; then build+=("-tags=$word"); fi
    previous=$word
  done
  TWINRUN_GO_STATE=$(mktemp -d /var/twinrun/step/go.XXXXXX) && root=$("$TWINRUN_GO" env GOROOT) || return
  # With the project's toolchain and flags, so that it links with the same standard library.
  GOTOOLCHAIN=local GOWORK=off GOFLAGS=-buildvcs=false "$root/bin/go" list -C /opt/twinrun/ecosystem/calls -export -deps "${build[@]}" \
    -f '{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}' ./recorder >"$TWINRUN_GO_STATE/importcfg" || return
  mapfile -t packages < <("$TWINRUN_GO" list -m -f '{{.Dir}}/...')
  "$TWINRUN_GO" list -e -deps -test "${build[@]}" -f '{{with .Module}}
    {{- if .Main}}own{{else if not .Replace}}other{{else if .Replace.Version}}other{{else}}own{{end}} {{.Path}} {{$.ImportPath}} {{join $.Imports " "}}
    {{- end}}' "${packages[@]}" >"$TWINRUN_GO_STATE/imports" || return
  cut -d' ' -f1,2 "$TWINRUN_GO_STATE/imports" | sed 's/^other //' | sort -u >"$TWINRUN_GO_STATE/modules"
  export TWINRUN_GO_STATE
  # Each command compiles the repository anew, and so lists its sites.
  # shellcheck disable=SC2034
  recording=(-toolexec=/opt/twinrun/ecosystem/calls/bin/toolexec "-gcflags=./$(realpath --relative-to=. /work)/...=-twinrun=$SRANDOM")
}
