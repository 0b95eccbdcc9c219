#!/usr/bin/env bash
# Ceph's daemons and clients.
set -euo pipefail
source "$(dirname "$0")/../library.sh"

apt_install ceph-mon ceph-mgr ceph-osd
