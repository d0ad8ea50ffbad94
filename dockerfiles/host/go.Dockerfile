# `host` is the local sandbox server's read-only view of this machine's toolchains.
FROM host
RUN command -v go || { echo "Go must be on the PATH."; exit 1; }
COPY harness/common/ /opt/twinrun/
COPY harness/go/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/ecosystem/warm-cache && /opt/twinrun/prepare
