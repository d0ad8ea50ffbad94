# shellcheck shell=bash
# Read before a check. `checks.gradle` does the rest.
configure_gradle
export TWINRUN_GRADLE=check
