# shellcheck shell=bash
# What `step` and `extra` call for reach, side effects and bisecting.

# Each interpreter watches and reports for itself.
start_watching() { :; }
report_uses() { :; }

report_inventory() { PYTHONPATH=/opt/twinrun/ecosystem/site timeout 30 "$VIRTUAL_ENV/bin/python" -Bm twinrun_harness.extras; }

knock_out() { uv pip uninstall --no-config -- "$1"; }

list_releases() { uv tool run --quiet --no-config pip index versions -- "$1" | sed -n 's/^Available versions: //p' | tr , '\n'; }
