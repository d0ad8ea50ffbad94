# shellcheck shell=bash
# The part of `environment.sh` that Maven and Gradle share.
# shellcheck disable=SC2034
TOOLCHAIN_PACKAGE=openjdk

# The system properties with which any JDK trusts what the sandbox does.
TRUST=()
if [ -n "${SSL_CERT_FILE:-}" ]; then
  if ! cmp -s "$SSL_CERT_FILE" /var/twinrun/trust.pem; then
    java /opt/twinrun/jvm/Trust.java "$SSL_CERT_FILE" /var/twinrun/trust.jks && cp "$SSL_CERT_FILE" /var/twinrun/trust.pem
  fi
  TRUST=(-Djavax.net.ssl.trustStore=/var/twinrun/trust.jks -Djavax.net.ssl.trustStoreType=JKS)
fi
# A short-lived JVM starts faster without the optimising compiler. Its frames are larger then, and javac recurses deeply.
BUILD_JVM_OPTIONS="-XX:TieredStopAtLevel=1 -Xss16m ${TRUST[*]}"

home_of_javac() { readlink -f "$1" | sed 's,/bin/javac$,,'; }
JAVA_HOME=$(home_of_javac "$(command -v javac)")
export JAVA_HOME

toolchain_version() { javac -version 2>&1 | sed -nE 's/^javac (1\.)?//p' | grep .; }
toolchain_folders() { printf '%s\n' /usr/lib/jvm/*; }

# Prints a folder with the files of this jar. It has no source, so each of its Java packages becomes a file of public
# signatures.
folder_of_jar() {
  local classes
  cd "$SCRATCH" && jar xf "$1" || return
  classes=$(find . -name '*.class' ! -name '*[$][0-9]*' ! -name '*-info.class' ! -path './META-INF/*')
  xargs javap -protected <<<"$classes" | awk '/^Compiled from/ { next } /^[^ }]/ { file = "/dev/null" }
    /^public/ && match($0, /(class|interface) [a-z0-9_.]+\./) { file = substr($0, RSTART, RLENGTH) "txt"; sub(/^[a-z]+ /, "", file) }
    { print >>file }'
  find . \( -name '*.class' -o -type d -empty \) -delete
  echo "$SCRATCH"
}
