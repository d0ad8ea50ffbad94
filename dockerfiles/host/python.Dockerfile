# `host` is the local sandbox server's read-only view of this machine's toolchains.
FROM host
RUN command -v python3 || { echo "python3 must be on the PATH."; exit 1; }
COPY harness/common/ /opt/twinrun/
COPY harness/python/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/prepare && /opt/twinrun/ecosystem/install-uv
