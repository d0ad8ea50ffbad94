# shellcheck shell=bash
# The part of `packages.sh` that Maven and Gradle share. A package is "group:artifact". Each of the two provides:
#
#   resolved_packages        "PACKAGE VERSION ROOT" for what the project's code has. The root is the direct dependency
#                            that brings it.
#   build_packages           "PACKAGE VERSION KIND" for what only the build has. The kind is `plugin`, `tool` (what a
#                            plugin or a compiler is given) or `manager` (a parent, a BOM or a platform).
#   managed_packages         "MANAGER PACKAGE" for each version that a manager sets
#   jars_at PACKAGE VERSION  its jars
#   loaded_by_build          the jars that the build tool itself loaded in a check
#   idle_in_build            those of plugins that were given no work in it
WATCH=/var/twinrun/step/jdk
RUNNERS='^(junit|org[.]junit([.][a-z]+)?|org[.]testng):'

# Prints the options with which a test JVM records its calls. On the boot path, every class loader finds the recorder.
recording_options() {
  local jar=/opt/twinrun/jvm/calls/recorder.jar
  if [ -n "${TWINRUN_CALLS:-}" ] && [ -f $jar ]; then echo "-Xbootclasspath/a:$jar -javaagent:$jar=$TWINRUN_CALLS"; fi
}

# Where the project's code has a package, that copy is the one that is meant.
all_packages() {
  awk '$1 == "--" { of_build = 1; next } !of_build { own[$1]; print } of_build && !($1 in own)' <(resolved_packages; echo --; build_packages)
}

kind_of() { all_packages | awk -v name="${1%@*}" '$1 == name && $3 !~ /:/ { print $3; exit }'; }

# jars_of PACKAGE[@VERSION]
jars_of() {
  local version
  if [[ $1 == *@* ]]; then jars_at "${1%@*}" "${1#*@}"; fi
  all_packages | awk -v name="$1" '$1 == name { print $2 }' | sort -u | while read -r version; do jars_at "$1" "$version"; done
}

# A zip file's index is plain text, so no JVM need start.
entries_of() { jars_of "$1" | LC_ALL=C xargs -rd'\n' grep -haoE "$2" | sort -u; }

report_importers() {
  local packages
  packages=$(entries_of "$1" '([a-z][a-z0-9_]*/)+[A-Z][A-Za-z0-9_]*\.class' | sed -E 's,/[^/]*$,,; s,/,[.],g' | sort -u | paste -sd'|')
  [ -n "$packages" ] && note_importers "$1" "^\s*import\s+(static\s+)?($packages)[.][A-Z*]" --include='*.'{java,kt,scala,groovy} --exclude-dir={target,.gradle}
}

# Prints "PACKAGE VERSION ROOT-OR-KIND" for all that a manager sets the version of, and all that those bring. What is
# upgraded by name moves for its own sake.
managed_by() {
  awk -v manager="$1" -v watched="${TWINRUN_PACKAGES:-}" '
    function is_upgraded(name) { return index(watched, "\"" name "\"") }
    NF == 2 && $1 == manager { managed[$2] }
    NF == 3 && !is_upgraded($1) && ($1 in managed || ($3 in managed && !is_upgraded($3)))' <(managed_packages; all_packages)
}

report_inventory() {
  local name package version
  has_resolved || return
  all_packages | cut -d' ' -f1,2 | sort -u | note_inventory
  while read -r name; do
    report_importers "$name"
    managed_by "$name" | cut -d' ' -f1,2 | sort -u | while read -r package version; do note manages "$name" "$package" "$version"; done
  done < <(watched_packages)
}

# A package with no class of its own stands for those that it brings.
jars_for() {
  local part version
  jars_of "$1"
  [ -z "$(entries_of "$1" '/[A-Z][A-Za-z0-9_]*\.class')" ] || return 0
  resolved_packages | awk -v name="$1" '$3 == name { print $1, $2 }' | while read -r part version; do jars_at "$part" "$version"; done
}

# The jars in these logs of loaded classes.
jars_in() { grep -ahsoE '/[^ :]+\.jar' "$@" | awk '!seen[$0]++'; }

# was_loaded tests|build|idle: reads jars.
was_loaded() { grep -qsFf - "$WATCH/$1.jars"; }

# report_use_of_tool PACKAGE[@VERSION]
report_use_of_tool() {
  if jars_of "$1" | was_loaded idle; then note use "$1" idle
  elif jars_of "$1" | was_loaded build; then note use "$1" program; fi
}

report_managed_uses() {
  local package version root
  managed_by "$1" | while read -r package version root; do
    case $root in
    manager) ;;
    plugin | tool) report_use_of_tool "$package@$version" ;;
    *)
      jars_at "$package" "$version" | was_loaded tests || continue
      if ! [[ $root =~ $RUNNERS ]]; then note use "$package@$version" code
      elif [ "$root" = "$package" ]; then note use "$package@$version" program
      else note use "$package@$version" runner; fi
      ;;
    esac
  done
}

report_uses() {
  local name
  mkdir -p $WATCH
  jars_in $WATCH/tests-*.log* >$WATCH/tests.jars
  loaded_by_build >$WATCH/build.jars
  idle_in_build >$WATCH/idle.jars
  while read -r name; do
    case $(kind_of "$name") in
    manager) report_managed_uses "$name" ;;
    plugin | tool) report_use_of_tool "$name" ;;
    *) report_use_of_library "$name" ;;
    esac
  done < <(watched_packages)
}

# The recorder saw the repository's calls into it, or its classes load, and no sign that any of it ran.
is_idle() {
  # Another package may implement its interfaces, and then it has nothing to run.
  if grep -qsxF "interface $1" $WATCH/uses && ! grep -qxF "mocked $1" $WATCH/uses; then return 1; fi
  grep -qsxF -e "calls $1" -e "loaded $1" $WATCH/uses &&
    ! grep -qxF -e "ran $1" -e 'ran *' $WATCH/uses && ! jars_for "$1" | was_loaded build &&
    [ -z "$(entries_of "$1" 'services/javax\.annotation\.processing\.Processor')" ]
}

report_use_of_library() {
  if is_idle "$1"; then note use "$1" idle
  elif jars_for "$1" | was_loaded tests; then
    if resolved_packages | awk -v name="$1" '$1 == name { print $3 }' | grep -vE "$RUNNERS" >/dev/null; then note use "$1" code
    elif resolved_packages | grep -x "$1 .* $1" >/dev/null; then note use "$1" program
    elif report_importers "$1"; then note use "$1" code
    else note use "$1" runner; fi
  # A plugin has the same file, so the build tool itself would fail without it.
  elif jars_for "$1" | was_loaded build; then
    if [ -n "$(entries_of "$1" 'services/javax\.annotation\.processing\.Processor')" ]; then note use "$1" program
    elif report_importers "$1"; then note use "$1" compiled
    elif compgen -G "$WATCH/tests-*" >/dev/null; then note use "$1" runner; fi
  fi
}

# knock_out PACKAGE[@VERSION]: leaves an empty archive, which is the end of its index alone.
knock_out() {
  local jar kind status=1
  kind=$(kind_of "$1")
  # A build reads a plugin's jar even where it runs none of it, so only what it was seen to load can tell.
  if [ "$kind" = plugin ]; then
    sees_plugins
    return
  fi
  # What has no jar here, no check can have used.
  if [[ -n $kind || $1 == *@* ]]; then status=0; fi
  while read -r jar; do
    { printf 'PK\5\6' && head -c 18 /dev/zero; } >"$jar" || return
    status=0
  done < <(jars_of "$1")
  return "$status"
}
