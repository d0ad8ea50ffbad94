# shellcheck shell=bash
# What `step` and `packages` call for reach, side effects and bisecting.

start_watching() { export TWINRUN_LOADED=/var/twinrun/step/loaded; }

report_uses() { if [ -s /var/twinrun/step/loaded ]; then timeout 20 node /opt/twinrun/ecosystem/uses.cjs /var/twinrun/step/loaded; fi; }

# Prints "alias npm:package" for each alias in the project's manifests and pnpm's catalogs.
aliases() {
  grep -rhoE --include={package.json,pnpm-workspace.yaml} --exclude-dir={node_modules,.git} \
    "[@[:alnum:]_./-]+[\"']? *: *[\"']?npm:@?[[:alnum:]_./-]+" . | sed -E "s/[\"']? *: *[\"']?npm:/ npm:/"
}

# What the registry calls the package that has this name here. Before an install, only the manifests can tell.
published_as() {
  local real
  real=$(aliases | awk -v name="$1" '$1 == name { print substr($2, 5); exit }')
  if [ -n "$real" ]; then node /opt/twinrun/ecosystem/package-tool.cjs published_as "$1" "$real"; else echo "$1"; fi
}

report_inventory() {
  local name names aliases
  aliases=$(aliases)
  timeout 20 node /opt/twinrun/ecosystem/package-tool.cjs inventory "$(command -v npm)"
  while read -r name; do
    names=$name
    if grep -qF "npm:$name" <<<"$aliases"; then names=$(node /opt/twinrun/ecosystem/package-tool.cjs installed_as "$name"); fi
    note_importers "$name" "(require|import|from)[ (]*[\"'\`]($(regex_for <<<"$names" | paste -sd'|'))[\"'\`/]" \
      --include='*.'{js,cjs,mjs,jsx,ts,cts,mts,tsx,vue,svelte,astro} --exclude-dir={node_modules,.git,.yarn}
  done < <(watched_packages)
}

knock_out() { node /opt/twinrun/ecosystem/package-tool.cjs knock_out "$1"; }

note_apart() { timeout 60 node /opt/twinrun/ecosystem/apart.cjs "$@"; }

list_releases() { npm view --json -- "$(published_as "$1")" versions | tr -d '[]", '; }

export LOOK_UPS_AT_ONCE=4

list_latest() { npm view -- "$(published_as "$1")" dist-tags.latest; }
