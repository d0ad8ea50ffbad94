# shellcheck shell=bash
# Read by every step.
# shellcheck source=harness/jvm/jdk.sh
. /opt/twinrun/jvm/jdk.sh
export DEPENDENCY_PLUGIN=org.apache.maven.plugins:maven-dependency-plugin:3.8.1
# `fetch` puts one there if the image's is too old for the build.
export CURRENT_MAVEN=/var/twinrun/maven
PATH=$CURRENT_MAVEN/bin:$PATH
export MAVEN_OPTS="$BUILD_JVM_OPTIONS -Dorg.slf4j.simpleLogger.log.org.apache.maven.cli.transfer.Slf4jMavenTransferListener=warn"

# The host's mirrors. Maven uses what it has fetched only under the same mirror's name, so checks need them too.
if [ -f /run/twinrun/maven.xml ]; then install -D /run/twinrun/maven.xml ~/.m2/settings.xml; fi

# `fetch` leaves one of these two, if a check runs the wrapper. Putting base's tests back brings the real one back too.
replace_wrapper() { printf '#!/bin/sh\nexec mvn "$@"\n' >mvnw && chmod +x mvnw; }
export -f replace_wrapper
if [ -f /var/twinrun/wrapper.replaced ] && [ -f mvnw ]; then replace_wrapper; fi
if [ -f /var/twinrun/wrapper.fetched ] && [ -f mvnw ] && [ ! -x mvnw ]; then chmod +x mvnw; fi
maven() { if [ -f /var/twinrun/wrapper.fetched ]; then timeout 80 ./mvnw "$@"; else timeout 80 mvn "$@"; fi; }

# shellcheck source=/dev/null
. /opt/twinrun/ecosystem/reports.sh

# A digest of all that Maven's mediation reads: POMs, settings, metadata, and which files exist, as that can turn a
# profile on. There is none where a profile depends on what the build makes.
mediation_inputs() {
  local -a sources=(/work -type d -name target ! -exec test -e '{}/pom.xml' \; -prune -o)
  local -a models=(-xtype f \( -name '*.xml' -o -name '*.pom' -o -path '*/.mvn/*' \) -print0)
  ! grep -rqE --include=pom.xml '<(exists|missing)>.*(target|build)' /work || return
  {
    find "${sources[@]}" -print | sort
    { find "${sources[@]}" "${models[@]}" && find ~/.m2/repository "${models[@]}"; } | sort -z | xargs -0r md5sum
    sed -E 's,<offline>true</offline>,,; /^<settings><.settings>$/d; /TWINRUN_JUDGES_MAVEN/d' ~/.m2/settings.xml ~/.mavenrc
  } 2>/dev/null | md5sum
}

BUILD_REPORT=/var/twinrun/build-report

# Has Maven tell of the parents, BOMs and plugins, through an extension.
report_build() {
  local extension=$BUILD_REPORT origin=/opt/twinrun/ecosystem/build-report
  if [ ! -f $extension/BuildReport.class ]; then
    mkdir -p $extension && cp -r $origin/META-INF $extension && chmod -R u+w $extension || return
    javac -J-XX:TieredStopAtLevel=1 -nowarn -proc:none -d $extension \
      -cp "$(dirname "$(readlink -f "$(command -v mvn)")")/../lib/*" $origin/*.java || return
  fi
  MAVEN_OPTS+=" -Dtwinrun.report=$1" maven -B -q -o -Dmaven.ext.class.path=$extension validate >/dev/null
  [ -f "$1" ]
}

build_packages() { sed -n 's/^has //p' /var/twinrun/tree.build 2>/dev/null; }

# What it picks in each module: "group:artifact:type[:classifier]:version:scope".
# Starting Maven takes seconds, so the last answer stands while its inputs do.
read_versions() {
  local tree=/var/twinrun/tree inputs
  if ! inputs=$(mediation_inputs) || [ "$inputs" != "$(cat $tree.inputs 2>/dev/null)" ]; then
    rm -f $tree $tree.inputs $tree.build
    maven -B -q -o "$DEPENDENCY_PLUGIN:tree" -DoutputFile=$tree -DappendOutput=true >/dev/null || return
    echo "$inputs" >$tree.inputs
  fi
  if [ ! -f $tree.build ] && watched_packages | grep -vxFf <(resolved_packages | cut -d' ' -f1) >/dev/null; then
    report_build $tree.build || return
  fi
  all_packages | cut -d' ' -f1,2 | sort -u | report_versions
}

jars_at() {
  local group=${1%%:*}
  compgen -G ~/.m2/repository/"${group//.//}/${1#*:}/$2/*.jar"
}

# For `look`: prints a folder with the files of the package NAME at VERSION.
package_folder() {
  local group=${1%%:*} artifact=${1#*:}
  folder_of_jar ~/.m2/repository/"${group//.//}/$artifact/$2/$artifact-$2.jar"
}

# What `rewind` leaves in place.
# shellcheck disable=SC2034
CACHES=(~/.m2/{repository,wrapper} /var/twinrun/trust.{jks,pem})

# What the project's own build installed, and Maven's memory of what a registry did not have.
drop_stale_caches() {
  [ -d ~/.m2/repository ] || return 0
  { grep -rlZ --include=_remote.repositories '>=$' ~/.m2/repository || true; } | xargs -0r dirname -z | xargs -0r rm -rf
  find ~/.m2/repository \( -name '*.lastUpdated' -o -name resolver-status.properties -o -name maven-metadata-local.xml \) -delete
}
