# shellcheck shell=bash
# Read before a check: makes pytest and unittest write a report. A `.pth` file does it, because a
# command's own PYTHONPATH cannot displace one.
for site in "$VIRTUAL_ENV"/lib/*/site-packages; do
  printf '%s\n' /opt/twinrun/ecosystem/site 'import twinrun_harness.startup' >"$site/twinrun.pth"
done
mkdir -p /var/twinrun/compiled
export TWINRUN_COMPILED=/var/twinrun/compiled/module
# `uv run` would put the locked versions back.
export UV_NO_SYNC=1 UV_OFFLINE=1
mkdir -p /var/twinrun/step/managers
for manager in uv poetry pdm pipenv; do ln -sf /opt/twinrun/ecosystem/offline-manager "/var/twinrun/step/managers/$manager"; done
export PATH=/var/twinrun/step/managers:$PATH
# The order of a set, or a random value, is then no difference that costs a rerun. Reruns still know both for noise.
if [[ ${TWINRUN_RECORD:-again} != *again ]]; then export PYTHONHASHSEED=${PYTHONHASHSEED:-0} TWINRUN_SEED=${TWINRUN_RECORD% *}; fi
