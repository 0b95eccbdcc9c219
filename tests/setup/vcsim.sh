#!/usr/bin/env bash
# The vCenter simulator: tests/standins/vcsim, built against Debian's Go and govmomi.
set -euo pipefail

cache="${RKE2_INIT_CACHE:-$HOME/.cache/rke2-init}"
sources="$(cd "$(dirname "$0")/../standins/vcsim" && pwd)"
stamp="$cache/vcsim/.built"
digest="$(cat "$sources"/*.go | sha256sum)"

[[ -f $stamp && $(<"$stamp") == "$digest" ]] && exit
mkdir -p "$cache/vcsim"

if [[ ! -x /usr/bin/go || ! -d /usr/share/gocode/src/github.com/vmware/govmomi ]]; then
    export DEBIAN_FRONTEND=noninteractive
    flock "$cache/install.lock" apt-get -qq update
    flock "$cache/install.lock" apt-get -qq install --no-install-recommends \
        golang-go golang-github-vmware-govmomi-dev >/dev/null
fi

cd "$sources"
GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE="$cache/vcsim/build" /usr/bin/go build -o "$cache/vcsim/vcsim" .
echo "$digest" >"$stamp"
