FROM docker.io/library/debian:bookworm-slim

# Compilers and headers are for packages that have no wheel.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential ca-certificates git locales python3 python3-dev python3-venv \
 && rm -rf /var/lib/apt/lists/*

COPY common/ /opt/twinrun/
COPY python/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/prepare && /opt/twinrun/ecosystem/install-uv
