# `host` is the local sandbox server's read-only view of this machine's toolchains.
FROM host
RUN command -v javac && command -v mvn || { echo "A JDK and Maven must be on the PATH."; exit 1; }
COPY harness/common/ /opt/twinrun/
COPY harness/maven/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/prepare
