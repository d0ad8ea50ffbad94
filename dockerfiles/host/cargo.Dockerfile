# `host` is the local sandbox server's read-only view of this machine's toolchains.
FROM host
RUN command -v cargo || { echo "Cargo must be on the PATH."; exit 1; }
COPY harness/common/ /opt/twinrun/
COPY harness/cargo/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/prepare
