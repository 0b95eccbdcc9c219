name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Check that the tag names this version
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "The tag is $GITHUB_REF_NAME, but agent/Cargo.toml says $version." >&2
            exit 1
          fi

      - name: Install the build tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends rpm
          rustup update stable
          rustup target add aarch64-unknown-linux-gnu

      - name: Test
        run: cargo test --locked

      - name: Build the packages
        run: packaging/build amd64 arm64

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file CHANGELOG.md dist/*
