#!/usr/bin/env bash
# etcd, the Kubernetes control plane, kubectl and helm.
set -euo pipefail
source "$(dirname "$0")/../library.sh"

conda_install kube etcd kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4
