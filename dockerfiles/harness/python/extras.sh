# shellcheck shell=bash
# What `step` and `extra` call for reach, side effects and bisecting.

# Each interpreter watches and reports for itself.
start_watching() { :; }
report_uses() { :; }

report_inventory() { PYTHONPATH=/opt/twinrun/ecosystem/site timeout 30 "$VIRTUAL_ENV/bin/python" -Bm twinrun_harness.extras; }

knock_out() { uv pip uninstall --no-config -- "$1"; }

# The releases of NAME that install on the Python of this VERSION.
releases_for() {
  uv tool run --quiet --no-config pip index versions --python-version "${2%%[!0-9.]*}" -- "$1" |
    sed -n 's/^Available versions: //p' | tr -s ', ' '\n'
}

list_releases() { releases_for "$1" "$(toolchain_version)"; }

list_latest() {
  local releases=
  if [ -n "${OLDEST_TOOLCHAIN:-}" ]; then releases=$(releases_for "$1" "$OLDEST_TOOLCHAIN"); fi
  # A project whose own version needs a newer Python uses the package only there.
  if grep -qxF -- "$2" <<<"$releases"; then echo "$releases"; else list_releases "$1"; fi
}
