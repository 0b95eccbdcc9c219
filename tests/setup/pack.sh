#!/usr/bin/env bash
# What builds and judges the packages, the Packer template, the OpenTofu example and the release workflow.
set -euo pipefail
source "$(dirname "$0")/../library.sh"

# Debian's Packer is old, but has the vSphere builder built in. The current one checks the syntax.
apt_install packer lintian rpm rpmlint binutils curl openssh-client
conda_install pack opentofu actionlint packer=1.15
