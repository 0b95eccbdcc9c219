#!/usr/bin/env bash
# The vCenter simulator: tests/standins/vcsim, built against Debian's Go and govmomi.
set -euo pipefail
source "$(dirname "$0")/../library.sh"

go_install vcsim "$REPO/tests/standins/vcsim" golang-github-vmware-govmomi-dev
