# `host` is the local sandbox server's read-only view of this machine's toolchains.
FROM host
RUN command -v node && command -v npm || { echo "Node.js and npm must be on the PATH."; exit 1; }
COPY harness/common/ /opt/twinrun/
COPY harness/npm/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/prepare
