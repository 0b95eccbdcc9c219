#!/usr/bin/env bash
# Boots one node. It runs as the lab's unprivileged root, in new network and mount namespaces.
set -euo pipefail
folder=$1 cgroup=$2 cable=$3 mac=$4 lab_pid=$5

ip link add eth0 address "$mac" type veth peer name "$cable" netns "$lab_pid"
nsenter --net="/proc/$lab_pid/ns/net" ip link set "$cable" master switch up
ip -batch "$folder/network"
mount -t sysfs -o ro sysfs "$folder/sysfs"

# Mounts are shared, as on a real host, so that they reach services with a mount namespace of their own.
exec setpriv --bounding-set=-sys_boot,-sys_time,-sys_module,-sys_rawio,-mknod,-syslog,-audit_control,-audit_read \
    bwrap --unshare-pid --unshare-uts --unshare-ipc --unshare-cgroup --as-pid-1 --new-session --die-with-parent \
    --hostname localhost --clearenv --setenv container lab \
    --bind "$folder/root" / --dev /dev --proc /proc --ro-bind /proc/sys /proc/sys \
    --size $((64 << 20)) --tmpfs /run \
    --tmpfs /sys --ro-bind "$folder/dmi" /sys/class/dmi/id \
    --ro-bind "$folder/sysfs/class/net" /sys/class/net \
    --ro-bind "$folder/sysfs/devices/virtual/net" /sys/devices/virtual/net \
    --bind "$cgroup" /sys/fs/cgroup --remount-ro /sys \
    sh -c 'mount --make-rshared / && exec /lib/systemd/systemd --unit=multi-user.target'
