# A tag such as v1.2.3 makes a release. Started by hand, it builds the same files and publishes nothing.
name: Release
on:
  push:
    tags: ["v[0-9]+.*"]
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: The tag is the crate's version
        if: github.event_name == 'push'
        run: grep -xF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - if: runner.os == 'Linux'
        run: sudo apt-get -q update && sudo apt-get -q install -y musl-tools bubblewrap
      - run: rustup update stable && rustup default stable
      - run: bash scripts/release/build.sh "$TARGET"
      - name: It starts
        run: '"target/$TARGET/release/twinrun" --version'
      - name: It verifies a sample
        if: runner.os == 'Linux'
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          "target/$TARGET/release/twinrun" verify samples/npm-ms-clean --upgrade ms@2.1.3
      - uses: actions/upload-artifact@v4
        with:
          name: built-${{ matrix.target }}
          path: dist
          if-no-files-found: error

  assemble:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: built-*
          merge-multiple: true
          path: dist
      - run: bash scripts/release/assemble.sh dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - run: sh dist/install.sh dist
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist

  github:
    if: github.event_name == 'push'
    needs: assemble
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --notes "CHANGELOG.md says what changed." ./*

  npm:
    if: vars.PUBLISH_TO_NPM == 'true'
    needs: github
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: The platforms' packages, and then the one that needs them
        run: for package in ./twinrun-{linux,darwin}-*.tgz ./twinrun-[0-9]*.tgz; do npm publish --access public "$package"; done

  pypi:
    if: vars.PUBLISH_TO_PYPI == 'true'
    needs: github
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      - run: mkdir dist && mv ./*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
