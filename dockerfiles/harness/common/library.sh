# shellcheck shell=bash
# Functions for the ecosystems' scripts.

# For runners that write their reports among the project's files; `environment.sh` may replace it.
collect_reports() { :; }

# Reads lines of "name version", and reports those of the upgraded packages.
report_versions() {
  local name version
  {
    while read -r name version; do
      if [[ ${TWINRUN_PACKAGES:-} == *"\"$name\""* ]]; then
        printf '{"kind":"version","name":"%s","version":"%s"}\n' "$name" "${version//[\"\\]/}"
      fi
    done
    echo '{"kind":"versions_read"}'
  } >"$TWINRUN_REPORTS/versions.jsonl"
}

# Reads the ids of failed tests. True when there are some, and the config leaves them all out.
all_ignored() {
  local id found=1
  while read -r id; do
    [[ ${TWINRUN_IGNORED:-} == *"\"$id\""* ]] || return 1
    found=0
  done
  return "$found"
}

# Runs a test command with its output in a new report, and through `printer` to the log.
# Sets `report`, and returns the command's status.
record_tests() {
  local ending=$1 printer=$2 status
  shift 2
  report=$TWINRUN_REPORTS/$$-$RANDOM.$ending
  # A runner that is killed between two parts of its work leaves no other sign.
  echo '{"kind":"start"}' >"$report.jsonl"
  TWINRUN_IN_RUNNER=1 "$@" 2>&1 | tee "$report" | "$printer"
  status=${PIPESTATUS[0]}
  if [ "$status" -lt 128 ]; then echo '{"kind":"end"}' >>"$report.jsonl"; fi
  return "$status"
}
