#!/usr/bin/env bash
# The vCenter simulator: tests/standins/vcsim, built against Debian's Go and govmomi.
set -euo pipefail
source "$(dirname "$0")/../library.sh"

build() {
    apt_install golang-go golang-github-vmware-govmomi-dev
    GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE="$CACHE/go-build" /usr/bin/go build -o "$CACHE/vcsim/vcsim" .
}

cd "$REPO/tests/standins/vcsim"
cached vcsim "$(cat ./*.go | sha256sum)" build
