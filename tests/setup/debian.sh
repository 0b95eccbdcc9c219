#!/usr/bin/env bash
# A Debian 12 root file system with systemd, NetworkManager and cloud-init, in $CACHE/debian/rootfs.
set -euo pipefail
source "$(dirname "$0")/../library.sh"

# The cloud kernel has NVMe and ext4 built in, so the VM boots without an initramfs; the tiny one only
# keeps apt from installing and running initramfs-tools.
packages=systemd,systemd-sysv,dbus,udev,kmod,network-manager,cloud-init,linux-image-cloud-amd64,tiny-initramfs
packages+=,iproute2,ethtool,openssl,openssh-server,sudo,procps

build() {
    local sources
    sources=$(grep -ls bookworm-security /etc/apt/sources.list /etc/apt/sources.list.d/* | head -n 1) || true
    apt_install mmdebstrap
    mkdir "$CACHE/debian"
    mmdebstrap --quiet --variant=minbase --include="$packages" \
        --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/doc/*' \
        bookworm "$CACHE/debian/rootfs" ${sources:+"$sources"}
    cd "$CACHE/debian/rootfs"
    rm -f etc/resolv.conf etc/ssh/ssh_host_* etc/dpkg/dpkg.cfg.d/99mmdebstrap var/lib/dbus/machine-id
    : >etc/machine-id
    echo localhost >etc/hostname
    printf '127.0.0.1 localhost\n::1 localhost\n' >etc/hosts
    systemctl --quiet --root . disable ssh.service
    systemctl --quiet --root . mask apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service e2scrub_all.timer \
        fstrim.timer dpkg-db-backup.timer getty.target
    cat >etc/cloud/cloud.cfg.d/99-lab.cfg <<'YAML'
# No other source, so that cloud-init probes no metadata address.
datasource_list: [NoCloud, None]
# An RSA key takes a long and random time under emulation.
ssh_genkeytypes: [ed25519]
# Neither locales nor GRUB is installed.
locale: false
grub_dpkg: {enabled: false}
system_info:
  network:
    renderers: [network-manager]
YAML
}

cached debian "$(sha256sum <"$0")" build
