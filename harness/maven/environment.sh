# shellcheck shell=bash
# Read by every step.
export DEPENDENCY_PLUGIN=org.apache.maven.plugins:maven-dependency-plugin:3.8.1
# A short-lived JVM starts faster without the optimising compiler. Its frames are larger then, and javac recurses deeply.
export MAVEN_OPTS="-XX:TieredStopAtLevel=1 -Xss16m -Dorg.slf4j.simpleLogger.log.org.apache.maven.cli.transfer.Slf4jMavenTransferListener=warn"

if [ -n "${SSL_CERT_FILE:-}" ]; then
  if ! cmp -s "$SSL_CERT_FILE" /var/twinrun/trust.pem; then
    java /opt/twinrun/ecosystem/Trust.java "$SSL_CERT_FILE" /var/twinrun/trust.jks && cp "$SSL_CERT_FILE" /var/twinrun/trust.pem
  fi
  MAVEN_OPTS+=" -Djavax.net.ssl.trustStore=/var/twinrun/trust.jks -Djavax.net.ssl.trustStoreType=JKS"
fi

# The host's mirrors. Maven uses what it has fetched only under the same mirror's name, so checks need them too.
if [ -f /run/twinrun/maven.xml ]; then install -D /run/twinrun/maven.xml ~/.m2/settings.xml; fi

JAVA_HOME=$(readlink -f "$(command -v javac)")
export JAVA_HOME=${JAVA_HOME%/bin/javac}

# shellcheck disable=SC2034
TOOLCHAIN_PACKAGE=openjdk
toolchain_version() { javac -version 2>&1 | sed -nE 's/^javac (1\.)?//p' | grep .; }
toolchain_folders() { printf '%s\n' /usr/lib/jvm/*; }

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

# What it picks in each module: "group:artifact:type[:classifier]:version:scope".
# Starting Maven takes seconds, so the last answer stands while its inputs do.
read_versions() {
  local tree=/var/twinrun/tree inputs
  if ! inputs=$(mediation_inputs) || [ "$inputs" != "$(cat $tree.inputs 2>/dev/null)" ]; then
    rm -f $tree $tree.inputs
    timeout 80 mvn -B -q -o "$DEPENDENCY_PLUGIN:tree" -DoutputFile=$tree -DappendOutput=true >/dev/null || return
    echo "$inputs" >$tree.inputs
  fi
  sed -nE 's/^[-+|\\ ]+([^: ]+:[^: ]+):\S*:([^: ]+):[a-z]+( .*)?$/\1 \2/p' $tree | sort -u | report_versions
}

# For `look`: prints a folder with the files of the package NAME at VERSION.
# A jar has no source, so each of its Java packages becomes a file of public signatures.
package_folder() {
  local group=${1%%:*} artifact=${1#*:} classes
  cd "$SCRATCH" && jar xf ~/.m2/repository/"${group//.//}/$artifact/$2/$artifact-$2.jar" || return
  classes=$(find . -name '*.class' ! -name '*[$][0-9]*' ! -name '*-info.class' ! -path './META-INF/*')
  xargs javap -protected <<<"$classes" | awk '/^Compiled from/ { next } /^[^ }]/ { file = "/dev/null" }
    /^public/ && match($0, /(class|interface) [a-z0-9_.]+\./) { file = substr($0, RSTART, RLENGTH) "txt"; sub(/^[a-z]+ /, "", file) }
    { print >>file }'
  find . \( -name '*.class' -o -type d -empty \) -delete
  echo "$SCRATCH"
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
