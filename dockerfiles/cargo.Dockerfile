FROM docker.io/library/debian:bookworm-slim

# The `-web` packages are the current Rust that Debian keeps for its browsers.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential ca-certificates cargo-web git locales libssl-dev pkg-config python3 rustc-web \
 && rm -rf /var/lib/apt/lists/*

COPY common/ /opt/twinrun/
COPY cargo/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/prepare
