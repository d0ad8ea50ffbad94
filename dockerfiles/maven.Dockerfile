FROM docker.io/library/debian:bookworm-slim

# The JDK cannot be installed without its folder for manual pages, which slim images lack.
RUN mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates git locales maven openjdk-17-jdk-headless python3 \
 && rm -rf /var/lib/apt/lists/*

COPY common/ /opt/twinrun/
COPY jvm/ /opt/twinrun/jvm/
COPY maven/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/jvm/calls/compile && /opt/twinrun/prepare
