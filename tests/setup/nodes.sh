#!/usr/bin/env bash
# The root file system of the nodes that boot in namespaces, and the services of their network.
set -euo pipefail
source "$(dirname "$0")/../library.sh"

# Debian's root file system, cut down to systemd, the journal and D-Bus, and owned by the lab's unprivileged root.
make_root() {
    local root="$CACHE/nodes"
    mkdir "$root"
    tar -C "$CACHE/debian/rootfs" -c --exclude={./boot,./dev/*,./usr/lib/modules,./usr/share/{doc,locale,man}} \
        --exclude={'*NetworkManager*',./usr/local/*,./etc/{cloud,fstab,resolv.conf,machine-id}} . | tar -C "$root" -x
    rm -rf "$root"/etc/systemd/system/* "$root"/usr/lib/systemd/{system/*.wants,system-generators}
    local wants="$root/usr/lib/systemd/system/sysinit.target.wants"
    mkdir "$wants"
    ln -s -t "$wants" ../systemd-journald.service ../dbus.socket
    chown -hR 1000000:1000000 "$root"
}

# Unpacked, because installing the package would start a balancer on this machine.
unpack_haproxy() {
    mkdir "$CACHE/haproxy"
    apt_update
    (cd "$CACHE/haproxy" && apt-get download -qq -o APT::Sandbox::User=root haproxy && dpkg -x haproxy_*.deb .)
}

"$REPO/tests/setup/debian.sh"
apt_install bubblewrap strace iproute2 dnsmasq-base tinyproxy-bin liblua5.3-0 libopentracing-c-wrapper0
cached haproxy haproxy unpack_haproxy
cached nodes "$(cat "$CACHE/debian/.installed" "$0" | sha256sum)" make_root
