#!/usr/bin/env bash
# Installs rke2-init and RKE2 on this machine and seals it. Run it as root, as the last step of any image builder.
#   usage: provision.sh FILES
#   FILES holds what packaging/build made, and may hold:
#     site/          copied to /etc/rke2-init: the site's part of the spec
#     images/        more image archives to preload
#     build-key.pub  the builder's SSH key, to be taken out of authorized_keys
# install-rke2.sh, which must lie beside this script, describes the RKE2_* variables.
set -euo pipefail
umask 022

fail() { echo "provision: $*" >&2 && exit 1; }

[[ $# -eq 1 && -f $1/SHA256SUMS ]] || fail "give the folder that holds rke2-init's packages and SHA256SUMS"
[[ $EUID -eq 0 ]] || fail "run this as root"
files=$(realpath "$1")
# sudo on EL leaves this folder out.
PATH=$PATH:/usr/local/bin

# package SUFFIX: the one verified package whose name ends that way.
package() {
    local line
    line=$(grep -e "$1\$" "$files/SHA256SUMS") || fail "SHA256SUMS lists no package that ends in $1"
    (cd "$files" && sha256sum --check --quiet <<<"$line" >&2) || fail "the package does not match SHA256SUMS"
    echo "$files/${line##* }"
}

# A first boot that is still under way would write again what `seal` removes.
if [[ -e /run/cloud-init/status.json && ! -e /run/cloud-init/result.json ]]; then
    cloud-init status --wait || true
fi

machine=$(uname -m)
case $machine in aarch64) architecture=arm64 ;; *) architecture=amd64 ;; esac
if [[ -f /etc/debian_version ]]; then
    file=$(package "_$architecture.deb")
    dpkg --install "$file"
elif [[ -w /usr/bin ]] && command -v rpm >/dev/null; then
    file=$(package ".$machine.rpm")
    rpm --upgrade --replacepkgs "$file"
else
    file=$(package "-linux-$architecture.tar.gz")
    tar --extract --no-overwrite-dir --strip-components=1 --file "$file" --directory /usr/local
    /usr/local/share/rke2-init/scripts/install-units /usr/local/bin/rke2-init
fi

if [[ -d $files/site ]]; then
    cp -rT "$files/site" /etc/rke2-init
fi
if [[ -d $files/images ]]; then
    mkdir -p /var/lib/rancher/rke2/agent
    cp -rT "$files/images" /var/lib/rancher/rke2/agent/images
fi
bash "$(dirname "$0")/install-rke2.sh"

# Ubuntu's installer switches cloud-init off after the first boot, and leaves this hook to undo that.
if [[ -e /etc/cloud/clean.d/99-installer ]]; then
    cloud-init clean
fi

rke2-init seal
rke2-init seal --check

# The builder's key must not open every node.
if [[ -f $files/build-key.pub ]]; then
    key=$(grep -om 1 'AAAA[A-Za-z0-9+/]*' "$files/build-key.pub") || fail "build-key.pub holds no public key"
    for list in /root/.ssh/authorized_keys /home/*/.ssh/authorized_keys; do
        if [[ -f $list ]]; then sed -i "\\#$key#d" "$list"; fi
    done
fi
