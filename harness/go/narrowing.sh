# shellcheck shell=bash
# How the shim has a `go test` run only the tests in doubt.

# Changes `arguments`. Go would compile and link the tests of every package, only to run none in most of them.
narrow_to_tests_in_doubt() {
  local first=0 end module listed
  local -a doubted
  arguments+=("-run=^($(names_in_doubt | cut -d/ -f1 | regex_for | paste -sd'|'))\$")
  module=$("$TWINRUN_GO" list -m 2>/dev/null | head -n1)
  # The packages stand together, and the first is no flag's value.
  until [[ ${arguments[first]} =~ ^(\.|"${module:-.}")(/|$) ]]; do
    case ${arguments[first]/#--/-} in
    -args | -C | -C=*) return ;;
    -run | -skip | -bench | -fuzz | -list | -coverpkg | -o | -outputdir | -*profile | -trace | -modfile | -overlay | -pkgdir | -exec | -toolexec)
      first=$((first + 2))
      ;;
    *) first=$((first + 1)) ;;
    esac
    [ "$first" -lt ${#arguments[@]} ] || return
  done
  for ((end = first; end < ${#arguments[@]}; end++)); do [[ ${arguments[end]} != -* ]] || break; done
  listed=$("$TWINRUN_GO" list -e "${arguments[@]:first:end-first}" 2>/dev/null) || return
  mapfile -t doubted < <(cut -f1 <<<"$TWINRUN_ONLY" | sort -u)
  # One that the list lacks may need a build tag, or be another command's.
  if printf '%s\n' "${doubted[@]}" | grep -qvxFf <(echo "$listed"); then return; fi
  arguments=("${arguments[@]:0:first}" "${doubted[@]}" "${arguments[@]:end}")
}
