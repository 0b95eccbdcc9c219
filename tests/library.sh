# shellcheck shell=bash
# Sourced by tests/run and tests/setup/*.sh. Each installer returns at once when there is nothing to do.

CACHE="${RKE2_INIT_CACHE:-$HOME/.cache/rke2-init}"
REPO="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
mkdir -p "$CACHE"

# locked COMMAND...: one installer at a time, since test groups and checkouts share the cache.
locked() {
    (
        flock 9
        "$@"
    ) 9>"$CACHE/install.lock" >&2
}

# cached NAME KEY COMMAND...: has COMMAND fill an empty $CACHE/NAME, unless it did so before under this KEY.
cached() {
    local folder="$CACHE/$1" key="$2"
    shift 2
    is_built "$folder" "$key" && return
    (
        flock 8
        is_built "$folder" "$key" && exit
        rm -rf "$folder"
        "$@"
        echo "$key" >"$folder/.installed"
    ) 8>"$folder.lock" >&2
}

is_built() { [[ -f $1/.installed && $(<"$1/.installed") == "$2" ]]; }

# Package lists older than an hour may name files that the mirror has dropped.
apt_update() {
    [[ -n $(find /var/lib/apt/lists/partial -maxdepth 0 -mmin -60 2>/dev/null) ]] &&
        compgen -G '/var/lib/apt/lists/*_Packages*' >/dev/null && return
    locked apt-get update -qq
}

# apt_install PACKAGE...
apt_install() {
    local present
    present=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) || true
    ((present >= $#)) && return
    apt_update
    locked env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

# conda_install NAME PACKAGE...: programs from conda-forge, in $CACHE/NAME/bin.
conda_install() {
    cached "$1" "${*:2}" locked \
        micromamba create --quiet --yes --prefix "$CACHE/$1" --override-channels --channel conda-forge "${@:2}"
}

# go_install NAME FOLDER PACKAGE...: the program in FOLDER, built against Debian's libraries, as $CACHE/NAME/NAME.
go_install() { cached "$1" "$(cat "$2"/*.go | sha256sum)" go_build "$@"; }

go_build() {
    apt_install golang-go "${@:3}"
    GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE="$CACHE/go-build" /usr/bin/go build -o "$CACHE/$1/$1" "$2"/*.go
}

# pip_install NAME REQUIREMENT...: a virtual environment in $CACHE/NAME.
pip_install() { cached "$1" "${*:2}" locked make_venv "$CACHE/$1" "${@:2}"; }

make_venv() {
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

# Puts the lab's Python, with tests/requirements.txt, first on PATH.
use_python() {
    local requirements
    mapfile -t requirements <"$REPO/tests/requirements.txt"
    pip_install python "${requirements[@]}"
    export PATH="$CACHE/python/bin:$PATH"
}

# prepare [COMPONENT...]: installs the named components (default: all) while the binary builds.
prepare() {
    local build script scripts=("$REPO"/tests/setup/*.sh)
    if (($#)); then
        scripts=("${@/#/$REPO/tests/setup/}")
        scripts=("${scripts[@]/%/.sh}")
    fi
    [[ -n ${RKE2_INIT_BIN:-} ]] || { "$REPO/packaging/binary" >/dev/null & build=$!; }
    use_python
    for script in "${scripts[@]}"; do "$script"; done
    if [[ -n ${build:-} ]]; then
        wait "$build"
        RKE2_INIT_BIN=$("$REPO/packaging/binary")
    fi
    RKE2_INIT_BIN=$(realpath "$RKE2_INIT_BIN")
    export RKE2_INIT_BIN
}
