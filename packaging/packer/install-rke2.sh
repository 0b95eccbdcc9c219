#!/usr/bin/env bash
# Installs one RKE2 release and its image archives, all verified by checksum. Enables and starts nothing.
#   RKE2_VERSION  the release, such as v1.35.7+rke2r1; required
#   RKE2_SOURCE   a folder that holds the release's files, or the URL under which each release has one
#   RKE2_IMAGES   the archives to preload, by the NAME in rke2-images-NAME; empty for none
#   RKE2_SUMS_SHA256  the SHA-256 of the release's checksum list, to pin that too
#   ROOT          a folder to treat as /
set -euo pipefail
umask 022

fail() { echo "install-rke2: $*" >&2 && exit 1; }

version=${RKE2_VERSION:-}
source=${RKE2_SOURCE:-https://github.com/rancher/rke2/releases/download}
root=${ROOT:-}
read -ra images <<<"${RKE2_IMAGES-core canal vsphere}"
[[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-rc[0-9]+)?\+rke2r[0-9]+$ ]] ||
    fail "RKE2_VERSION must name one release, such as v1.35.7+rke2r1; it is '$version'"
[[ ! -e $root/usr/bin/rke2 ]] || fail "RKE2's RPMs are installed; remove them, or leave this step out"

case $(uname -m) in
x86_64) architecture=amd64 ;;
aarch64) architecture=arm64 ;;
*) fail "RKE2 has no release for $(uname -m)" ;;
esac
sums=sha256sum-$architecture.txt
tarball=rke2.linux-$architecture.tar.gz
archives=()
for image in "${images[@]}"; do archives+=("rke2-images-$image.linux-$architecture.tar.zst"); done

# The archives take gigabytes, and /tmp is often in memory.
mkdir -p "$root/var/tmp"
work=$(mktemp -d -p "$root/var/tmp")
trap 'rm -rf "$work"' EXIT

fetch() {
    case $source in
    http://* | https://*)
        local url=${source%/}/${version/+/%2B}/$1
        curl --fail --silent --show-error --location --retry 3 --output "$work/$1" "$url" || fail "cannot download $1"
        ;;
    *) cp "$source/$1" "$work/" || fail "$source lacks $1; take it from the release $version" ;;
    esac
}

verify() {
    local actual
    read -r actual _ < <(sha256sum <"$work/$1")
    [[ $actual == "${2,,}" ]] || fail "$1 has the SHA-256 $actual, not $2; nothing was installed"
}

fetch "$sums"
[[ -z ${RKE2_SUMS_SHA256:-} ]] || verify "$sums" "$RKE2_SUMS_SHA256"
for file in "$tarball" "${archives[@]}"; do
    expected=$(awk -v file="$file" '$2 == file { print $1 }' "$work/$sums")
    [[ -n $expected ]] || fail "$sums does not list $file; check RKE2_IMAGES against the files of $version"
    fetch "$file"
    verify "$file" "$expected"
done

# systemd reads its units before it mounts a separate /usr/local, so RKE2 would not survive a reboot there.
prefix=/usr/local
mkdir -p "$root$prefix"
if mountpoint -q "$root$prefix" || [[ ! -w $root$prefix ]]; then prefix=/opt/rke2; fi

# The files' names hold no version, so only the program can tell. It runs from the prefix, as /var/tmp may be noexec.
mkdir -p "$root$prefix"
trial=$(mktemp -d -p "$root$prefix")
trap 'rm -rf "$work" "$trial"' EXIT
tar --extract --no-same-owner --file "$work/$tarball" --directory "$trial"
read -r _ _ found _ < <("$trial/bin/rke2" --version) || fail "the rke2 in $tarball does not run"
[[ $found == "$version" ]] || fail "$tarball holds RKE2 $found, not $version; nothing was installed"

tar --extract --no-same-owner --no-overwrite-dir --file "$work/$tarball" --directory "$root$prefix"
if [[ $prefix != /usr/local ]]; then
    sed -i "s|/usr/local|$prefix|" "$root$prefix"/lib/systemd/system/rke2-*.service
    mv "$root$prefix"/lib/systemd/system/rke2-*.service "$root/etc/systemd/system/"
fi

preload=$root/var/lib/rancher/rke2/agent/images
mkdir -p "$preload"
for archive in "${archives[@]}"; do mv "$work/$archive" "$preload/"; done

if [[ -z $root ]] && command -v restorecon >/dev/null; then
    restorecon -Ri "$prefix" /etc/systemd/system /var/lib/rancher
fi
if [[ -d $root/run/systemd/system ]]; then systemctl daemon-reload; fi
echo "Installed RKE2 $version in $prefix, with ${#archives[@]} image archives."
