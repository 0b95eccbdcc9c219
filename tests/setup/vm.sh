#!/usr/bin/env bash
# QEMU, and the Debian root file system as a disk image.
set -euo pipefail
source "$(dirname "$0")/../library.sh"
"$REPO/tests/setup/nodes.sh"

# Unpacked, not installed: Debian's qemu-system-x86 would remove a qemu-utils from backports.
unpack_qemu() {
    local packages
    apt_update
    mkdir -p "$CACHE/qemu/debs"
    cd "$CACHE/qemu/debs"
    mapfile -t packages < <(apt-get install -s --no-install-recommends qemu-system-x86 | awk '/^Inst/ {print $2}')
    apt-get download -qq -o APT::Sandbox::User=root "${packages[@]}" \
        qemu-system-x86 qemu-system-common qemu-system-data seabios
    for deb in *.deb; do dpkg --extract "$deb" ..; done
    cd .. && rm -r debs
}

make_disk() {
    mkdir "$CACHE/disk"
    cp "$CACHE"/debian/rootfs/boot/vmlinuz-* "$CACHE/disk/vmlinuz"
    mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=0 -d "$CACHE/debian/rootfs" "$CACHE/disk/debian.raw" 2G
}

apt_install e2fsprogs genisoimage qemu-utils socat
cached qemu 1 unpack_qemu
cached disk "$(<"$CACHE/debian/.installed")" make_disk
