# shellcheck shell=bash
# What `step` and `extra` call for reach, side effects and bisecting.

start_watching() { export TWINRUN_LOADED=/var/twinrun/step/loaded; }

report_uses() { if [ -s /var/twinrun/step/loaded ]; then timeout 20 node /opt/twinrun/ecosystem/uses.cjs /var/twinrun/step/loaded; fi; }

report_inventory() {
  local name
  timeout 20 node /opt/twinrun/ecosystem/extras.cjs inventory
  while read -r name; do
    note_importers "$name" "(require|import|from)[ (]*[\"'\`]$(regex_for <<<"$name")[\"'\`/]" \
      --include='*.'{js,cjs,mjs,jsx,ts,cts,mts,tsx,vue,svelte,astro} --exclude-dir={node_modules,.git,.yarn}
  done < <(watched_packages)
}

knock_out() { node /opt/twinrun/ecosystem/extras.cjs knock_out "$1"; }

list_releases() { npm view --json -- "$1" versions | tr -d '[]", '; }

list_latest() { npm view -- "$1" dist-tags.latest; }
