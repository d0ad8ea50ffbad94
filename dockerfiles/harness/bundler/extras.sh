# shellcheck shell=bash
# What `step` and `extra` call for reach, side effects and bisecting.

# Each process watches and reports for itself.
start_watching() { :; }
report_uses() { :; }

report_inventory() { timeout 30 ruby /opt/twinrun/ecosystem/extras.rb inventory; }

knock_out() { ruby /opt/twinrun/ecosystem/extras.rb knock_out "$1"; }

list_releases() { ruby /opt/twinrun/ecosystem/extras.rb releases "$1"; }
