# shellcheck shell=bash
# What `step` and `packages` call for reach, side effects and bisecting.

# Each interpreter watches and reports for itself.
start_watching() { :; }
report_uses() { :; }

report_inventory() { PYTHONPATH=/opt/twinrun/ecosystem/site timeout 30 "$VIRTUAL_ENV/bin/python" -Bm twinrun_harness.inventory; }

knock_out() { uv pip uninstall --no-config -- "$1"; }

# The releases of NAME that install on the Python of this VERSION.
releases_for() {
  uv tool run --quiet --no-config pip index versions --python-version "${2%%[!0-9.]*}" -- "$1" |
    sed -n 's/^Available versions: //p' | tr -s ', ' '\n'
}

list_releases() { releases_for "$1" "$(toolchain_version)"; }

export LOOK_UPS_AT_ONCE=4

# A project whose own version needs a newer Python than its oldest uses that version only from there on.
list_latest() {
  local python=${OLDEST_TOOLCHAIN:-} running minor releases
  running=$(toolchain_version | cut -d. -f2)
  while [ -n "$python" ] && minor=$(cut -d. -f2 <<<"$python") && [ "$minor" -le "$running" ]; do
    releases=$(releases_for "$1" "$python")
    if grep -qxF -- "$2" <<<"$releases"; then echo "$releases" && return; fi
    python=3.$((minor + 1))
  done
  list_releases "$1"
}

# Not from the project's folder, whose modules could stand in for the standard library's.
note_apart() { (cd /opt/twinrun/ecosystem/site && timeout 60 "$VIRTUAL_ENV/bin/python" -Bm twinrun_harness.apart "$@") || true; }
