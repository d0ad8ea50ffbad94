# shellcheck shell=bash
# Read by every step.
# shellcheck source=harness/jvm/jdk.sh
. /opt/twinrun/jvm/jdk.sh
export GRADLE_USER_HOME=~/.gradle GRADLE_OPTS=$BUILD_JVM_OPTIONS
export RESOLVED=/var/twinrun/resolved
MODULES=~/.gradle/caches/modules-2/files-2.1

# `fetch` leaves one of these two, if a check runs the wrapper. Putting base's tests back brings the real one back too.
replace_wrapper() { printf '#!/bin/sh\nexec gradle "$@"\n' >gradlew && chmod +x gradlew; }
if [ -f /var/twinrun/wrapper.replaced ] && [ -f gradlew ]; then replace_wrapper; fi
if [ -f /var/twinrun/wrapper.fetched ] && [ -f gradlew ] && [ ! -x gradlew ]; then chmod +x gradlew; fi

gradle_version() {
  if [ -f /var/twinrun/wrapper.fetched ]; then grep -oP '^distributionUrl.*gradle-\K\d+\.\d+' gradle/wrapper/gradle-wrapper.properties
  else readlink -f "$(command -v gradle)" | grep -oP '.*gradle-\K\d+\.\d+'; fi
}

# runs_on GRADLE JAVA: whether that Gradle can run on that Java, as its table of compatibility has it.
runs_on() {
  local since
  if fits "$1" '>=9' && [ "$2" -lt 17 ]; then return 1; fi
  for since in 17:7.3 18:7.5 19:7.6 20:8.3 21:8.5 22:8.8 23:8.10 24:8.14 25:9.1; do
    if [ "$2" -ge "${since%:*}" ] && ! fits "$1" ">=${since#*:}"; then return 1; fi
  done
}

own_jdk() { home_of_javac "$(PATH=${PATH//"$TOOLCHAIN/bin:"/} command -v javac)"; }

# The JDK that the project asks for compiles and runs its tests. Gradle itself may need the sandbox's own.
jdk_for_gradle() {
  local own gradle wanted
  own=$(own_jdk)
  if [ "$own" != "$JAVA_HOME" ] && gradle=$(gradle_version) && wanted=$(toolchain_version | cut -d. -f1) &&
    runs_on "$gradle" "$(PATH=$own/bin:$PATH toolchain_version | cut -d. -f1)"; then
    # Most plugins need Java 17, and a build with a toolchain does not mind what runs it.
    if ! runs_on "$gradle" "$wanted" ||
      { [ "$wanted" -lt 17 ] && grep -rqE --include='*.gradle'{,.kts} 'languageVersion|jvmToolchain' .; }; then
      echo "$own"
      return
    fi
  fi
  echo "$JAVA_HOME"
}

# These settings outrank the project's own.
configure_gradle() {
  local own_options option
  own_options=$(sed -nE 's/\r$//; s/^\s*org\.gradle\.jvmargs\s*[=:]\s*([^\\]*(\\.[^\\]*)*)\\?$/\1/p' gradle.properties 2>/dev/null | tail -n1)
  mkdir -p ~/.gradle/init.d
  install -m 644 /opt/twinrun/ecosystem/*.gradle ~/.gradle/init.d
  {
    echo "org.gradle.jvmargs=$BUILD_JVM_OPTIONS ${own_options:--Xmx1g}"
    echo "org.gradle.java.home=$(jdk_for_gradle)"
    echo "org.gradle.java.installations.paths=$JAVA_HOME"
    printf 'org.gradle.%s=false\n' daemon caching configuration-cache unsafe.{configuration-cache,isolated-projects} vfs.watch \
      java.installations.auto-download
    printf '%s\n' org.gradle.console=plain org.gradle.welcome=never kotlin.compiler.execution.strategy=in-process
    for option in "${TRUST[@]}"; do echo "systemProp.${option#-D}"; done
  } >~/.gradle/gradle.properties
}

# The one that `fetch` chose.
run_gradle() { if [ -f /var/twinrun/wrapper.fetched ]; then timeout "$1" ./gradlew "${@:2}"; else timeout "$1" gradle "${@:2}"; fi; }

# A digest of all that says what the build resolves.
resolution_inputs() {
  find . -type d \( -name .gradle -o -name .git -o -name node_modules -o \( -name build ! -path '*/src/*' \) \) -prune -o -xtype f \
    \( -name '*.gradle' -o -name '*.gradle.kts' -o -name gradle.properties -o -name '*.toml' -o -name '*.lockfile' -o -path '*/buildSrc/src/main/*' \) \
    -print0 | sort -z | xargs -0r md5sum | md5sum
}

# Starting Gradle takes many seconds, so the last answer stands while its inputs do.
read_versions() {
  if [ "$(resolution_inputs)" != "$(cat $RESOLVED/inputs 2>/dev/null)" ]; then
    [ -f $RESOLVED/whole ] && rm -r $RESOLVED || return
    configure_gradle
    TWINRUN_GRADLE=resolve run_gradle 80 --offline >/dev/null 2>&1 || return
    resolution_inputs >$RESOLVED/inputs
  fi
  all_packages | cut -d' ' -f1,2 | sort -u | report_versions
}

# A plugin's marker has no jar, so its POM stands in. A library for several platforms keeps its code in another module.
jars_at() {
  local folder=$MODULES/${1%%:*}/${1#*:}
  if [[ $1 == *.gradle.plugin ]]; then compgen -G "$folder/$2/*/*.pom"; fi
  compgen -G "$folder/$2/*/*.jar"
  compgen -G "$folder-jvm/$2/*/*.jar"
  return 0
}

# For `look`: prints a folder with the files of the package NAME at VERSION.
package_folder() { folder_of_jar "$(jars_at "$1" "$2" | grep -vE -- '-(sources|javadoc)\.jar$' | tail -n1)"; }

collect_reports() {
  local report number=0
  while IFS= read -rd '' report; do
    mv "$report" "$TWINRUN_REPORTS/$((number += 1)).junit.xml"
  done < <(find /var/twinrun/step/junit -name 'TEST-*.xml' -print0 2>/dev/null | sort -z)
}

# What `rewind` leaves in place.
# shellcheck disable=SC2034
CACHES=(~/.gradle/{caches,wrapper} /var/twinrun/trust.{jks,pem})

# Gradle knows a file that it has hashed by its time and its size, and an archive's times may be any.
drop_stale_caches() { rm -rf ~/.gradle/caches/{build-cache-*,*/{fileHashes,executionHistory,javaCompile}}; }
