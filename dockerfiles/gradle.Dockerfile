FROM docker.io/library/debian:bookworm-slim

# The JDK cannot be installed without its folder for manual pages, which slim images lack.
# Gradle itself comes from a project's wrapper, or from conda-forge.
RUN mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates git locales openjdk-17-jdk-headless python3 \
 && rm -rf /var/lib/apt/lists/*

COPY common/ /opt/twinrun/
COPY jvm/ /opt/twinrun/jvm/
COPY gradle/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/jvm/calls/compile && /opt/twinrun/prepare
