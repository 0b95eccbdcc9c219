#!/usr/bin/env bash
# etcd, the Kubernetes control plane, kubectl and helm, from conda-forge.
set -euo pipefail

cache="${RKE2_INIT_CACHE:-$HOME/.cache/rke2-init}"
packages=(etcd kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4)
stamp="$cache/kube/.installed"

mkdir -p "$cache"
exec 9>"$cache/install.lock"
installed() { [[ -f $stamp && $(<"$stamp") == "${packages[*]}" ]]; }
installed && exit
flock 9
installed && exit

rm -rf "$cache/kube"
micromamba create --quiet --yes --prefix "$cache/kube" --override-channels --channel conda-forge "${packages[@]}"
echo "${packages[*]}" >"$stamp"
