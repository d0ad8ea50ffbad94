# shellcheck shell=bash
# What `step` and `packages` call for reach, side effects and bisecting.
# shellcheck source=harness/jvm/jars.sh
. /opt/twinrun/jvm/jars.sh

# Java 8 has no log of loaded classes.
sees_plugins() { [ -f "$JAVA_HOME/lib/modules" ]; }

# Surefire and Failsafe get a JDK whose `java` logs each class that it loads, and records calls.
start_watching() {
  local options
  options=$(recording_options)
  if sees_plugins; then
    options+=" -Xlog:class+load:file=$WATCH/tests-%p.log"
    MAVEN_OPTS+=" -Xlog:class+load:file=$WATCH/maven-%p.log"
  fi
  [ -n "$options" ] || return 0
  # It is there only if a plugin, a parent or a BOM is upgraded.
  if [ -f /var/twinrun/tree.build ]; then MAVEN_OPTS+=" -Dmaven.ext.class.path=$BUILD_REPORT -Dtwinrun.goals=$WATCH/goals"; fi
  mkdir -p "$WATCH/bin"
  ln -s "$JAVA_HOME"/{lib,release} "$WATCH"
  printf '#!/bin/sh\nexec "%s" %s "$@"\n' "$JAVA_HOME/bin/java" "$options" >"$WATCH/bin/java"
  chmod +x "$WATCH/bin/java"
  MAVEN_OPTS+=" -Djvm=$WATCH/bin/java"
}

loaded_by_build() { jars_in "$WATCH"/maven-*.log*; }

idle_in_build() { sed -n 's/^skipped //p' "$WATCH/goals" 2>/dev/null | grep -vxFf <(sed -n 's/^ran //p' "$WATCH/goals" 2>/dev/null); }

has_resolved() { [ -f /var/twinrun/tree ]; }

resolved_packages() {
  sed -nE 's/^([-+|\\ ]+)([^: ]+:[^: ]+):\S*:([^: ]+):[a-z]+( .*)?$/\1\t\2\t\3/p' /var/twinrun/tree |
    awk -F'\t' 'length($1) == 3 { root = $2 } { print $2, $3, root }' | sort -u
}

managed_packages() { sed -n 's/^manages //p' /var/twinrun/tree.build 2>/dev/null; }

list_releases() {
  local group=${1%%:*}
  maven -B -q -N -U "$DEPENDENCY_PLUGIN:get" -Dartifact="$1:RELEASE:pom" -Dtransitive=false >&2
  cat ~/.m2/repository/"${group//.//}/${1#*:}"/maven-metadata-*.xml | grep -oE '<version>[^<]+' | cut -d'>' -f2
}
