FROM docker.io/library/debian:bookworm-slim

# The C compiler is for cgo.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates curl gcc git locales libc6-dev python3 unzip \
 && rm -rf /var/lib/apt/lists/*

# Debian's Go is too old for most modules. This is the archive that `go` itself fetches, pinned by digest.
RUN set -e; \
    case "$(uname -m)" in \
      x86_64) system=amd64 digest=30c2b1bf7dcc88d3eb0a1364e47ddd9128edb3110a30e8a0ef61cd5856b31de7 ;; \
      *) system=arm64 digest=02b36b6787b3ac767668f630e2998df45a3b1f9ffee08d1bf3ef6487cd658d99 ;; \
    esac; \
    version=v0.0.1-go1.26.8.linux-$system proxy=${GOPROXY:-https://proxy.golang.org}; \
    curl -fsSL --retry 3 -o /tmp/go.zip "${proxy%%,*}/golang.org/toolchain/@v/$version.zip"; \
    echo "$digest  /tmp/go.zip" | sha256sum -c; \
    unzip -q /tmp/go.zip -d /tmp/go; \
    mv "/tmp/go/golang.org/toolchain@$version" /usr/local/go; \
    rm -r /tmp/go /tmp/go.zip; \
    chmod -R a+x /usr/local/go/bin /usr/local/go/pkg/tool; \
    ln -s /usr/local/go/bin/go /usr/local/go/bin/gofmt /usr/local/bin/

COPY common/ /opt/twinrun/
COPY go/ /opt/twinrun/ecosystem/
RUN /opt/twinrun/ecosystem/warm-cache && /opt/twinrun/prepare
