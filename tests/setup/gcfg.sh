#!/usr/bin/env bash
# The INI reader of the vSphere CSI, around tests/lab/gcfg.
set -euo pipefail
source "$(dirname "$0")/../library.sh"

go_install gcfg "$REPO/tests/lab/gcfg" golang-gopkg-gcfg.v1-dev
