name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          arguments: --all-features --workspace

  package:
    strategy:
      fail-fast: false
      matrix:
        include:
          # Debian has the Chromium and the Caddy that the tests use. They also make network namespaces.
          - runner: ubuntu-24.04
            image: rust:1-bookworm
            targets: x86_64-unknown-linux-musl
          - runner: ubuntu-24.04-arm
            image: rust:1-bookworm
            targets: aarch64-unknown-linux-musl
          - runner: macos-15
            targets: aarch64-apple-darwin
          - runner: macos-15-intel
            targets: x86_64-apple-darwin
    runs-on: ${{ matrix.runner }}
    # With no image, the job runs on the runner itself.
    container:
      image: ${{ matrix.image }}
      options: --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          # `cargo install --git` cannot fetch from a shallow clone.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup target add wasm32-unknown-unknown ${{ matrix.targets }}
      - run: scripts/release
      - run: scripts/test-packages
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: [advisories, package]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft dist/*
        env:
          GH_TOKEN: ${{ github.token }}
