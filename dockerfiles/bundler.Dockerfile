FROM docker.io/library/debian:bookworm-slim

# Compilers and headers are for gems with a native extension.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential bundler ca-certificates git locales libffi-dev libsqlite3-dev libssl-dev libyaml-dev \
      pkg-config python3 ruby ruby-dev zlib1g-dev \
 && rm -rf /var/lib/apt/lists/*

COPY common/ /opt/twinrun/
COPY bundler/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/prepare
