# shellcheck shell=bash
# What `step` and `packages` call for reach, side effects and bisecting. `resolve.gradle` wrote the tables.
# shellcheck source=harness/jvm/jars.sh
. /opt/twinrun/jvm/jars.sh

sees_plugins() { :; }
start_watching() { mkdir -p "$WATCH" && TWINRUN_JVM_OPTIONS=$(recording_options) && export TWINRUN_JVM_OPTIONS; }
has_resolved() { [ -f "$RESOLVED/whole" ]; }
rows() { cat "$RESOLVED"/*.rows 2>/dev/null | sed -n "s/^$1 //p" | sort -u; }

# A tool or another project may have an older copy of what the build declares, which no upgrade is about. So of each
# package only the versions of its first rank count.
ranked_packages() {
  rows has | awk '!($2 in rank) { rank[$2] = $1 } $1 == rank[$2] { counts[$2, $3] } ($2, $3) in counts { print $2, $3, $4 }' | sort -u
}
resolved_packages() { ranked_packages | awk '$3 ~ /:/'; }
build_packages() { ranked_packages | awk '$3 !~ /:/'; }
managed_packages() { rows manages; }

loaded_by_build() {
  local name version
  build_packages | while read -r name version _; do
    if grep -qsxF "$name" "$WATCH/plugins"; then jars_at "$name" "$version"; fi
  done
}

idle_in_build() {
  local classes
  # A lambda's class is named after the one that holds it.
  cat "$WATCH"/work-*.log* 2>/dev/null | sed -E 's/([$][$]Lambda| ).*//' >"$WATCH/work"
  for classes in "$WATCH"/*.classes; do
    if [ -f "$classes" ] && ! grep -qxFf "$classes" "$WATCH/work"; then jars_of "$(basename "$classes" .classes)"; fi
  done
}

list_releases() {
  local -a repositories
  local kind=repository
  if [[ $1 == *.gradle.plugin ]]; then kind=plugin-repository; fi
  mapfile -t repositories < <(rows $kind | sort -n | cut -d' ' -f2 | awk '!seen[$0]++')
  # shellcheck disable=SC2086
  "$(own_jdk)/bin/java" $BUILD_JVM_OPTIONS /opt/twinrun/ecosystem/Releases.java "$1" "${repositories[@]}"
}
